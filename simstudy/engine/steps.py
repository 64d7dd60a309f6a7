"""Gather the code and inputs of each step. Light enough to run before the slow imports."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from simstudy.config.document import Place, Problem
from simstudy.config.load import Config
from simstudy.config.study import Role
from simstudy.engine.staleness import objects
from simstudy.engine.staleness.python_files import Collector, Sources, locate
from simstudy.engine.tasks import Job, Target
from simstudy.errors import InputError


@dataclass(frozen=True)
class StepCode:
    target: Target
    sources: Sources
    inputs: frozenset[str]


@dataclass(frozen=True)
class StudyCode:
    """`steps` lacks those that have one of the `problems`."""

    config: Config
    steps: dict[Role, StepCode]
    pickled: bytes  # the functions that were given as objects
    problems: tuple[Problem, ...]

    @property
    def files(self) -> dict[str, bytes]:
        return {name: text for s in self.steps.values() for name, text in s.sources.files.items()}

    @property
    def imports(self) -> set[str]:
        return {name for step in self.steps.values() for name in step.sources.imports}

    def job(self) -> Job:
        study, steps = self.config.study, self.steps.values()
        return Job(
            folder=str(self.config.folder),
            files=self.files,
            pickled=self.pickled,
            targets=tuple(dict.fromkeys(step.target for step in steps)),
            inputs=tuple(sorted({name for step in steps for name in step.inputs})),
            seed=study.seed,
            timeout=study.timeout,
        )


def find_code(config: Config) -> StudyCode:
    study, folder = config.study, config.folder
    steps, problems, collector = {}, list(config.problems), Collector(folder)
    levels = [value for own in study.named_levels.values() for _, value in own]
    problems += _missing_inputs(study.inputs, ("inputs",), folder)
    for role, step in (study.steps | study.report_steps).items():
        problems += _missing_inputs(step.inputs, (*role.place, "inputs"), folder)
        try:
            if step.use in config.functions:
                target = Target(None, "", step.use)
                sources = objects.sources_of(step.use, config.functions[step.use])
            else:
                target = locate(step.use, folder)
                sources = collector.sources(target)
        except InputError as error:
            if all(str(error) != problem.message for problem in problems):
                problems.append(Problem((*role.place, "use"), str(error)))
            continue
        mentioned = sources.mentioned_files(folder, [*step.arguments.values(), *levels])
        inputs = _declared([*study.inputs, *step.inputs], folder) | mentioned
        steps[role] = StepCode(target, sources, frozenset(inputs))
    used = {step.target.function for step in steps.values() if not step.target.module}
    pickled = objects.pickled({name: config.functions[name] for name in used}) if used else b""
    return StudyCode(config, steps, pickled, tuple(problems))


def _missing_inputs(names: list[str], place: Place, folder: Path) -> Iterator[Problem]:
    for index, name in enumerate(names):
        if not os.access(folder / name, os.R_OK):
            message = f'the input "{name}" does not exist in {folder}, or cannot be read'
            yield Problem((*place, index), message)


def _declared(names: list[str], folder: Path) -> set[str]:
    """The files that `inputs:` lists, where a folder stands for all the files under it."""
    return {
        (name / file.relative_to(folder / name)).as_posix()
        for name in names
        for file in [folder / name, *(folder / name).rglob("*")]
        if os.path.isfile(file)  # noqa: PTH113 - Path.is_file raises on a name that is too long
    }
