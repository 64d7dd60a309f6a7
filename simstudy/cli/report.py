"""`simstudy report`."""

from pathlib import Path
from typing import Any

from simstudy import api
from simstudy.cli.terminal import Terminal
from simstudy.errors import InputError, RunError


def report_table(
    paths: list[Path], out: Path | None, strict: bool, columns: dict[str, Any]
) -> None:
    if len(paths) != 1 or "estimate" not in columns:
        raise InputError("to summarise a table, give one FILE and --estimate COLUMN")
    out = out or api.RESULTS / paths[0].stem
    api.summarise(paths[0], out=out, listener=Terminal(), **columns).check_verdict(strict)


def report_studies(paths: list[Path], out: Path | None, strict: bool, csv: bool) -> None:
    folders = [folder for path in paths or [api.RESULTS] for folder in api.studies_at(path)]
    errors: list[InputError | RunError] = []
    for folder in folders:
        target = folder if not out else out / folder.name if len(folders) > 1 else out
        try:
            results = api.load(folder)
            results.write(target, csv=csv, listener=Terminal())
            results.check_verdict(strict)
        except (InputError, RunError) as error:  # one study need not hold up the others
            errors.append(error)
    if errors:
        worst = InputError if any(isinstance(error, InputError) for error in errors) else RunError
        raise worst(*(message for error in errors for message in error.args))
