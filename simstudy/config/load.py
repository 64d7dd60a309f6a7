"""Read a config, and make every check that needs none of the user's code."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from simstudy.config.amount import SolutionEntry
from simstudy.config.design_checks import design_problems, name_problems, size_problems
from simstudy.config.document import Document, Place, Problem, under
from simstudy.config.entry_checks import entry_problems, problems_of
from simstudy.config.labels import label_problems
from simstudy.config.mapping import Functions, read_mapping
from simstudy.config.quoted import number_problems
from simstudy.config.study import Study
from simstudy.config.validation import Kinds, validate
from simstudy.config.yaml_file import read_yaml
from simstudy.core.errors import InputError

_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")  # null, and the halves of UTF-16's pairs


@dataclass(frozen=True)
class Config:
    """A config is a study together with where it came from.

    Its `problems` are not yet raised, so that those of the user's code can be shown with them.
    """

    study: Study
    document: Document
    folder: Path  # where its relative paths start
    functions: Functions  # those given as objects, by their `use`
    overrides: Mapping[str, int]
    problems: tuple[Problem, ...]

    @property
    def name(self) -> str:
        """The study's short name, from its file or else from its data function."""
        if self.document.path:
            return self.document.path.stem
        return re.sub(r"\W+", "-", self.study.data.use.rpartition(":")[2]).strip("-") or "study"


def read_config(
    source: str | os.PathLike[str] | Mapping[str, Any],
    kinds: Kinds,
    overrides: Mapping[str, int],
) -> Config:
    """Read and check a config from a file or a mapping, with top-level keys overridden.

    Mistakes that prevent further checks are raised. The others are kept in `Config.problems`.
    """
    functions: Functions = {}
    problems: list[Problem] = []
    if isinstance(source, Mapping):
        document, functions = read_mapping(source)
        folder = Path.cwd()
    else:
        document, problems = read_yaml(Path(source))
        folder = Path(source).absolute().parent
    if isinstance(document.content, dict):
        document = replace(document, content=document.content | read_mapping(overrides)[0].content)
    document.refuse(_text_problems(document.content, ()))
    study, problems = validate(document, kinds, problems)
    if too_large := list(size_problems(study)):
        document.refuse(problems + too_large)
    problems += name_problems(study)
    problems += list(design_problems(study)) or _report_problems(study, is_sound=not problems)
    return Config(study, document, folder.resolve(), functions, overrides, tuple(problems))


def _text_problems(value: object, place: Place) -> Iterator[Problem]:
    """Find the characters, in any key or value, that can be in no file's name or in no file."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _text_problems(key, (*place, key))
            yield from _text_problems(item, (*place, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _text_problems(item, (*place, index))
    elif isinstance(value, str) and (found := _NOT_TEXT.search(value)):
        cure = "Remove it, or use single quotes, within which a backslash stands for itself"
        yield Problem(place, f"this text has the code {found[0]!a}, which is no character. {cure}")


def _report_problems(study: Study, is_sound: bool) -> list[Problem]:
    """Check all that refers to the design. `is_sound` says that nothing else was wrong."""
    design = study.design
    problems = [*entry_problems(study.report, design), *label_problems(study.labels, design)]
    if is_sound and not problems:  # or a number would be blamed for its entry's mistake
        problems += number_problems(study.numbers, study.report, design)
    if study.solve:
        problems += under(("solve",), problems_of(SolutionEntry.of_search(study.solve), design))
    return problems


def stored_study(content: Mapping[str, Any], kinds: Kinds, folder: Path) -> Study:
    """Rebuild the study from the config that was stored with a folder's results."""
    try:
        document = read_mapping(content)[0]
        study, problems = validate(document, kinds, [])
        document.refuse(problems)
    except InputError as error:
        raise InputError(f"the config that is stored in {folder} is damaged: {error}") from None
    return study
