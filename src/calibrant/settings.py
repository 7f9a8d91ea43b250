"""Annotations for a method's settings. Studies and the Python API both enforce them."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Lt

from calibrant.errors import InputError

Count = Annotated[int, Ge(1)]
Whole = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Rate = Annotated[float, Ge(0), Lt(1)]
Recipe = Literal["tuned", "thesis"]
Severity = Literal[1, 2, 3]  # of a shift

# Images of other classes than a network's: their split, and the task of telling them from its own.
UNFAMILIAR = "unfamiliar"

# A registered name, alone or as {"name": ..., setting: value}.
Named = str | Mapping[str, Any]
# The same for a flow. The alias tells a study to check the name and to watch that flow's code.
NamedFlow = Named
NamedModel = Named  # and for a model of a table
# Settings of the same method, to be tried in place of its own. A study checks these too.
Candidate = Mapping[str, Any]

# Of the built-in GPs. They are here so that a study can check them without torch.
KERNELS = ("rbf", "matern12", "matern32", "matern52")
OF_A_FLOW = ("flow", "blocks", "flow_start", "hidden", "activation", "dropout", "weights")


def split_name(named: Named) -> tuple[str, dict[str, Any]]:
    """The name, and the settings that came with it."""
    if isinstance(named, str):
        return named, {}
    if not isinstance(named, Mapping) or not isinstance(named.get("name"), str):
        raise InputError(
            f"expected a name, or settings that include one such as {{name: mixup, alpha: 0.4}}, "
            f"but found {named!r}."
        )
    return named["name"], {key: value for key, value in named.items() if key != "name"}


def check_settings(method: Any) -> None:
    """Refuse a dataclass whose fields break their annotations."""
    from pydantic import PydanticUserError, TypeAdapter, ValidationError  # slow to import

    for field in fields(method):
        value = getattr(method, field.name)
        annotation: Any = field.type
        try:
            TypeAdapter(annotation).validate_python(value)
        except ValidationError as error:
            reason = error.errors()[0]["msg"]
            raise InputError(
                f"{type(method).__name__}: {field.name}={value!r}: {reason}."
            ) from None
        except PydanticUserError:
            continue  # a type of the user's own, which pydantic cannot check
