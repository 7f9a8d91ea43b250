import pytest

from calibrant.config.yaml_files import read_yaml
from calibrant.pipeline.wiring import Wiring
from tests.helpers import CHECKOUT, plan_of, tiny, write_study


def test_small_runs_share_a_job_and_long_ones_do_not(tmp_path):
    study = tiny("gps") | {"resources": {"gp": {"minutes": 3}, "tgp": {"minutes": 50}}}
    study["gps"][0]["splits"] = "1-5"
    jobs = plan_of(tmp_path, study).jobs
    minutes = {name: job.resources.minutes for name, job in jobs.items() if name.startswith("gp/")}
    assert minutes == {
        "gp/boston-svgp-m5-1": 15,
        "gp/boston-tgp-m5-1": 100,
        "gp/boston-tgp-m5-2": 100,
        "gp/boston-tgp-m5-3": 50,
        "gp/boston-batgp-m5-1": 15,
    }


def test_every_run_is_in_one_job_that_follows_its_parents(tmp_path):
    study = tiny() | {"resources": {"train": {"minutes": 600}, "mfvilr": {"device": "cuda"}}}
    study["networks"][0]["seeds"] = "1-2"
    plan = plan_of(tmp_path, study)
    placed = [(run, job) for job in plan.jobs.values() for run in job.runs]
    assert sorted(run.id for run, _ in placed) == sorted(plan.runs)
    for run, job in placed:
        earlier = [parent.id for name in job.needs for parent in plan.jobs[name].runs]
        assert run.parent is None or run.parent.id in earlier
        assert (job.resources.device == "cuda") == run.label.endswith("mfvilr")


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, (None, None, None)),
        ({"slurm_account": "lab", "slurm_partition": "all"}, ("lab", "all", "all")),
        ({"slurm_gpu_partition": "gpu"}, (None, None, "gpu")),
    ],
)
def test_requests_grow_on_retry_and_name_only_what_is_set(tmp_path, monkeypatch, config, expected):
    monkeypatch.chdir(tmp_path)
    resources = {"gp": {"memory_mb": 1000, "minutes": 5}, "petgp": {"device": "cuda"}}
    study = write_study(tmp_path, tiny("gps") | {"resources": resources})
    wiring = Wiring({"study": str(study), **config}, under_slurm_profile=True)
    cpu, gpu = (wiring.plan.jobs[f"gp/boston-{model}-m5-1"] for model in ("svgp", "batgp"))
    first, third = wiring.requests(cpu, attempt=1), wiring.requests(gpu, attempt=3)
    assert (first["mem_mb"], first["runtime"], first["gpu"]) == (1000, 10, None)
    assert (third["mem_mb"], third["runtime"], third["gpu"]) == (2250, 40, 1)
    assert (first["slurm_account"], first["slurm_partition"], third["slurm_partition"]) == expected


def test_the_login_node_takes_few_jobs_at_a_time():
    """Snakemake's default is one for each of its cores."""
    assert read_yaml(CHECKOUT / "slurm/config.yaml")["local-cores"] <= 4
