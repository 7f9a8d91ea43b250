"""Saving and loading fitted calibrators, recalibrators and models of tables."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from calibrant import registry
from calibrant.calibrators.base import Calibrator
from calibrant.decisions import ConformalSets, Decider
from calibrant.decisions.drift import Profile
from calibrant.decisions.targets import Scored
from calibrant.errors import InputError, NumericalFailure, within
from calibrant.recalibrators import Recalibrator
from calibrant.store.checksummed import checksummed_bytes, read_checksummed
from calibrant.store.files import write_atomically

if TYPE_CHECKING:  # these need PyArrow, which a server of calibrators does without
    from calibrant.data.encoding import Encoding
    from calibrant.data.forecasts.rows import ForecastForm

WHOLE = re.compile(r"-?[0-9]{1,9}")
ClassOf = Callable[[str, str], Callable[..., Any]]  # from a kind and a registered name


@dataclass(frozen=True)
class SavedCalibrator:
    calibrator: Calibrator
    classes: tuple[str, ...]
    decider: Decider | None

    def require_decider(self) -> Decider:
        if self.decider is None:
            raise InputError(
                "it was saved without what decisions need. Fit it again with `calibrant "
                "fit`, or save a calibrant.decisions.Decider."
            )
        return self.decider


@dataclass(frozen=True)
class SavedGP:
    estimator: Any
    encoding: "Encoding | None"  # of the table that it was fitted to, if it was


@dataclass(frozen=True)
class SavedRecalibrator:
    recalibrator: Recalibrator
    layout: "ForecastForm | None"  # of the file that it was fitted to, if it was
    profile: Profile | None = None  # likewise


def save(model: Any, path: str | PathLike[str]) -> None:
    """Write a fitted calibrator, `Decider` or GP to one file, for `load` and `calibrant apply`."""
    mends = isinstance(model, Calibrator | Decider | Recalibrator)
    write_atomically(Path(path), serialised(model) if mends else serialised_gp(model))


def load(path: str | PathLike[str], *, kernel: Any = None) -> Any:
    """Read a saved calibrator or GP, on the CPU. A plug-in must have been imported already.

    A GP that was given a GPyTorch kernel as an object needs a `kernel` of the same structure.
    The file holds its fitted parameters, but no code.
    """
    saved = read_model(Path(path), registry.load, kernel)
    if isinstance(saved, SavedRecalibrator):
        return saved.recalibrator
    return saved.estimator if isinstance(saved, SavedGP) else saved.calibrator


def load_decider(path: str | PathLike[str]) -> Decider:
    """Read what `calibrant fit` or `compare` saved, to make decisions with it."""
    saved = read_model(Path(path), registry.load)
    with within(path):
        if not isinstance(saved, SavedCalibrator):
            raise InputError("it is not a classifier's calibrator. Open it with calibrant.load.")
        return saved.require_decider()


def serialised(fit: Calibrator | Decider | Recalibrator, fitted_to: Any = None) -> bytes:
    """`fitted_to` are the calibration rows, if they came from a file."""
    if isinstance(fit, Recalibrator):
        layout = fitted_to and list(fitted_to.layout)
        method = _registered_name("recalibrator", fit, "rows_")
        saved = {"method": method, "state": vars(fit), "layout": layout}
        if fitted_to:
            saved["profile"] = Profile.of(fitted_to.prediction, fitted_to.weights, fitted_to.groups)
        return checksummed_bytes("recalibrator", saved)
    calibrator = fit.calibrator if isinstance(fit, Decider) else fit
    model = _described(calibrator)
    classes = getattr(calibrator, "classes_", range(calibrator.n_classes_))
    model["kind"] = fitted_to.kind if fitted_to else getattr(calibrator, "kind_", None)
    model["classes"] = fitted_to.classes if fitted_to else list(map(str, classes))
    if isinstance(fit, Decider):
        model |= {"shares": fit.shares, "profile": fit.profile, "scored": fit.scored}
        model |= {"scorer": fit.sets and _described(fit.scorer), "sets": fit.sets}
    return checksummed_bytes("calibrator", model)


def _registered_name(kind: str, fit: Any, set_by_fit: str) -> str:
    method = registry.name_of(kind, type(fit))
    if method is None or not hasattr(fit, set_by_fit):
        step = "Register its class" if method is None else "Call fit"
        raise InputError(f"this {type(fit).__name__} cannot be saved. {step} first.")
    return method


def _described(calibrator: Calibrator) -> dict[str, Any]:
    method = _registered_name("calibrator", calibrator, "n_classes_")
    if getattr(calibrator, "diverged_", False):
        raise NumericalFailure(f"{method} diverged, so it is not saved. Use svs, or more rows")
    settings = {k: v for k, v in calibrator.get_params().items() if k != "device"}
    if calibrator.of_labels:
        return {"method": method, "settings": settings, "labels": calibrator.of_labels.state()}
    return {"method": method, "settings": settings, "state": calibrator.state()}


def savable_name(estimator: Any) -> str:
    """The name under which a GP is saved. It need not be fitted yet."""
    # Not an inherited name, or a subclass would be loaded as its parent.
    name = vars(type(estimator)).get("regressor_name") or registry.name_of("gp", type(estimator))
    if name is None or not all(hasattr(estimator, a) for a in ("get_params", "state", "restore")):
        raise InputError(
            f"this {type(estimator).__name__} cannot be saved. Give a calibrator, or a registered "
            "GP that has `get_params`, `state` and `restore`."
        )
    return name


def can_save(estimator: Any) -> bool:
    """A plug-in need not have what saving takes."""
    try:
        serialised_gp(estimator)
    except InputError:
        return False
    return True


def serialised_gp(estimator: Any) -> bytes:
    method, encoding = savable_name(estimator), getattr(estimator, "_encoding", None)
    if not any(name.endswith("_") for name in vars(estimator)):
        raise InputError(f"this {type(estimator).__name__} cannot be saved. Call fit first.")
    settings = {k: v for k, v in estimator.get_params(deep=False).items() if k != "device"}
    is_object = not isinstance(settings.get("kernel"), str | None)
    model = {
        "method": method,
        "is_classifier": hasattr(estimator, "regressor_name"),
        "kernel_class": type(settings.pop("kernel")).__name__ if is_object else None,
        "settings": settings,
        "state": estimator.state(),
        "encoding": encoding and encoding.to_json(),
    }
    return checksummed_bytes("gp", model)


def read_model(
    path: Path, class_of: ClassOf, kernel: Any = None
) -> SavedCalibrator | SavedGP | SavedRecalibrator:
    kind, model = read_checksummed(path, "calibrator", "gp", "recalibrator")
    with within(path):
        setting = _kernel_setting(model.get("kernel_class"), kernel)
        if kind == "calibrator":
            return _saved_calibrator(model, class_of)
        if kind == "recalibrator":
            return _saved_recalibrator(model, class_of)
        return _saved_gp(model, class_of, setting)


def _saved_calibrator(model: dict[str, Any], class_of: ClassOf) -> SavedCalibrator:
    classes = tuple(model["classes"])

    def restored(described: dict[str, Any]) -> Any:
        fit = class_of("calibrator", described["method"])(**described["settings"])
        if "labels" in described:
            fit.of_labels, fit.n_classes_ = fit.label_model(), len(classes)
            fit.of_labels.restore(described["labels"])
        else:
            fit.restore(described["state"])
        fit.kind_ = model["kind"] or "logits"
        fit.classes_ = np.array(classes, int if all(map(WHOLE.fullmatch, classes)) else str)
        return fit

    calibrator, decider = restored(model), None
    if "sets" in model:
        sets, scored = _part(model, "sets", ConformalSets), _part(model, "scored", Scored)
        scorer, profile = restored(model["scorer"] or model), _part(model, "profile", Profile)
        decider = Decider(calibrator, model["shares"], scorer, sets, profile, scored)
    return SavedCalibrator(calibrator, classes, decider)


def _part(model: dict[str, Any], name: str, make: Callable[..., Any]) -> Any:
    return make(*model[name]) if model.get(name) else None


def _saved_gp(model: dict[str, Any], class_of: ClassOf, kernel: dict[str, Any]) -> SavedGP:
    from calibrant.data.encoding import Encoding

    make = class_of("gp", model["method"])
    if model.get("is_classifier"):
        make = type(make().as_classifier())
    fit = make(**model["settings"] | kernel)
    fit.restore(model["state"])
    encoding = model["encoding"] and Encoding.from_json(model["encoding"])
    fit._encoding = encoding or getattr(fit, "_encoding", None)
    return SavedGP(fit, fit._encoding)


def _saved_recalibrator(model: dict[str, Any], class_of: ClassOf) -> SavedRecalibrator:
    from calibrant.data.forecasts.rows import ForecastForm

    fit: Recalibrator = class_of("recalibrator", model["method"])()
    vars(fit).update(model["state"])
    return SavedRecalibrator(
        fit, _part(model, "layout", ForecastForm), _part(model, "profile", Profile)
    )


def _kernel_setting(needed: str | None, kernel: Any) -> dict[str, Any]:
    if needed and type(kernel).__name__ != needed:
        raise InputError(
            f"it was fitted with a {needed} object, which a file cannot hold. Load it in Python "
            "with calibrant.load(path, kernel=...), giving one of the same structure."
        )
    if kernel is not None and not needed:
        raise InputError("it was not fitted with a kernel object. Load it without `kernel`.")
    return {"kernel": kernel} if needed else {}
