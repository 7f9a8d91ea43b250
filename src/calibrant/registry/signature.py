"""The parameters of a class or function, read from its source."""

import ast
from dataclasses import dataclass

from calibrant.errors import InputError
from calibrant.registry.source import Sources, Symbol, bound_names, dotted_parts


@dataclass(frozen=True)
class Parameter:
    annotation: str  # as written, or "Any"
    default: ast.expr | None


def parameters(sources: Sources, symbol: Symbol) -> dict[str, Parameter]:
    """A function's arguments, or a class's: those of `__init__`, else its dataclass fields."""
    definition = symbol.statements[-1]
    if isinstance(definition, ast.FunctionDef):
        return _arguments(definition.args)
    if not isinstance(definition, ast.ClassDef):
        return {}
    inherited: dict[str, Parameter] = {}
    for base in reversed(definition.bases):
        for parent in sources.resolve(symbol.module, dotted_parts(base) or ["object"]):
            if isinstance(parent, Symbol):
                inherited |= parameters(sources, parent)
    for member in definition.body:
        if isinstance(member, ast.FunctionDef) and member.name == "__init__":
            own = dict(list(_arguments(member.args).items())[1:])
            return inherited | own if member.args.kwarg else own
    own = _fields(definition)
    for member in definition.body:
        if names := (inherited.keys() - own.keys()) & set(bound_names(member)):
            raise InputError(
                f"{definition.name}.{min(names)} would be overwritten by its parent's default. "
                "Annotate it, and decorate the class with @dataclass(kw_only=True, eq=False)."
            )
    return inherited | own


def _arguments(arguments: ast.arguments) -> dict[str, Parameter]:
    required = [None] * (len(arguments.posonlyargs + arguments.args) - len(arguments.defaults))
    pairs = zip(
        [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs],
        [*required, *arguments.defaults, *arguments.kw_defaults],
        strict=True,
    )
    return {
        argument.arg: Parameter(ast.unparse(argument.annotation or ast.Name("Any")), default)
        for argument, default in pairs
    }


def _fields(definition: ast.ClassDef) -> dict[str, Parameter]:
    if not any("dataclass" in ast.unparse(decorator) for decorator in definition.decorator_list):
        return {}
    return {
        ast.unparse(member.target): Parameter(ast.unparse(member.annotation), member.value)
        for member in definition.body
        if isinstance(member, ast.AnnAssign) and "ClassVar" not in ast.unparse(member.annotation)
    }
