import re
from pathlib import Path

import pytest

from calibrant.config.project import Config, read_config
from calibrant.config.yaml_files import parse_yaml
from calibrant.errors import InputError
from calibrant.studies.plan import Plan
from tests.readers.helpers import written

GP = "gps: [{datasets: boston, models: [%s]}]"
LAUGHS = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{k + 1}: &a{k + 1} [{', '.join([f'*a{k}'] * 10)}]\n" for k in range(9)
)
PLUGIN = """
from calibrant import register
from calibrant.gp.flows import Affine, SinhArcsinh

@register("flow", "inherits")
class Inherits(SinhArcsinh): ...

@register("flow", "declares")
class Declares(Affine):
    input_dependent = ("c",)
"""


def config(text):
    return read_config({}, written(text, "config.yaml"))


def plan(text, **settings):
    return Plan(written(text, "study.yaml"), Config(**settings))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[1e-5, .5e1, 1.E3, '1e-5', 10_000]", [1e-5, 5.0, 1000.0, "1e-5", 10_000]),
        ("[0123, 1:30, 2024_01, 2024-13-45]", ["0123", "1:30", "2024_01", "2024-13-45"]),
        ("a:\t[1,\t2]\t# why\n\t\n\t# and why not\r\nb: ~\t\r\n", {"a": [1, 2], "b": None}),
        ("a: &x {b: 1}\nc: {<<: *x, d: 2}", {"a": {"b": 1}, "c": {"b": 1, "d": 2}}),
    ],
)
def test_values_are_read_as_they_were_meant(text, value):
    assert parse_yaml(text.encode()) == value


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_paths_may_have_spaces_accents_and_a_tilde(encoding):
    text = "results: ~/mis años\r\nlogits: salida ñ.npz\r\ndata_dir: ~\r\nslurm_account: 0123\r\n"
    found = config(text.encode(encoding))
    assert (found.results, found.data_dir) == (Path.home() / "mis años", None)
    assert ([entry.file for entry in found.logits], found.slurm_account) == (
        [Path("salida ñ.npz")],
        "0123",
    )


FAULTS = {
    "results: ~nobody-at-all/x": "names no user's home",
    "logits: ~nobody-at-all/x.npz": "names no user's home",
    "zoo: !!int five": "line 1: this value cannot be read",
    "plugins: &me [*me]": "*me is inside itself",
    LAUGHS: "line 5: with its aliases written out, it passes the limit of 50,000",
    "plugins: " + "[" * 1000: "deeper than the limit of 40",
    "#" * 2**20 + "\n": "over the limit of 1,048,576 bytes",
}


@pytest.mark.parametrize(("text", "message"), FAULTS.items(), ids=list(FAULTS.values()))
def test_a_faulty_configuration_is_refused(text, message):
    with pytest.raises(InputError, match=r"config\.yaml: .*" + re.escape(message)):
        config(text)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("{name: svgp, kernel: matern}", "svgp: unknown kernel 'matern'. Did you mean"),
        ("{name: tgp, candidates: {inducing: 5}}", "candidates[0]: unknown setting of a candidate"),
        ("{name: petgp, flow: [affine, tanh_steps]}", "petgp: no parameter of this flow can"),
        ("{name: batgp, candidates: [{blocks: 2}, {flow: affine}]}", "candidates[1]: no parameter"),
        ("{name: tgp, flow: []}", "`flow` is empty"),
    ],
)
def test_what_a_gp_would_refuse_is_refused_in_planning(model, message):
    with pytest.raises(InputError, match=re.escape(message)):
        plan(GP % model)


def test_a_plugins_flow_may_depend_on_the_input():
    models = "{name: batgp, flow: inherits}, {name: batgp, flow: declares, kernel: matern32}"
    results = plan(GP % models, plugins=[written(PLUGIN, "mine.py")]).results
    assert [result.labels["method"] for result in results].count("batgp") == 2


def test_ranges_of_seeds_are_limited():
    with pytest.raises(InputError, match=r"splits: .* limit of 10,000"):
        plan("gps: [{datasets: boston, models: svgp, splits: [1-9999, 1-9999]}]")
