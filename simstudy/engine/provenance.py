"""Describe a run well enough for someone else to repeat it."""

import platform
from datetime import UTC, datetime
from importlib import metadata

from simstudy.engine import libraries
from simstudy.engine.plan import Plan
from simstudy.store.files import digest
from simstudy.store.record import Record


def describe_run(plan: Plan, command: str) -> Record:
    gathered, study = plan.gathered, plan.study
    return Record(
        name=gathered.document.path.stem,
        config=study,
        command=command,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        platform=f"{platform.system()} {platform.machine()}",
        packages={"simstudy": metadata.version("simstudy")} | libraries.versions(gathered.imports),
        code={name: digest(text) for name, text in sorted(gathered.files.items())},
        summaries={step.use: plan.signatures[place].summary for place, step in study.steps()},
        rows_planned=study.n_rows,
    )
