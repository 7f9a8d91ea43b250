"""The two failures that calibrant expects. Any other exception is a bug."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the remedy."""


class NumericalFailure(ArithmeticError):
    """A fit broke down. A study records this as the run's result and carries on."""


def nearest(name: object, valid: Iterable[str], cutoff: float = 0.0) -> str | None:
    """The valid name most like `name`, if their similarity reaches `cutoff` (at most 1)."""
    return next(iter(get_close_matches(str(name).lower(), list(valid), 1, cutoff)), None)


def unknown(what: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a name that is not among the valid ones."""
    choices = sorted(valid)
    if not choices:
        return InputError(f"unknown {what} {name!r}. None is accepted here: remove it.")
    return InputError(
        f"unknown {what} {name!r}. Did you mean {nearest(name, choices)!r}? "
        f"Valid: {', '.join(choices)}."
    )


def refuse_options(subject: str, **options: object) -> None:
    """Raise if any of these options is set, since `subject` has no use for them."""
    if names := [f"--{name.replace('_', '-')}" for name, value in options.items() if value]:
        raise InputError(f"{subject} takes no {' or '.join(names)}. Remove that.")


def reason(error: Exception) -> str:
    """One line, to go in brackets."""
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    return " ".join(str(error).split())[:240].rstrip(".") or type(error).__name__


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)


@contextmanager
def within(place: object) -> Iterator[None]:
    """Put `place` in front of the message of any refusal."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
