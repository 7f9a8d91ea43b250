"""The task of classification: a probit likelihood for two classes, and a softmax for more."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from torch import Tensor

from calibrant.errors import InputError
from calibrant.gp import predictive
from calibrant.gp.base import SparseGP
from calibrant.gp.fitting import Frozen
from calibrant.gp.latent import LatentGP
from calibrant.gp.likelihoods import Likelihood, Probit, Softmax
from calibrant.gp.models import Model
from calibrant.gp.recipes import FitSettings
from calibrant.metrics import Categorical, nll
from calibrant.metrics.distributions import as_labels
from calibrant.settings import Count


@dataclass(eq=False, repr=False, kw_only=True)
class Classification(ClassifierMixin, SparseGP):
    """The settings and the predictions of every classifier.

    Args:
        n_classes: If given, the labels are 0 … K − 1, whether or not each is in the training rows.
    """

    n_classes: Count | None = None

    regressor_name: ClassVar[str]  # under which the same model is registered

    def predict_distribution(self, X: ArrayLike) -> Categorical:
        """The distribution over `classes_` at each row of X (N, D)."""
        return self._despite_gaps(self._of_complete, self._checked(X))

    def _of_complete(self, inputs: NDArray[np.float64]) -> Categorical:
        parts = self._in_chunks(inputs, predictive.log_probs)
        return Categorical.from_logits(np.hstack(list(parts)).T)

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        return self.predict_distribution(X).probs

    def predict(self, X: ArrayLike) -> NDArray:
        """(N,): the likeliest class."""
        likeliest = self.predict_distribution(X).log_probs.argmax(axis=1)
        return self.classes_[likeliest]

    def _learn_targets(self, targets: NDArray, protocol: FitSettings) -> Tensor:
        check_classification_targets(targets)
        self.classes_, labels = np.unique(targets, return_inverse=True)
        if self.n_classes:
            self.classes_ = np.arange(self.n_classes)
            labels = as_labels(targets, len(targets), self.n_classes)
        if len(self.classes_) < 2:
            raise InputError("the training rows have one class. Give rows of two or more.")
        return self._tensor(labels)

    def _nll(self, X: NDArray, targets: NDArray) -> float:
        is_known = np.isin(targets, self.classes_)  # no candidate could predict the others
        labels = self.classes_.searchsorted(targets[is_known])
        return nll(self.predict_distribution(X[is_known]), labels)

    def _likelihood(self, protocol: FitSettings) -> Likelihood:
        return Probit() if len(self.classes_) == 2 else Softmax(len(self.classes_))

    def _held(self, model: Model, protocol: FitSettings) -> Frozen:
        kernels = [latent.kernel for latent in model.parts(LatentGP)]
        return Frozen([t for kernel in kernels for t in kernel.parameters()], protocol.kernel_held)
