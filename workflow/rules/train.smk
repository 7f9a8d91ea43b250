rule train:
    """Train networks, and store their logits."""
    input:
        earlier_jobs("train"),
    output:
        LAYOUT.manifest("train/{batch}"),
    log:
        LAYOUT.log("train/{batch}"),
    conda:
        ENVIRONMENT
    threads: threads_of("train")
    resources:
        **requests("train"),
    params:
        command=command("train"),
        fingerprint=fingerprint("train"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"
