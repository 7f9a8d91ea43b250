"""`apply`'s decisions, and `--by`, on a network's logits for real digits."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calibrant
from calibrant.calibrators import TemperatureScaling
from tests.helpers import check_in_browser, digit_logits

NAMES = np.array(["even", "odd"])


def written(name, rows, **others):
    z, y = digit_logits(2)
    table = pd.DataFrame({"label": NAMES[y], "logit_even": z[:, 0], "logit_odd": z[:, 1]} | others)
    table[rows].to_csv(name, index=False)
    return name


@pytest.fixture
def apply(run):
    run("fit", written("val.csv", slice(600)), "--method", "svs", "--out", "model")
    written("new.csv", slice(600, None))
    return lambda *options, **how: run(
        "apply", "model", "new.csv", "--out", "out.csv", *options, **how
    )


@pytest.mark.parametrize(
    ("costs", "rule"),
    [
        ("0,9\n1,0\n", "even from 0, odd from 0.1"),
        ("odd,even\n0,1\n9,0\n", "even from 0, odd from 0.1"),
        ("0,9\n1,0\n9,9\n", "action_1 from 0, action_2 from 0.1"),
        (
            "even;odd;Action\n0;1;pass\n1;0;stop\n0,1;0,1;ask\n",
            "pass from 0, ask from 0.1, stop from 0.9",
        ),
    ],
)
def test_the_action_has_the_least_expected_cost(apply, costs, rule):
    Path("costs.csv").write_text(costs)
    said, found = apply("--costs", "costs.csv").err, pd.read_csv("out.csv")
    actions, starts = np.array([step.split(" from ") for step in rule.split(", ")]).T
    assert f"Choose {actions[0]} if the probability of odd is below {starts[1]}, " in said
    assert f", and otherwise {actions[-1]}." in said
    assert ("ask if it is between 0.1 and 0.9" in said) == ("ask" in actions)
    expected = actions[np.searchsorted(starts.astype(float), found["prob_odd"]) - 1]
    assert list(found["action"]) == list(expected)


@pytest.mark.parametrize("options", [[], ["--per-class"], ["--prior", "0.5,0.5"]])
def test_sets_cover_and_what_is_written_can_be_scored(run, apply, options):
    assert ("in each class" in apply("--coverage", 0.97, *options).err) == bool(options)
    found = pd.read_csv("out.csv")
    is_held = [label in json.loads(own) for label, own in found[["label", "set"]].values]
    assert np.mean(is_held) == pytest.approx(0.97, abs=0.025)
    run("score", "out.csv")


def test_a_prior_multiplies_the_odds_and_an_npz_has_the_decisions(run, apply):
    apply()
    before = pd.read_csv("out.csv").eval("prob_odd / prob_even")
    assert "→ 0.080" in apply("--prior", "0.92, 0.08").err
    even, odd = calibrant.load_decider("model").shares
    after = pd.read_csv("out.csv").eval("prob_odd / prob_even")
    np.testing.assert_allclose(after / before, 0.08 / 0.92 * even / odd)
    run("apply", "model", "new.csv", "--out", "a.npz", "--prior", "estimate", "--coverage", 0.9)
    assert '["odd"]' in np.load("a.npz")["set"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--prior", "92,8"], "2 shares, which sum to 100"),
        (["--prior", "0,92,0,08"], "there are 4 shares"),
        (["--prior", "nan,1"], "sum to nan"),
        (["--prior", "guess"], "give `estimate`, or with commas the share of each of even, odd"),
        (["--coverage", 90], "Give a share, such as 0.9"),
        (["--per-class"], "Give --coverage too"),
        (["--costs", "val.csv"], "it has columns for 0 classes"),
    ],
)
def test_a_fault_is_named(apply, options, message):
    assert message in apply(*options, status=2).err
    assert not Path("out.csv").exists()


def test_a_bare_calibrator_gives_actions_but_no_sets(apply):
    calibrant.save(TemperatureScaling().fit(*digit_logits(2)), "model")
    Path("costs.csv").write_text("0,9\n1,0\n")
    apply("--costs", "costs.csv")
    assert "Fit it again with `calibrant fit`" in apply("--coverage", 0.9, status=2).err


def test_a_subgroup_has_the_scores_of_a_file_of_its_own(run):
    sites = np.resize(["north", "<b>$south$", ""], 1197)
    found = json.loads(
        run("score", written("a.csv", slice(None), Site=sites), "--by", "site", "--json").out
    )
    alone = run("score", written("b.csv", sites == "north"), "--json").records
    assert {r.get("subgroup") for r in found} == {None, "north", "<b>$south$", "(missing)"}
    for record in (r for r in found if r.get("subgroup") == "north"):
        if record["metric"] == "calibration_p":  # which is corrected for the three
            assert record["value"] == pytest.approx(
                3 * alone["uncalibrated", "calibration_p"]["value"], rel=1e-6, abs=0
            )
            continue
        assert record == alone["uncalibrated", record["metric"]] | {
            "dataset": "a.csv",
            "subgroup": "north",
            "rows": 399,
        }
    assert "only 'label', 'Site'" in run("score", "a.csv", "--by", "town", status=2).err
    written("c.csv", slice(None), age=range(1197))
    assert "makes 1197 subgroups" in run("score", "c.csv", "--by", "age", status=2).err


def test_the_report_has_subgroups_risks_and_sets(run):
    written("test.csv", slice(600, None), site=np.resize(["north", "<b>$south$"], 1197))
    files = ["--val", written("val.csv", slice(600)), "--test", "test.csv"]
    assert "north" in run("compare", *files, "--by", "site", "--methods", "ts", "--out", "out").out
    text = check_in_browser(Path("out/report.html").absolute())
    assert all(words in text for words in ("<b>$south$", "Risk against", "90% in each class"))
    assert set(pd.read_csv("out/subgroups.csv")["rows"]) == {298, 299}
    run("apply", "out/calibrator.safetensors", "test.csv", "--coverage", 0.9, "--out", "a.csv")
    found = pd.read_csv("a.csv")
    held = np.mean([label in json.loads(own) for label, own in found[["label", "set"]].values])
    assert f"90%\t{held:.1%}" in text


def test_a_subgroup_may_be_one_row_of_an_array_and_is_not_left_behind(run):
    z, y = digit_logits()
    np.savez("a.npz", logits=z, labels=y, site=np.arange(len(y)).clip(max=1))
    run("score", "a.npz", "--by", "site", "--out", "out")
    assert set(pd.read_csv("out/subgroups.csv")["rows"]) == {1, 1196}
    run("score", "a.npz", "--out", "out")
    assert not Path("out/subgroups.csv").exists()


def test_arrays_give_the_subgroups_that_a_table_gives(run):
    z, y = digit_logits()
    site = np.where(np.arange(len(y)) % 3, "north", "south")
    table = pd.DataFrame(z).add_prefix("logit_").assign(label=y, site=site)
    table.assign(split=np.where(table.index < 600, "val", "test")).to_parquet("a.parquet")
    halves = {"val_logits": z[:600], "val_labels": y[:600]}
    halves |= {"test_logits": z[600:], "test_labels": y[600:]}
    np.savez("b.npz", **halves, test_site=site[600:])
    for name, values in (halves | {"site": site[600:]}).items():
        np.save(name, values)
    found = []
    for arguments in [
        ("a.parquet", "--by", "site"),
        ("b.npz", "--by", "site"),
        ("--test", "test_logits.npy", "--val", "val_logits.npy", "--by", "site.npy"),
    ]:
        records = json.loads(run("compare", *arguments, "--methods", "ts", "--json").out)
        found.append(pd.DataFrame(records)[["subgroup", "rows", "value"]].dropna())
    assert set(found[0]["rows"]) == {199, 398}
    for other in found[1:]:
        pd.testing.assert_frame_equal(other, found[0])
