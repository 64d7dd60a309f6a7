"""Gather a study's code and declared files. Light enough to run before the slow imports."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from simstudy.config.document import Document, Place
from simstudy.config.load import load
from simstudy.config.study import Study
from simstudy.engine.sources import Sources, Target, collect, locate
from simstudy.errors import InputError


@dataclass
class Gathered:
    """The mappings are by step, and lack the steps whose problems are in `document`."""

    study: Study
    document: Document
    folder: Path
    targets: dict[Place, Target] = field(default_factory=dict)
    sources: dict[Place, Sources] = field(default_factory=dict)
    inputs: dict[Place, set[str]] = field(default_factory=dict)

    @property
    def files(self) -> dict[str, bytes]:
        return {name: text for one in self.sources.values() for name, text in one.files.items()}

    @property
    def imports(self) -> set[str]:
        return {name for one in self.sources.values() for name in one.imports}


def gather(config: Path, **overrides: int | None) -> Gathered:
    study, document = load(config, **overrides)
    gathered = Gathered(study, document, config.absolute().parent.resolve())
    folder, read = gathered.folder, dict[Path, bytes]()
    for_all = _declared(study.inputs, ("inputs",), gathered)
    lists = [levels for levels in study.factors.values() if isinstance(levels, list)]
    levels = [level for one in (*lists, *(row.values() for row in study.listed)) for level in one]
    reported = set()
    for place, step in study.steps():
        try:
            target = locate(step.use, folder)
            sources = collect(target, folder, read)
        except InputError as problem:
            if str(problem) not in reported:
                document.complain((*place, "use"), str(problem))
            reported.add(str(problem))
            continue
        gathered.targets[place], gathered.sources[place] = target, sources
        mentioned = sources.mentioned_files(folder, [*step.arguments.values(), *levels])
        own = _declared(step.inputs, (*place, "inputs"), gathered)
        gathered.inputs[place] = for_all | own | mentioned
    return gathered


def _declared(names: list[str], place: Place, gathered: Gathered) -> set[str]:
    """The files that `inputs:` lists, where a folder stands for all the files under it."""
    found = set()
    for index, name in enumerate(names):
        path = gathered.folder / name
        if not os.access(path, os.R_OK):
            message = f'the input "{name}" does not exist in {gathered.folder}, or cannot be read'
            gathered.document.complain((*place, index), message)
        elif path.is_dir():
            found |= {
                str(name / file.relative_to(path)) for file in path.rglob("*") if file.is_file()
            }
        else:
            found.add(name)
    return found
