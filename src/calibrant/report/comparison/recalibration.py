"""What `score` and `compare` show and write for a regression's predictions."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from calibrant.data.forecasts import Forecasts
from calibrant.errors import InputError
from calibrant.experiments.recalibration import Recalibration
from calibrant.metrics import Estimate
from calibrant.report.comparison.folder import MODEL, REPORT, figure_files, score_files
from calibrant.runtime.text import aligned, printable
from calibrant.store.scores import COMPARISON_SCHEMA

TITLES = {
    "coverage": "Coverage (%)", "width": "Width", "interval_score": "Interval score",
    "pinball": "Pinball", "rmse": "RMSE", "crps": "CRPS", "nll": "NLL",
}  # fmt: skip
DRAWN_LEVELS = [0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95]
CAPTION = (
    "Quantile calibration on the test rows. A calibrated model follows the diagonal, and a flatter "
    "curve has intervals that are too narrow."
)


@dataclass(frozen=True)
class RegressionReport:
    name: str
    test: Forecasts
    methods: Sequence[Recalibration]
    recommended: Recalibration | None = None

    @property
    def summary(self) -> str:
        form, level, _ = self.test.layout
        return f"{len(self.test)} test rows of {form}. Intervals are the central {100 * level:g}%."

    @property
    def verdict(self) -> str:
        if self.recommended is None:
            return ""
        if self.recommended is self.methods[0]:
            return "* Recommended: uncalibrated. No other is clearly better in cross-validation."
        return f"* Recommended: {self.recommended.method}, by its cross-validated pinball score."

    def lines(self) -> list[list[str]]:
        """One method's scores with their intervals, or several methods' side by side."""
        if len(self.methods) == 1:
            rows = [
                [TITLES[name], _shown(name, each.value), _interval(name, each)]
                for name, each in self.methods[0].scores.items()
            ]
            return [["Metric", "Value", "95% interval"], *rows]
        names = list(self.methods[0].scores)
        lines = [["Method", *(TITLES[name] for name in names)]]
        for each in self.methods:
            cells = [_shown(n, each.scores[n].value) if n in each.scores else "" for n in names]
            label = f"{each.method} *" if each is self.recommended else each.method
            lines.append([label, *(cells if each.scores else ["failed"])])
        return lines

    def text(self) -> str:
        return "\n\n".join(filter(None, [self.summary, aligned(self.lines()), self.verdict]))

    def records(self) -> list[dict[str, Any]]:
        """With the columns of a classifier's comparison."""
        blank = dict.fromkeys(COMPARISON_SCHEMA.names) | {"dataset": printable(self.name)}
        return [
            blank
            | {"method": each.method, "metric": metric, "recommended": each is self.recommended}
            | {"status": "failed" if each.reason else "done", "reason": each.reason}
            | {k: v for k, v in estimate._asdict().items() if not np.isnan(v)}
            for each in self.methods
            for metric, estimate in (each.scores or {"pinball": Estimate(*[np.nan] * 3)}).items()
        ]

    def files(self, model: bytes | None) -> dict[str, bytes]:
        from calibrant.report.html import render

        drawn = self._diagram()
        page = render("recalibration.html.jinja", report=self, figure=(CAPTION, drawn["png"]))
        scores = score_files("comparison", pa.Table.from_pylist(self.records(), COMPARISON_SCHEMA))
        files = figure_files({"quantiles": drawn}) | scores | {REPORT: page.encode()}
        return files | ({MODEL: model} if model else {})

    def _diagram(self) -> dict[str, bytes]:
        from matplotlib.figure import Figure

        from calibrant.report.style import colour, images, theme

        is_whole = self.test.layout.form in ("Gaussians", "samples")
        levels = DRAWN_LEVELS if is_whole else self.test.layout.levels
        with theme():
            figure = Figure((5, 4.6), layout="constrained")
            axes = figure.add_subplot(xlabel="Level", ylabel="Share of targets below the quantile")
            axes.plot([0, 1], [0, 1], color="0.7", linewidth=1)
            for method, fit in {each.method: each.fit for each in self.methods if each.fit}.items():
                with suppress(InputError):  # conformal, on too few rows for these levels
                    quantiles = fit.quantiles(self.test.prediction, levels)
                    below = np.average(self.test.truth[:, None] <= quantiles, 0, self.test.weights)
                    axes.plot(levels, below, "o-", ms=4, color=colour(method), label=method)
            axes.legend(frameon=False)
            return images(figure)


def _shown(metric: str, value: float) -> str:
    return f"{100 * value:.2f}" if metric == "coverage" else f"{value:.4g}"


def _interval(metric: str, estimate: Estimate) -> str:
    _, low, high = estimate
    return "" if np.isnan(low) else f"[{_shown(metric, low)}, {_shown(metric, high)}]"
