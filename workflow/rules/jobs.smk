# Every job is one command, which does its runs and leaves a manifest. So all rules are alike,
# and a stage has one as soon as it is in `STAGES`.

for stage in [*STAGES, *SUMMARIES, "exhibit"]:
    job_name = stage if stage in SUMMARIES else f"{stage}/{{batch}}"

    rule:
        name:
            stage
        input:
            earlier_jobs(stage),
        output:
            *FINAL_FILES.get(stage, []),
            LAYOUT.manifest(job_name),
        log:
            LAYOUT.log(job_name),
        localrule: stage in ON_LOGIN_NODE
        conda:
            ENVIRONMENT
        threads: 1 if stage in ON_LOGIN_NODE else threads_of(stage)
        resources:
            **({} if stage in ON_LOGIN_NODE else requests(stage)),
        params:
            command=command(stage),
            freshness=freshness(stage),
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
