"""The thesis's settings for each data set, and the study that runs all of chapter 5."""

from collections import Counter

import pytest

from calibrant.config.published import (
    PUBLISHED,
    dataset_notes,
    published_settings,
    with_published,
)
from calibrant.config.yaml_files import read_yaml
from calibrant.registry.catalogue import Catalogue
from tests.helpers import plan_of


def test_every_data_set_of_the_thesis_has_its_settings():
    names = {entry.name for entry in Catalogue().entries("dataset") if entry.family != "images"}
    assert set(read_yaml(PUBLISHED)) == names - {"breast_cancer"}
    assert published_settings("year_subset", "batgp") == published_settings("year", "petgp") != {}
    assert published_settings("power", "svgp") == published_settings("mine", "tgp") == {}
    assert published_settings("rainfall", "a_plugin") == {}
    assert {name for name in names if dataset_notes(name)} == {
        *["boston", "naval", "airline", "movement", "activity"],
        *["marylebone", "airline_nyc2013", "year_subset"],
    }


@pytest.mark.parametrize(
    ("given", "blocks"),
    [
        ({}, 10),
        ({"blocks": 2}, 2),
        ({"flow": ["arcsinh"]}, None),
        ({"candidates": [{"flow": ["arcsinh"]}]}, None),
        ({"candidates": [{"flow_start": "data"}]}, 10),
    ],
)
def test_blocks_go_with_the_published_flow(given, blocks):
    merged = with_published("boston", "tgp", given)
    assert merged.get("blocks") == blocks
    assert merged | given == merged


def test_the_applications_epochs_and_raw_targets_belong_to_the_thesis_recipe():
    assert with_published("rainfall", "svgp", {}, "thesis")["epochs"] == 20_000
    assert with_published("marylebone", "vwgp", {"recipe": "thesis"})["epochs"] == 10_000
    assert published_settings("air_quality", "tgp", "thesis")["standardise_target"] is False
    tuned = with_published("rainfall", "svgp", {"recipe": "tuned"}, "thesis")
    assert tuned == {"recipe": "tuned", "length_scale": 0.1, "noise": 1.0}


@pytest.mark.parametrize(("block", "hidden"), [({}, [50, 50]), ({"published": False}, [25])])
def test_a_study_starts_from_the_published_settings(tmp_path, block, hidden):
    study = {"gps": {"datasets": "power", "models": {"name": "petgp", "dropout": 0.1}} | block}
    settings = plan_of(tmp_path, study).results[0].settings
    assert (settings["method.hidden"], settings["method.dropout"]) == (hidden, 0.1)


def test_the_thesis_study_has_every_result_of_chapter_five(thesis):
    parts = ["regression", "large", "classification", "air_quality", "rainfall"]
    chapter_five = [result for part in parts for result in thesis.parts[part]]
    small = "boston concrete energy kin8nm naval power protein wine_red wine_white"
    assert Counter(result.labels["dataset"] for result in chapter_five) == {
        **dict.fromkeys(small.split(), 7 * 5 * 10),
        **dict.fromkeys(["banknote", "heart", "movement", "activity"], 4 * 10),
        **{"year": 7, "airline": 7, "avila": 4},  # one fixed test set each
        **{"air_quality": 3 * 3 * 2 * 10, "rainfall": (1 + 5 + 5) * 2 * 10},
    }


def test_a_data_sets_gpu_goes_to_its_fits_and_not_to_reading_it(thesis):
    devices = {(r.origin.label, r.stage): thesis.resources(r).device for r in thesis.runs.values()}
    assert devices["year", "gp"] == "cuda"
    assert devices["year", "data"] == devices["boston", "gp"] == "cpu"


def test_a_candidates_flow_is_watched(tmp_path):
    def fingerprint(body):
        (tmp_path / "mine.py").write_text(f'@register("flow", "mine")\nclass Mine: {body}')
        model = {"name": "tgp", "candidates": [{"flow": "mine"}]}
        plan = plan_of(
            tmp_path, {"gps": {"datasets": "boston", "models": model}}, [tmp_path / "mine.py"]
        )
        return plan.fingerprint(plan.results[0].run)

    assert fingerprint("a = 1") != fingerprint("a = 2")
