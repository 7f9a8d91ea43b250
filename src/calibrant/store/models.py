"""Saving and loading fitted calibrators, recalibrators and models of tables."""

import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from calibrant import registry
from calibrant.calibrators.base import Calibrator
from calibrant.data.encoding import Encoding
from calibrant.data.forecasts import ForecastForm
from calibrant.data.logits.rows import Outputs
from calibrant.errors import InputError, NumericalFailure, within
from calibrant.recalibrators import RECALIBRATORS, Recalibrator
from calibrant.store.checksummed import checksummed_bytes, read_checksummed
from calibrant.store.files import write_atomically

WHOLE = re.compile(r"-?[0-9]{1,9}")
ClassOf = Callable[[str, str], Callable[..., Any]]  # from a kind and a registered name


@dataclass(frozen=True)
class SavedCalibrator:
    calibrator: Calibrator
    classes: tuple[str, ...]


@dataclass(frozen=True)
class SavedGP:
    estimator: Any
    encoding: Encoding | None  # of the table that it was fitted to, if it was


@dataclass(frozen=True)
class SavedRecalibrator:
    recalibrator: Recalibrator
    layout: ForecastForm | None  # of the file that it was fitted to, if it was


def save(model: Any, path: str | PathLike[str]) -> None:
    """Write a fitted calibrator or GP to one file, for `load` and for `calibrant apply`."""
    if isinstance(model, Recalibrator):
        content = serialised_recalibrator(model)
    else:
        content = serialised(model) if isinstance(model, Calibrator) else serialised_gp(model)
    write_atomically(Path(path), content)


def load(path: str | PathLike[str], *, kernel: Any = None) -> Any:
    """Read a saved calibrator or GP, on the CPU. A plug-in must have been imported already.

    A GP that was given a GPyTorch kernel as an object needs a `kernel` of the same structure.
    The file holds its fitted parameters, but no code.
    """
    saved = read_model(Path(path), registry.load, kernel)
    if isinstance(saved, SavedRecalibrator):
        return saved.recalibrator
    return saved.estimator if isinstance(saved, SavedGP) else saved.calibrator


def serialised(calibrator: Calibrator, fitted_to: Outputs | None = None) -> bytes:
    method = registry.name_of("calibrator", type(calibrator))
    if method is None or not hasattr(calibrator, "n_classes_"):
        step = "Register its class" if method is None else "Call fit"
        raise InputError(f"this {type(calibrator).__name__} cannot be saved. {step} first.")
    if getattr(calibrator, "diverged_", False):
        raise NumericalFailure(f"{method} diverged, so it is not saved. Use svs, or more rows")
    settings = {field.name: getattr(calibrator, field.name) for field in fields(calibrator)}
    del settings["device"]
    model: dict[str, Any] = {"method": method, "settings": settings, "state": calibrator.state()}
    classes = getattr(calibrator, "classes_", range(calibrator.n_classes_))
    model["kind"] = fitted_to.kind if fitted_to else getattr(calibrator, "kind_", None)
    model["classes"] = fitted_to.classes if fitted_to else list(map(str, classes))
    return checksummed_bytes("calibrator", model)


def serialised_recalibrator(fit: Recalibrator, layout: ForecastForm | None = None) -> bytes:
    model = {"method": fit.name, "state": fit.state(), "layout": layout and list(layout)}
    return checksummed_bytes("recalibrator", model)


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


def serialised_gp(estimator: Any, encoding: Encoding | None = None) -> bytes:
    method, encoding = savable_name(estimator), encoding or getattr(estimator, "_encoding", None)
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
    if kind == "recalibrator":
        vars(recalibrator := RECALIBRATORS[model["method"]]()).update(model["state"])
        return SavedRecalibrator(recalibrator, model["layout"] and ForecastForm(*model["layout"]))
    with within(path):
        settings = model["settings"] | _kernel_setting(model.get("kernel_class"), kernel)
        make = class_of(kind, model["method"])
        if model.get("is_classifier"):
            make = type(make().as_classifier())
        fit = make(**settings)
        fit.restore(model["state"])
    if kind == "calibrator":
        classes = tuple(model["classes"])
        fit.kind_ = model["kind"] or "logits"
        fit.classes_ = np.array(classes, int if all(map(WHOLE.fullmatch, classes)) else str)
        return SavedCalibrator(fit, classes)
    encoding = model["encoding"] and Encoding.from_json(model["encoding"])
    fit._encoding = encoding
    return SavedGP(fit, encoding)


def _kernel_setting(needed: str | None, kernel: Any) -> dict[str, Any]:
    if needed and type(kernel).__name__ != needed:
        raise InputError(
            f"it was fitted with a {needed} object, which a file cannot hold. Load it in Python "
            "with calibrant.load(path, kernel=...), giving one of the same structure."
        )
    if kernel is not None and not needed:
        raise InputError("it was not fitted with a kernel object. Load it without `kernel`.")
    return {"kernel": kernel} if needed else {}
