# data, weights -> train -> calibrate, ensemble, mc_dropout --+
#                                                             +-> score -> tables, figures, report
# data -> gp -------------------------------------------------+

from snakemake.utils import min_version

min_version("9.27.2")


include: "workflow/rules/common.smk"


rule all:
    default_target: True
    input:
        WIRING.final_files(),
        # Named here, so that a job whose manifest is missing runs although the report exists.
        WIRING.manifests(PLAN.jobs),
    localrule: True


include: "workflow/rules/jobs.smk"


onsuccess:
    if not WIRING.conclude():
        sys.exit(1)


onerror:
    WIRING.report_what_is_finished()
