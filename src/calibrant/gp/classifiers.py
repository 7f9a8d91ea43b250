"""The models of `regressors`, for class labels. They take the same settings."""

from dataclasses import dataclass
from typing import ClassVar

from calibrant.gp.classification import Classification
from calibrant.gp.kinds import Deep, InputDependent, Transformed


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
