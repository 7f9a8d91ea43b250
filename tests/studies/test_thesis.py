"""The thesis study's networks and tables, against the author's figures for each backbone."""

import math
import re
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import wilcoxon

from calibrant.config.project import Config, study_file
from calibrant.data.predictions import Logits
from calibrant.metrics.paired import mean_interval
from calibrant.pipeline.execute import do_job
from calibrant.pipeline.score import Scorer
from calibrant.pipeline.wiring import Wiring
from calibrant.report.study.evidence import Evidence
from calibrant.report.study.tables import exhibit_tables
from calibrant.studies.plan import Plan
from calibrant.thesis.claims import CLAIMS
from calibrant.thesis.verdicts import all_of, any_of, is_below, judge
from tests.helpers import CHECKOUT, overconfident, plan_of, scores_in, write_study

METRICS = {"acc": "accuracy", "mce_weighted": "mce_thesis", "brier_per_class": "brier_thesis"}


def appendix(name):
    """With our names and units, and each figure's settings as a dictionary."""
    rows = pd.read_csv(CHECKOUT / f"tests/published/appendix_{name}.csv").fillna({"setting": ""})
    backbones = rows["backbone"].str.replace(r"(?<=wrn-\d\d)x|(?<=29)-", "_", regex=True)
    faces = {"mobilenet": "mobilenet_v2", "senet": "senet18", "vgg": "vgg16"}
    return rows.assign(
        backbone=backbones.str.replace("-", "").replace(faces),
        method=rows["method"].str.replace(r"[+-]", "_", regex=True),
        metric=rows["metric"].replace(METRICS),
        value=rows["value"] / rows["unit"].map({"percent": 100, "x100": 100}).fillna(1),
        setting=[dict(re.findall(r"([^;=]+)=([^;]+)", text)) for text in rows["setting"]],
    )


IMPLICIT, POSTHOC = appendix("implicit"), appendix("posthoc")


class Recited(Scorer):
    """Gives the author's figures as the scores of our runs. The rest have not run."""

    def __init__(self, plan, failed=lambda result: False):
        super().__init__(plan)
        self.figures, self.states._states = {}, {}
        for r in IMPLICIT.itertuples():
            key = (
                r.dataset,
                r.backbone,
                float(r.setting["dropout"]),
                r.method,
                "uncalibrated",
                False,
            )
            self.figures.setdefault(key, {})[r.metric] = r.value
        for r in POSTHOC.query("table == 1").itertuples():
            key = r.dataset, r.backbone, 0.0, "baseline", r.method.replace("_decoupled", ""), True
            self.figures.setdefault(key, {})[r.metric] = r.value
        for result in plan.parts["chapter3"] + plan.parts["chapter4"] + plan.parts["implicit"]:
            if self._of(result):
                self.states._states[result.run.id] = "failed" if failed(result) else "done", ""

    def _of(self, result):
        labels, settings = result.labels, result.settings
        network = (
            labels["dataset"],
            labels["backbone"],
            settings["backbone.dropout"],
            labels["loss"],
        )
        return self.figures.get((*network, labels["method"], bool(settings["validation"])), {})

    def _values(self, result, metrics, split):
        is_done = self.states.of(result.run) == "done"
        return {m.name: self._of(result).get(m.name, 1.0) for m in metrics} if is_done else {}

    def remembered(self, *_):
        return None


def cells_of(name, scorer):
    tables = exhibit_tables(scorer.plan.exhibits[name], scorer)
    return {cell.id.partition("/")[2]: cell for table in tables for _, cell in table.cells}


def test_chapter_three_has_the_240_networks_with_the_authors_settings(thesis):
    ours = {}
    for result in thesis.parts["chapter3"]:
        labels, settings = result.labels, result.settings
        key = labels["dataset"], labels["backbone"], labels["loss"], settings["backbone.dropout"]
        ours[key] = settings
    theirs = IMPLICIT.query("metric == 'accuracy'")
    assert len(ours) == len(theirs) == 240
    for row in theirs.itertuples():
        settings = ours[row.dataset, row.backbone, row.method, float(row.setting["dropout"])]
        spelled = {
            key.removeprefix("loss.").replace("mode", "on"): (
                "+".join(map(str, value))
                if isinstance(value, list)
                else str(value).removesuffix(".0")
            )
            for key, value in settings.items()
            if key.startswith("loss.")
        }
        assert spelled == spelled | {k: v for k, v in row.setting.items() if k != "dropout"}, row
        assert settings["validation"] == 0
        assert ("pretrained" in settings) == (row.dataset in ("birds", "cars"))


