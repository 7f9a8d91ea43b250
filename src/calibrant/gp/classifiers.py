"""The models of `regressors`, for class labels. They take the same settings."""

from dataclasses import dataclass
from typing import ClassVar

from calibrant.estimators import Classifier
from calibrant.gp import predictive
from calibrant.gp.base import SparseGP
from calibrant.gp.fitting import Frozen
from calibrant.gp.kinds import Deep, InputDependent, Transformed
from calibrant.gp.latent import LatentGP
from calibrant.gp.likelihoods import Likelihood, Probit, Softmax
from calibrant.gp.models import Model
from calibrant.gp.recipes import FitSettings
from calibrant.metrics import Categorical
from calibrant.numerics import Floats


@dataclass(eq=False, repr=False, kw_only=True)
class Classification(Classifier, SparseGP):
    """A probit likelihood for two classes, and a softmax for more."""

    def _predict(self, X: Floats) -> Categorical:
        return Categorical.from_logits(self._in_chunks(X, predictive.log_probs).T)

    def _likelihood(self, protocol: FitSettings) -> Likelihood:
        return Probit() if len(self.classes_) == 2 else Softmax(len(self.classes_))

    def _held(self, model: Model, protocol: FitSettings) -> Frozen:
        kernels = [latent.kernel for latent in model.parts(LatentGP)]
        return Frozen([t for kernel in kernels for t in kernel.parameters()], protocol.kernel_held)


class SVGPClassifier(Classification):
    regressor_name = "svgp"


@dataclass(eq=False, repr=False, kw_only=True)
class DGP2Classifier(Deep, Classification):
    regressor_name = "dgp2"
    layers = 2


class DGP3Classifier(DGP2Classifier):
    regressor_name = "dgp3"
    layers = 3


class DGP4Classifier(DGP2Classifier):
    regressor_name = "dgp4"
    layers = 4


@dataclass(eq=False, repr=False, kw_only=True)
class TGPClassifier(Transformed, Classification):
    regressor_name = "tgp"


@dataclass(eq=False, repr=False, kw_only=True)
class BATGPClassifier(InputDependent, Classification):
    regressor_name = "batgp"


class PETGPClassifier(BATGPClassifier):
    regressor_name = "petgp"
    _draws: ClassVar[int] = 0
