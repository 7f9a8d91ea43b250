"""The thesis's claims and our own questions, each with its verdict."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from calibrant.metrics.ranking import holm
from calibrant.report.grid import Row, ScoreTable
from calibrant.report.study.evidence import Evidence
from calibrant.thesis.verdicts import (
    BESIDE,
    FAIR_ACCURACY,
    FEWEST_DATASETS,
    TIME,
    Judgement,
    Test,
    all_of,
    judge,
    verdicts_of,
)

MARGIN = 0.05  # nats of NLL, within which one GP matches another


@dataclass(frozen=True)
class Claim:
    name: str
    text: str
    tests: Sequence[Test]


CLAIMS = (
    Claim("mixup", "Mixup worsens calibration", [Test("chapter3", "ece", "baseline", "mixup")]),
    Claim(
        "arc", "ARC repairs it", [Test("chapter3", "ece", "arc_mixup", "mixup", needs_room=True)]
    ),
    Claim(
        "bnn-ece",
        "The BNN beats temperature scaling on ECE",
        [Test("chapter4", "ece", "mfvilr", "ts", needs_room=True)],
    ),
    Claim(
        "mfvilr-accuracy",
        "MFVILR beats MFVI on accuracy",
        [Test("chapter4", "accuracy", "mfvi", "mfvilr")],
    ),
    Claim(
        "mfvilr-ece",
        "MFVILR beats MFVI on ECE",
        [Test("chapter4", "ece", "mfvilr", "mfvi", needs_room=True)],
    ),
    Claim("batgp-svgp", "BATGP beats SVGP", [Test("regression", "nll", "batgp", "svgp")]),
    Claim("batgp-petgp", "BATGP beats PETGP", [Test("regression", "nll", "batgp", "petgp")]),
    Claim(
        "batgp-dgp3",
        "BATGP matches a 3-layer DGP at less cost",
        [
            Test("regression", "nll", "batgp", "dgp3", MARGIN),
            Test("regression", TIME.name, "batgp", "dgp3"),
        ],
    ),
    Claim(
        "five-points",
        "Five inducing points can do as well as a hundred",
        [Test("regression", "nll", "batgp at 5", "batgp at 100", MARGIN, somewhere=True)],
    ),
)
QUESTIONS = (
    Claim(
        "arc-baseline",
        "ARC with mixup beats the baseline on ECE",
        [Test("chapter3", "ece", "arc_mixup", "baseline", needs_room=True)],
    ),
    Claim(
        "gpcal-ece",
        "gpcal beats temperature scaling on ECE",
        [Test("chapter4", "ece", "gpcal", "ts", needs_room=True)],
    ),
    Claim(
        "bnn-nll",
        "The BNN beats temperature scaling on NLL",
        [Test("chapter4", "nll", "mfvilr", "ts")],
    ),
    Claim(
        "tuned-nll",
        "The tuned BNN beats temperature scaling on NLL",
        [Test("chapter4", "nll", "mfvilr tuned", "ts")],
    ),
    Claim(
        "gpcal-nll",
        "gpcal beats temperature scaling on NLL",
        [Test("chapter4", "nll", "gpcal", "ts")],
    ),
)
NOTES = (
    "A pair shares its network, or its split and inducing count. A data set's effect is the mean "
    "over its pairs of the difference or, for a classifier's NLL, of the log ratio.",
    f"With {FEWEST_DATASETS} data sets or more, the effect is the Hodges–Lehmann estimate, with "
    "its 90% interval. The verdict is that of the exact signed-rank test, one-sided at 5%. Holm's "
    "correction is over the tests of this table, and decides nothing.",
    "With fewer, each data set has its own verdict, from its 95% interval.",
    "The floor is the ECE that a perfect calibrator would show. Where the method to be beaten is "
    "within the test rows' noise of it, nothing could win. The verdict is then 'cannot tell', and "
    "that data set is left out of one on them all.",
    "Nor can it tell of the losses if the baseline's validation accuracy is under "
    f"{FAIR_ACCURACY['cifar10']:.0%} on CIFAR-10 or {FAIR_ACCURACY['cifar100']:.0%} on CIFAR-100, "
    "or if mixup is over half a point behind it on validation or test rows.",
    f"To match is to be within {MARGIN} nats. The claim on inducing points needs only one data "
    "set, so it shows the most favourable, with an interval widened for their number.",
    "A pair with a run that failed or has not run is left out and counted, and the verdict "
    "covers the others only.",
)

Judged = list[tuple[Claim, list[Judgement]]]


def verdicts(evidence: Evidence) -> list[ScoreTable]:
    def judged(claims: Sequence[Claim]) -> Judged:
        return [(c, [judge(evidence, c.name, test) for test in c.tests]) for c in claims]

    claims = judged(CLAIMS)
    questions = [(claim, found) for claim, found in judged(QUESTIONS) if found[0].cell.runs]
    columns = ["Effect"]
    by_dataset = (
        "The effect on each data set. Its 95% interval is over both the networks and the test "
        "rows, or else over the splits, widened for their overlap."
    )
    return [
        ScoreTable(f"{evidence.exhibit.heading}.", columns, _summary(claims), NOTES),
        ScoreTable(
            "Our own questions, which the thesis does not ask, by the same rule.",
            columns,
            _summary(questions),
            title="Our own questions",
        ),
        ScoreTable(
            by_dataset, columns, list(_detail(claims + questions)), title="On each data set"
        ),
        ScoreTable(
            "The ECEs that are compared, in percent, as means over the networks.",
            list(BESIDE),
            list(_floors(claims + questions)),
            title="Floors and accuracy",
        ),
    ]


def _summary(judged: Judged) -> list[Row]:
    tested = {each.cell.id: each.p for _, found in judged for each in found if each.p is not None}
    adjusted = dict(zip(tested, holm(list(tested.values())), strict=True))
    rows = []
    for claim, found in judged:
        verdict = _verdict(found)
        for each in found:
            p_values = {"p": each.p, "Holm's p": adjusted.get(each.cell.id)}
            after = {name: "" if p is None else f"{p:.2g}" for name, p in p_values.items()}
            labels = {"claim": claim.text, "verdict": verdict, "test": each.comparison}
            rows.append(Row(labels, [each.cell], {"wins": each.wins} | after))
    return rows


def _verdict(tests: list[Judgement]) -> str:
    """On all the data sets or, if they are too few, on each."""
    if all(test.verdict for test in tests):
        return all_of(verdicts_of(tests))
    datasets = defaultdict(list)
    for dataset in tests[0].by_dataset:
        datasets[all_of(verdicts_of(test.by_dataset[dataset] for test in tests))].append(dataset)
    datasets.pop("not run", None)
    return "; ".join(f"{verdict} on {', '.join(own)}" for verdict, own in datasets.items())


def _floors(judged: Judged) -> Iterator[Row]:
    for _, (whole, *_) in judged:
        for dataset, each in whole.by_dataset.items():
            if each.beside:
                labels = {"first": each.test.first, "second": each.test.second, "dataset": dataset}
                yield Row(labels, list(each.beside))


def _detail(judged: Judged) -> Iterator[Row]:
    for claim, found in judged:
        for whole in found:
            for dataset, each in whole.by_dataset.items():
                verdict = f"{each.verdict}: {each.why}" if each.why else each.verdict
                labels = {"claim": claim.text, "verdict": verdict, "test": each.comparison}
                yield Row(labels | {"dataset": dataset}, [each.cell], {"wins": each.wins})