@pytest.mark.parametrize(
    ("dataset", "backbone", "expected"),
    [
        ("cifar10", "resnet101", (200, 0.1, 1e-4, [80, 120], 0.1, "crop_flip")),
        ("svhn", "wrn16_8", (200, 0.1, 5e-4, [61, 121, 161], 0.2, "none")),
        ("cars", "densenet121", (350, 0.01, 5e-4, [151, 251], 0.1, "resized_crop_flip")),
        ("cifar100", "dpn92", (350, 0.1, 5e-4, [151, 251], 0.1, "crop_flip")),
        ("birds", "wrn28_10", (200, 0.1, 5e-4, [61, 121, 161], 0.2, "resized_crop_flip")),
    ],
)
def test_a_network_has_its_familys_schedule(thesis, dataset, backbone, expected):
    wanted = {"dataset": dataset, "backbone": backbone}
    settings = next(r for r in thesis.parts["zoo"] if r.labels | wanted == r.labels).settings
    keys = "epochs", "learning_rate", "weight_decay", "decay_epochs", "decay", "augmentation"
    assert tuple(settings[f"training.{key}"] for key in keys) == expected


def test_chapter_four_has_the_42_pairs_and_their_networks_have_the_published_sizes(thesis):
    results = thesis.parts["chapter4"]
    ours = {(r.labels["dataset"], r.labels["backbone"], r.labels["method"]) for r in results}
    theirs = POSTHOC.query("table == 1").replace("ne_decoupled", "ne")
    assert ours == set(zip(theirs["dataset"], theirs["backbone"], theirs["method"], strict=True))
    assert len({pair[:2] for pair in ours}) == 42

    def thousands(dataset, method, classes):
        own = [r for r in results if (r.labels["dataset"], r.labels["method"]) == (dataset, method)]
        widths = [[classes, *r.settings["method.hidden"], classes] for r in own]
        return sum(2 * (a + 1) * b for w in widths for a, b in zip(w, w[1:])) / len(own) / 1000  # noqa: B905, RUF007

    table_4_4 = [thousands("cifar100", m, 100) for m in ("mfvi", "mfvilr")]
    table_4_4 += [thousands("cifar10", m, 10) for m in ("mfvi", "mfvilr")]
    assert table_4_4 == pytest.approx([24018.7, 430.5, 696.6, 65.6], abs=0.1)


def test_the_zoo_has_every_backbone_and_calibrator_and_one_setting_turns_it_off(thesis, tmp_path):
    zoo = pd.DataFrame(result.labels for result in thesis.parts["zoo"])
    sizes = [len(thesis.catalogue.entries(kind)) for kind in ("backbone", "calibrator")]
    assert sizes[0] >= 40
    assert set(Counter(zoo["dataset"]).values()) == {math.prod(sizes)}
    assert set(zoo.query("method != 'uncalibrated'")["recipe"]) == {"tuned"}
    assert len(thesis.jobs) < 5000
    without = Plan(study_file("thesis"), Config(results=tmp_path, zoo=False))
    assert without.parts.keys() == thesis.parts.keys() - {"zoo"}


def test_a_target_needs_only_the_jobs_of_its_own_results(thesis):
    def stages(name):
        jobs = [thesis.batches[job] for job in thesis.job(f"exhibit/{name}").needs]
        return Counter(run.stage for job in jobs for run in job.runs)

    assert stages("table-3.1") == {"train": 240}
    assert stages("table-3.3") == {"train": 15}
    assert stages("figure-2.1") == {}
    assert stages("figure-5.8") == {"gp": 12}


