rule calibrate:
    """Fit calibrators to the logits of one training job."""
    input:
        earlier_jobs("calibrate"),
    output:
        LAYOUT.manifest("calibrate/{batch}"),
    log:
        LAYOUT.log("calibrate/{batch}"),
    conda:
        ENVIRONMENT
    threads: threads_of("calibrate")
    resources:
        **requests("calibrate"),
    params:
        command=command("calibrate"),
        freshness=freshness("calibrate"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"


rule toy:
    """Fit the toy problem by HMC, MAP and MFVILR."""
    input:
        earlier_jobs("toy"),
    output:
        LAYOUT.manifest("toy/{batch}"),
    log:
        LAYOUT.log("toy/{batch}"),
    conda:
        ENVIRONMENT
    threads: threads_of("toy")
    resources:
        **requests("toy"),
    params:
        command=command("toy"),
        freshness=freshness("toy"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"
