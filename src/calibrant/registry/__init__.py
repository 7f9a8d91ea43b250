"""The one way to add a method, whether it is ours or a user's.

Importing a module runs its `register` decorators. A `Catalogue` reads the same decorators from
the source without importing anything, so studies are listed, checked and planned without torch.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from calibrant.errors import InputError, unknown
from calibrant.settings import Named, split_name

KINDS = (
    "backbone", "loss", "calibrator", "recalibrator", "flow", "gp", "metric", "dataset", "shift",
)  # fmt: skip

Method = TypeVar("Method", bound=Callable[..., Any])

_imported: dict[tuple[str, str], Callable[..., Any]] = {}


def register(
    kind: str,
    name: str,
    *,
    family: str = "",
    title: str = "",
    percent: bool = False,
    fitted_as: str = "",
    fixed_test: bool = False,
    weights: str = "",
) -> Callable[[Method], Method]:
    """Register a top-level class or function. Every argument must be a literal.

    Args:
        kind: One of `KINDS`.
        name: What studies call it.
        family: Its group in listings. A metric's is the task it scores ("classification",
            "binary", "regression", "any" or "unfamiliar"), and a data set's is what it holds
            ("images", "regression" or "classification").
        title: A method's full name in reports, or a metric's heading.
        percent: Whether a metric is displayed in percent. It is stored as a fraction regardless.
        fitted_as: The GP model whose fit this one shares, when only their predictions differ.
            The two must be in one file, and have the same settings.
        fixed_test: Whether a data set's table has `is_test`, so that a study fits one split of it.
        weights: The timm name of a backbone's ImageNet weights, if it has any.
    """
    if kind not in KINDS:
        raise unknown("kind", kind, KINDS)

    def remember(method: Method) -> Method:
        earlier = _imported.get((kind, name), method)
        if earlier.__module__ != method.__module__:
            raise InputError(f"{earlier.__module__} has a {kind} called {name!r}. Rename yours.")
        _imported[kind, name] = method
        return method

    return remember


def load(kind: str, name: str) -> Callable[..., Any]:
    """The class or function behind a name that is built in or already imported."""
    if (kind, name) in _imported:
        return _imported[kind, name]
    from calibrant.registry.catalogue import Catalogue

    return Catalogue().find(kind, name).load()


def name_of(kind: str, method: Callable[..., Any]) -> str | None:
    """The name under which a class or function was registered."""
    return next((name for (k, name), m in _imported.items() if (k, m) == (kind, method)), None)


def create(kind: str, named: Named) -> Any:
    """Call the named class or function with the settings that came with the name."""
    name, settings = split_name(named)
    return load(kind, name)(**settings)
