"""Find what each top-level R statement defines and names, and whether it is plain.

A plain statement gives a name to a function or to a literal constant, and does nothing else.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile, pairwise, takewhile

from simstudy.store.files import digest

_TOKEN = re.compile(
    rb"""\#[^\n]*
    | [rR](["'])(-*)[(\[{].*?[)\]}]\2\1                          # a raw string
    | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | `[^`]*` | %[^%\n]*%
    | [\w.\x80-\xff]+
    | <<- | ->> | <- | -> | [<>=!:]= | \|> | \|\| | && | :::? | \*\* | \[\[
    | \n | \S""",
    re.VERBOSE | re.DOTALL,
)
_CAN_END = re.compile(rb"""[\w.\x80-\xff"'`)\]}]\Z""")
_STRING = re.compile(r"""[rR]?["'].*["']""", re.DOTALL)
_NUMBER = re.compile(r"\.?\d[\w.]*")
_NAME = re.compile(r"""[\w.`"')\]}]""")  # or the end of anything else that can be called
_RULE = "-=#*~ "  # the characters of a comment's line that is only drawn
_FUNCTION = {"function", "\\"}
_HAS_A_HEADER = {*_FUNCTION, "if", "for", "while"}
_IN_A_CONSTANT = {
    *("c", "list", "TRUE", "FALSE", "NULL", "NA", "NaN", "Inf"),
    *("(", ")", ",", "+", "-", "*", "/", "^", ":"),
}
# These look up the name that is their first argument, which is unknown unless it is spelled out.
_LOOKS_UP = {
    *("get", "get0", "exists", "dynGet", "getFunction", "match.fun", "do.call", "exec", "invoke"),
    *("call", "call2", "as.name", "as.symbol", "sym", "as.formula", "formula", "as_function"),
}
# With one of these, code can reach a definition without spelling its name.
_REACHES_BY_NAME = {
    *("eval", "evalq", "eval.parent", "eval_tidy", "eval_bare", "inject", "as.call"),
    *("update", "step", "stepAIC"),  # which run a model's call again, wherever it was written
    *("parse", "str2lang", "str2expression", "parse_expr", "parse_exprs", "reformulate", "syms"),
    *("ls", "objects", "ls.str", "lsf.str", "mget", "eapply", "apropos", "find", "getAnywhere"),
    *("environment", "globalenv", ".GlobalEnv", "as.environment", "pos.to.env", "topenv"),
    *("parent.frame", "parent.env", "sys.frame", "sys.frames", "baseenv", ".BaseNamespaceEnv"),
    *("global_env", "caller_env", "current_env", "get_env", "fn_env", "f_env"),
    *("glue", "str_glue", "str_interp", "clusterExport", "save", "save.image", "dump"),
    # These bring in code that is not seen here, which may name anything.
    *("source", "sys.source", "setwd", "dget", "load", "readRDS", "read_rds", "unserialize"),
    *("load_all", "sourceCpp", "cppFunction", "dyn.load", "knit", "render"),
    # Any function can alter one of these objects in place.
    *("new.env", "list2env", "new_environment", "setRefClass", "R6Class"),
}
# With one of these, a function changes what the other steps in its R process see.
_ALTERS_THE_PROCESS = {
    *("<<-", "->>", ":=", "assign", "delayedAssign", "makeActiveBinding", "assignInNamespace"),
    *("options", "Sys.setenv", "Sys.setlocale", "library", "require", "attach", "detach"),
    *("source", "sys.source", "setwd", "globalenv", ".GlobalEnv", "registerS3method", "setMethod"),
}


@dataclass(eq=False)
class Statement:
    """Holds what the staleness rule needs to know about one top-level statement."""

    digest: str
    binds: str  # or "" if it is no assignment to a name
    names: set[str]
    strings: set[str]
    # It is plain provided that none of these names is the user's own. None means that it is not.
    plain_unless_own: set[str] | None
    sourced: str  # the file, if the statement is `source("file")` and no more
    reaches_by_name: bool
    alters_the_process: bool
    value_digest: str  # which leaves out the name that it binds
    calls: set[str]
    is_recursive: bool


def statements_of(text: bytes) -> list[Statement]:
    """Split a file into its statements. Comments and layout leave no trace."""
    statements: list[list[str]] = [[]]
    opened_after: list[str] = []  # the token before each bracket that is still open
    awaits_more = False
    for token in map(os.fsdecode, _essential_tokens(text)):
        current = statements[-1]
        if token in ("\n", ";") and not opened_after:
            if not awaits_more:
                statements.append([])
            continue
        awaits_more = token in {*_HAS_A_HEADER, "else", "repeat"}
        if token in ("(", "[", "[[", "{"):
            opened_after += [current[-1] if current else ""] * len(token)
        elif token in (")", "]", "}") and opened_after:
            awaits_more = opened_after.pop() in _HAS_A_HEADER
        current.append(token)
    return [_statement(tokens) for tokens in statements if tokens]


def descriptions_in(text: bytes) -> dict[str, str]:
    """Give each name that a file assigns at top level the first paragraph of the comment above."""
    tokens = ["\n", *(found[0].decode(errors="replace") for found in _TOKEN.finditer(text)), ""]
    descriptions, comments, depth = {}, list[str](), 0
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token.startswith("#"):
            if before == "\n" and not token.startswith("#!"):  # and not at the end of some code
                comments.append(token)
        elif token != "\n" or before == "\n":  # code or a blank line, which ends a comment
            if not depth and before in ("\n", ";") and after in ("<-", "="):
                descriptions[token.strip("`\"'")] = _first_paragraph(comments)
            comments = []
            depth += {"(": 1, "[": 1, "[[": 2, "{": 1, ")": -1, "]": -1, "}": -1}.get(token, 0)
    return descriptions


def _first_paragraph(comments: list[str]) -> str:
    """Join a comment's lines up to a blank one, a rule of dashes or a roxygen tag."""
    roxygen = [line for line in comments if line.startswith("#'")]
    lines = (line.lstrip("#").removeprefix("'").strip() for line in roxygen or comments)
    from_first_word = dropwhile(lambda line: not line.strip(_RULE), lines)
    paragraph = takewhile(lambda line: line.strip(_RULE) and line[0] != "@", from_first_word)
    return " ".join(" ".join(paragraph).split())


def essence(text: bytes) -> bytes:
    """Strip a file of its comments and layout, so that they do not affect a digest."""
    return b" ".join([b"{", *_essential_tokens(text)]).rstrip()


def _essential_tokens(text: bytes) -> list[bytes]:
    """Drop the comments, and keep only the line ends that can end a statement."""
    kept, brackets = [b"{"], [b"{"]
    for token in (found[0] for found in _TOKEN.finditer(text) if not found[0].startswith(b"#")):
        if token == b"\n" and not (brackets[-1:] == [b"{"] and _CAN_END.search(kept[-1])):
            continue
        if token == b"}" and kept[-1] == b"\n":
            kept.pop()
        if token in (b"(", b"[", b"[[", b"{"):
            brackets += [token[:1]] * len(token)
        elif token in (b")", b"]", b"}"):
            brackets = brackets[:-1]
        kept.append(token)
    return kept[1:]


def _statement(tokens: list[str]) -> Statement:
    strings = {_text_of(token) for token in tokens if _is_string(token)}
    names = {token.strip("`") for token in tokens if not _is_string(token)}
    is_assignment = len(tokens) > 2 and tokens[1] in ("<-", "=")
    only_sources = tokens[:2] + tokens[3:] == ["source", "(", ")"] and _is_string(tokens[2])
    has_a_function = not names.isdisjoint(_FUNCTION)
    return Statement(
        digest(os.fsencode(" ".join(tokens))),
        tokens[0].strip("`\"'") if is_assignment else "",
        names,
        strings,
        plain_unless_own=_plain_unless_own(tokens[2:]) if is_assignment else None,
        sourced=_text_of(tokens[2]) if only_sources else "",
        reaches_by_name=not only_sources and _reaches_by_name(tokens),
        alters_the_process=has_a_function and not _ALTERS_THE_PROCESS.isdisjoint(names | strings),
        value_digest=digest(os.fsencode(" ".join(tokens[2:]))),
        calls={name for name, after in pairwise(tokens) if after == "(" and _NAME.match(name)}
        | {token for token in tokens if token.startswith("%")},
        is_recursive=tokens[0].strip("`\"'") in {token.strip("`") for token in tokens[1:]},
    )


def _is_string(token: str) -> bool:
    return bool(_STRING.fullmatch(token))


def _text_of(string: str) -> str:
    if string[0] in "rR":
        return string[2:-1].strip("-")[1:-1]
    return string[1:-1]


def _plain_unless_own(value: list[str]) -> set[str] | None:
    """The names that must be R's own for a value to be plain, or None if it cannot be."""
    if value[0] in _FUNCTION:  # whose body reaches to the end of the statement
        return set()
    names = set()
    for at, token in _without_labels(value):
        is_called = value[at + 1 : at + 2] == ["("]
        if token in _IN_A_CONSTANT:
            names.add(token)
        elif is_called or not (_is_string(token) or _NUMBER.fullmatch(token)):
            return None
    return names


def _without_labels(tokens: list[str]) -> Iterator[tuple[int, str]]:
    """Number the tokens, and leave out the `name =` before each argument."""
    labels = set()
    for at in range(2, len(tokens) - 1):
        is_first = tokens[at - 1] == "(" and tokens[at - 2][-1].isalnum()  # unlike (k = 1)
        if tokens[at + 1] == "=" and (is_first or tokens[at - 1] == ","):
            labels.add(at)
    return ((at, token) for at, token in enumerate(tokens) if labels.isdisjoint({at, at - 1}))


def _reaches_by_name(tokens: list[str]) -> bool:
    for at, token in _without_labels(tokens):
        name = token.strip("`\"'")  # R also calls a function by a string
        if tokens[at - 1] in ("$", "@"):
            continue
        if name in _REACHES_BY_NAME:
            return True
        if name in _LOOKS_UP and not _spells_its_first_argument(tokens[at + 1 : at + 4]):
            return True
    return False


def _spells_its_first_argument(call: list[str]) -> bool:
    match call:
        case ["(", first, "," | ")"]:  # any other bare name may be a variable that holds a string
            return _is_string(first) or first in ("rbind", "cbind")
    return False
