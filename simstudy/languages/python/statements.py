"""Find what each top-level Python statement defines and uses, and whether it is plain.

A plain statement defines a function, a class or a constant, or imports, and does nothing else.
The annotations of a plain function are a statement of their own, since they seldom take effect.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from simstudy.store.files import digest

# With one of these, code can load a file, or reach a definition, without spelling its name.
_LOADS_BY_NAME = {
    *("exec", "__import__", "import_module", "modules", "run_path", "run_module"),
    *("spec_from_file_location", "SourceFileLoader", "resolve_name", "locate"),
}
_REACHES_BY_NAME = {
    *("globals", "locals", "vars", "eval", "__globals__", "f_globals", "__subclasses__"),
    *("pickle", "cloudpickle", "dill", "read_pickle", "unpickle"),
}
# With one of these, code can read the annotations of a function that is only ever called.
_READS_ANNOTATIONS = {
    *("__annotations__", "get_type_hints", "get_annotations", "signature", "getsource"),
    *("script", "script_method", "beartype", "typeguard", "jaxtyping", "install_import_hook"),
}
# Calling one of these, decorating with it or inheriting from it registers nothing anywhere.
HARMLESS = {
    *("array", "arange", "linspace", "dict", "float", "frozenset", "range", "set"),
    *("dataclass", "field", "cache", "lru_cache", "cached_property", "wraps"),
    *("property", "staticmethod", "classmethod", "abstractmethod"),
    *("jit", "njit", "vectorize", "guvectorize"),
    *("object", "ABC", "Enum", "Exception", "NamedTuple", "Protocol", "TypedDict"),
}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_PLAIN_SYNTAX = (
    *(*_FUNCTIONS, ast.ClassDef, ast.arguments, ast.arg, ast.Assign, ast.AnnAssign),
    *(ast.Constant, ast.Tuple, ast.List, ast.Set, ast.Dict, ast.UnaryOp, ast.BinOp),
    *(ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.keyword),
    *(ast.operator, ast.unaryop, ast.expr_context),
)

Dotted = tuple[str, ...]  # a name with the attributes that are taken of it


class Import(NamedTuple):
    """Describes one imported name, which is bound to `module` or to that module's `attribute`."""

    name: str
    level: int
    module: str
    attribute: str = ""
    whole_path: str = ""  # in `import a.b`, which binds a

    @property
    def deepest(self) -> str:
        """The innermost module that it may load."""
        return self.whole_path or f"{self.module}.{self.attribute}".strip(".*")


@dataclass(eq=False)
class Statement:
    """Holds what the staleness rule needs to know about one top-level statement."""

    digest: str
    binds: list[str]
    imports: list[Import]
    uses: set[Dotted] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    # It is plain provided that none of these names is the user's own. None means that it is not.
    plain_unless_own: set[str] | None = None
    is_import: bool = False
    reads_on_import: bool = False  # so that its place in the file can matter
    reaches_by_name: bool = False
    loads_by_name: bool = False
    annotates: str = ""  # the function, if it holds the annotations of one
    hands_on: set[str] = field(default_factory=set)  # the names that it uses without calling them
    reads_annotations: bool = False
    node: ast.stmt = field(default_factory=ast.Pass)  # its syntax, unless it is an import

    @property
    def may_use_any_name(self) -> bool:
        """Whether it can get at definitions that it does not name, as with `eval` or `exec`."""
        return self.reaches_by_name or self.loads_by_name


def statements_of(text: bytes, name: str) -> list[Statement]:
    """Parse a file. Comments, layout, docstrings and the `__main__` block leave no trace."""
    statements: list[Statement] = []
    for node in _parsed(text, name).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            statements += map(_import_statement, _imports(node))
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            statements += map(_statement, node.orelse)
        elif isinstance(node, ast.FunctionDef) and _has_plain_annotations(node):
            statements += _annotations_and_function(node)
        else:
            statements.append(_statement(node))
    return statements


def essence(text: bytes) -> bytes:
    """Strip a file of its comments, docstrings and layout, so that they do not affect a digest."""
    try:
        return ast.dump(_parsed(text, "")).encode(errors="surrogatepass")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return text


