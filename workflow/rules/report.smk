rule tables:
    """Write each data set's table as Markdown, LaTeX and CSV."""
    input:
        earlier_jobs("tables"),
    output:
        LAYOUT.manifest("tables"),
    log:
        LAYOUT.log("tables"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        command=command("tables"),
        freshness=freshness("tables"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"


rule figures:
    """Draw each data set's figures."""
    input:
        earlier_jobs("figures"),
    output:
        LAYOUT.manifest("figures"),
    log:
        LAYOUT.log("figures"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        command=command("figures"),
        freshness=freshness("figures"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"


rule report:
    """Gather tables, figures and run records in one HTML file."""
    input:
        earlier_jobs("report"),
    output:
        LAYOUT.report,
        LAYOUT.manifest("report"),
    log:
        LAYOUT.log("report"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        command=command("report"),
        freshness=freshness("report"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"


rule exhibit:
    """Make one of the thesis's tables or figures, from no more runs than it shows."""
    input:
        earlier_jobs("exhibit"),
    output:
        LAYOUT.manifest("exhibit/{batch}"),
    log:
        LAYOUT.log("exhibit/{batch}"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        command=command("exhibit"),
        freshness=freshness("exhibit"),
    shell:
        "{params.command} 2>&1 | tee {log:q} >&2"


# The targets table_3_1, figure_5_9 and so on.
for exhibit in PLAN.exhibits.values():

    rule:
        name:
            exhibit.target
        input:
            LAYOUT.manifest(f"exhibit/{exhibit.name}"),
        localrule: True
