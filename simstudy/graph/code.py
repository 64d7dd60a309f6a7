"""Gather the code and the data files of each step.

This module is light enough to run before the slow imports.
"""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from simstudy.config.document import Place, Problem
from simstudy.config.load import Config
from simstudy.config.steps import Role, Step
from simstudy.config.study import Study
from simstudy.core import streams
from simstudy.core.errors import InputError
from simstudy.core.messages import PYTHON, Job, Target
from simstudy.inputs import spelled
from simstudy.inputs.names import input_digest, input_name
from simstudy.languages.modules import is_file
from simstudy.languages.python import library_settings, objects
from simstudy.languages.python.library_settings import LibrarySettings
from simstudy.languages.sources import Sources
from simstudy.languages.table import LANGUAGES, locate

# For each kind of step, the kinds whose values it may take.
MAY_FOLLOW = {
    "setup": ("setup",),
    "data": ("setup",),
    "stage": ("setup", "data", "stage"),
    "method": ("setup", "data", "stage"),
    "score": ("setup", "data", "stage", "method"),
}


@dataclass(frozen=True)
class StepCode:
    """This holds one step's function, with the source and data files that it depends on."""

    target: Target
    sources: Sources
    declared: frozenset[str]  # the files under `inputs`
    spelled: frozenset[str]  # the data files that its strings name

    @property
    def digest(self) -> str:
        """A digest of the code that counts for the step."""
        return streams.key(self.sources.parts).hex()


@dataclass(frozen=True)
class StudyCode:
    """This holds a study's config and the code of its steps, ready to send to workers.

    A step whose code could not be found is missing from `steps`, and `problems` says why.
    """

    config: Config
    steps: dict[Role, StepCode]
    pickled: objects.Pickled  # the functions that were given as objects
    problems: tuple[Problem, ...]
    packages: dict[str, str]  # where the user's own lie, by their path from the study's folder
    library_settings: LibrarySettings  # of the script that gave those functions
    # By `use`, of `derive` and users' measures. `report` must find the same without a worker, so
    # they leave out the packages.
    report_digests: dict[str, str] = field(default_factory=dict)
    figure_digests: dict[str, str] = field(default_factory=dict)  # likewise
    gathered_at: float = field(default_factory=time.time)

    @property
    def files(self) -> dict[str, bytes]:
        steps = self.steps.values()
        return {name: text for step in steps for name, text in step.sources.files.items()}

    @property
    def imports(self) -> set[str]:
        return {name for step in self._without_figures for name in step.sources.imports}

    @property
    def _without_figures(self) -> list[StepCode]:
        """Rows need no library for drawing, which is slow to load and may not be on a cluster."""
        return [step for role, step in self.steps.items() if role.kind != "figure"]

    @property
    def defined_names(self) -> frozenset[str]:
        """The top-level names in the study's own files."""
        names = {name for step in self.steps.values() for name in step.sources.defined}
        return frozenset(names - {""})

    def may_spare(self, role: Role, later: Iterable[Role]) -> bool:
        """Whether a step can reach the `later` ones only through its value, or through a file."""
        state = self.steps[role].sources.outline.state
        if state is None:  # it may reach any global
            return False
        later_states = (self.steps[step].sources.outline.state for step in later)
        return all(reached is not None and not state.keys() & reached for reached in later_states)

    def with_packages(self, packages: Mapping[str, str]) -> "StudyCode":
        """Gather the code again, now that a worker has found which imports are the user's own."""
        found = find_code(self.config, self.packages | dict(packages))
        return replace(
            found, report_digests=self.report_digests, figure_digests=self.figure_digests
        )

    def job(self, scratch: str) -> Job:
        """Build the job from which a worker loads the study."""
        study, steps = self.config.study, self.steps.values()
        strings = set[str]().union(*(step.sources.strings for step in steps))
        return Job(
            folder=str(self.config.folder),
            scratch=scratch,
            files=self.files,
            files_of={step.target: tuple(step.sources.files) for step in steps},
            pickled=self.pickled.content,
            library_settings=self.library_settings,
            imports=frozenset(self.imports),
            named_inputs=frozenset(name for step in steps for name in step.declared | step.spelled),
            packages=self.packages,
            spelled_names=frozenset(spelled.base_names(strings)),
            spelled_suffixes=frozenset(spelled.suffixes(strings)),
            seed=study.seed,
            only=frozenset(step.target for step in self._without_figures),
        )


