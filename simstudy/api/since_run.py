"""Find what has changed in a study since its rows were computed, without running its code."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from simstudy.config.steps import Step
from simstudy.config.study import Study
from simstudy.core.design import describe
from simstudy.core.errors import listing, without_home
from simstudy.graph.code import StudyCode, find_code
from simstudy.inputs.names import VARIABLE, input_digest, is_source
from simstudy.store.files import digest, file_digest
from simstudy.store.record import Record


def changes_since(record: Record, then: Study, code: StudyCode) -> list[str]:
    """Describe how the config and its files differ from those behind the rows.

    A seed or a number of replicates that a flag gave the run is what its user asked for.
    """
    now, changes = code.config.study, []
    if then.seed != now.seed and "seed" not in record.overrides:
        changes.append(f"the seed was {then.seed} and is {now.seed}")
    if then.amount != now.amount and "replicates" not in record.overrides:
        changes.append("the number of replicates has changed")
    if _differs(_design(then), _design(now)):
        changes.append("the conditions or the methods have changed")
    if edited := [
        str(role)
        for role, step in now.steps.items()
        if role in then.steps and _differs(_call(then.steps[role]), _call(step))
    ]:
        changes.append(f"the config has another function or other arguments for {listing(edited)}")
    folder = code.config.folder
    packages = {name: path for name, path in record.own_packages.items() if _exists(folder / path)}
    if packages:
        code = find_code(code.config, packages)
    if names := sorted({*_changed_code(record, code), *_changed_data(record, code)}):
        changes.append(f"{listing([*map(without_home, names)])} changed")
    return changes


def _exists(stem: Path) -> bool:
    return stem.exists() or stem.with_name(f"{stem.name}.py").exists()


def _design(study: Study) -> list[object]:
    """All that decides which cells there are, in an order that does not depend on the config's."""
    design = study.design
    cells = sorted(
        (describe(dict(sorted(design.conditions[number].items()))), label)
        for number, label in design.cell_keys()
    )
    values = [sorted(named.items()) for _, named in sorted(design.values.items())]
    search = study.solve and study.solve.model_dump(exclude={"expected"})
    return [cells, values, search, sorted(map(str, study.steps))]


def _call(step: Step) -> list[object]:
    return [step.use, sorted(step.arguments.items()), getattr(step, "batch", None)]


def _differs(then: object, now: object) -> bool:
    """Compare values as run.json holds them. Its `~` may stand for somebody else's home."""
    old, new = (without_home(json.dumps(value, default=str)) for value in (then, now))
    if "~/" not in old:
        return old != new
    return not re.fullmatch('[^"]*/'.join(map(re.escape, old.split("~/"))), new)


def _changed_code(record: Record, code: StudyCode) -> Iterator[str]:
    """Yield the edited source files of each step whose rows the edits may have changed.

    A record that has no digests of steps can only tell whether whole files are the same.
    """
    then = {without_home(name): whole for name, whole in record.code.items()}
    for role, step in code.config.study.steps.items():
        if role not in code.steps:
            yield step.use  # it can no longer be read
        elif record.steps.get(str(role)) != code.steps[role].digest:
            for name, text in code.steps[role].sources.files.items():
                if then.get(without_home(name)) != digest(text):
                    yield name
    if not record.steps:  # nor does it say which packages are the user's own
        for name, whole in record.code.items():
            if file_digest(code.config.folder / name) not in (None, whole):
                yield name


def _changed_data(record: Record, code: StudyCode) -> Iterator[str]:
    """Yield the data files that differ. An absent one may just not have been published."""
    folder = code.config.folder
    for name, then in (record.inputs | record.named_files).items():
        if name.startswith(VARIABLE):  # whose value is not published
            continue
        counts_whole = is_source(name) and name not in record.named_files
        now = file_digest(folder / name) if counts_whole else input_digest(folder, name)
        if now not in (None, then):
            yield name
    if record.steps and not record.is_live:
        for role in code.config.study.steps.keys() & code.steps.keys():
            yield from code.steps[role].declared - record.inputs.keys()
