"""A Gaussian process as the calibration stage, which the thesis leaves as future work."""

import warnings
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.special import logsumexp

from calibrant.calibrators.affine import smoothed_log_probs
from calibrant.calibrators.base import Calibrator, Rows
from calibrant.calibrators.gp_labels import SharedProcess
from calibrant.calibrators.gp_prior import Prior
from calibrant.calibrators.groups import is_clearly_positive, rows_per_evidence
from calibrant.calibrators.neighbourhood import Neighbourhood
from calibrant.calibrators.temperature import scaled_to, tempered_log_probs
from calibrant.metrics import Categorical
from calibrant.numerics import Floats, in_parts, log_softmax
from calibrant.numerics.folds import folds
from calibrant.numerics.laplace import Posterior, empirical_bayes, under_prior
from calibrant.numerics.multinomial import Design
from calibrant.registry import register
from calibrant.runtime.memory import require_memory

TS = 1  # its place among the models
# The models' log prior odds, which were set on the validation rows of public logits.
UNCALIBRATED_ODDS, TS_ODDS, GP_ODDS = 3.0, 0.0, 1.0
# By the scale of the prior over the slope and the biases. A wide prior counts only where the rows
# nearly separate the classes, and there Laplace's approximation underrates it.
AFFINE_ODDS = {0.25: -1.0, 1.0: -1.0, 4.0: 1.0, 16.0: 3.5}
LOG_TEMPERATURE_SCALE = 0.7  # of the prior over log T
LEAST_SPREAD = 0.05  # of a class's log-probability over the rows
HOPELESS = 3.0  # nats. Once a wider prior has lost so much, the still wider ones are not fitted.
RANKS = (32, 128)  # of each neighbourhood
MOST_PER_TERM = 6400  # weights of a neighbourhood, so that many classes get a lower rank
CROWDED = 0.1  # the share of a neighbourhood's weights that, once determined, calls for more
FEW_GROUPS, FOLDS = 40, 5
PRIOR_MATRICES = 9  # of K × K, held at once while the prior is made
MOST_LOGITS = 5_000_000  # fitted at once: their features take about 1 GB
PREDICTED_AT_ONCE = 2**18  # logits
SHARED, INTERACTIONS = 28, 15  # weights before and in the term that versions 1 and 2 lack
LOG_ODDS_FOR_TS = 2.0  # in those versions


