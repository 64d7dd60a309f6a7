"""`simstudy report`, and the report that ends a run."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy.cli.messages import notify
from simstudy.errors import InputError
from simstudy.store import files
from simstudy.store.folder import RECORD
from simstudy.store.record import Record
from simstudy.store.results import Results, holds_results, read_results

if TYPE_CHECKING:
    from simstudy.report.build import Built

_RESULTS = Path("results")


def report_paths(
    paths: list[Path], out: Path | None, strict: bool, csv: bool, columns: dict[str, Any]
) -> int:
    if columns:
        if len(paths) != 1 or "estimate" not in columns:
            raise InputError("to summarise a table, give one FILE and --estimate COLUMN")
        if csv:
            raise InputError("--csv exports a study's replicates, and a table has its own")
        return _report_table(paths[0], out, strict, columns)
    folders = [folder for path in paths or [_RESULTS] for folder in _studies_at(path)]
    status, problems = 0, list[str]()
    for folder in folders:
        target = folder if not out else out / folder.name if len(folders) > 1 else out
        try:
            if target.resolve() != folder.resolve():
                refuse_study_folder(target)
            record, results = read_results(folder)
        except InputError as problem:  # one damaged study need not hold up the others
            problems += problem.args
            continue
        if csv:
            export_csv(results, target)
        status |= report_run(record, results, target, strict)
    if problems:
        raise InputError(*problems)
    return status


def _studies_at(path: Path) -> list[Path]:
    if path.suffix.lower() in (".yaml", ".yml"):
        path = _RESULTS / path.stem
    if path.name == RECORD:
        path = path.parent
    if path.is_file():
        raise InputError(f"{path}: to summarise a table, say which column has the --estimate")
    found = [path] if holds_results(path) else sorted(filter(holds_results, path.glob("*")))
    if not found:
        cause = "holds no results" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}. `simstudy run CONFIG` makes them")
    return found


def refuse_study_folder(folder: Path) -> None:
    if holds_results(folder):
        raise InputError(f"{folder} holds another study's results. Choose a folder with --out")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose a folder with --out")


def report_run(record: Record, results: Results, out: Path, strict: bool) -> int:
    from simstudy.report.build import of_run

    return _deliver(of_run(record, results), out, strict)


def _report_table(path: Path, out: Path | None, strict: bool, columns: dict[str, Any]) -> int:
    from simstudy.report import about, build, outside
    from simstudy.tables.read import read_table

    out = out or _RESULTS / path.stem
    refuse_study_folder(out)
    table = read_table(path, columns.pop("decimal", None))
    results, entry = outside.results_of(table, **columns)
    for note in table.notes:
        notify(note)
    provenance = about.table_provenance(path, shlex.join(["simstudy", *sys.argv[1:]]))
    return _deliver(build.of_table(path.name, results, entry, provenance), out, strict)


def _deliver(built: "Built", out: Path, strict: bool) -> int:
    from simstudy.report.formats import terminal
    from simstudy.report.verdict import AGREES

    files.publish(out, built.files, notify)
    terminal.show(built.report)
    notify(f"The report is {out / 'report.html'}")
    if not strict or (built.verdict and built.verdict.word == AGREES):
        return 0
    found = f'the verdict is "{built.verdict.word}"' if built.verdict else "nothing is `expected`"
    notify(f"error: --strict needs agreement with expected values, but {found}")
    return 1


def export_csv(results: Results, out: Path) -> None:
    from simstudy.report.formats.spreadsheet import replicates

    files.publish(out, {"replicates.csv": b"".join(replicates(results))}, notify, files.EXPORTS)
    notify(f"The replicates are in {out / 'replicates.csv'}")
