"""What a comparison does differently for a classifier's outputs and a regression's predictions."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

from calibrant import metrics
from calibrant.data.forecasts.rows import Forecasts
from calibrant.data.logits.rows import Outputs
from calibrant.data.predicted import Predicted
from calibrant.experiments.evaluate import COST, Settings
from calibrant.experiments.fit_calibrator import Factory, fit_calibrator, further_arguments
from calibrant.metrics import Categorical
from calibrant.metrics.continuous import Continuous
from calibrant.metrics.regression import pinball_losses
from calibrant.numerics import Floats
from calibrant.registry.catalogue import Catalogue, Entry

UNTOUCHED = "uncalibrated"
Prediction = Categorical | Continuous


class Task(ABC):
    kind: ClassVar[str]  # of its methods
    default: ClassVar[str]  # the method of `fit`
    baseline: ClassVar[str]  # the method from which the others' differences are given
    loss: ClassVar[str]  # the metric that is cross-validated
    loss_name: ClassVar[str]
    evidence: ClassVar[float] = 0.0  # in loss over all the rows, that a lead needs beyond its error
    headline: ClassVar[tuple[str, ...]]  # the metrics of a terminal's table, and of a subgroup

    @abstractmethod
    def as_given(self, rows: Any) -> Prediction: ...

    @abstractmethod
    def fit(self, make: Factory, rows: Any, train: Any, whole: Any = None) -> Any:
        """`whole` is the fit to all the calibration rows, if `rows` are only some of them."""

    @abstractmethod
    def predict(self, model: Any, rows: Any) -> Prediction: ...

    @abstractmethod
    def losses(self, prediction: Any, rows: Any) -> Floats:
        """(N,): each row's term of the `loss`."""

    @abstractmethod
    def metrics(
        self, catalogue: Catalogue, rows: Any, costs: Floats | None
    ) -> tuple[dict[str, Entry], Settings]: ...

    def to_save(self, model: Any, val: Any, train: Any, unchosen: Any = None) -> Any:
        """The model, with all that `apply` needs. If `val` chose it, give one that they did not."""
        return model


class Classification(Task):
    kind, default, baseline = "calibrator", "gpcal", "ts"
    loss, loss_name = "nll", "NLL"
    # A few rows with hardly a mistake among them favour a sharper fit, and vary too little for
    # their standard error to show the risk.
    evidence = 2.0
    headline = ("accuracy", "ece", "ece_floor", "brier", COST, "nll")

    def as_given(self, rows: Outputs) -> Categorical:
        return Categorical.from_logits(rows.logits)

    def fit(self, make: Factory, rows: Outputs, train: Any, whole: Any = None) -> Any:
        # A fold may lack the one row which shows that −inf rules no class out.
        model = fit_calibrator(make, rows, train, rows.masks and getattr(whole, "masks_", True))
        model.kind_ = rows.kind  # it was given the logarithms of any probabilities
        return model

    def predict(self, model: Any, rows: Outputs) -> Categorical:
        return Categorical(model.predict_log_proba(rows.logits))

    def losses(self, prediction: Categorical, rows: Outputs) -> Floats:
        return -prediction.log_density(rows.truth)

    def metrics(
        self, catalogue: Catalogue, rows: Outputs, costs: Floats | None
    ) -> tuple[dict[str, Entry], Settings]:
        entries = catalogue.metrics(rows.task, binary=len(rows.classes) == 2)
        if costs is not None:
            symbol = catalogue.sources.symbol(f"{metrics.__name__}.{COST}")
            entries.append(Entry(symbol, "metric", COST, title="Expected cost"))
        first = ("accuracy", "ece", "mce", "nll", "brier", COST)
        return _in_order(entries, first), {COST: {"costs": costs}}

    def to_save(self, model: Any, val: Outputs, train: Any, unchosen: Any = None) -> Any:
        from calibrant.decisions import Decider

        further = further_arguments(val, train)
        return Decider.of(model, val.logits, val.truth, sets_by=unchosen, **further)


class Regression(Task):
    kind, default, baseline = "recalibrator", "scaled_conformal", UNTOUCHED
    loss, loss_name = "pinball", "pinball score"
    headline = ("coverage", "width", "interval_score", "rmse", "crps", "nll", "pinball")

    def as_given(self, rows: Forecasts) -> Continuous:
        return rows.prediction

    def fit(self, make: Factory, rows: Forecasts, train: Any, whole: Any = None) -> Any:
        model = make(levels=rows.layout.levels)
        return model.fit(
            rows.prediction, rows.truth, groups=rows.groups, sample_weight=rows.weights
        )

    def predict(self, model: Any, rows: Forecasts) -> Continuous:
        return model.predict(rows.prediction)

    def losses(self, prediction: Continuous, rows: Forecasts) -> Floats:
        return pinball_losses(prediction, rows.truth, rows.layout.levels)

    def metrics(
        self, catalogue: Catalogue, rows: Forecasts, costs: Floats | None
    ) -> tuple[dict[str, Entry], Settings]:
        _, level, levels = rows.layout
        of_intervals = ("coverage", "width", "interval_score")
        entries = _in_order(
            catalogue.metrics(rows.task), (*of_intervals, "pinball", "rmse", "crps")
        )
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
    return Classification() if isinstance(rows, Outputs) else Regression()


def _in_order(entries: list[Entry], first: tuple[str, ...]) -> dict[str, Entry]:
    by_name = {entry.name: entry for entry in entries}
    return {name: by_name[name] for name in first if name in by_name} | by_name