@pytest.mark.parametrize(
    ("name", "compared"),
    [("3.1", 60), ("3.2", 60), ("A.1", 120), ("A.2", 120), ("4.2", 18), ("4.3", 24), ("4.5", 6)],
)
def test_the_authors_figures_for_each_backbone_give_his_tables(thesis, name, compared):
    cells = cells_of(f"table-{name}", Recited(thesis)).values()
    cells = [cell for cell in cells if math.isfinite(cell.difference)]
    assert len(cells) == compared
    # He sometimes truncates, so one unit of the last printed digit is allowed.
    wrong = [
        cell.id
        for cell in cells
        if abs(cell.difference * cell.measure.scale)
        > 1.01 * 10 ** -len(cell.published.printed.partition(".")[2])
        and not cell.published.erratum
    ]
    assert wrong == []


def test_errata_and_caveats_are_where_they_apply(thesis):
    best, means = cells_of("table-3.2", Recited(thesis)), cells_of("table-4.2", Recited(thesis))
    assert best["cifar10/baseline/accuracy"].value == pytest.approx(0.9593)
    assert "95.93" in best["cifar10/baseline/accuracy"].published.erratum
    assert len(best["cifar10/baseline/accuracy"].runs) == 8
    assert means["cifar100/mfvilr/ece"].value == pytest.approx(0.0274, abs=1e-4)
    assert means["adience/mfvilr/ece"].difference_text == "not comparable"
    quoted = cells_of("table-4.6", Recited(thesis))["cifar100/vwci/ece"]
    assert (quoted.text, quoted.published.printed, quoted.runs) == ("not run", "4.90", ())


def test_a_failed_run_is_counted_and_its_cell_is_not_compared(thesis):
    scorer = Recited(thesis, lambda result: result.labels["backbone"] == "wrn16_8")
    cell = cells_of("table-3.1", scorer)["svhn/arc/ece"]
    assert (cell.text.partition(" (")[2], cell.difference_text) == ("2 of 8 failed)", "incomplete")


def test_a_missing_data_set_is_left_out_of_ranks_and_means(thesis):
    scorer = Recited(thesis, lambda result: result.labels["dataset"] in ("cars", "adience"))
    ece = POSTHOC.query("table == 1 and metric == 'ece' and dataset not in ('cars', 'adience')")
    ece = ece.query("method != 'mfvi'").pivot_table("value", ["dataset", "backbone"], "method")
    expected = ece.rank(axis=1).groupby("dataset").mean().mean()["ts"]
    assert cells_of("ranks", scorer)["calibrators/ts/ece"].value == pytest.approx(expected)
    scorer.states.record = lambda run: SimpleNamespace(fitted={"parameters": 100})
    assert cells_of("table-4.4", scorer)["mean/mfvi/parameters"].value == 100


def test_jobs_that_wait_for_a_file_by_hand_are_not_submitted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    block = {"datasets": ["mnist5k", "cars"], "backbones": "lenet5"}
    wiring = Wiring({"study": str(write_study(tmp_path, {"networks": block}))}, False)
    needed = [Path(path).stem for path in wiring.manifests(wiring.plan.jobs["score"].needs)]
    assert needed == ["mnist5k-1", "cars-1", "mnist5k-lenet5-baseline-1"]
    for job in ("data/cars-1", "score"):
        do_job(wiring.plan, job)
    (reason,) = set(scores_in(tmp_path).query("dataset == 'cars' and status == 'failed'")["reason"])
    assert "cars_train.tgz" in reason


def test_other_settings_are_not_comparable(tmp_path):
    block = {"part": "chapter3", "datasets": "cifar10", "backbones": "resnet18"}
    plan = plan_of(tmp_path, {"recipe": "thesis", "exhibits": True, "networks": [block]})
    assert (
        cells_of("table-3.1", Recited(plan))["cifar10/baseline/ece"].difference_text
        == "not comparable"
    )


