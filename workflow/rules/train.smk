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
        freshness=freshness("train"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"


rule mc_dropout:
    """Average a network's predictions over draws of its dropout masks."""
    input:
        earlier_jobs("mc_dropout"),
    output:
        LAYOUT.manifest("mc_dropout/{batch}"),
    log:
        LAYOUT.log("mc_dropout/{batch}"),
    conda:
        ENVIRONMENT
    threads: threads_of("mc_dropout")
    resources:
        **requests("mc_dropout"),
    params:
        command=command("mc_dropout"),
        freshness=freshness("mc_dropout"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"


rule ensemble:
    """Average the predictions of an ensemble's members, which takes seconds."""
    input:
        earlier_jobs("ensemble"),
    output:
        LAYOUT.manifest("ensemble/{batch}"),
    log:
        LAYOUT.log("ensemble/{batch}"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        command=command("ensemble"),
        freshness=freshness("ensemble"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"


rule search:
    """Choose a loss's settings from its candidates' held-out rows, which takes seconds."""
    input:
        earlier_jobs("search"),
    output:
        LAYOUT.manifest("search/{batch}"),
    log:
        LAYOUT.log("search/{batch}"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        command=command("search"),
        freshness=freshness("search"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"
