"""A Gaussian process as the calibration stage, which the thesis leaves as future work."""

import warnings
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from calibrant.calibrators.affine import smoothed_log_probs
from calibrant.calibrators.base import Calibrator, Rows
from calibrant.calibrators.gp_prior import Prior
from calibrant.calibrators.temperature import scaled_to, tempered_log_probs
from calibrant.metrics import Categorical
from calibrant.numerics import Floats, Labels, in_parts, log_softmax
from calibrant.numerics.multinomial import Design, newton_step, step_to
from calibrant.registry import register
from calibrant.runtime import progress
from calibrant.runtime.memory import require_memory

TYPICAL_SCALE = 0.3  # of each term, in logits. It counts as one observed weight of that size.
LOG_ODDS_FOR_TS = 2.0  # a priori, since the choice of the scales flatters the marginal likelihood
ROUNDS = 10
PRIOR_MATRICES = 8  # of K × K, held at once while the prior is made
MOST_LOGITS = 5_000_000  # fitted or predicted at once: their features take about 1 GB


class Posterior(NamedTuple):
    mode: Floats
    variances: Floats  # σ² of each term
    log_evidence: float


@register("calibrator", "gpcal", family="bayesian", title="Gaussian process calibration")
class GPCalibrator(Calibrator):
    """softmax(x + f), for x the smoothed log-probabilities of `ts` and f a Gaussian process.

    `Prior` describes f. Its terms' variances maximise the Laplace approximation to the marginal
    likelihood, and f is then taken at its posterior mode. The prediction averages this model and
    `ts` by their posterior probabilities, so rows that give no evidence for f leave `ts` in place.
    """

    takes_weights = True

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        K = held_out.logits.shape[1]
        require_memory(PRIOR_MATRICES * 8 * K**2, f"gpcal with {K:,} classes", "Use svs or ts.")
        self.temperature_ = scaled_to(held_out).temperature_
        order = np.random.RandomState(self.seed).permutation(len(held_out.labels))
        z, y = sample = held_out.take(order[: _rows_at_once(held_out.logits)])
        if len(y) < len(order):
            warnings.warn(
                f"To bound its memory, gpcal fitted its Gaussian process to a random {len(y)} of "
                f"the {len(order)} rows.",
                stacklevel=3,
            )
        log_p = tempered_log_probs(z, self.temperature_)
        prior = Prior.around(log_p)
        self.rows_, self.prior_ = sample.worth, asdict(prior)
        design, terms = prior.design(log_p, smoothed_log_probs(log_p, self.rows_))
        self.weights_, variances, log_evidence = laplace(design.counting(sample.weights), y, terms)
        self.scales_ = dict(zip(Prior.TERMS, np.sqrt(variances).tolist(), strict=True))
        of_ts = (sample.weights * Categorical(log_p).log_density(y)).sum()
        self.log_bayes_factor_ = log_evidence - float(of_ts)
        self.gp_probability_ = float(expit(self.log_bayes_factor_ - LOG_ODDS_FOR_TS))

    def recalibrate(self, logits: Floats) -> Floats:
        gp = in_parts(self._at_mode, logits, _rows_at_once(logits) * logits.shape[1])
        log_odds = self.log_bayes_factor_ - LOG_ODDS_FOR_TS
        return np.logaddexp(gp + log_odds, log_softmax(logits / self.temperature_))

    def _at_mode(self, logits: Floats) -> Floats:
        log_p = tempered_log_probs(logits, self.temperature_)
        design, _ = Prior(**self.prior_).design(log_p, smoothed_log_probs(log_p, self.rows_))
        return log_softmax(design.logits(self.weights_))


def laplace(design: Design, labels: Labels, terms: Labels) -> Posterior:
    """Alternate Newton steps on the weights with MacKay's (1992) update of the prior's variances.

    `terms` says which term each weight is of. The update is σ² = ‖w‖² / γ, in which
    γ = Σᵢ (1 − Cᵢᵢ / σ²) counts the term's well-determined weights. The posterior's covariance C is
    taken block by block.
    """
    # Of K weights that differ only in their class, a softmax sees K − 1 directions.
    free = (design.classes - 1) / design.classes
    shares = design.join(1.0, free)
    variances = np.full(terms.max() + 1, TYPICAL_SCALE**2)
    step = step_to(np.zeros(len(terms)), design, labels)
    for number in progress.count(ROUNDS + 2, "round"):
        # The curvature is dear, so it is kept while the fit moves by little.
        if step.gain > 3 or number == ROUNDS + 2:
            curvature = design.curvature(step.p)
        precision = 1 / variances[terms]
        covariance = curvature.covariance(precision)
        step = newton_step(design, labels, precision, covariance, step)
        if number <= ROUNDS:  # the last two only settle the weights
            gamma = np.bincount(terms, shares * (1 - precision * covariance.diagonal()))
            variances = (np.bincount(terms, step.weights**2) + TYPICAL_SCALE**2) / (gamma + 1)

    of_shared, of_classes = (
        covariance.shared.log_determinant(),
        covariance.classes.log_determinant(),
    )
    occam = (of_shared + free * of_classes + shares @ np.log(precision)) / 2
    log_evidence = occam - step.nll - precision @ step.weights**2 / 2
    return Posterior(step.weights, variances, float(log_evidence))


def _rows_at_once(logits: Floats) -> int:
    # With few classes it is the features of whole rows that fill the memory.
    return MOST_LOGITS // max(logits.shape[1], 25)
