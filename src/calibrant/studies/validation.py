"""Reading YAML, and refusing bad settings with one message that says where they are."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from calibrant.errors import InputError, unknown


class Strict(BaseModel):
    """Refuses unknown keys. Takes one value where a list is wanted, and a bare key as unset."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, raw: Any) -> Any:
        if not isinstance(raw, dict):
            raise InputError(f"expected lines of `key: value`, but found {raw!r}.")
        tidied = {}
        for key, value in raw.items():
            if key not in cls.model_fields:
                raise unknown("key", key, cls.model_fields)
            accepted = set(_accepted_types(cls.model_fields[key].annotation))
            if isinstance(value, bool) and not accepted & {bool, Any}:
                raise InputError(f"{key} is not a yes-or-no setting. Give its value, or quote it.")
            if value is None and not accepted & {type(None), Any}:
                continue
            is_single = value is not None and not isinstance(value, list | tuple)
            tidied[key] = [value] if is_single and accepted & {list, Sequence} else value
        return tidied


Model = TypeVar("Model", bound=BaseModel)


def validate(model: type[Model], raw: object) -> Model:
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in fault["loc"])[1:]
        if fault["type"] == "value_error":
            message = str(fault["ctx"]["error"])
        elif fault["type"] == "missing":
            message = "this is required. Add it."
        else:
            message = f"{fault['msg']}, but found {fault['input']!r}."
        raise InputError(f"{place}: {message}" if place else message) from None


def read_yaml(path: Path) -> Any:
    """The file's content, or {} if it has none."""
    try:
        content = parse_yaml(path.read_bytes())
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror}). Check the path.") from None
    return {} if content is None else content


def parse_yaml(text: bytes) -> Any:
    """UTF-8 and UTF-16 are told apart by their BOM."""
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "unknown"
        raise InputError(f"line {line}: {error.problem}. {_remedy(error, text)}") from None
    except yaml.YAMLError:
        raise InputError("it is not UTF-8 text. Save it as UTF-8.") from None


def _remedy(error: yaml.MarkedYAMLError, text: bytes) -> str:
    """Names the two causes that cannot be seen in an editor."""
    if "\\t" in str(error.problem):
        return "Use spaces, not tabs."
    for number, line in enumerate(text.decode("utf-8", "replace").splitlines(), 1):
        if "\N{NO-BREAK SPACE}" in line:
            return f"Line {number} has a no-break space: type an ordinary one."
    return "Mend the YAML there."


class _Loader(yaml.SafeLoader):
    """Plain YAML lets the second of two equal keys win without a word."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    line = key.start_mark.line + 1
                    raise InputError(f"line {line}: {key.value!r} is given twice. Keep one.")
                seen.add(key.value)
        return node


# Plain YAML reads 1e-5 as text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


def _accepted_types(annotation: Any) -> Iterator[Any]:
    origin = get_origin(annotation)
    if origin is Annotated:
        yield from _accepted_types(get_args(annotation)[0])
    elif origin in (Union, UnionType):
        for member in get_args(annotation):
            yield from _accepted_types(member)
    else:
        yield origin or annotation
