"""Networks in a study, with the jobs done in this process, on images that a plug-in makes."""

import hashlib
import json
import shutil
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save
from scipy.special import softmax

from calibrant import load_network
from calibrant.data.predictions import Logits
from calibrant.datasets.pretrained import read_weights
from calibrant.datasets.raw_files import Unavailable
from calibrant.errors import InputError
from calibrant.experiments.stages.search import choose_settings
from calibrant.pipeline.execute import do_job
from calibrant.store.checkpoints import CheckpointFile
from calibrant.store.checksummed import read_checksummed
from calibrant.store.outputs import read_output
from tests.helpers import calibrant, computed_since, plan_of, scores_in, stamps, write_study

PLUGIN = """
import numpy as np
from calibrant import register
from calibrant.data import Images

@register("dataset", "shades", family="images")
def shades():
    labels = np.arange(120) % 3
    noise = np.random.default_rng(0).integers(150, size=(120, 3, 16, 16))
    return Images(np.uint8(noise.T + 50 * labels).T, labels, np.arange(120) >= 90)
"""


def planned(folder, config=None, resources=None, **block):
    (folder / "mine.py").write_text(PLUGIN)
    usual = {"datasets": "shades", "backbones": "convnet4", "validation": 30}
    usual["training"] = {"epochs": 2, "batch_size": 20}
    study = {"networks": [usual | block], "resources": resources or {}}
    return plan_of(folder, study, [folder / "mine.py"], **config or {})


def scored(plan):
    for name in plan.jobs:
        if name not in ("tables", "figures", "report"):
            do_job(plan, name)
    return plan


def runs_of(plan, stage):
    return [run for run in plan.runs.values() if run.stage == stage]


def output(plan, run, name="logits.parquet"):
    return read_output(plan.layout.run(run.id) / name)


def test_logits_have_every_row_with_its_label_and_split(tmp_path):
    plan = scored(planned(tmp_path, validation=0.1))
    (network,) = runs_of(plan, "train")
    logits = output(plan, network)
    assert sorted(logits.rows) == list(range(120))
    assert list(logits.labels) == list(logits.rows % 3)
    assert set(logits.of("val").rows) == set(np.random.RandomState(1).permutation(90)[:9])
    assert list(logits.of("test").rows) == list(range(90, 120))
    curves = output(plan, network, "curves.parquet")
    held_out = logits.of("val")
    accuracy = (held_out.logits.argmax(1) == held_out.labels).mean()
    assert [len(curves), curves[-1]["val_accuracy"]] == pytest.approx([2, accuracy])


def test_an_ensemble_is_the_mean_softmax_of_members_in_jobs_of_their_own(tmp_path):
    plan = scored(planned(tmp_path, losses="adversarial", seeds="1-4", ensembles=2))
    jobs = [job for name, job in plan.jobs.items() if name.startswith("train/")]
    assert [len(job.runs) for job in jobs] == [1, 1, 1, 1]
    members = [softmax(output(plan, job.runs[0]).of("test").logits, axis=1) for job in jobs]
    assert not np.allclose(members[0], members[1], atol=1e-3)
    for ensemble, pair in zip(runs_of(plan, "ensemble"), [members[:2], members[2:]], strict=True):
        np.testing.assert_allclose(np.exp(output(plan, ensemble).logits), np.mean(pair, 0), 1e-5)


def test_mc_dropout_retrains_nothing_and_nears_the_network_as_passes_grow(tmp_path):
    backbones = [{"name": "convnet4", "dropout": 0.2}]
    scored(planned(tmp_path, backbones=backbones))
    before = stamps(tmp_path)
    plan = scored(planned(tmp_path, backbones=backbones, mc_dropout=[1, 100]))
    assert computed_since(tmp_path, before) == ["shades-convnet4-baseline-seed1-mc_dropout"]
    (run,) = runs_of(plan, "mc_dropout")
    plain = softmax(output(plan, run.parent).of("test").logits, axis=1)
    one, many = (np.exp(output(plan, run, f"passes-{n}.parquet").logits) for n in (1, 100))
    assert 0 < 3 * abs(many - plain).mean() < abs(one - plain).mean()
    settings = scores_in(tmp_path).query("method == 'mc_dropout'")["settings"].unique()
    assert [json.loads(text)["method.passes"] for text in settings] == [1, 100]


def test_a_search_trains_with_the_settings_that_it_chose(tmp_path):
    search = {"backbone": "lenet5", "grids": {"brier": {"beta": [1e38, 0.5]}}}
    plan = scored(planned(tmp_path, losses=["baseline", "brier"], search=search, validation=0))
    (chooser,) = runs_of(plan, "search")
    diverged, finished = output(plan, chooser, "search.json")["trials"]
    assert "ece" not in diverged
    assert finished["settings"] == {"beta": 0.5}
    records = {
        run.id: json.loads(plan.layout.record(run.id).read_text()) for run in plan.runs.values()
    }
    assert records[chooser.parent.id]["fitted"]["epoch"] == 1
    assert records[plan.results[-1].run.id]["fitted"]["beta"] == 0.5
    scores = scores_in(tmp_path)
    assert set(scores["backbone"]) == {"convnet4"}
    assert json.loads(scores["settings"].iloc[-1])["loss.beta"] == "searched"


