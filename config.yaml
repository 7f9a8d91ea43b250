# Every key is optional. `snakemake --config KEY=VALUE` overrides this file.
# See docs/studies.md.

# first, quick, arena, cifar, cpu, thesis-short, thesis, or the path of your own study's YAML file.
# Unset, it is thesis under the SLURM profile and quick otherwise.
study:

# A study writes to RESULTS/STUDY/.
results: results

# A folder of data sets' files, under their publishers' names. Others are downloaded. See docs/datasets.md.
data_dir:

# Folders of your own images, each with a subfolder for each class. See docs/images.md.
images: []

# Files of your own logits or probabilities, each of which joins the study. See docs/your-logits.md.
logits: []

# Your own tables, each as {file: PATH, target: COLUMN}, to which the study fits GPs. See docs/studies.md.
tables: []

# Python files that register your own methods and data sets. See docs/extending.md.
plugins: []

# The calibrators with which a leaderboard compares the rest. By default ts and sms. See docs/arena.md.
baselines: []

# false leaves the zoo of backbones out of the thesis study. It is most of the cost.
zoo: true

# Unset, the cluster's defaults apply. GPU jobs use these unless they have their own. See docs/slurm.md.
slurm_account:
slurm_partition:
slurm_qos:
slurm_constraint:
slurm_gpu_partition:
slurm_gpu_qos:
slurm_gpu_constraint:

# As SLURM names it, such as a100.
slurm_gpu_type:

# The longest job allowed, such as 4:00:00, if a QOS allows less than the partition does.
slurm_time_limit:

# The speeds from which the GPU jobs' times are estimated. `calibrant doctor` measures your card's.
gpu_tflops: 20
gpu_float64_tflops: 1
