"""`simstudy report` rebuilds reports, or summarises a table made elsewhere."""

from pathlib import Path
from typing import Any

from simstudy.api import calls as api
from simstudy.api.locating import RESULTS, is_config, studies_at
from simstudy.cli.console import Terminal
from simstudy.cli.options import table_name
from simstudy.core.errors import InputError, RunError
from simstudy.store.simulation import holds_results


def report_table(
    paths: list[Path], out: Path | None, strict: bool, docx: bool, columns: dict[str, Any]
) -> None:
    """Summarise results that another tool made, and write their report."""
    if not paths:
        raise InputError("to summarise a table, give a FILE")
    out = out or RESULTS / table_name(paths[0])
    from simstudy.api.summarising import summarise  # its readers are slow to import

    results = summarise(paths, listener=Terminal(), **columns)
    results.write(out, docx=docx, listener=Terminal())
    results.check_verdict(strict)


def report_studies(
    paths: list[Path], out: Path | None, strict: bool, csv: bool, docx: bool
) -> None:
    """Rebuild each study's report, and raise any errors together at the end.

    A config whose results are in `out` is reported there.
    """
    studies = [
        study
        for path in paths or [RESULTS]
        for study in ([path] if is_config(path) else studies_at(path))
    ]
    errors: list[InputError | RunError] = []
    for study in studies:
        try:
            stored = out if out and holds_results(out) else None
            results = api.load(study, out=stored, listener=Terminal())
            assert results.folder
            target = out or results.folder
            if out and len(studies) > 1:
                target = out / results.folder.name
            results.write(target, csv=csv, docx=docx, listener=Terminal())
            results.check_verdict(strict)
        except (InputError, RunError) as error:  # one study need not hold up the others
            errors.append(error)
    if errors:
        worst = InputError if any(isinstance(error, InputError) for error in errors) else RunError
        raise worst(*(message for error in errors for message in error.args))
