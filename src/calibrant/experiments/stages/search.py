from collections.abc import Sequence
from typing import Any

from calibrant.data.predictions import Logits
from calibrant.errors import NumericalFailure
from calibrant.experiments.stages import Outcome
from calibrant.metrics import Categorical, accuracy, ece, nll


def choose_settings(
    *networks: Logits | None, candidates: Sequence[dict[str, Any]], tolerance: float
) -> Outcome:
    """The candidate with the least held-out ECE, of those within `tolerance` of the best accuracy.

    The ECE alone would choose a network that predicts the classes' frequencies (thesis A.1.2).
    `networks` has None for a candidate that diverged.
    """
    trials = [
        {"settings": settings} | (_held_out_scores(network) if network else {})
        for settings, network in zip(candidates, networks, strict=True)
    ]
    finished: list[dict[str, Any]] = [trial for trial in trials if "ece" in trial]
    if not finished:
        raise NumericalFailure("every candidate of the search failed")
    floor = max(trial["accuracy"] for trial in finished) - tolerance
    best = min((trial for trial in finished if trial["accuracy"] >= floor), key=lambda t: t["ece"])
    found = best["settings"] | {"failed": len(trials) - len(finished)}
    return Outcome({"search.json": {"chosen": best["settings"], "trials": trials}}, found)


def _held_out_scores(network: Logits) -> dict[str, Any]:
    held_out = network.of("val")
    prediction = Categorical.from_logits(held_out.logits)
    return {m.__name__: float(m(prediction, held_out.labels)) for m in (accuracy, ece, nll)}
