"""Reading YAML, and refusing bad settings with one message that says where they are."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from calibrant.errors import InputError, unknown

MOST_BYTES = 2**20
MOST_VALUES = 50_000  # with aliases written out
MOST_DEPTH = 40
EXPONENT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+")  # PyYAML reads 1e-5 as text
# It would read 0123 as 83, 1:30 as 90, 2024_01 as 202401, and 2024-01-31 as a date.
NOT_A_NUMBER = re.compile(
    r"[-+]?0\d+|\d+(:\d+)+(\.\d*)?|\d+(_\d{3})*_(\d\d?|\d{4,})(_\d+)*|\d{4}-\d\d?-\d.*"
)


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


Schema = TypeVar("Schema", bound=BaseModel)


def validate(model: type[Schema], raw: object) -> Schema:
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
        with path.open("rb") as file:
            content = parse_yaml(file.read(MOST_BYTES + 1))
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror}). Check the path.") from None
    return {} if content is None else content


@cache
def shipped_yaml(path: Path) -> Any:
    """One of the package's own files. It is read once, so must not be altered."""
    return read_yaml(path)


def parse_yaml(content: bytes) -> Any:
    """UTF-8 and UTF-16 are told apart by their BOM."""
    if len(content) > MOST_BYTES:
        raise InputError(f"it is over the limit of {MOST_BYTES:,} bytes. Is it the right file?")
    try:
        text = content.decode(json.detect_encoding(content))
        # YAML allows a tab anywhere but in the indentation, and PyYAML nowhere.
        return yaml.load("\n".join(map(_untabbed, text.split("\n"))), _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "unknown"
        raise InputError(f"line {line}: {error.problem}. {_remedy(error, text)}") from None
    except (yaml.YAMLError, UnicodeDecodeError):
        raise InputError("it is not UTF-8 text. Save it as UTF-8.") from None


def _untabbed(line: str) -> str:
    rest = line.lstrip(" \t")
    if not rest.strip() or rest.startswith("#"):
        return line.replace("\t", " ")
    return line.removesuffix(rest) + rest.replace("\t", " ")


def _remedy(error: yaml.MarkedYAMLError, text: str) -> str:
    """Names the two causes that cannot be seen in an editor."""
    if "\\t" in str(error.problem):
        return "Use spaces, not tabs."
    for number, line in enumerate(text.splitlines(), 1):
        if "\N{NO-BREAK SPACE}" in line:
            return f"Line {number} has a no-break space: type an ordinary one."
    return "Mend the YAML there."


class _Loader(yaml.SafeLoader):
    """Refuses a key given twice, and counts what aliases multiply. Reads numbers as YAML 1.2."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.depth = self.values = 0
        self.sizes: dict[yaml.Node | None, int] = {}  # of the finished nodes, in values

    def compose_node(self, parent: Any, index: Any) -> Any:
        before, event = self.values, self.peek_event()
        place = f"line {event.start_mark.line + 1}"
        if self.depth == MOST_DEPTH:
            raise InputError(
                f"{place}: it nests deeper than the limit of {MOST_DEPTH}. Flatten it."
            )
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        if not isinstance(event, yaml.AliasEvent):
            self.values += 1
            self.sizes[node] = self.values - before
        elif node in self.sizes:
            self.values += self.sizes[node]
        else:
            raise InputError(f"{place}: *{event.anchor} is inside itself. Remove it.")
        if self.values > MOST_VALUES:
            raise InputError(
                f"{place}: with its aliases written out, it passes the limit of {MOST_VALUES:,} "
                "values. Give fewer."
            )
        return node

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag = super().resolve(kind, value, implicit)
        if kind is not yaml.ScalarNode or not implicit[0]:  # which says that it has no quotes
            return tag
        if EXPONENT.fullmatch(value):
            return "tag:yaml.org,2002:float"
        return self.DEFAULT_SCALAR_TAG if NOT_A_NUMBER.fullmatch(value) else tag

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError, AttributeError):  # from a tag, as in `!!int five`
            line = node.start_mark.line + 1
            raise InputError(f"line {line}: this value cannot be read. Quote it.") from None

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


def _accepted_types(annotation: Any) -> Iterator[Any]:
    origin = get_origin(annotation)
    if origin is Annotated:
        yield from _accepted_types(get_args(annotation)[0])
    elif origin in (Union, UnionType):
        for member in get_args(annotation):
            yield from _accepted_types(member)
    else:
        yield origin or annotation
