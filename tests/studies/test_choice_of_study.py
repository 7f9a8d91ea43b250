import shutil

import pytest

from calibrant.config.project import Config, read_config
from tests.helpers import CHECKOUT, calibrant, copy_checkout, snakemake, tiny, write_study

LOCAL, SLURM = ["--cores", "2"], ["--profile", "slurm"]


@pytest.mark.parametrize(
    ("options", "configured", "announced"),
    [
        (LOCAL, None, "quick (the default)"),
        (SLURM, None, "thesis (the default under the SLURM profile)"),
        ([*SLURM, "--config", "slurm_account=lab"], None, "thesis ("),
        ([*SLURM, "--config", "unrelated=1", "--default-resources", "disk_mb=9"], None, "thesis ("),
        ([*SLURM, "--config", "study=quick"], None, "quick (chosen by the command line)"),
        (SLURM, "cpu", "cpu (chosen by config.yaml)"),
        ([*LOCAL, "--config", "study=thesis"], "cpu", "thesis (chosen by the command line)"),
    ],
)
def test_the_study_is_chosen_and_announced(tmp_path, options, configured, announced):
    env = copy_checkout(tmp_path)
    shutil.copy(write_study(tmp_path, tiny()), tmp_path / "workflow/studies/thesis.yaml")  # quicker
    (tmp_path / "config.yaml").write_text(f"study: {configured or ''}")
    process = snakemake("all", "--dry-run", *options, cwd=tmp_path, env=env)
    assert f"Study: {announced}" in process.stderr
    assert f"results/{announced.split()[0]}/report.html" in process.stdout


def test_the_shipped_config_chooses_no_study():
    assert read_config({}, CHECKOUT / "config.yaml") == Config()


@pytest.mark.parametrize(("options", "study"), [([], "quick"), (["--slurm"], "thesis")])
def test_calibrant_run_chooses_alike(tmp_path, options, study):
    assert f"Study: {study} (" in calibrant("run", *options, "--", "-n", cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ("quik", "Did you mean 'quick'?"),
        ("absent.yaml", "there is no study file"),
        ("faulty.yaml", "Did you mean 'svgp'?"),
    ],
)
def test_a_bad_study_stops_with_one_message_before_any_job(tmp_path, study, message):
    (tmp_path / "faulty.yaml").write_text("gps: [{datasets: boston, models: svpg}]")
    process = calibrant("run", "--study", study, "--dir", "out", cwd=tmp_path, status=2)
    (line,) = process.stderr.splitlines()
    assert message in line
    assert not (tmp_path / "out/results").exists()
