PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: first run rehearse bench docs reference slice test test-fast test-readme test-site test-quick test-rehearsal test-slurm test-faults test-zoo test-gpu test-logits lint format install

run: $(INSTALLED)
	$(BIN)/snakemake all --cores $(CORES) --rerun-incomplete --quiet rules host

first: $(INSTALLED)
	$(BIN)/snakemake all --cores $(CORES) --rerun-incomplete --quiet rules host --config study=first

rehearse: $(INSTALLED)
	$(BIN)/snakemake all --cores $(CORES) --rerun-incomplete --quiet rules host --config study=rehearsal

# ARGS may name rows, or give options: ARGS=--help lists both.
bench: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --constraint envs/constraints.txt --editable '.[bench]'
	$(BIN)/python -m benchmarks $(ARGS)

# The manual as a site, in site/. A broken link fails it.
docs: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --constraint envs/constraints.txt --editable '.[docs]'
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

# One thread to a worker, or the workers' thread pools fight over the cores.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

test-fast: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal tests/maths tests/readers tests/commands

test-quick: run
	$(BIN)/pytest -m quick_study

test-rehearsal: rehearse
	$(BIN)/pytest -m rehearsal

test-readme: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest -m readme

test-site: docs
	$(BIN)/pytest -m site

test-slurm: $(INSTALLED)
	$(BIN)/pytest -m 'slurm and not faults'

test-faults: rehearse
	$(BIN)/pytest -m faults

test-zoo: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest -m zoo

# What `make test` does on a pretended GPU, on a real one; then the benchmark's rows that use it.
test-gpu: $(INSTALLED)
	TORCH_DISABLE_NATIVE_JIT=1 $(BIN)/pytest -m gpu tests/gpu
	$(BIN)/python -m benchmarks augmentation training training-small

# LOGITS is the folder of the twelve public sets that tests/maths/test_real_logits.py lists.
test-logits: $(INSTALLED)
	LOGITS='$(LOGITS)' $(BIN)/pytest -m real_logits --capture no

# What is finished in the folder RESULTS joins the reference. Without it, the tables and the manual's figures are refreshed.
reference: $(INSTALLED)
	$(BIN)/python -m tools.reference $(if $(RESULTS),publish $(RESULTS))

# The runs of STUDY that the reference still lacks. Stop it at any time, and publish what is finished.
slice: $(INSTALLED)
	$(BIN)/python -m tools.reference continue $(STUDY)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/snakemake --lint

format: $(INSTALLED)
	$(BIN)/ruff format
	$(BIN)/ruff check --fix
	$(BIN)/snakefmt Snakefile workflow/rules

install: $(INSTALLED)

# The stamp exists only while the install is whole. Without it the environment is made afresh,
# because pip takes a half-copied package for an installed one.
$(INSTALLED): pyproject.toml envs/constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("calibrant needs Python 3.11 or later: make PYTHON=/path/to/python")'
	test -f $@ || $(PYTHON) -m venv --clear .venv
	rm -f $@
	$(BIN)/python -m pip install --constraint envs/constraints.txt --editable '.[dev]'
	touch $@
