"""The names of timm's models and weights, read from its source to spare a slow import."""

import ast
import importlib.util
import re
from functools import cache
from pathlib import Path
from types import UnionType

MODEL = re.compile(r"^@register_model\s+def (\w+)", re.MULTILINE)
WEIGHT_SOURCES = ("url", "hf_hub_id")


@cache
def models() -> dict[str, Path]:
    """Each name of `timm.list_models()`, and the file that defines it."""
    spec = importlib.util.find_spec("timm")
    if spec is None or spec.origin is None:
        return {}
    paths = sorted(Path(spec.origin).parent.glob("models/[!_]*.py"))
    return {name: path for path in paths for name in MODEL.findall(path.read_text("utf-8"))}


def pretrained(model: str) -> list[str]:
    """The names of `timm.list_pretrained()` that belong to a model, such as resnet18.a1_in1k."""
    return [name for name in _pretrained_in(models()[model]) if name.partition(".")[0] == model]


@cache
def _pretrained_in(path: Path) -> list[str]:
    """A table that a file computes, instead of writing it out, counts as empty."""
    body = ast.parse(path.read_bytes()).body
    functions = {node.name: node for node in body if isinstance(node, ast.FunctionDef)}
    assigned = (s for s in body if isinstance(s, ast.Assign))
    table = next((s for s in assigned if ast.unparse(s.targets[0]) == "default_cfgs"), ast.Pass())
    names = []
    for key, value in _written(table, ast.Dict).items():
        config = _config(value, functions)
        if any(_text(config.get(source)) for source in WEIGHT_SOURCES):
            names.append(key.rstrip("*"))  # a star marks the default tag
            if "quickgelu" in _text(config.get("notes")):  # timm adds these twins in a loop
                names.append(names[-1].replace("_clip_", "_clip_quickgelu_"))
    return names


def _config(value: ast.expr, functions: dict[str, ast.FunctionDef]) -> dict[str, ast.expr]:
    """A table's value is a dictionary, or a call such as `_cfg(...)` that fills in defaults."""
    if not isinstance(value, ast.Call) or not (maker := functions.get(ast.unparse(value.func))):
        return _written(value, ast.Dict | ast.Call)
    positional = dict(zip((argument.arg for argument in maker.args.args), value.args, strict=False))
    return _written(maker, ast.Dict | ast.Call) | positional | _written(value, ast.Call)


def _written(node: ast.AST, kind: type | UnionType) -> dict[str, ast.expr]:
    """The items of the outermost dictionary in `node`, or the keywords of the outermost call."""
    match next((inner for inner in ast.walk(node) if isinstance(inner, kind)), None):
        case ast.Dict(keys, values):
            return dict(zip(map(_text, keys), values, strict=True))
        case ast.Call(keywords=keywords):
            return {str(keyword.arg): keyword.value for keyword in keywords}
    return {}


def _text(node: ast.expr | None) -> str:
    """The string literals in an expression, joined."""
    constants = (n.value for n in ast.walk(node) if isinstance(n, ast.Constant)) if node else ()
    return "".join(value for value in constants if isinstance(value, str))
