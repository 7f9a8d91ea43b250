rule gp:
    """Fit one GP model on several splits, and store its predictive distributions."""
    input:
        earlier_jobs("gp"),
    output:
        LAYOUT.manifest("gp/{batch}"),
    log:
        LAYOUT.log("gp/{batch}"),
    conda:
        ENVIRONMENT
    threads: threads_of("gp")
    resources:
        **requests("gp"),
    params:
        command=command("gp"),
        freshness=freshness("gp"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"
