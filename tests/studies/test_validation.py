import inspect
import re

import pytest

from calibrant.config.project import Config, read_config, shipped_studies, study_file
from calibrant.errors import InputError
from calibrant.registry import KINDS
from calibrant.registry.catalogue import Catalogue
from calibrant.registry.signature import parameters
from calibrant.studies.plan import Plan

GP = "gps: [{datasets: boston, models: [%s]}]"
NETWORK = "networks: [{datasets: mnist5k, backbones: lenet5, %s}]"


@pytest.fixture
def plan(tmp_path):
    def make(text):
        file = tmp_path / "study.yaml"
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        return Plan(file, Config(results=tmp_path))

    return make


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gp: []", "unknown key 'gp'. Did you mean 'gps'?"),
        (
            "gps: [{datasets: boston, modles: svgp}]",
            "gps[0]: unknown key 'modles'. Did you mean 'models'?",
        ),
        ("gps: [{datasets: bostn, models: svgp}]", "Did you mean 'boston'?"),
        ("gps: [{datasets: mnist5k, models: svgp}]", "not for GPs. Use one of: activity, "),
        ("gps: [{datasets: heart, models: vwgp}]", "vwgp needs a numeric target, and heart has"),
        ("gps: [{datasets: boston}]", "gps[0].models: this is required"),
        ("gps: [{datasets: boston, models: svgp, splits: 5-1}]", "the range 5-1 is empty"),
        (
            "gps: [{datasets: boston, models: svgp, inducing: [0]}]",
            "inducing[0]: Input should be greater",
        ),
        (GP % "BATGP", "Did you mean 'batgp'?"),
        (GP % "{epochs: 3}", "expected a name"),
        (GP % "{name: petgp, hiden: 5}", "petgp: unknown key 'hiden'. Did you mean 'hidden'?"),
        (GP % "{name: batgp, dropout: 1.5}", "dropout: Input should be less than 1"),
        (GP % "{name: svgp, epochs: yes}", "epochs is not a yes-or-no setting"),
        (GP % "{name: svgp, device: cuda}", "unknown key 'device'"),
        (GP % "{name: tgp, flow: [afine]}", "Did you mean 'affine'?"),
        (GP % "{name: tgp, flow: [{name: tanh_steps, term: 3}]}", "Did you mean 'terms'?"),
        (
            GP % "{name: tgp, candidates: [{blocks: 2}, {blokcs: 3}]}",
            "tgp: candidates[1]: unknown key 'blokcs'. Did you mean 'blocks'?",
        ),
        (GP % "{name: tgp, candidates: {flow: afine}}", "candidates[0]: flow: unknown flow"),
        (GP % "{name: tgp, candidates: {candidates: []}}", "List them all here"),
        ("gps: [{datasets: {name: power, data_dir: x}, models: svgp}]", "unknown key 'data_dir'"),
        (GP % "svgp" + "\nresources: {svpg: {minutes: 3}}", "Did you mean 'svgp'?"),
        (GP % "svgp" + "\nresources: {gp: {memory: 3}}", "Did you mean 'memory_mb'?"),
        (GP % "svgp" + "\nresources: {gp: {device: gpu}}", "'cpu' or 'cuda'"),
        (GP % "svgp" + "\nresources: {default: {device: cuda}}", "cannot use one"),
        (GP % "svgp" + "\nrecipe: thesys", "'tuned' or 'thesis'"),
        (NETWORK % "losses: mixpu", "Did you mean 'mixup'?"),
        (NETWORK % "losses: {name: mixup, alpha: .nan}", "alpha: Input should be a finite number"),
        (NETWORK % "training: {epoch: 3}", "training: unknown key 'epoch'. Did you mean 'epochs'?"),
        (NETWORK % "calibrators: ts", "Set `validation`"),
        (NETWORK % "training: {decay: 0.5}", "set `recipe: thesis`"),
        ("", "nothing to run"),
        ("- svgp", "expected lines of `key: value`"),
        ("recipe: tuned\nrecipe: thesis", "line 2: 'recipe' is given twice"),
        ("gps:\n\t- datasets: boston", "Use spaces, not tabs"),
        ("recipe:\N{NO-BREAK SPACE}tuned\ngps: []", "Line 1 has a no-break space"),
        ("description: é".encode("latin-1"), "Save it as UTF-8"),
    ],
)
def test_a_faulty_study_is_refused_with_its_place_and_remedy(plan, text, message):
    with pytest.raises(InputError, match=r"study\.yaml: .*" + re.escape(message)):
        plan(text)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (NETWORK % "training: {weight_decay: 1e-5}", NETWORK % "training: {weight_decay: 0.00001}"),
        (NETWORK % "losses: mixup", NETWORK % "losses: [{name: mixup, alpha: 1}, mixup]"),
        (NETWORK % "seeds: [1-2, 5]", NETWORK % "seeds: [5, 2, 1]"),
        (NETWORK % "seeds: 1", NETWORK % "calibrators: uncalibrated, training: "),
        (GP % "petgp", GP % "{name: batgp, hidden: 25}, petgp"),
        (
            GP % "{name: tgp, flow: tanh_steps}",
            GP % "{name: tgp, flow: [{name: tanh_steps, terms: 2}]}",
        ),
        (
            GP % "{name: tgp, candidates: {flow: tanh_steps}}",
            GP % "{name: tgp, candidates: [{flow: [{name: tanh_steps, terms: 2}]}]}",
        ),
        (GP % "svgp", (GP % "svgp").encode("utf-16")),
    ],
)
def test_two_spellings_give_the_same_runs(plan, first, second):
    assert set(plan(first).runs) == set(plan(second).runs)


def test_a_method_may_override_the_studys_recipe(plan):
    results = plan("recipe: thesis\n" + GP % "svgp, {name: tgp, recipe: tuned}").results
    assert [result.labels["recipe"] for result in results] == ["thesis", "tuned"]


@pytest.mark.parametrize("name", shipped_studies())
def test_shipped_studies_are_valid(name, tmp_path):
    assert "report" in Plan(study_file(name), Config(results=tmp_path)).jobs


def test_signatures_read_from_source_are_the_real_ones():
    catalogue = Catalogue()
    for entry in (entry for kind in KINDS for entry in catalogue.entries(kind)):
        real = inspect.signature(entry.load()).parameters.values()
        named = {p.name for p in real if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
        assert set(parameters(catalogue.sources, entry.symbol)) == named, entry.name


def test_the_command_line_overrides_the_config_file(tmp_path):
    file = tmp_path / "config.yaml"
    file.write_text("study: cpu\nslurm_account: 1234\nplugins: ~/mine.py\nresults:")
    config = read_config({"study": "quick"}, file)
    assert (config.study, config.slurm_account, str(config.results)) == ("quick", "1234", "results")
    assert config.plugins == [tmp_path.home() / "mine.py"]


def test_misspelt_config_keys_are_refused(tmp_path):
    file = tmp_path / "config.yaml"
    with pytest.raises(InputError, match=r"--config: .* Did you mean 'study'"):
        read_config({"stduy": "quick"}, file)
    file.write_text("plugin: []")
    with pytest.raises(InputError, match=r"config\.yaml: .* Did you mean 'plugins'"):
        read_config({}, file)
