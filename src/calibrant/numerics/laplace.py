"""The marginal likelihood of a softmax regression, and the prior's variances that maximise it.

Both use Laplace's approximation, with the posterior's covariance C taken block by block.
"""

from typing import NamedTuple

import numpy as np

from calibrant.numerics import Floats, Labels
from calibrant.numerics.blocks import Blocks
from calibrant.numerics.multinomial import Design, Step, minimise, newton_step, step_to
from calibrant.runtime import progress

FIRST_SCALE = 0.7  # of each term, in logits
# The prior of a term's scale is as if so many weights of that size had been seen. Less than one
# gives it tails heavier than Cauchy's, so that rows which call for a large term get it.
TYPICAL_SCALE, WEIGHTS_SEEN = 0.2, 0.3
# Laplace's approximation underrates a large variance (Kuss and Rasmussen 2005). So γ is cut by up
# to this share, and by half of it at this variance.
UNDERRATED, LARGE_VARIANCE = 0.4, 2.0
ROUNDS = 9
LEFT_BY_A_ROUND = 0.03  # of a step's gain. The next round moves the mode in any case.


class Posterior(NamedTuple):
    mode: Floats
    variances: Floats  # σ² of each term
    determined: Floats  # the share of each term's weights that the rows determine
    log_evidence: float


def log_evidence(design: Design, mode: Step, precision: Floats, covariance: Blocks) -> float:
    occam = covariance.shared.log_determinant() + _seen(design) @ np.log(precision)
    occam += (1 - 1 / design.classes) * covariance.classes.log_determinant()
    return float((occam - precision @ mode.weights**2) / 2 - mode.nll)


def under_prior(design: Design, labels: Labels, precision: Floats) -> tuple[Floats, float]:
    """The posterior's mode, and the log of the marginal likelihood."""
    mode = step_to(minimise(design, labels, precision)[0], design, labels)
    covariance = design.curvature(mode.p).covariance(precision)
    return mode.weights, log_evidence(design, mode, precision, covariance)


def empirical_bayes(design: Design, labels: Labels, terms: Labels) -> Posterior:
    """Alternate Newton steps on the weights with MacKay's (1992) update of the prior's variances.

    `terms` says which term each weight is of. The update is σ² = ‖w‖² / γ, in which
    γ = Σᵢ (1 − Cᵢᵢ / σ²) counts the term's well-determined weights.
    """
    variances, seen = np.full(terms.max() + 1, FIRST_SCALE**2), _seen(design)
    step = step_to(np.zeros(len(terms)), design, labels)
    for number in progress.count(ROUNDS + 1, "round"):
        # The curvature is dear, so it is kept while the fit moves by little.
        if step.gain > 3 or number > ROUNDS:
            curvature = design.curvature(step.p)
        precision = 1 / variances[terms]
        covariance = curvature.covariance(precision)
        step = newton_step(design, labels, precision, covariance, step, left=LEFT_BY_A_ROUND)
        gamma = np.bincount(terms, seen * (1 - precision * covariance.diagonal()))
        if number <= ROUNDS:
            squares = np.bincount(terms, step.weights**2) + WEIGHTS_SEEN * TYPICAL_SCALE**2
            cut = UNDERRATED * variances / (LARGE_VARIANCE + variances)
            variances = squares / ((1 - cut) * gamma + WEIGHTS_SEEN)
    step = newton_step(design, labels, precision, covariance, step)
    evidence = log_evidence(design, step, precision, covariance)
    return Posterior(step.weights, variances, gamma / np.bincount(terms, seen), evidence)


def _seen(design: Design) -> Floats:
    """For each weight. Of K weights that differ only in their class, a softmax sees K − 1."""
    return design.join(1.0, 1 - 1 / design.classes)
