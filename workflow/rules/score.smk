rule score:
    """Score every stored prediction."""
    input:
        earlier_jobs("score"),
    output:
        LAYOUT.scores,
        LAYOUT.manifest("score"),
    log:
        LAYOUT.log("score"),
    conda:
        ENVIRONMENT
    threads: threads_of("score")
    resources:
        **requests("score"),
    params:
        command=command("score"),
        freshness=freshness("score"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"
