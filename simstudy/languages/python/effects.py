"""Find what a Python statement may do besides defining: draw, keep state, or look at its place."""

import ast
import copy
import re
from collections.abc import Iterator

from simstudy.languages.python.statements import (
    HARMLESS,
    Dotted,
    Statement,
    called_by,
    dotted,
    run_on_import,
)
from simstudy.store.files import digest

# With one of these, code can learn the name of its file or of its function.
_KNOWS_ITS_PLACE = {
    *("__file__", "__name__", "__qualname__", "__module__", "__package__", "__path__", "__spec__"),
    *("__loader__", "__code__", "inspect", "traceback", "_getframe", "tb_frame", "resources"),
}
# Any other call on import may draw, or make a generator, and the seed then has the file's name.
_DRAWS_NOTHING = {
    *HARMLESS,
    *("filterwarnings", "simplefilter", "seterr", "set_printoptions"),
    *("Path", "loadtxt", "read_csv", "list", "tuple", "len", "int", "sum", "min", "max"),
    *("zeros", "ones", "eye", "full", "diag", "repeat", "reshape", "toeplitz", "cholesky", "inv"),
    *("sqrt", "log", "exp", "ppf", "cdf"),
}
_ALTERS_THE_PROCESS = {"setattr", "delattr", "__dict__", "putenv", "chdir", "getcontext"}
_SETTER = re.compile(r"\bset_|\.set(?!diff|xor|default)")  # as in `np.set_printoptions`
_ALTERS_A_MAPPING = {"update", "setdefault", "pop", "clear"}
_IMMUTABLE_SYNTAX = (
    *(ast.FunctionDef, ast.Lambda, ast.arguments, ast.arg, ast.Assign, ast.AnnAssign),
    *(ast.Constant, ast.Tuple, ast.UnaryOp, ast.BinOp, ast.Name, ast.Attribute),
    *(ast.operator, ast.unaryop, ast.expr_context),
)


def nameless_digest(statement: Statement) -> str:
    """Digest a `def` without its name. Any other statement has its usual digest."""
    if not isinstance(statement.node, ast.FunctionDef):
        return statement.digest
    function = copy.copy(statement.node)
    function.name = ""
    return digest(ast.dump(function).encode(errors="surrogatepass"))


def knows_its_place(statement: Statement) -> bool:
    words = _words(statement) | statement.strings
    words |= {word for imported in statement.imports for word in imported.deepest.split(".")}
    is_filter_by_module = "filterwarnings" in words and "module" in words
    return is_filter_by_module or not words.isdisjoint(_KNOWS_ITS_PLACE)


def movable_unless_own(statement: Statement) -> set[str] | None:
    """Say when a statement would do the same in any file: if the names returned are a library's.

    None means that its file may matter in any case.
    """
    names = set()
    for part in run_on_import(statement.node):
        for name in called_by(part):
            if name[-1] not in _DRAWS_NOTHING:
                return None
            names.add(name[0])
        if isinstance(part, ast.ClassDef) and part.keywords:
            return None
        if isinstance(part, ast.Attribute) and not isinstance(part.ctx, ast.Load):
            names.add(dotted(part)[0])
    return names


def is_a_function(statement: Statement) -> bool:
    parts = run_on_import(statement.node)
    return any(isinstance(part, ast.FunctionDef | ast.Lambda) for part in parts)


def may_hold_state(statement: Statement) -> bool:
    """Whether it is more than an import, an immutable constant or a function with such defaults."""
    node = statement.node
    if getattr(node, "decorator_list", None):
        return True
    return not statement.is_import and not all(
        isinstance(part, _IMMUTABLE_SYNTAX) for part in run_on_import(node)
    )


def alters_the_process(statement: Statement) -> bool:
    """Whether it may leave state on a module, or a function in it may change settings."""
    if not _words(statement).isdisjoint(_ALTERS_THE_PROCESS):
        return True
    inside = _in_functions(statement)
    sets_an_attribute = any(
        isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store)
        for part in run_on_import(statement.node)
    )
    calls_a_setter = bool(inside) and any(_SETTER.search(".".join(use)) for use in statement.uses)
    rebinds = any(isinstance(part, ast.Global) for part in inside)
    return sets_an_attribute or calls_a_setter or rebinds


def altered_globals(statement: Statement) -> Iterator[Dotted]:
    """The globals of which a function in it sets an attribute or an item."""
    global_names = {name[0] for name in statement.uses}
    for part in _in_functions(statement):
        if isinstance(part, ast.Attribute | ast.Subscript):
            is_a_method = getattr(part, "attr", "") in _ALTERS_A_MAPPING
            is_altered = is_a_method or not isinstance(part.ctx, ast.Load)
            owner = part.value
            while isinstance(owner, ast.Subscript):
                owner = owner.value
            if is_altered and dotted(owner)[0] in global_names:
                yield dotted(owner)


def _in_functions(statement: Statement) -> set[ast.AST]:
    return set(ast.walk(statement.node)) - set(run_on_import(statement.node))


def _words(statement: Statement) -> set[str]:
    parts = ast.walk(statement.node)
    return {getattr(part, key, "") for part in parts for key in ("id", "attr", "arg")}
