"""Cards that are absent, old or small, and nodes with no compiler."""

import os
import sys
from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
import torch
from torch.autograd.graph import saved_tensors_hooks

from calibrant.errors import InputError
from calibrant.nn.tensors import seeded
from calibrant.runtime.gpu import gpu_fault
from calibrant.store.environment import describe_environment
from calibrant.training.activations import Sparing
from calibrant.training.learner import Learner
from tests.gpu.test_stages import network, trained
from tests.helpers import execute


@pytest.mark.parametrize(
    ("listed", "build", "capability", "expected"),
    [
        (None, "13.0", None, "finds no GPU"),
        ("Tesla T4, 535.104.05", "13.0", None, "driver 535.104.05, and this torch needs 580"),
        ("Tesla T4, 535.104.05", "13.0", None, "+cu126 --extra-index-url"),
        ("Tesla T4, 470.57", "13.0", None, "Ask for a newer driver"),
        ("Tesla T4, 580.65", "13.0", None, "CUDA_VISIBLE_DEVICES"),
        ("Tesla T4, 580.65", None, None, "built without CUDA"),
        ("Tesla V100, 580.65", "13.0", (7, 0), "sm_70, and this torch needs sm_75 or later. Inst"),
        ("NVIDIA L4, 580.65", "13.0", (8, 9), None),
    ],
)
def test_an_old_driver_or_card_is_told_from_an_absent_one(
    tmp_path, monkeypatch, listed, build, capability, expected
):
    if listed:
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{listed}'")
        (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(torch.version, "cuda", build)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: capability is not None)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "compute_120"])
    assert expected in gpu_fault() if expected else gpu_fault() is None


def test_a_record_names_the_card_that_its_run_used(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.get_device_name", lambda: "Tesla T4")
    assert [describe_environment(device)["gpu"] for device in ("cuda", "cpu")] == ["Tesla T4", None]


def test_a_command_sends_no_product_to_triton(monkeypatch):
    monkeypatch.delenv("TORCH_DISABLE_NATIVE_JIT", raising=False)
    script = """
import sys
from calibrant import cli
cli.app = lambda **_: None
cli.main()
from torch._native.common_utils import check_native_jit_disabled
print(check_native_jit_disabled())
"""
    assert execute(sys.executable, "-c", script).stdout == f"True{os.linesep}"


def test_a_fit_from_python_sends_none_either(monkeypatch):
    triton = pytest.importorskip("torch.backends.python_native").triton
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.random, "fork_rng", lambda devices: nullcontext())
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda seed: None)
    before = triton.enabled
    with seeded(0, "cuda"):
        assert not triton.enabled
    assert triton.enabled == before


def test_cudnn_is_deterministic_and_in_full_precision_while_a_network_trains(monkeypatch):
    cudnn, step, seen = torch.backends.cudnn, Learner.step, set()

    def noted(*arguments):
        seen.add((cudnn.deterministic, cudnn.benchmark, cudnn.allow_tf32))
        return step(*arguments)

    monkeypatch.setattr(Learner, "step", noted)
    trained(network(device="cpu"))
    assert seen == {(True, False, False)}
    assert (cudnn.deterministic, cudnn.allow_tf32) == (False, True)  # the caller's own


@pytest.mark.parametrize("loss", ["arc_mixup", "adversarial", "vwci"])
def test_a_network_that_runs_out_of_memory_trains_to_the_same_logits(monkeypatch, caplog, loss):
    # A sparing network cannot be cut at its dropout, so the plain one must not be either.
    monkeypatch.setattr("calibrant.training.dropout.split_at_dropout", lambda n: (lambda x: x, n))
    step, too_large = Learner.step, []

    def limited(self, *arguments):
        value = step(self, *arguments)  # so that statistics and random streams have moved
        if getattr(self.running, "keeping", "on the device") in too_large:
            raise torch.OutOfMemoryError
        return value

    monkeypatch.setattr(Learner, "step", limited)
    work = partial(trained, network(dropout=0.2, device="cpu", epochs=2, precision="float32"), loss)
    expected = work()["logits.parquet"].logits
    for keeping in ("on the device", "one pass at a time"):
        too_large.append(keeping)
        np.testing.assert_allclose(work()["logits.parquet"].logits, expected, atol=1e-5)
        assert f"with activations kept {keeping}" in caplog.text
    too_large.append("in the host's memory")
    with pytest.raises(InputError, match="does not fit this GPU"):
        work()


@pytest.mark.parametrize("keeping", ["one pass at a time", "in the host's memory"])
def test_a_sparing_pass_keeps_no_activation_on_the_device(keeping):
    def kept_by(running):
        sizes = []
        with saved_tensors_hooks(lambda t: sizes.append(t.numel()) or t, lambda t: t):
            running(x)
        return sum(sizes)

    x, plain = torch.randn(4, 3, 32, 32), network()["backbone"](channels=3, classes=2)
    assert kept_by(Sparing(plain, keeping)) <= x.numel() < kept_by(plain) / 10
