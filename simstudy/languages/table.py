"""List the languages in which a step can be written, and find the function that `use` names."""

import os
import pkgutil
import re
from pathlib import Path
from typing import Any, NamedTuple

from simstudy.core.errors import InputError, suggest
from simstudy.core.messages import PYTHON, Target
from simstudy.languages.modules import is_file, is_sibling


class Language(NamedTuple):
    """Says where the code that supports one language is.

    Its parts are given as "module:name", and are imported only if a study uses them.
    """

    function_name: str  # a regular expression
    reader: str  # made from the study's folder, it gives the `sources` of a step
    essence: str  # gives a file's text without its comments and layout
    loader: str  # made from a job in a worker, it gives the `function` of a step

    def part(self, name: str) -> Any:
        """Import the language's `reader`, `essence` or `loader`."""
        return pkgutil.resolve_name(f"simstudy.languages.{getattr(self, name)}")


LANGUAGES = {
    PYTHON: Language(
        function_name=r"[^\W\d]\w*",
        reader="python.python_files:PythonFiles",
        essence="python.statements:essence",
        loader="python.loader:Importer",
    ),
    ".r": Language(
        function_name=r"(?!\d)[\w.]+",
        reader="r.r_files:RFiles",
        essence="r.statements:essence",
        loader="r.session:Sessions",
    ),
}


def locate(use: str, folder: Path) -> Target:
    """Find the file or the module that a step's `use` names."""
    module, _, function = (part.strip() for part in use.rpartition(":"))
    path, suffix = folder / module.replace("\\", "/"), Path(module).suffix.lower()
    is_dotted = all(map(str.isidentifier, module.split(".")))
    # A name such as stats.r is a package's module, unless there is such a file.
    may_be_module = is_dotted and suffix != PYTHON and module.endswith(suffix) and not is_file(path)
    names_a_file = suffix in LANGUAGES and not may_be_module
    language = suffix if names_a_file else PYTHON
    names_a_function = re.fullmatch(LANGUAGES[language].function_name, function)
    if not (names_a_function and (names_a_file or is_dotted)):
        raise InputError(
            f'"{use}" must be file.py:function, file.R:function or package.module:function'
        )
    if not names_a_file:
        is_local = is_sibling(folder, module.partition(".")[0], folder)
        return Target("." if is_local else None, module, function)
    if not is_file(path):
        others = sorted(path.parent.glob(f"*{path.suffix}"))
        near = [os.path.relpath(other, folder) for other in others]
        raise InputError(f'the file "{module}" does not exist in {folder}.{suggest(module, near)}')
    root = Path(os.path.relpath(path.parent, folder)).as_posix()
    return Target(root, path.name, function, language)