def find_code(config: Config, packages: Mapping[str, str] = {}) -> StudyCode:
    """Find each step's source and data files, collecting any problems instead of raising them."""
    study, folder = config.study, config.folder
    reader = cache(lambda suffix: LANGUAGES[suffix].part("reader")(folder, packages))
    files = spelled.SpelledFiles(folder, [folder / path for path in packages.values()])

    @cache  # the methods of a grid share a function
    def code_of(use: str, strings: frozenset[str]) -> tuple[Target, Sources, frozenset[str]]:
        if use in config.functions:
            target = Target(None, "", use)
            sources = objects.sources_of(use, config.functions[use], strings)
        else:
            target = locate(use, folder)
            sources = reader(target.language).sources(target, set(strings))
        return target, sources, frozenset(files.named_by(sources.strings) - sources.files.keys())

    steps, problems = {}, [*config.problems, *_missing_inputs(study.inputs, ("inputs",), folder)]
    every_step = study.steps | study.report_steps | study.figure_steps
    for role, step in every_step.items():
        problems += _missing_inputs(step.inputs, (*role.place, "inputs"), folder)
        try:
            target, sources, named = code_of(step.use, _strings_given_to(step, study))
        except InputError as error:
            if all(str(error) != problem.message for problem in problems):
                problems.append(Problem((*role.place, "use"), str(error)))
            continue
        declared = _declared([*study.inputs, *step.inputs], folder)
        steps[role] = StepCode(target, sources, declared, named)
    for role, code in steps.items():
        if code.target.module and (handed := _names_handed_to(role, steps)):
            step = every_step[role]
            _, found, _ = code_of(step.use, _strings_given_to(step, study) | handed)
            steps[role] = replace(code, sources=replace(found, strings=code.sources.strings))

    def digests_of(some_steps: Mapping[Role, Step]) -> dict[str, str]:
        return {step.use: steps[role].digest for role, step in some_steps.items() if role in steps}

    report_digests, figure_digests = digests_of(study.report_steps), digests_of(study.figure_steps)
    given = [step for step in steps.values() if not step.target.module]
    functions = {step.target.function: config.functions[step.target.function] for step in given}
    strings = set[str]().union(*(_strings_given_to(step, study) for step in study.steps.values()))
    pickled = objects.pickled(functions, strings) if given else objects.Pickled(b"", [])
    steps = _with_files_loaded_by_name(steps, folder)
    imports = {name for step in steps.values() for name in step.sources.imports}
    settings = library_settings.of_this_process(imports) if given else {}
    return StudyCode(
        config,
        steps,
        pickled,
        tuple(problems),
        dict(packages),
        settings,
        report_digests,
        figure_digests,
    )


def _strings_given_to(step: Step, study: Study) -> frozenset[str]:
    """Collect the strings in a step's arguments and the levels, which may name code or files."""

    def within(value: Any) -> Iterator[str]:
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            yield from within([*value, *value.values()])
        elif isinstance(value, list):
            for item in value:
                yield from within(item)

    levels = [
        value
        for name, named in study.named_levels.items()
        if name not in study.stages
        for _, value in named
    ]
    return frozenset(within([*step.arguments.values(), *levels]))


def _names_handed_to(role: Role, steps: Mapping[Role, StepCode]) -> set[str]:
    """Collect the strings of the steps that may come before one, and that may name its code.

    R calls a function by any string, and Python by a formula.
    """
    earlier = [code for other, code in steps.items() if other.kind in MAY_FOLLOW.get(role.kind, ())]
    is_python = steps[role].target.language == PYTHON
    strings = {text for code in earlier for text in code.sources.strings}
    return {text for text in strings if "~" in text or not is_python}


def _with_files_loaded_by_name(steps: dict[Role, StepCode], folder: Path) -> dict[Role, StepCode]:
    """Make a step that imports by a computed name depend on every step's Python files.

    It may get any file that another step has loaded.
    """
    if not any(step.sources.loads_by_name for step in steps.values()):
        return steps
    names = {name for step in steps.values() for name in step.sources.files}
    whole = {name: str(input_digest(folder, name)) for name in names if name.endswith(PYTHON)}
    for role, step in steps.items():
        if step.sources.loads_by_name:
            others = {name: whole[name] for name in whole.keys() - step.sources.files.keys()}
            steps[role] = replace(
                step, sources=replace(step.sources, parts=step.sources.parts | others)
            )
    return steps


def _missing_inputs(names: list[str], place: Place, folder: Path) -> Iterator[Problem]:
    for index, name in enumerate(names):
        if not os.access(folder / name, os.R_OK):
            message = f'the input "{name}" does not exist in {folder}, or cannot be read'
            yield Problem((*place, index), message)


def _declared(names: list[str], folder: Path) -> frozenset[str]:
    """List the files under `inputs:`, where a folder stands for all the files in it."""
    return frozenset(
        input_name(os.path.normpath(file), folder)
        for name in names
        if os.access(folder / name, os.R_OK)  # any other is refused, and may be no valid path
        for file in [folder / name, *(folder / name).rglob("*")]
        if is_file(file)
    )
