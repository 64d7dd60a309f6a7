"""Find and digest the R files that a step loads. Each counts whole, bar comments and layout."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from simstudy.core.messages import Target
from simstudy.languages.modules import is_file, relative_name
from simstudy.languages.sources import Sources, read_source
from simstudy.store.files import digest

# What R runs as it starts: the file that a variable names, or else the first that is found.
START_UP = {".Rprofile": "R_PROFILE_USER", ".Renviron": "R_ENVIRON_USER"}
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


class RFiles:
    """Finds the R code behind each step, without running R."""

    def __init__(self, folder: Path, packages: Mapping[str, str]) -> None:
        self._folder = folder

    def sources(self, target: Target, strings: set[str]) -> Sources:
        """Digest a step's file, R's start-up files, and the R files that their strings name.

        A file whose name is computed is not found here, but is noticed when R opens it.
        """
        folder, sources = self._folder, Sources({}, strings=set(strings))
        start_up = start_up_files(folder)
        waiting = [folder / (target.root or "") / target.module, *start_up.values()]
        while waiting:
            if (name := relative_name(path := waiting.pop(0), folder)) in sources.files:
                continue
            text = sources.files[name] = read_source(folder, name)
            part = next((key for key, file in start_up.items() if file == path), name)
            sources.parts[part] = digest(text if part == ".Renviron" else essence(text))
            quoted = {os.fsdecode(token[1:-1]) for token in _tokens(text) if token[:1] in b"\"'"}
            sources.strings.update(quoted)
            named = sorted(folder / one for one in quoted if one.lower().endswith(".r"))
            waiting += filter(is_file, named)
        return sources


def start_up_files(folder: Path) -> dict[str, Path]:
    """Find the `.Rprofile` and `.Renviron` that R would read when started in the folder."""
    found = {}
    for name, variable in START_UP.items():
        chosen = os.environ.get(variable)
        paths = (
            [folder / Path(chosen).expanduser()] if chosen else [folder / name, Path.home() / name]
        )
        if path := next(filter(is_file, paths), None):
            found[name] = path
    return found


def essence(text: bytes) -> bytes:
    """Strip a file of comments and layout, keeping only line ends that can end a statement."""
    kept, brackets = [b"{"], [b"{"]
    for token in _tokens(text):
        if token == b"\n" and not (brackets[-1:] == [b"{"] and _CAN_END.search(kept[-1])):
            continue
        if token == b"}" and kept[-1] == b"\n":
            kept.pop()
        if token in (b"(", b"[", b"[[", b"{"):
            brackets += [token[:1]] * len(token)
        elif token in (b")", b"]", b"}"):
            brackets = brackets[:-1]
        kept.append(token)
    return b" ".join(kept).rstrip()


def _tokens(text: bytes) -> Iterator[bytes]:
    return (found[0] for found in _TOKEN.finditer(text) if not found[0].startswith(b"#"))
