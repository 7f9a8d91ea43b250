"""What a comparison does differently for a classifier's outputs and a regression's predictions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from calibrant import metrics
from calibrant.config.schema import USUAL_CALIBRATORS
from calibrant.data.forecasts.rows import Forecasts
from calibrant.data.logits.rows import Outputs
from calibrant.data.logits.several_labels import LabelOutputs
from calibrant.data.predicted import Predicted
from calibrant.experiments.evaluate import COST, Prediction, Settings, by_name
from calibrant.experiments.fit_calibrator import Factory, fit_calibrator, further_arguments
from calibrant.metrics import Categorical, MultiLabel
from calibrant.metrics.continuous import Continuous
from calibrant.metrics.regression import pinball_losses
from calibrant.numerics import Floats
from calibrant.registry.catalogue import Catalogue, Entry

UNTOUCHED = "uncalibrated"
TEST = "calibration_p"


class Task(ABC):
    kind: ClassVar[str]  # of its methods
    default: ClassVar[str]  # the method of `fit`
    baseline: ClassVar[str]  # the method from which the others' differences are given
    loss: ClassVar[str]  # the metric that is cross-validated
    loss_name: ClassVar[str]
    evidence: ClassVar[float] = 0.0  # in loss over all the rows, that a lead needs beyond its error
    headline: ClassVar[tuple[str, ...]]  # the metrics of a terminal's tables, and of a subgroup
    usual: ClassVar[Sequence[str]] = ()  # the methods that `compare` tries, if not all

    @abstractmethod
    def fit(self, make: Factory, rows: Any, train: Any, whole: Any = None) -> Any:
        """`whole` is the fit to all the calibration rows, if `rows` are only some of them."""

    @abstractmethod
    def predict(self, model: Any, rows: Any) -> Prediction: ...

    @abstractmethod
    def losses(self, prediction: Any, rows: Any) -> Floats:
        """(N,): each row's term of the `loss`."""

    @abstractmethod
    def event(self, prediction: Any, rows: Any) -> tuple[str, Floats, Floats]:
        """The rate to follow over time: its title, and for each row what was said and what came."""

    @abstractmethod
    def metrics(
        self, catalogue: Catalogue, rows: Any, costs: Floats | None
    ) -> tuple[dict[str, Entry], Settings]: ...

    def to_save(self, model: Any, val: Any, train: Any, unchosen: Any = None) -> Any:
        """The model, with all that `apply` needs.

        If it was chosen on `val`, give `unchosen`: a fit that was not, to score its sets by.
        """
        return model


class Classification(Task):
    kind, default, baseline = "calibrator", "gpcal", "ts"
    loss, loss_name = "nll", "NLL"
    # A few rows with hardly a mistake among them favour a sharper fit, and vary too little for
    # their standard error to show the risk.
    evidence = 2.0
    headline: ClassVar[tuple[str, ...]] = ("accuracy", "ece", "ece_floor", "brier", COST, "nll")
    usual: ClassVar[Sequence[str]] = USUAL_CALIBRATORS

    def fit(self, make: Factory, rows: Outputs, train: Any, whole: Any = None) -> Any:
        # A fold may lack the one row which shows that −inf rules no class out.
        model = fit_calibrator(make, rows, train, rows.masks and getattr(whole, "masks_", True))
        model.kind_ = rows.kind  # it was given the logarithms of any probabilities
        return model

    def predict(self, model: Any, rows: Outputs) -> Prediction:
        return Categorical(model.predict_log_proba(rows.logits))

    def losses(self, prediction: Categorical, rows: Outputs) -> Floats:
        return -prediction.log_density(rows.truth)

    def event(self, prediction: Any, rows: Outputs) -> tuple[str, Floats, Floats]:
        return "Accuracy", prediction.confidence, 1.0 * prediction.is_right(rows.truth)

    def metrics(
        self, catalogue: Catalogue, rows: Outputs, costs: Floats | None
    ) -> tuple[dict[str, Entry], Settings]:
        def unregistered(name: str, title: str, percent: bool = False) -> Entry:
            symbol = catalogue.sources.symbol(f"{metrics.__name__}.{name}")
            return Entry(symbol, "metric", name, title=title, percent=percent)

        binary = isinstance(self, TwoClasses)
        entries = catalogue.metrics(rows.task, binary)
        entries += [unregistered("auc", "AUC", percent=True)] if binary else []
        entries += [] if costs is None else [unregistered(COST, "Expected cost")]
        first = ("accuracy", "auc", "ece", "mce", "nll", "brier", COST)
        return by_name(entries, first), {COST: {"costs": costs}}

    def to_save(self, model: Any, val: Outputs, train: Any, unchosen: Any = None) -> Any:
        from calibrant.decisions import Decider

        further = further_arguments(val, train)
        return Decider.of(model, val.logits, val.truth, sets_by=unchosen, **further)