def test_a_search_passes_over_a_calibrated_guess_and_ignores_the_test_rows():
    labels, splits = np.arange(40) % 2, np.repeat(["val", "test"], 20)

    def network(val_margin, test_margin):
        margins = np.repeat([val_margin, test_margin], 20)[:, None]
        return Logits(np.arange(40), splits, labels, margins * np.eye(2)[labels])

    networks = network(0, 9), network(1, 9), network(3, -9)
    outcome = choose_settings(*networks, candidates=[{"beta": b} for b in "abc"], tolerance=0.01)
    assert outcome.files["search.json"]["chosen"] == {"beta": "c"}


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({"mc_dropout": 5}, "convnet4 has no dropout"),
        ({"ensembles": 5}, "Set `seeds: 1-5`"),
        ({"losses": "arc_validation", "validation": 0}, "needs held-out rows"),
        ({"validation": 1.5}, "a share below 1"),
        ({"backbones": {"name": "lenet5", "pretrained": True}}, "no pretrained weights"),
        ({"losses": "vwci"}, "vwci: convnet4 has no dropout"),
        ({"losses": {"name": "arc", "variant": "v3"}}, "'v1' or 'v2'"),
        ({"losses": "arc", "search": {"grids": {"arc": {"bta": [1]}}}}, "Did you mean 'beta'"),
    ],
)
def test_what_cannot_work_is_refused_before_any_job(tmp_path, block, message):
    with pytest.raises(InputError, match=message):
        planned(tmp_path, **block)


def test_a_folder_of_images_joins_the_study_and_is_watched(tmp_path):
    folder = tmp_path / "my pets"
    for number in range(40):
        path = folder / ("cat", "dog")[number % 2] / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20 + number, 30), (200 * (number % 2), number, 0)).save(path)
    study = {"images": {"backbones": "convnet4", "training": {"epochs": 20}, "calibrators": "ts"}}
    config = {"images": [{"folder": folder, "size": 16}]}
    scored(plan_of(tmp_path, study, **config))
    accuracy = scores_in(tmp_path).query("dataset == 'my_pets' and metric == 'accuracy'")
    assert list(accuracy["value"]) == [1, 1]
    before = stamps(tmp_path)
    (folder / "cat/0.png").unlink()
    scored(plan_of(tmp_path, study, **config))
    assert len(computed_since(tmp_path, before)) == 3


