"""Hash the code that a result depends on: some definitions, and all that they refer to.

The unit is the top-level definition, not the file, so editing one method leaves its neighbours'
results standing. Comments, docstrings, layout, function annotations and the wording of messages do
not count.
"""

import ast
import hashlib
import pickle
import symtable
from collections.abc import Iterable, Iterator
from functools import cache

from calibrant.registry.source import DEFINITIONS, Sources, Symbol, dotted_parts, is_docstring

# These look things up, check, report and store. They compute no result.
PLUMBING = ("errors", "registry", "runtime.progress", "settings", "store")
# But what is stored is what the next run computes from.
SHAPING = ("calibrant.store.datasets", "calibrant.store.predictions")
# The arguments of these calls are only ever shown.
MESSAGES = (
    "InputError", "NumericalFailure", "unknown", "within", "warn", "warnings.warn", "logger.info",
    "reporter.say",
)  # fmt: skip


def code_hash(sources: Sources, roots: Iterable[Symbol]) -> str:
    lines: set[str] = set()
    seen: set[Symbol] = set()
    waiting = list(roots)
    while waiting:
        symbol = waiting.pop()
        if symbol in seen or _is_plumbing(symbol):
            continue
        seen.add(symbol)
        waiting.append(Symbol(symbol.module, ""))  # statements that run on import
        if symbol.statements:
            # One entry for all of a name's statements, since their order matters.
            lines.add("\n".join(_essence(statement)[0] for statement in symbol.statements))
        for statement in symbol.statements:
            for parts in _essence(statement)[1]:
                for target in sources.resolve(symbol.module, parts):
                    if isinstance(target, Symbol):
                        waiting.append(target)
                    else:
                        lines.add(f"{'.'.join(parts)} is {target}")
    return hashlib.sha256("\0".join(sorted(lines)).encode()).hexdigest()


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
def _essence(statement: ast.stmt) -> tuple[str, list[list[str]]]:
    """The statement's text without what cannot change a result, and the names that it uses."""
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
    return text, [parts for parts in _used_names(bare) if parts[0] in outer]


def _outer_names(scope: symtable.SymbolTable) -> Iterator[str]:
    """Names that may come from the module or from an import, unlike a function's variables."""
    for name in scope.get_symbols():
        if name.is_global() or name.is_imported() or not isinstance(scope, symtable.Function):
            yield name.get_name()
    for inner in scope.get_children():
        yield from _outer_names(inner)


def _used_names(node: ast.AST) -> Iterator[list[str]]:
    if parts := dotted_parts(node):
        yield parts
    else:
        for child in ast.iter_child_nodes(node):
            yield from _used_names(child)