def test_the_verdicts_on_the_authors_own_figures(thesis):
    claims, questions, *_ = exhibit_tables(thesis.exhibits["claims"], Recited(thesis))
    rows = {row.cells[0].id.split("/")[1]: row for row in claims.rows}
    ece = POSTHOC.query("table == 1 and metric == 'ece'").pivot_table("value", "dataset", "method")
    expected = wilcoxon(ece["mfvilr"], ece["ts"], alternative="less").pvalue
    assert float(rows["bnn-ece"].after["p"]) == pytest.approx(expected, rel=0.01)
    assert rows["bnn-ece"].labels["verdict"] == rows["arc"].labels["verdict"] == "supported"
    assert rows["arc"].after == {"wins": "5 of 5 data sets", "p": "0.031", "Holm's p": "0.062"}
    assert rows["mixup"].after["wins"] == "4 of 5 data sets"
    assert rows["mixup"].labels["verdict"] == "inconclusive"
    assert (
        rows["mfvilr-ece"].labels["verdict"] == "inconclusive on cifar10, cifar100, svhn, adience"
    )
    assert [row.cells[0].id for row in questions.rows] == [
        "claims/arc-baseline/all/ece",
        "claims/bnn-nll/all/nll",
    ]
    assert {rows[name].labels["verdict"] for name in rows if "gp" in name} == {"not run"}


@pytest.mark.parametrize("rows", ["test", "validation"])
def test_the_losses_get_no_verdict_where_mixup_is_under_trained(thesis, rows):
    scorer = Recited(thesis)
    evidence = Evidence(thesis.exhibits["claims"], scorer)
    behind = {"cifar10": 0.006, "cifar100": 0.004}
    if rows == "test":
        for (dataset, _, _, loss, *_), figures in scorer.figures.items():
            if (dataset, loss) == ("cifar10", "mixup"):
                figures["accuracy"] -= 0.02  # from 1.25 points ahead
    else:
        lags = {
            result.run.id: behind.get(result.labels["dataset"], 0)
            for result in evidence.results("chapter3")
            if result.labels["loss"] == "mixup"
        }
        evidence.output = lambda run, _: [{}, {"val_accuracy": 0.95 - lags.get(run.id, 0)}]
    found = judge(evidence, "", CLAIMS[0].tests[0]).by_dataset
    assert {name: each.why for name, each in found.items() if each.verdict == "cannot tell"} == {
        "cifar10": "mixup is under-trained"
    }


@pytest.mark.parametrize(
    ("accuracy", "unfair"), [(0.679, {"cifar10", "cifar100"}), (0.899, {"cifar10"}), (0.901, set())]
)
def test_the_losses_get_no_verdict_where_the_baseline_is_inaccurate(thesis, accuracy, unfair):
    evidence = Evidence(thesis.exhibits["claims"], Recited(thesis))
    evidence.output = lambda *_: [{"val_accuracy": accuracy}]
    found = judge(evidence, "", CLAIMS[0].tests[0]).by_dataset
    reasons = {name: each.why for name, each in found.items() if each.verdict == "cannot tell"}
    assert reasons == dict.fromkeys(unfair, "the baseline is too inaccurate")


class Invented(Scorer):
    """GP scores from a function of the labels."""

    def __init__(self, plan, score):
        super().__init__(plan)
        self.score = score
        self.states._states = dict.fromkeys(plan.runs, ("done", ""))

    def _values(self, result, metrics, split):
        return {metric.name: self.score(**result.labels) for metric in metrics}


def test_the_verdicts_and_ranks_of_gps(tmp_path):
    block = {"part": "regression", "splits": "1-10"}
    block["datasets"] = ["naval", "kin8nm", "boston", "energy", "power"]
    block |= {"models": ["svgp", "petgp", "batgp"], "inducing": [5, 100]}
    plan = plan_of(tmp_path, {"exhibits": True, "gps": [block]})

    def nll(dataset, method, inducing, split, **_):
        needs_many = dataset != "power" and inducing == 5
        noise = math.sin(split * inducing * len(dataset + method) + ord(method[0])) / 100
        return {"svgp": 3, "batgp": 2, "petgp": 1}[method] + needs_many + noise

    scorer = Invented(plan, nll)
    claims, _, detail, _ = exhibit_tables(plan.exhibits["claims"], scorer)
    verdicts = {row.cells[0].id.split("/")[1]: row.labels["verdict"] for row in claims.rows}
    wanted = ["batgp-svgp", "batgp-petgp", "batgp-dgp3", "five-points"]
    assert [verdicts[name] for name in wanted] == [
        "supported",
        "contradicted",
        "not run",
        "supported",
    ]
    assert [row.labels["verdict"] for row in detail.rows[-3:]] == ["contradicted"] * 2 + [
        "supported"
    ]
    ranks = cells_of("ranks", scorer)
    assert [ranks[f"gps/{model}/nll"].value for model in ("petgp", "batgp", "svgp")] == [1, 2, 3]