def _parsed(text: bytes, name: str) -> ast.Module:
    tree = ast.parse(text, name)
    if b"__doc__" not in text and b"getdoc" not in text:  # or the code may read its docstrings
        for node in ast.walk(tree):
            if isinstance(node, (ast.Module, *_DEFINITIONS)):
                node.body = [child for child in node.body if not _does_nothing(child)]
    return tree


def _does_nothing(node: ast.stmt) -> bool:
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, ast.Pass)


def _digest(text: str) -> str:
    return digest(text.encode(errors="surrogatepass"))


def _imports(node: ast.AST) -> Iterator[Import]:
    if isinstance(node, ast.Import):
        for alias in node.names:
            top = alias.name.partition(".")[0]
            module = alias.name if alias.asname else top
            yield Import(alias.asname or top, 0, module, "", alias.name)
    elif isinstance(node, ast.ImportFrom):
        for alias in node.names:
            yield Import(alias.asname or alias.name, node.level, node.module or "", alias.name)


def _import_statement(imported: Import) -> Statement:
    words = {imported.module, imported.attribute}  # which an alias would hide from its users
    return Statement(
        _digest(repr((imported.name, imported.level, imported.module, imported.attribute))),
        [imported.name],
        [imported],
        plain_unless_own=None if imported.module == "__future__" else set(),
        is_import=True,
        reaches_by_name=not words.isdisjoint(_REACHES_BY_NAME),
        loads_by_name=not words.isdisjoint(_LOADS_BY_NAME - {"modules"}),
        hands_on={imported.attribute} - {imported.name},
        reads_annotations=not words.isdisjoint(_READS_ANNOTATIONS),
    )


def _parameters(arguments: ast.arguments) -> list[ast.arg]:
    return [child for child in ast.iter_child_nodes(arguments) if isinstance(child, ast.arg)]


def _annotations(function: ast.FunctionDef) -> dict[str, ast.expr]:
    found = {parameter.arg: parameter.annotation for parameter in _parameters(function.args)}
    found["return"] = function.returns
    return {name: annotation for name, annotation in found.items() if annotation}


def _has_plain_annotations(function: ast.FunctionDef) -> bool:
    parts = [part for node in _annotations(function).values() for part in ast.walk(node)]
    if not parts or function.decorator_list or function.name == "__getattr__":
        return False
    return all(isinstance(part, _PLAIN_SYNTAX) and not isinstance(part, ast.Call) for part in parts)


def _annotations_and_function(function: ast.FunctionDef) -> list[Statement]:
    """Take the annotations off a function, and make a statement of each of the two."""
    found = _annotations(function)
    table = ast.Dict([ast.Constant(f"{function.name} {name}") for name in found], [*found.values()])
    annotations = _statement(ast.Expr(table))
    annotations.annotates = function.name
    annotations.strings -= {f"{function.name} {name}" for name in found}
    indexed = [part.value for part in ast.walk(table) if isinstance(part, ast.Subscript)]
    annotations.plain_unless_own = {dotted(node)[0] for node in indexed}  # indexing can run code
    function.returns = None
    for parameter in _parameters(function.args):
        parameter.annotation = None
    return [annotations, _statement(function)]


def _statement(node: ast.stmt) -> Statement:
    inside, uses = list(ast.walk(node)), _uses(node)
    words = {part.id for part in inside if isinstance(part, ast.Name)}
    words |= {part.attr for part in inside if isinstance(part, ast.Attribute)}
    # A call that extends the search path may import a file that is not known beforehand.
    extends_path = isinstance(node, _DEFINITIONS) and any(
        name[:2] == ("sys", "path") for name in uses
    )
    called = {part.func for part in inside if isinstance(part, ast.Call)}
    values = {dotted(part) for part in inside if part not in called}
    global_names = {name[0] for name in uses}
    constants = [part.value for part in inside if isinstance(part, ast.Constant)]
    return Statement(
        _digest(ast.dump(node)),
        list(_bound(node)),
        [imported for part in inside for imported in _imports(part)],
        uses,
        strings={constant for constant in constants if isinstance(constant, str)},
        plain_unless_own=_plain_unless_own(node),
        reads_on_import=any(
            isinstance(part, ast.Name) and isinstance(part.ctx, ast.Load)
            for part in run_on_import(node)
        ),
        reaches_by_name=not words.isdisjoint(_REACHES_BY_NAME),
        loads_by_name=extends_path or not words.isdisjoint(_LOADS_BY_NAME),
        node=node,
        hands_on={name[-1] for name in values if name[0] in global_names},
        reads_annotations=not words.isdisjoint(_READS_ANNOTATIONS),
    )