@register("calibrator", "gpcal", family="bayesian", title="Gaussian process calibration")
class GPCalibrator(Calibrator):
    """The average of these models, each by its posterior probability, for x the log of `ts`:

        softmax(z), the outputs as they are
        softmax(z / T)
        softmax((1 + a) x + b), under priors of several widths
        softmax(x + f), for a Gaussian process f that `Prior` describes

    Each is taken at its posterior mode, which cross-validated better than the mean under Laplace's
    posterior. So rows that give no evidence for a change make none.

    The rows of a group count as the number of independent rows that they are worth. With under 40
    groups it is `ts` alone, unless it does clearly better on groups that it was not fitted to.
    """

    takes_weights = True

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        K = held_out.logits.shape[1]
        require_memory(PRIOR_MATRICES * 8 * K**2, f"gpcal with {K:,} classes", "Use svs or ts.")
        ts, given = scaled_to(held_out), self._sample(held_out)
        self._fit_models(given, _first_temperature(held_out, ts.temperature_))
        count = len(np.unique(given.groups))
        if 1 < count < min(FEW_GROUPS, len(given.labels)) and not self._leads_on_new_groups(given):
            self.temperature_ = ts.temperature_
            self.log_shares_[:] = -np.inf
            self.log_shares_[TS] = 0
        self.gp_probability_ = float(np.exp(self.log_shares_[-1]))

    def recalibrate(self, logits: Floats) -> Floats:
        def averaged(z: Floats) -> Floats:
            return logsumexp(self._models(z) + self.log_shares_[:, None, None], axis=0)

        # With few classes it is the features of whole rows that fill the memory.
        return in_parts(averaged, logits, PREDICTED_AT_ONCE * min(logits.shape[1], 25) // 25)

    def label_model(self) -> SharedProcess:
        return SharedProcess(self.seed)

    def state(self) -> dict[str, Any]:
        return super().state() | {"prior_": asdict(self.prior_)}

    def restore(self, state: dict[str, Any]) -> None:
        state = upgraded(state)
        near = {k: Neighbourhood(*v) for k, v in state["prior_"].items() if k.startswith("by_")}
        super().restore(state | {"prior_": Prior(**state["prior_"] | near)})

    def _models(self, logits: Floats) -> Floats:
        """(models, N, K) log-probabilities."""
        x = tempered_log_probs(logits, self.temperature_)
        design, _ = self.prior_.design(x, smoothed_log_probs(x, self.rows_))
        affine = [_affine_design(x).logits(weights) for weights in self.affine_]
        scaled = logits / self.temperature_
        return log_softmax(np.array([logits, scaled, *affine, design.logits(self.weights_)]))

    def _sample(self, rows: Rows) -> Rows:
        """In random order."""
        N, K = rows.logits.shape
        most = MOST_LOGITS // max(K, 25)
        if most < N:
            warnings.warn(
                f"To bound its memory, gpcal fitted its Gaussian process to a random {most} of "
                f"the {N} rows.",
                stacklevel=4,
            )
        return rows.take(np.random.RandomState(self.seed).permutation(N)[:most])

    def _fit_models(self, given: Rows, temperature: float) -> None:
        rows = _as_evidence(given, temperature)
        self.temperature_, self.rows_ = temperature, rows.worth
        self.affine_, of_affine = _affine_fits(rows)
        of_gp = self._fit_process(rows)

        as_given = _log_likelihood(given) * (rows.worth / given.worth)
        # The last three all start from T, so they share the price of having chosen it.
        evidences = np.array([_log_likelihood(rows), *of_affine, of_gp])
        evidences += _log_occam_factor(rows, temperature)
        odds = [UNCALIBRATED_ODDS, TS_ODDS, *[*AFFINE_ODDS.values()][: len(of_affine)], GP_ODDS]
        self.log_shares_ = log_softmax(np.r_[as_given, evidences] + odds)

    def _leads_on_new_groups(self, rows: Rows) -> bool:
        """Whether it leads `ts` by a standard error. From a few groups it may learn quirks."""
        leads, trial = np.empty(len(rows.labels)), GPCalibrator(seed=self.seed)
        for part in folds(rows.groups, FOLDS, self.seed):
            (z, y), others = rows.take(part), rows.take(np.delete(np.arange(len(leads)), part))
            with warnings.catch_warnings(action="ignore"):  # the whole fit has given them
                ts = scaled_to(others)
                trial._fit_models(others, _first_temperature(others, ts.temperature_))
            ours, plain = (Categorical.from_logits(fit.recalibrate(z)) for fit in (trial, ts))
            leads[part] = ours.log_density(y) - plain.log_density(y)
        return is_clearly_positive(leads, rows.weights, rows.groups)

    def _fit_process(self, rows: Rows) -> float:
        """Returns the log of its marginal likelihood."""
        x, y = rows
        for rank in sorted({min(rank, 1 + MOST_PER_TERM // x.shape[1]) for rank in RANKS}):
            self.prior_ = Prior.around(x, rank, np.random.RandomState(self.seed))
            design, terms = self.prior_.design(x, smoothed_log_probs(x, self.rows_), np.float32)
            posterior = empirical_bayes(design.counting(rows.weights), y, terms)
            if not _is_crowded(posterior):
                break
        self.weights_ = posterior.mode
        self.scales_ = dict(zip(Prior.TERMS, np.sqrt(posterior.variances).tolist(), strict=True))
        return posterior.log_evidence


def _first_temperature(rows: Rows, temperature: float) -> float:
    """That of `ts`, unless a large bias has driven it so high that it would leave no signal."""
    if temperature <= 1:
        return temperature
    spread = float(tempered_log_probs(rows.logits, temperature).std(axis=0).mean())
    return max(1.0, temperature * min(1.0, spread / LEAST_SPREAD))


def _as_evidence(given: Rows, temperature: float) -> Rows:
    """The log-probabilities of `ts`, with weights that allow for the groups."""
    x = tempered_log_probs(given.logits, temperature)
    rows = Rows(x, given.labels, given.weights)
    errors: Floats = Categorical(x).is_label(rows.labels) - np.exp(x)
    alike = rows_per_evidence(x, errors, rows.weights, given.groups)
    rows.worth, rows.weights = rows.worth / alike, rows.weights / alike
    return rows


def _is_crowded(posterior: Posterior) -> bool:
    shares = dict(zip(Prior.TERMS, posterior.determined, strict=True))
    return max(shares["neighbourhood"], shares["simplex"]) > CROWDED


def _affine_design(x: Floats) -> Design:
    """(1 + a) x + b. The weights are a, then b (K,)."""
    return Design(x, shared=x[..., None], common=np.ones((len(x), 1)))


def _affine_fits(rows: Rows) -> tuple[Floats, list[float]]:
    """The weights (scales, 1 + K) under each prior, and the logs of their marginal likelihoods."""
    design = _affine_design(rows.logits).counting(rows.weights)
    modes, evidences = [], [_log_likelihood(rows)]
    for scale in AFFINE_ODDS:
        mode, evidence = under_prior(design, rows.labels, design.join(scale**-2, scale**-2))
        modes.append(mode)
        evidences.append(evidence)
        if evidence < max(evidences) - HOPELESS:
            break
    return np.array(modes), evidences[1:]


def _log_likelihood(rows: Rows) -> float:
    return float(rows.weights @ Categorical.from_logits(rows.logits).log_density(rows.labels))


def _log_occam_factor(tempered: Rows, temperature: float) -> float:
    """The marginal likelihood of `ts` over its greatest likelihood, under a heavy-tailed prior."""
    x, p = tempered.logits, np.exp(tempered.logits)
    information = tempered.weights @ (np.vecdot(p, x**2) - np.vecdot(p, x) ** 2)  # about log T
    narrowing = 1 + information * LOG_TEMPERATURE_SCALE**2
    return float(
        -np.log(narrowing) / 2 - np.log1p(information * np.log(temperature) ** 2 / narrowing)
    )


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """Versions 1 and 2 of the calibrator format averaged `ts` with a process of six terms.

    That is today's model without its other models, its `interaction` or its `simplex`.
    """
    if "log_shares_" in state:
        return state
    prior, classes = dict(state["prior_"]), len(state["prior_"]["mean"])
    prior["metric"] = np.eye(classes)
    prior["by_logits"] = prior.pop("inducing"), prior.pop("root")
    prior["by_probabilities"] = np.empty((0, classes)), np.empty((0, 0))
    odds = np.array([-np.inf, LOG_ODDS_FOR_TS, state["log_bayes_factor_"]])
    return state | {
        "prior_": prior,
        "weights_": np.insert(state["weights_"], SHARED, np.zeros(INTERACTIONS)),
        "affine_": np.empty((0, 1 + classes)),
        "log_shares_": log_softmax(odds),
    }
