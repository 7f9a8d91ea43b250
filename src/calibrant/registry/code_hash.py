"""Hash the code that a result depends on: some definitions, and all that they refer to.

The unit is the top-level definition, not the file, so editing one method leaves its neighbours'
results standing. Comments, docstrings, layout, function annotations and the wording of messages do
not count.

Code that looks a method up by name refers to it too. So where the definitions call `create` or
`load`, they refer to each method of that kind whose name is one of their strings.
"""

import ast
import hashlib
import pickle
import symtable
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from calibrant.registry import KINDS
from calibrant.registry.source import (
    DEFINITIONS,
    Sources,
    Symbol,
    dotted_parts,
    is_docstring,
    used_names,
)

# These look things up, check, report and store. They compute no result.
PLUMBING = ("errors", "registry", "runtime.progress", "settings", "store")
# But what is stored is what the next run computes from.
SHAPING = ("calibrant.store.datasets", "calibrant.store.predictions")
# The arguments of these calls are only ever shown.
MESSAGES = (
    "InputError", "NumericalFailure", "unknown", "within", "warn", "warnings.warn", "logger.info",
    "reporter.say",
)  # fmt: skip
LOOKUPS = ("calibrant.registry.create", "calibrant.registry.load")  # which take a kind and a name


class Essence(NamedTuple):
    """A statement without what cannot change a result."""

    text: str
    names: list[list[str]]  # that it takes from outside itself
    strings: set[str]


def code_hash(sources: Sources, roots: Iterable[Symbol]) -> str:
    lines = set()
    for symbol in dependencies(sources, roots):
        if symbol.statements:
            # One entry for all of a name's statements, since their order matters.
            lines.add("\n".join(_essence(statement).text for statement in symbol.statements))
        lines |= {f"{name} is {t}" for name, t in _targets(sources, symbol) if isinstance(t, str)}
    return hashlib.sha256("\0".join(sorted(lines)).encode()).hexdigest()


def dependencies(sources: Sources, roots: Iterable[Symbol]) -> set[Symbol]:
    """The roots, and every definition that they lead to."""
    found: set[Symbol] = set()
    kinds: set[str] = set()  # that are looked up by name
    strings: set[tuple[str, bool]] = set()  # and whether built-in code has them
    waiting = set(roots)
    while waiting := {symbol for symbol in waiting - found if not _is_plumbing(symbol)}:
        found |= waiting
        for symbol in list(waiting):
            targets = {t for _, t in _targets(sources, symbol) if isinstance(t, Symbol)}
            waiting |= {*targets, Symbol(symbol.module, "")}  # with what runs on import
            own = {text for each in symbol.statements for text in _essence(each).strings}
            strings |= {(text, symbol.is_built_in) for text in own}
            if any(target.dotted in LOOKUPS for target in targets):
                kinds |= own.intersection(KINDS) or set(KINDS)
        for (kind, name), method in sources.registered.items():
            # A word of ours that a plug-in happens to have as its name does not mean that plug-in.
            if kind in kinds and strings & {(name, False), (name, method.is_built_in)}:
                waiting.add(method)
    return found


def _targets(sources: Sources, symbol: Symbol) -> list[tuple[str, Symbol | str]]:
    """Each name that a definition uses, with what it means."""
    used = {tuple(parts) for each in symbol.statements for parts in _essence(each).names}
    return [(".".join(p), t) for p in used for t in sources.resolve(symbol.module, list(p))]


def is_registration(decorator: ast.expr) -> bool:
    if not isinstance(decorator, ast.Call):
        return False
    return dotted_parts(decorator.func) in (["register"], ["calibrant", "register"])


def _is_plumbing(symbol: Symbol) -> bool:
    module = symbol.module.name
    is_inside = any(f"{module}.".startswith(f"calibrant.{name}.") for name in PLUMBING)
    return is_inside and module not in SHAPING


def _drop_wording(call: ast.Call) -> None:
    """Text that is given to an error, a warning or the log. Other arguments may do work."""
    if ".".join(dotted_parts(call.func) or []) in MESSAGES:
        call.args = [each for each in call.args if not _is_text(each)]


def _is_text(node: ast.expr) -> bool:
    if isinstance(node, ast.Constant):
        return isinstance(node.value, str)
    return isinstance(node, ast.JoinedStr)


@cache
def _essence(statement: ast.stmt) -> Essence:
    bare = pickle.loads(pickle.dumps(statement))  # a copy, in a fraction of the time of deepcopy
    for node in ast.walk(bare):
        if isinstance(node, DEFINITIONS):
            node.body = [line for line in node.body if not is_docstring(line)] or [ast.Pass()]
            node.decorator_list = [d for d in node.decorator_list if not is_registration(d)]
        if isinstance(node, ast.FunctionDef):
            node.returns = None
        elif isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.Call):
            _drop_wording(node)
    text = ast.unparse(bare)
    outer = set(_outer_names(symtable.symtable(text, "<definition>", "exec")))
    names = [parts for parts in used_names(bare) if parts[0] in outer]
    constants = (node.value for node in ast.walk(bare) if isinstance(node, ast.Constant))
    return Essence(text, names, {value for value in constants if isinstance(value, str)})


def _outer_names(scope: symtable.SymbolTable) -> Iterator[str]:
    """Names that may come from the module or from an import, unlike a function's variables."""
    for name in scope.get_symbols():
        if name.is_global() or name.is_imported() or not isinstance(scope, symtable.Function):
            yield name.get_name()
    for inner in scope.get_children():
        yield from _outer_names(inner)
