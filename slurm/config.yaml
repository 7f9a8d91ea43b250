# snakemake --profile slurm all. The account and partitions are in ../config.yaml, and each job's
# device, memory and time in its study. See docs/slurm.md.
executor: slurm
jobs: 100
# Jobs at a time on the login node, which others use too.
local-cores: 4
keep-going: true
rerun-incomplete: true
latency-wait: 60

# Here and never on a rule, where it would also retry inside the allocation.
retries: 2
# Or SLURM and Snakemake could each restart the same job.
slurm-no-requeue: true

# No rule uses this resource. It tells the Snakefile that this profile is loaded, which makes
# thesis the default study. A `config:` key here would be wiped out by any --config option.
set-resource-scopes:
  - slurm_profile=global
