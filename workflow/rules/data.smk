rule data:
    """Prepare a data set, on the login node since compute nodes are often offline."""
    output:
        LAYOUT.manifest("data/{batch}"),
    log:
        LAYOUT.log("data/{batch}"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        command=command("data"),
        freshness=freshness("data"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"


rule fetch:
    """Download and store a public set of logits, on the login node for the same reason."""
    output:
        LAYOUT.manifest("fetch/{batch}"),
    log:
        LAYOUT.log("fetch/{batch}"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        command=command("fetch"),
        freshness=freshness("fetch"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"


rule read:
    """Check and store a user's file of logits, on the login node, which can surely see it."""
    output:
        LAYOUT.manifest("read/{batch}"),
    log:
        LAYOUT.log("read/{batch}"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        command=command("read"),
        freshness=freshness("read"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"


rule read_table:
    """Check and store a user's table, on the login node, which can surely see it."""
    output:
        LAYOUT.manifest("read_table/{batch}"),
    log:
        LAYOUT.log("read_table/{batch}"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        command=command("read_table"),
        freshness=freshness("read_table"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"


rule read_images:
    """Decode a user's folder of images, on the login node, which can surely see it."""
    output:
        LAYOUT.manifest("read_images/{batch}"),
    log:
        LAYOUT.log("read_images/{batch}"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        command=command("read_images"),
        freshness=freshness("read_images"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"


rule weights:
    """Download pretrained weights, on the login node since compute nodes are often offline."""
    output:
        LAYOUT.manifest("weights/{batch}"),
    log:
        LAYOUT.log("weights/{batch}"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        command=command("weights"),
        freshness=freshness("weights"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"
