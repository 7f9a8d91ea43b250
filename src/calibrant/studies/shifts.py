"""From a result on the test images to the same method's result on further ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

from calibrant.config.choices import Choice, choose
from calibrant.errors import InputError
from calibrant.registry.catalogue import Catalogue
from calibrant.settings import UNFAMILIAR, Named, Severity
from calibrant.studies.runs import Result, Run

SHIFTS = "shifts"  # the part of those results, and of the ones that they come from


@dataclass(frozen=True)
class TestSet:
    """Further images. `methods` and `aids` are arguments of the stage that predicts."""

    kind: str  # the name of its shift, its folder or its data set
    severity: int | None = None
    methods: dict[str, Choice] = field(default_factory=dict)
    aids: dict[str, Run] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """In the score file's column `shift`."""
        return f"{self.kind}-{self.severity}" if self.severity else self.kind


def at_each_severity(named: Named, catalogue: Catalogue) -> Iterator[TestSet]:
    """Or at one, if the study sets it or the shift has none."""
    choices = [choose(catalogue, "shift", named, severity=each) for each in get_args(Severity)]
    for severity, choice in {c.settings.get("severity"): c for c in choices}.items():
        yield TestSet(choice.name, severity, {"shift": choice})


def with_shifted(results: Sequence[Result], test_sets: Sequence[TestSet]) -> list[Result]:
    names = [each.name for each in test_sets]
    if twice := sorted(name for name in names if names.count(name) > 1):
        raise InputError(f"two test sets are called {twice[0]}. Remove one, or rename it.")
    shifted = [_result_on(each, result) for result in results for each in test_sets]
    return [*results, *shifted] if shifted else []


def predicting(network: Run, stage: str, **options: object) -> Run:
    """A run that takes up the weights of a trained network."""
    methods = {role: network.methods[role] for role in ("backbone", "training")}
    aids = {"images": network.origin} | {k: v for k, v in network.aids.items() if k == "weights"}
    options = {"validation": network.options["validation"]} | options
    label = f"{network.label}-{stage}"
    return Run(stage, label, network.group, network, methods, options, aids=aids)


def _result_on(test_set: TestSet, clean: Result) -> Result:
    labels = clean.labels | {
        "shift": test_set.name,
        "kind": test_set.kind,
        "severity": test_set.severity,
    }
    if UNFAMILIAR in test_set.aids:
        labels["task"] = UNFAMILIAR
    return replace(clean, run=_run_on(test_set, clean.run), labels=labels, clean=clean)


def _run_on(test_set: TestSet, run: Run) -> Run:
    label = f"{run.label}-on-{test_set.name}"
    if run.stage == "calibrate":
        logits = _run_on(test_set, run.inputs[0])
        return Run("apply", label, run.group, run, run.methods, siblings=(logits,))
    if run.stage == "ensemble":
        first, *others = (_run_on(test_set, member) for member in run.inputs)
        return replace(run, label=label, parent=first, siblings=tuple(others))
    run = predicting(run, "predict") if run.stage == "train" else run
    methods, aids = run.methods | test_set.methods, run.aids | test_set.aids
    return replace(run, label=label, methods=methods, aids=aids)