class TwoClasses(Classification):
    # The usual ECE is of the likelier class, so it can miss a wrong base rate.
    headline = ("accuracy", "auc", "ece_positive", "brier", COST, "nll")

    def event(self, prediction: Any, rows: Outputs) -> tuple[str, Floats, Floats]:
        return f"Share of class {rows.classes[1]}", prediction.probs[:, 1], 1.0 * rows.truth


class SeveralLabels(TwoClasses):
    usual = ("platt", "isotonic", "gpcal")

    def fit(self, make: Factory, rows: Outputs, train: Any, whole: Any = None) -> Any:
        model = make().fit_labels(rows.prediction, rows.truth, rows.groups, rows.weights)
        model.kind_ = rows.kind
        return model

    def predict(self, model: Any, rows: Outputs) -> Prediction:
        return model.predict_labels(rows.prediction)

    def event(self, prediction: MultiLabel, rows: Outputs) -> tuple[str, Floats, Floats]:
        return "Share of labels present", prediction.probs.mean(axis=1), rows.truth.mean(axis=1)

    def to_save(self, model: Any, val: Outputs, train: Any, unchosen: Any = None) -> Any:
        from calibrant.decisions import Decider

        given: Any = val.prediction
        return Decider.of(model, given, val.truth, **further_arguments(val, None))


class Regression(Task):
    kind, default, baseline = "recalibrator", "scaled_conformal", UNTOUCHED
    loss, loss_name = "pinball", "pinball score"
    headline = ("coverage", "width", "interval_score", "rmse", "crps", "nll", "pinball")

    def fit(self, make: Factory, rows: Forecasts, train: Any, whole: Any = None) -> Any:
        model = make(levels=rows.layout.levels)
        return model.fit(
            rows.prediction, rows.truth, groups=rows.groups, sample_weight=rows.weights
        )

    def predict(self, model: Any, rows: Forecasts) -> Continuous:
        return model.predict(rows.prediction)

    def losses(self, prediction: Continuous, rows: Forecasts) -> Floats:
        return pinball_losses(prediction, rows.truth, rows.layout.levels)

    def event(self, prediction: Continuous, rows: Forecasts) -> tuple[str, Floats, Floats]:
        said = np.full(len(rows), np.ptp(rows.layout.ends))
        return "Coverage", said, rows.is_covered(prediction).astype(float)

    def metrics(
        self, catalogue: Catalogue, rows: Forecasts, costs: Floats | None
    ) -> tuple[dict[str, Entry], Settings]:
        _, level, levels = rows.layout
        of_intervals = ("coverage", "width", "interval_score")
        entries = by_name(catalogue.metrics(rows.task), (*of_intervals, "pinball", "rmse", "crps"))
        del entries["quantile_error"]  # whose levels are not the file's
        if not rows.has_mean:
            del entries["rmse"]
        for name in of_intervals:
            if level:
                title = entries[name].title.replace("95", f"{100 * level:g}")
                entries[name] = replace(entries[name], title=title)
            else:
                del entries[name]
        settings: dict[str, Any] = {name: {"level": level} for name in of_intervals}
        return entries, settings | {"pinball": {"levels": levels}}


def task_of(rows: Predicted) -> Task:
    if isinstance(rows, LabelOutputs):
        return SeveralLabels()
    if isinstance(rows, Outputs):
        return TwoClasses() if len(rows.classes) == 2 else Classification()
    return Regression()
