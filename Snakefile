# data, weights -> train -> calibrate, ensemble, mc_dropout --+
#                                                             +-> score -> tables, figures, report
# data -> gp -------------------------------------------------+

from snakemake.utils import min_version

min_version("9.27.2")


include: "workflow/rules/common.smk"


rule all:
    default_target: True
    input:
        LAYOUT.report,
        LAYOUT.scores,
        LAYOUT.tables,
        LAYOUT.figures,
        # Named here, so that a job whose manifest is missing runs although the report exists.
        WIRING.manifests(PLAN.jobs),
    localrule: True


include: "workflow/rules/data.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/calibrate.smk"
include: "workflow/rules/gp.smk"
include: "workflow/rules/score.smk"
include: "workflow/rules/report.smk"


onsuccess:
    print(f"The report is {LAYOUT.report.absolute()}", file=sys.stderr)
    if refusals := WIRING.missing_data():
        print("It lacks these data sets or weights:", *refusals, sep="\n  ", file=sys.stderr)
        sys.exit(1)