def _plain_unless_own(node: ast.stmt) -> set[str] | None:
    """The names that must be a library's for `node` to be plain, or None if it cannot be."""
    if "__getattr__" in _bound(node):  # it answers for any name that the module lacks
        return None
    names = set()
    for part in run_on_import(node):
        alters = isinstance(part, ast.Attribute | ast.Subscript) and isinstance(part.ctx, ast.Store)
        has_metaclass = isinstance(part, ast.ClassDef) and part.keywords
        if alters or has_metaclass or not isinstance(part, _PLAIN_SYNTAX):
            return None
        for name in called_by(part):
            if name[-1] not in HARMLESS:
                return None
            names.add(name[0])
    if isinstance(node, ast.Assign | ast.AnnAssign) and not isinstance(node.value, ast.Lambda):
        names |= {name[0] for name in _uses(node)}  # a constant may mention np.pi, and no more
    return names


def called_by(node: ast.AST) -> list[Dotted]:
    """The function of a call, or the decorators and base classes of a definition."""
    if isinstance(node, ast.Call):
        return [dotted(node.func)]
    run = [*getattr(node, "decorator_list", []), *getattr(node, "bases", [])]
    return [dotted(part.func if isinstance(part, ast.Call) else part) for part in run]


def run_on_import(node: ast.AST) -> Iterator[ast.AST]:
    """All that is under `node`, but for the bodies of functions."""
    yield node
    for child in _header(node) if isinstance(node, _FUNCTIONS) else ast.iter_child_nodes(node):
        yield from run_on_import(child)


def _header(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> list[ast.AST]:
    """What Python evaluates when it defines a function: defaults, annotations and decorators."""
    returns = getattr(function, "returns", None)
    return [function.args, *getattr(function, "decorator_list", []), *filter(None, [returns])]


def _bound(node: ast.AST) -> Iterator[str]:
    """The names that `node` binds in the scope that it stands in."""
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.id
    elif isinstance(node, (*_DEFINITIONS, ast.MatchAs, ast.MatchStar)) and node.name:
        yield node.name
    yield from (imported.name for imported in _imports(node))
    if not isinstance(node, (*_DEFINITIONS, ast.Lambda)):
        loop_variable = node.target if isinstance(node, ast.comprehension) else None
        for child in ast.iter_child_nodes(node):
            if child is not loop_variable:  # which belongs to the comprehension alone
                yield from _bound(child)


def dotted(node: ast.AST) -> Dotted:
    """The name that `node` spells. It starts with "" if `node` is no chain of attributes."""
    if isinstance(node, ast.Attribute):
        return (*dotted(node.value), node.attr)
    return (node.id if isinstance(node, ast.Name) else "",)


def _uses(node: ast.AST) -> set[Dotted]:
    """The names that `node` reads, less the variables of the functions in it."""
    name = dotted(node)
    if name[0]:
        is_assigned = isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)
        return set() if is_assigned else {name}
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        return {(node.target.id,)} | _uses(node.value)
    if not isinstance(node, _FUNCTIONS):
        return {name for child in ast.iter_child_nodes(node) for name in _uses(child)}
    body: list[ast.AST] = list(node.body) if isinstance(node.body, list) else [node.body]
    variables = {parameter.arg for parameter in _parameters(node.args)}
    variables |= {name for child in body for name in _bound(child)}
    for part in ast.walk(node):  # these still lead out of the function
        variables -= {imported.name for imported in _imports(part)}
        variables -= set(part.names if isinstance(part, ast.Global) else ())
    inside = {name for child in body for name in _uses(child) if name[0] not in variables}
    return inside | {name for child in _header(node) for name in _uses(child)}