def test_intervals_widen_for_overlapping_splits_and_for_many_comparisons():
    differences = [0.0, 2.0] * 5  # mean 1, and variance 10/9
    assert mean_interval(differences)[1] == pytest.approx(1 + 2.2622 / 3, abs=1e-4)
    assert mean_interval(differences, 1 / 9)[1] == pytest.approx(1 + 2.2622 * 19**0.5 / 9, abs=1e-4)
    assert mean_interval(differences, comparisons=5)[1] == pytest.approx(1 + 3.2498 / 3, abs=1e-4)
    assert (
        is_below(mean_interval([-1, -math.inf]), 0)
        == is_below(mean_interval([-1]), 0)
        == "inconclusive"
    )
    assert (
        all_of(["supported", "inconclusive"])
        == any_of(["contradicted", "not run"])
        == "inconclusive"
    )


def test_every_table_says_not_run_before_anything_has(thesis):
    scorer = Scorer(thesis)
    for name, exhibit in thesis.exhibits.items():
        if not exhibit.is_figure:
            assert {cell.text for cell in cells_of(name, scorer).values()} == {"not run"}, name


def test_an_interval_over_networks_and_rows_holds_its_level():
    random = np.random.default_rng(0)

    def misses(of_networks, of_rows, counted):
        effects = random.normal(0, of_networks, (2000, 3)) + random.normal(0, of_rows, (2000, 1))
        ends = np.array([mean_interval(each, shared_variance=counted**2) for each in effects])
        return (ends.prod(axis=1) > 0).mean()

    for of_networks, of_rows in [(1, 0), (1, 0.5), (0.1, 1)]:
        assert 0.03 < misses(of_networks, of_rows, counted=of_rows) < 0.08
    assert misses(0.1, 1, counted=0) > 0.5


class Simulated(Scorer):
    """Each method gives the true probabilities, with its logits multiplied by a factor."""

    def __init__(self, plan, factors, rows, seed):
        super().__init__(plan, afresh=True)
        self.factors, self.rows_drawn, self.seed = factors, rows, seed
        self.states._states = dict.fromkeys(plan.runs, ("done", ""))

    def _key(self, results, what, code):
        return what

    def output(self, run, name):
        z, y = overconfident(self.rows_drawn, seed=[self.seed, run.lineage[1].seed])
        method = run.methods.get("method")
        factor = self.factors[run.origin.label].get(method and method.name, 1) / 3
        return Logits(np.arange(len(y)), np.full(len(y), "test"), y, factor * z)


@pytest.mark.parametrize(("rows", "networks"), [(100, 1), (1000, 3)])
def test_no_verdict_is_given_against_a_baseline_at_its_floor(tmp_path, rows, networks):
    block = {"part": "chapter4", "datasets": ["cifar10", "cifar100"], "backbones": "resnet18"}
    block |= {"seeds": f"1-{networks}", "validation": 10, "calibrators": ["ts", "mfvilr"]}
    plan = plan_of(tmp_path, {"exhibits": True, "networks": [block]})
    factors = {"cifar10": {"ts": 1, "mfvilr": 2}, "cifar100": {"ts": 9, "mfvilr": 1}}
    (test,) = next(claim.tests for claim in CLAIMS if claim.name == "bnn-ece")
    found = [
        judge(Evidence(plan.exhibits["claims"], Simulated(plan, factors, rows, seed)), "", test)
        for seed in range(8)
    ]
    at_floor, with_room = ([each.by_dataset[name] for each in found] for name in factors)
    assert sum(each.verdict == "cannot tell" for each in at_floor) >= 7
    assert {each.verdict for each in with_room} == {"supported" if networks > 1 else "inconclusive"}
    for each in with_room:
        first, _, second, floor, lost = (cell.value for cell in each.beside)
        assert (first - second, lost) == pytest.approx((each.cell.value, 0))
        assert floor < second / 3
