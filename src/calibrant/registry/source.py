"""Read Python source without running it: what a module defines, and what a name refers to."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from calibrant.errors import InputError
from calibrant.registry.installed import own_modules

PACKAGE = Path(__file__).parents[1]

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass(frozen=True)
class Module:
    name: str
    path: Path

    @cached_property
    def tree(self) -> ast.Module:
        return _parsed(self.path.read_bytes(), self.path)

    @cached_property
    def imports(self) -> dict[str, set[str]]:
        """The dotted names that each imported name stands for, in any scope."""
        targets = defaultdict(set)
        for node in _imports_in(self.tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    targets[alias.asname or top].add(alias.name if alias.asname else top)
            else:
                for alias in node.names:
                    targets[alias.asname or alias.name].add(f"{self._origin(node)}.{alias.name}")
        return dict(targets)

    @cached_property
    def definitions(self) -> dict[str, list[ast.stmt]]:
        """The top-level statements that bind each name. Those that bind none are under ""."""
        statements = defaultdict(list)
        for statement in self.tree.body:
            if not _is_inert(statement):
                for name in bound_names(statement) or [""]:
                    statements[name].append(statement)
        return dict(statements)

    def _origin(self, node: ast.ImportFrom) -> str:
        if not node.level:
            return node.module or ""
        parts = self.name.split(".") + (["__init__"] if self.path.stem == "__init__" else [])
        return ".".join([*parts[: -node.level], *filter(None, [node.module])])


@dataclass(frozen=True)
class Symbol:
    """A name defined at the top level of a module."""

    module: Module
    name: str

    @property
    def dotted(self) -> str:
        return f"{self.module.name}.{self.name}"

    @property
    def is_built_in(self) -> bool:
        return self.module.name.partition(".")[0] == "calibrant"

    @property
    def statements(self) -> list[ast.stmt]:
        return self.module.definitions.get(self.name, [])


class Sources:
    """The modules of this package and of the user's plug-ins, and `others` that those may use."""

    def __init__(self, plugins: Mapping[str, Path], others: Mapping[str, Path] = {}) -> None:
        paths = {_module_name(path): path for path in sorted(PACKAGE.rglob("*.py"))}
        self.modules = {name: Module(name, path) for name, path in {**paths, **plugins}.items()}
        self.registering = list(self.modules.values())
        self.modules = {name: Module(name, path) for name, path in others.items()} | self.modules
        self.registered: dict[tuple[str, str], Symbol] = {}  # by kind and name: see `Catalogue`
        self._sought: set[str] = set()
        for name in plugins.keys() - others.keys():
            self._add_neighbours(self.modules[name], plugins[name].parent)

    def _add_neighbours(self, module: Module, folder: Path) -> None:
        """The user's own modules and packages that a plug-in imports, whose edits count as its."""
        for top in {t.partition(".")[0] for targets in module.imports.values() for t in targets}:
            if top not in self._sought and top not in self.modules:
                self._sought.add(top)
                found = {
                    name: Module(name, path) for name, path in own_modules(top, folder).items()
                }
                self.modules |= found
                for each in found.values():
                    with suppress(InputError):  # a file that no one imports need not be sound
                        self._add_neighbours(each, folder)

    def symbol(self, dotted: str) -> Symbol:
        """The definition behind an absolute name such as `calibrant.metrics.ece`."""
        (symbol,) = self._locate(dotted.split("."), frozenset())
        assert isinstance(symbol, Symbol), dotted
        return symbol

    def resolve(
        self, module: Module, parts: list[str], seen: frozenset[str] = frozenset()
    ) -> Iterator[Symbol | str]:
        """What `a.b.c` may mean in `module`: our symbols, or the dotted names of other packages."""
        head, *rest = parts
        if head in module.definitions:
            yield Symbol(module, head)
        starred = {target[:-1] + head for target in module.imports.get("*", ())}
        for target in sorted((module.imports.get(head, set()) | starred) - seen):
            yield from self._locate([*target.split("."), *rest], seen | {target})

    def _locate(self, parts: list[str], seen: frozenset[str]) -> Iterator[Symbol | str]:
        for length in range(len(parts), 0, -1):
            if module := self.modules.get(".".join(parts[:length])):
                # A module that is passed around whole may be used for anything in it.
                names = [[name] for name in (*module.definitions, *module.imports)]
                for inner in [parts[length:]] if parts[length:] else names:
                    yield from self.resolve(module, inner, seen)
                return
        yield ".".join(parts)


@cache
def _parsed(content: bytes, path: Path) -> ast.Module:
    try:
        return ast.parse(content, path)
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}. Mend it.") from None


@cache
def _imports_in(tree: ast.Module) -> list[ast.Import | ast.ImportFrom]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]


def used_names(node: ast.AST) -> Iterator[list[str]]:
    if parts := dotted_parts(node):
        yield parts
    else:
        for child in ast.iter_child_nodes(node):
            yield from used_names(child)


def dotted_parts(node: ast.AST) -> list[str] | None:
    """["a", "b"] for the expression `a.b`, and None for anything that is not such a name."""
    if isinstance(node, ast.Name):
        return [node.id]
    if isinstance(node, ast.Attribute) and (parts := dotted_parts(node.value)):
        return [*parts, node.attr]
    return None


def is_docstring(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _module_name(path: Path) -> str:
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


def _is_inert(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If):
        return ast.unparse(statement.test) in ("TYPE_CHECKING", "__name__ == '__main__'")
    return isinstance(statement, ast.Import | ast.ImportFrom) or is_docstring(statement)


def _acts(node: ast.AST) -> bool:
    body = node.body if isinstance(node, ast.ExceptHandler) else [node]
    return not all(isinstance(line, ast.Pass) for line in body)


def bound_names(node: ast.AST) -> list[str]:
    """Empty if the statement may do more than bind names."""
    if isinstance(node, DEFINITIONS):
        return [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in node.names]
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return [n.id for target in targets for n in ast.walk(target) if isinstance(n, ast.Name)]
    if isinstance(node, ast.If | ast.Try | ast.ExceptHandler):
        children = ast.iter_child_nodes(node)
        inner = [bound_names(n) for n in children if not isinstance(n, ast.expr) and _acts(n)]
        return sorted({name for names in inner for name in names}) if all(inner) else []
    return []
