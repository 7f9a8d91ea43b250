"""Which method has the lowest test NLL on a data set, and whether its lead is noise."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from calibrant.metrics.paired import OVERLAP, Interval, mean_interval, variance_of_rows
from calibrant.numerics import Floats
from calibrant.report.grid import Measure
from calibrant.report.views import View

Resamples = Callable[[Any], Floats]  # from a row of the scores to its NLL on each resample, (R,)
Lead = Callable[[pd.DataFrame, pd.DataFrame], Interval]  # from the scores of two rivals
FEWEST_SPLITS = 3  # whose own spread can tell noise


@dataclass(frozen=True)
class Rivalry:
    """The columns of the scores that name a rival, and those of a unit on which rivals meet."""

    rivals: str
    rival: list[str]
    units: str
    unit: list[str]
    baselines: tuple[str, ...]
    among: str = ""  # a query for the scores that take part, if not all do


RIVALRIES = {
    "networks": (
        Rivalry(
            rivals="methods",
            rival=["method", "recipe", "variant"],
            units="networks",
            unit=["backbone", "loss", "setup", "seed"],
            baselines=("ts", "uncalibrated"),
            among="method not in ('ensemble', 'mc_dropout')",
        ),
        Rivalry(
            rivals="training losses",
            rival=["loss", "setup"],
            units="networks",
            unit=["backbone", "seed"],
            baselines=("baseline",),
            among="method == 'uncalibrated'",
        ),
    ),
    "gps": (
        Rivalry(
            rivals="models",
            rival=["method", "inducing", "recipe", "variant"],
            units="splits",
            unit=["setup", "split"],
            baselines=("svgp", "constant"),
        ),
    ),
}


@dataclass(frozen=True)
class Winner:
    scores: pd.DataFrame  # its NLL on each unit
    headline: str
    details: list[str]


def winners(
    view: View, resamples: Resamples | None = None, lead: Lead | None = None
) -> list[Winner]:
    """Of each rivalry that has two rivals. Networks share test rows, and so need `resamples`.

    A caller that has each test row's NLL gives a `lead`, for an interval over those rows.
    """
    done = view.scores.query("metric == 'nll' and status == 'done'").dropna(subset="value")
    found = (_winner(view, done, rivalry, resamples, lead) for rivalry in RIVALRIES[view.kind])
    return [winner for winner in found if winner]


def _winner(
    view: View,
    scores: pd.DataFrame,
    rivalry: Rivalry,
    resamples: Resamples | None,
    lead: Lead | None,
) -> Winner | None:
    by_rival = _by_rival(scores.query(rivalry.among) if rivalry.among else scores, rivalry)
    rivals = _on_the_same_units(by_rival)
    if len(rivals) < 2:
        return None
    best, runner_up, *_ = ranked = sorted(rivals, key=lambda name: rivals[name]["value"].mean())
    others = {runner_up: f"{runner_up}, the runner-up"}
    for baseline in rivalry.baselines:
        forms = [name for name in ranked if rivals[name][rivalry.rival[0]].iloc[0] == baseline]
        if forms and forms[0] != best:
            others.setdefault(forms[0], forms[0])

    measure, own = view.measures["nll"], rivals[best]
    over = f", on average over {len(own)} {rivalry.units}" if len(own) > 1 else ""
    if len(own) == 1 and max(map(len, by_rival.values())) > 1:
        over = f", on one of the {rivalry.units}"
    headline = (
        f"Of {len(rivals)} {rivalry.rivals}, {best} has the lowest test NLL: "
        f"{measure.text(own['value'].mean())}{over}."
    )
    of_networks = resamples if view.kind == "networks" else None
    details = [
        _lead(label, own, rivals[name], measure, of_networks, lead)
        for name, label in others.items()
    ]
    if lead and (level := [name for name in ranked[1:] if lead(own, rivals[name])[1] >= 0]):
        details.append(f"Level with {best}, as far as these rows can tell: {', '.join(level)}.")
    if absent := {by_rival[n][rivalry.rival[0]].iloc[0] for n in by_rival.keys() - rivals.keys()}:
        names = ", ".join(sorted(absent))
        details.append(f"Runs of {names} that cover other {rivalry.units} are left out.")
    return Winner(own, headline, details)


def _by_rival(scores: pd.DataFrame, rivalry: Rivalry) -> dict[str, pd.DataFrame]:
    """Each one's scores, indexed by unit. Its name has whatever tells it from its namesakes."""
    text = scores[[*rivalry.rival, *rivalry.unit]].astype("string").fillna("")
    first, *further = rivalry.rival
    names = text[first]
    for key in further:
        differs = text.groupby(first)[key].transform("nunique") > 1
        label = "M = " + text[key] if key == "inducing" else text[key]
        names = names.mask(differs & (text[key] != ""), names + " (" + label + ")")
    scores = scores.set_index(pd.MultiIndex.from_frame(text[rivalry.unit]))
    # A run may be in several parts of a study.
    return {name: own[~own.index.duplicated()] for name, own in scores.groupby(names.to_numpy())}


def _on_the_same_units(by_rival: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """The largest block of rivals and units with no gap, among the units of any one rival."""

    def having(units: frozenset[Any]) -> list[str]:
        return [name for name, own in units_of.items() if units <= own]

    units_of = {name: frozenset(own.index) for name, own in by_rival.items()}
    shared = [units for units in dict.fromkeys(units_of.values()) if len(having(units)) > 1]
    if not shared:
        return {}
    units = max(shared, key=lambda units: len(units) * len(having(units)))
    return {name: by_rival[name].loc[sorted(units)] for name in having(units)}


def _lead(
    other: str,
    ours: pd.DataFrame,
    theirs: pd.DataFrame,
    measure: Measure,
    resamples: Resamples | None,
    lead: Lead | None,
) -> str:
    """A sentence on the winner's NLL less another's."""
    with np.errstate(invalid="ignore"):  # an infinite NLL has no interval
        differences = ours["value"].to_numpy(float) - theirs["value"].to_numpy(float)
    if not np.isfinite(differences).all():
        return f"The NLL of {other} is infinite."
    if lead:
        (low, high), too_little = lead(ours, theirs), "So few test rows or groups"
    elif resamples is None:
        low, high = mean_interval(differences if len(ours) >= FEWEST_SPLITS else [], OVERLAP)
        too_little = "So few splits" if len(ours) > 1 else "One test set"
    elif len(ours) == 1 and not ours[["loss", "setup"]].equals(theirs[["loss", "setup"]]):
        low, high, too_little = np.nan, np.nan, "One seed"  # for each of two networks
    else:
        first, second = ([*map(resamples, s.itertuples())] for s in (ours, theirs))
        low, high = mean_interval(differences, shared_variance=variance_of_rows(first, second))
        too_little = "So few test rows"
    text = f"Against {other}: {measure.text(differences.mean(), '+')}"
    if np.isnan(low):
        return f"{text}. {too_little} cannot show whether that is noise."
    text += f" [{measure.text(low, '+')}, {measure.text(high, '+')}]"
    if len(differences) > 1:
        text += f", and lower on {(differences < 0).sum()} of {len(differences)}"
    return f"{text}. That {'is more than' if high < 0 else 'could be'} noise."
