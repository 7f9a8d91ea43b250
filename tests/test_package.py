"""The package's boundaries, its command, and its installation."""

import json
import re
import sys
import tomllib

import pandas as pd
import pytest
import yaml

from tests.helpers import (
    CHECKOUT,
    calibrant,
    copy_checkout,
    execute,
    in_process,
    scores_in,
    tiny,
    write_study,
)


@pytest.mark.parametrize(
    "arguments",
    [
        ["-m", "calibrant", "--help"],
        ["-m", "calibrant", "list", "backbones"],
        ["-m", "snakemake", "--dry-run", "--snakefile", CHECKOUT / "Snakefile"],
        ["-m", "calibrant", "score", "rows.csv"],
        ["-m", "calibrant", "compare", "rows.csv", "--json"],
    ],
)
def test_torch_is_not_imported(tmp_path, arguments):
    (tmp_path / "config.yaml").write_text("plugins: [mine.py]")
    (tmp_path / "mine.py").write_text('import torch\n@register("flow", "mine")\nclass Mine: ...')
    (tmp_path / "rows.csv").write_text("label,logit_0,logit_1\n" + "0,2,0\n1,1,0\n1,0,3\n" * 4)
    imports = execute(sys.executable, "-X", "importtime", *arguments, cwd=tmp_path).stderr
    assert "calibrant.registry" in imports
    assert not re.search(r"\| +torch\b", imports)


AS_ON_WINDOWS = """
import builtins, importlib, os, pkgutil, signal
import calibrant

def refusing(name, importer=None, *others, usual=builtins.__import__, **options):
    if name in ("fcntl", "resource") and (importer or {}).get("__name__", "")[:9] == "calibrant":
        raise ModuleNotFoundError(name)  # the libraries have branches of their own for Windows
    return usual(name, importer, *others, **options)

builtins.__import__ = refusing
del signal.SIGURG
for module in pkgutil.walk_packages(calibrant.__path__, "calibrant."):
    if module.name != "calibrant.__main__":
        print(importlib.import_module(module.name).__name__)
"""


def test_every_module_imports_without_what_windows_lacks():
    assert "calibrant.store.checkpoints" in execute(sys.executable, "-c", AS_ON_WINDOWS).stdout


def test_list_gives_names_and_families(tmp_path):
    listed = json.loads(in_process("list", "calibrators", "--json", cwd=tmp_path).stdout)
    assert {"name": "ts", "family": "scaling"} in listed
    assert "svgp" in in_process("list", "gp", cwd=tmp_path).stdout
    assert "Did you mean 'flows'?" in in_process("list", "flwos", status=2).stderr


def test_the_wheel_gives_the_same_scores_in_any_folder(tmp_path, tiny_run):
    copy_checkout(tmp_path / "source")
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    pip = [sys.executable, "-m", "pip"]
    execute(*pip, "wheel", *offline, "--wheel-dir", tmp_path, tmp_path / "source")
    execute(*pip, "install", *offline, "--target", tmp_path / "site", *tmp_path.glob("*.whl"))
    study = tiny()
    study["networks"][0]["losses"] = ["mixup"]
    del study["gps"][0]["models"][:3]
    elsewhere, env = tmp_path / "elsewhere", {"PYTHONPATH": str(tmp_path / "site")}
    write_study(elsewhere, study)

    planned = calibrant("run", "--slurm", "--", "-n", "-p", cwd=elsewhere, env=env)
    assert str(tmp_path / "site/calibrant/_workflow/workflow/studies/thesis.yaml") in planned.stdout
    calibrant("run", "--study", "tiny.yaml", "--", "--cores", "1", cwd=elsewhere, env=env)
    expected = scores_in(tiny_run[0]).query("loss == 'mixup' or method == 'batgp'")
    pd.testing.assert_frame_equal(
        scores_in(elsewhere), expected.reset_index(drop=True), check_exact=True
    )


def test_an_interrupted_install_is_made_afresh(tmp_path):
    """A stand-in for Python makes an environment whose pip fails until `online` exists."""
    copy_checkout(tmp_path)
    python = tmp_path / "python"
    python.write_text(
        "#!/bin/sh\n"
        'case "$2 $3" in\n'
        '  "venv --clear") rm -rf .venv; mkdir -p .venv/bin; cp "$0" .venv/bin/python ;;\n'
        '  "pip install") echo >> .venv/attempts; test -e online ;;\n'
        "esac\n"
    )
    python.chmod(0o755)
    install = ["make", "install", "PYTHON=./python"]
    execute(*install, cwd=tmp_path, status=2)
    (tmp_path / "online").touch()
    execute(*install, cwd=tmp_path)
    execute(*install, cwd=tmp_path)
    assert (tmp_path / ".venv/attempts").read_text() == "\n"


def test_the_conda_environment_has_every_dependency_at_its_pinned_version():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    names = {re.match(r"[\w-]+", requirement)[0] for requirement in project["dependencies"]}
    pins = (CHECKOUT / "envs/constraints.txt").read_text().splitlines()
    expected = [pin for pin in pins if pin.partition("==")[0] in names]
    conda = yaml.safe_load((CHECKOUT / "envs/environment.yaml").read_text())
    assert sorted(conda["dependencies"][-1]["pip"]) == sorted(expected)
    assert len(expected) == len(names)