def test_fine_tuning_starts_from_supplied_weights_and_waits_for_missing_ones(tmp_path, hub):
    import timm

    (tmp_path / "data").mkdir()
    backbones = [{"name": "resnet18.a1_in1k", "dropout": 0.5}, "lenet5"]
    block = {"backbones": backbones, "training": {"epochs": 1, "pretrained_share": 0}}
    plan = scored(planned(tmp_path, {"data_dir": tmp_path / "data"}, **block))
    status = scores_in(tmp_path).groupby("backbone")[["status", "reason"]].first()
    assert list(status["status"]) == ["done", "failed"]
    assert "save it as resnet18.a1_in1k.safetensors" in status["reason"].iloc[1]

    weights = timm.create_model("resnet18").state_dict()
    (tmp_path / "data/resnet18.a1_in1k.safetensors").write_bytes(save(weights))
    network = runs_of(scored(plan), "train")[0]
    assert network.settings["training"]["learning_rate"] == 0.01
    trained = output(plan, network, "network.safetensors")
    (stem,) = (array for array in trained.values() if array.shape == (64, 3, 7, 7))
    np.testing.assert_array_equal(stem, weights["conv1.weight"])

    # It is standardised as ImageNet was, and comes back as the same network.
    loaded = load_network(plan.layout.run(network.id))
    assert loaded[1].std == pytest.approx([0.229, 0.224, 0.225])
    pixels = output(plan, network.parent, "data.safetensors").pixels[90:]
    found = loaded(torch.tensor(pixels) / 255).detach()
    np.testing.assert_allclose(found, output(plan, network).of("test").logits, rtol=1e-3, atol=1e-3)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A model hub on loopback. It has nothing until `files` is given (content, checksum)."""
    from huggingface_hub import constants, file_download

    files = {}

    def by_xet(*, incomplete_path, **_):
        ((content, _),) = files.values()
        incomplete_path.write_bytes(content)

    monkeypatch.setattr(file_download, "xet_get", by_xet)  # the transfer alone is left out

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            content, etag = files.get(self.path, (b"", ""))
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("ETag", f'"{etag}"')
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("X-Xet-Hash", etag[::-1])
            self.send_header("X-Xet-Refresh-Route", f"{address}/token")
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield files
        server.shutdown()


@pytest.mark.parametrize("xet", [True, False])
def test_downloaded_weights_are_checked_and_a_wrong_file_is_not_kept(
    hub, tmp_path, monkeypatch, xet
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", not xet)
    content = save({"w": torch.ones(2, dtype=torch.bfloat16)})
    address = "/timm/tiny.tag/resolve/main/model.safetensors"
    hub[address] = content[:-1] + b"!", hashlib.sha256(content).hexdigest()
    with pytest.raises(Unavailable, match="checksum"):
        read_weights("tiny.tag", None)
    assert not list(tmp_path.glob("hub/*/blobs/*"))
    hub[address] = content, hub[address][1]
    weights, path = read_weights("tiny.tag", None)
    assert weights["w"].tolist() == [1, 1]
    assert path.resolve().name == hub[address][1][:: -1 if xet else 1]


def test_weights_are_sought_where_timm_says_they_are(hub):
    content = save({"w": torch.ones(2)})
    address = "/naver-ai/rdnet_tiny.nv_in1k/resolve/main/model.safetensors"
    hub[address] = content, hashlib.sha256(content).hexdigest()
    assert read_weights("rdnet_tiny.nv_in1k", None)[0]["w"].tolist() == [1, 1]
    with pytest.raises(Unavailable, match=r"not on the hub.* from https://github.com/\S+\.pth"):
        read_weights("gcvit_tiny.in1k", None)


def test_the_doctor_names_each_file_that_cannot_be_had(tmp_path, hub):
    from huggingface_hub import constants

    study = {"networks": [{"datasets": ["mnist5k", "cars"], "backbones": "resnet18.a1_in1k"}]}
    command = "doctor", "--study", write_study(tmp_path, study), "--dir", tmp_path
    env = {"HF_ENDPOINT": constants.ENDPOINT, "HF_HUB_CACHE": constants.HF_HUB_CACHE}
    lines = calibrant(*command, status=1, env=env).stdout.splitlines()
    verdicts = dict(line.partition(":")[0].split()[::-1] for line in lines)
    assert verdicts == dict.fromkeys(["results", "mnist5k", "device"], "ok") | dict.fromkeys(
        ["cars", "resnet18.a1_in1k"], "problem"
    )
    assert "cars_train.tgz" in "".join(lines)


class Stop(BaseException):
    pass


def stopped_after(epochs, plan, monkeypatch):
    """Do the jobs, and stop the training at its first checkpoint after so many epochs."""
    save = CheckpointFile.save

    def save_and_stop(self, state):
        save(self, state)
        if len(state["curves"]) == epochs:
            raise Stop

    with monkeypatch.context() as patch, pytest.raises(Stop):  # noqa: PT012
        patch.setattr(CheckpointFile, "save", save_and_stop)
        scored(plan)
    return plan.layout.checkpoint(runs_of(plan, "train")[0].id)


@pytest.mark.parametrize("fate", ["kept", "damaged", "other code"])
def test_a_stopped_run_ends_as_an_unbroken_one(tmp_path, monkeypatch, caplog, fate):
    options = {"losses": "arc_mixup", "training": {"epochs": 4, "augmentation": "crop_flip"}}
    options["resources"] = {"train": {"checkpoint_minutes": 1e-9}}
    plan = scored(planned(tmp_path, **options))
    (network,) = runs_of(plan, "train")
    unbroken = output(plan, network).logits
    shutil.rmtree(plan.layout.run(network.id))
    checkpoint = stopped_after(2, plan, monkeypatch)
    if fate == "damaged":
        checkpoint.write_bytes(checkpoint.read_bytes()[:-1] + b"!")
    if fate == "other code":
        monkeypatch.setattr(plan, "code_hash", lambda run: "another")
    with caplog.at_level("INFO", "calibrant"):
        scored(plan)
    assert ("resuming in epoch 3" in caplog.text) == (fate == "kept")
    np.testing.assert_array_equal(output(plan, network).logits, unbroken)
    assert not checkpoint.exists()


def test_the_warning_signal_saves_and_goes_on_and_sigterm_saves_and_ends(tmp_path):
    plan = planned(tmp_path, training={"epochs": 10**6})
    do_job(plan, "data/shades-1")
    checkpoint = plan.layout.checkpoint(runs_of(plan, "train")[0].id)
    command = [sys.executable, "-m", "calibrant", "job", "train/shades-convnet4-baseline-1"]
    command += ["--study", plan.file, "--config", plan.config.model_dump_json()]
    with subprocess.Popen(command) as job:
        try:
            deadline = time.monotonic() + 120
            while not checkpoint.exists() and job.poll() is None and time.monotonic() < deadline:
                job.send_signal(signal.SIGURG)
                time.sleep(0.5)
            warned = len(read_checksummed(checkpoint, "checkpoint")[1]["state"]["curves"])
            time.sleep(1)
            job.terminate()
            assert job.wait(60) == -signal.SIGTERM
        finally:
            job.kill()
    assert len(read_checksummed(checkpoint, "checkpoint")[1]["state"]["curves"]) > warned
