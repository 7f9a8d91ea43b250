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
        fingerprint=fingerprint("data"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"
