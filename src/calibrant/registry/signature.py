"""The parameters of a class or function, read from its source."""

import ast
from dataclasses import dataclass

from calibrant.errors import InputError
from calibrant.registry.source import Module, Sources, Symbol, bound_names, dotted_parts, used_names


@dataclass(frozen=True)
class Parameter:
    annotation: str  # as written, or "Any"
    default: ast.expr | None
    module: Module  # in which it is written

    def is_annotated_with(self, alias: str, sources: Sources) -> bool:
        """Whether its annotation uses that alias, under any name or through other aliases."""
        waiting: list[tuple[Module, ast.AST]] = [(self.module, ast.parse(self.annotation))]
        seen: set[Symbol] = set()
        for module, node in waiting:
            found = {each for parts in used_names(node) for each in sources.resolve(module, parts)}
            for symbol in (each for each in found - seen if isinstance(each, Symbol)):
                seen.add(symbol)
                waiting += [(symbol.module, statement) for statement in symbol.statements]
        return sources.symbol(alias) in seen


def parameters(sources: Sources, symbol: Symbol) -> dict[str, Parameter]:
    """A function's arguments, or a class's: those of `__init__`, else its dataclass fields."""
    definition = symbol.statements[-1]
    if isinstance(definition, ast.FunctionDef):
        return _arguments(definition.args, symbol.module)
    if not isinstance(definition, ast.ClassDef):
        return {}
    inherited: dict[str, Parameter] = {}
    for base in reversed(definition.bases):
        for parent in sources.resolve(symbol.module, dotted_parts(base) or ["object"]):
            if isinstance(parent, Symbol):
                inherited |= parameters(sources, parent)
    for member in definition.body:
        if isinstance(member, ast.FunctionDef) and member.name == "__init__":
            own = dict(list(_arguments(member.args, symbol.module).items())[1:])
            return inherited | own if member.args.kwarg else own
    own = _fields(definition, symbol.module)
    for member in definition.body:
        if names := (inherited.keys() - own.keys()) & set(bound_names(member)):
            raise InputError(
                f"{definition.name}.{min(names)} would be overwritten by its parent's default. "
                "Annotate it, and decorate the class with @dataclass(kw_only=True, eq=False)."
            )
    return inherited | own


def _arguments(arguments: ast.arguments, module: Module) -> dict[str, Parameter]:
    required = [None] * (len(arguments.posonlyargs + arguments.args) - len(arguments.defaults))
    pairs = zip(
        [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs],
        [*required, *arguments.defaults, *arguments.kw_defaults],
        strict=True,
    )
    return {
        argument.arg: Parameter(_written(argument.annotation), default, module)
        for argument, default in pairs
    }


def _fields(definition: ast.ClassDef, module: Module) -> dict[str, Parameter]:
    if not any("dataclass" in ast.unparse(decorator) for decorator in definition.decorator_list):
        return {}
    return {
        ast.unparse(member.target): Parameter(_written(member.annotation), member.value, module)
        for member in definition.body
        if isinstance(member, ast.AnnAssign) and "ClassVar" not in ast.unparse(member.annotation)
    }


def _written(annotation: ast.expr | None) -> str:
    if isinstance(annotation, ast.Constant):
        return str(annotation.value)  # without its quotes
    return ast.unparse(annotation or ast.Name("Any"))
