"""What each top-level statement of a file defines, uses and may change when it is imported."""

import ast
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

# With one of these, code can reach any name without spelling it.
_DYNAMIC = {
    *("globals", "vars", "eval", "exec", "__import__", "import_module"),
    *("modules", "__subclasses__", "__init_subclass__", "__globals__"),
}
_DRAWS = {"random", "rvs", "sample"}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_LITERALS = (ast.Constant, ast.Tuple, ast.UnaryOp, ast.BinOp, ast.unaryop, ast.operator, ast.Load)

Dotted = tuple[str, ...]  # a name with the attributes that are taken of it


class Import(NamedTuple):
    """`name` is bound to `module` or, with an `attribute`, to that."""

    name: str
    level: int
    module: str
    attribute: str = ""
    whole_path: str = ""  # in `import a.b`, which binds a


@dataclass(eq=False)
class Statement:
    lines: range
    digest: str
    kind: str  # "function", "class", "import", "constant" or "other"
    binds: list[str] = field(default_factory=list)
    uses: set[Dotted] = field(default_factory=set)
    imports: list[Import] = field(default_factory=list)
    strings: set[str] = field(default_factory=set)
    called: set[Dotted] = field(default_factory=set)  # on import, with the arguments
    altered: set[Dotted] = field(
        default_factory=set
    )  # on import: assigned into, or called for effect
    rebinds: set[str] = field(default_factory=set)  # by `global`
    is_decorated: bool = False
    is_dynamic: bool = False
    may_draw: bool = False  # from a global generator


def statements_of(tree: ast.Module) -> list[Statement]:
    """Docstrings are dropped from `tree`. Comments and layout were never in it."""
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, *_DEFINITIONS)):
            node.body = [child for child in node.body if not _is_inert(child)]
    statements = []
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            statements += [_import_statement(node, one) for one in _imports(node)]
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"):
            statements.append(_statement(node))
        else:
            statements += map(_statement, node.orelse)
    return statements


def _is_inert(node: ast.stmt) -> bool:
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, ast.Pass)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def _imports(node: ast.AST) -> Iterator[Import]:
    if isinstance(node, ast.Import):
        for alias in node.names:
            top = alias.name.partition(".")[0]
            yield Import(
                alias.asname or top, 0, alias.name if alias.asname else top, "", alias.name
            )
    elif isinstance(node, ast.ImportFrom):
        for alias in node.names:
            yield Import(alias.asname or alias.name, node.level, node.module or "", alias.name)


def _import_statement(node: ast.stmt, one: Import) -> Statement:
    lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
    draws = "random" in (*one.module.split("."), one.attribute)
    return Statement(
        lines, _digest(repr(one[:4])), "import", [one.name], imports=[one], may_draw=draws
    )


def _statement(node: ast.stmt) -> Statement:
    decorators = getattr(node, "decorator_list", [])
    first = min([node.lineno, *(decorator.lineno for decorator in decorators)])
    found = Statement(
        range(first, (node.end_lineno or first) + 1), _digest(ast.dump(node)), _kind(node)
    )
    found.is_decorated, found.uses = bool(decorators), _uses(node)
    for inner in ast.walk(node):
        found.imports += _imports(inner)
        if isinstance(inner, ast.Global):
            found.rebinds.update(inner.names)
        elif isinstance(inner, ast.Constant) and isinstance(inner.value, str):
            found.strings.add(inner.value)
        elif word := getattr(inner, "id", None) or getattr(inner, "attr", None):
            found.is_dynamic |= word in _DYNAMIC
            found.may_draw |= isinstance(inner, ast.Attribute) and word in _DRAWS
        elif isinstance(inner, _DEFINITIONS):
            found.is_dynamic |= inner.name in _DYNAMIC
    found.binds = [node.name] if isinstance(node, _DEFINITIONS) else list(_bound(node))
    for inner in _run_on_import(node):
        if isinstance(inner, ast.Call):
            found.called |= _uses(inner)
        elif isinstance(inner, ast.Expr) and isinstance(inner.value, ast.Call):
            found.altered |= {_root(inner.value.func)}
        elif isinstance(inner, ast.AugAssign):
            found.altered.add(_root(inner.target))
        elif isinstance(inner, ast.Attribute | ast.Subscript) and not isinstance(
            inner.ctx, ast.Load
        ):
            found.altered.add(_root(inner))
    for decorator in decorators:
        found.called |= _uses(decorator)
    return found


def _kind(node: ast.stmt) -> str:
    if isinstance(node, _DEFINITIONS):
        return "class" if isinstance(node, ast.ClassDef) else "function"
    value = node.value if isinstance(node, ast.Assign | ast.AnnAssign) else None
    is_constant = value and all(isinstance(part, _LITERALS) for part in ast.walk(value))
    return "constant" if is_constant else "other"


def _run_on_import(node: ast.AST) -> Iterator[ast.AST]:
    """All that is under `node`, but for the bodies of functions."""
    yield node
    is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
    for child in [node.args] if is_function else ast.iter_child_nodes(node):  # type: ignore[attr-defined]
        yield from _run_on_import(child)


def _bound(node: ast.AST) -> Iterator[str]:
    """The names that `node` binds in the scope that it stands in."""
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.id
    elif isinstance(node, (*_DEFINITIONS, ast.MatchAs, ast.MatchStar)) and node.name:
        yield node.name
    yield from (one.name for one in _imports(node))
    if not isinstance(node, (*_DEFINITIONS, ast.Lambda)):
        for child in ast.iter_child_nodes(node):
            if not (
                isinstance(node, ast.comprehension) and child is node.target
            ):  # that is its own
                yield from _bound(child)


def _root(node: ast.expr) -> Dotted:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return (node.id,) if isinstance(node, ast.Name) else ("",)


def _uses(node: ast.AST) -> set[Dotted]:
    """The names that `node` reads, less the variables of the functions in it."""
    attributes: list[str] = []
    inner = node
    while isinstance(inner, ast.Attribute):
        attributes, inner = [inner.attr, *attributes], inner.value
    if isinstance(inner, ast.Name):
        return {(inner.id, *attributes)} if attributes or isinstance(inner.ctx, ast.Load) else set()
    if isinstance(node, ast.AugAssign):
        return {_root(node.target)} | _uses(node.target) | _uses(node.value)
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        return {name for child in ast.iter_child_nodes(node) for name in _uses(child)}
    body: list[ast.AST] = list(node.body) if isinstance(node.body, list) else [node.body]
    own = {one.arg for one in ast.iter_child_nodes(node.args) if isinstance(one, ast.arg)}
    own |= {name for child in body for name in _bound(child)}
    for part in ast.walk(node):  # these still lead out of the function
        own -= {
            *(part.names if isinstance(part, ast.Global) else ()),
            *(i.name for i in _imports(part)),
        }
    outside = [node.args, *getattr(node, "decorator_list", [])]
    inside = {name for child in body for name in _uses(child) if name[0] not in own}
    return inside | {name for child in outside for name in _uses(child)}
