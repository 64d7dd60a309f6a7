"""List the finished runs in the log, and bring back the results of an earlier one."""

import shutil
from pathlib import Path

from simstudy.core.errors import InputError, counted
from simstudy.store import access, files
from simstudy.store.derived import DERIVED
from simstudy.store.export import export
from simstudy.store.folder import REPLICATES
from simstudy.store.log import Log
from simstudy.store.record import RECORD
from simstudy.store.writer import Writer


def revisions(log: Log) -> dict[int, Writer]:
    """Return the finished runs that changed the results, by their numbers."""
    return {run.manifest.revision.number: run for run in log.runs if run.manifest.revision}


def keep_derived(results: Path) -> None:
    """Copy the derived values of the run that has just finished into the log."""
    if not (digest := files.stored_digest(results / DERIVED)):
        return
    runs = list(revisions(Log.of(results)).values())
    if runs and files.stored_digest(runs[-1].path / DERIVED) != digest:
        with files.explained(results):
            files.write(runs[-1].path / DERIVED, access.read(results / DERIVED))


def restore(results: Path, number: int, target: Path) -> Path:
    """Return a folder with the results of a numbered run: `target`, unless they are the last."""
    log = Log.of(results)
    runs = revisions(log)
    if not (run := runs.get(number)):
        known = counted(len(runs), "finished run")
        raise InputError(f"{results} has no run {number}. `simstudy log` lists its {known}")
    if number == max(runs) and run.manifest.export == files.stored_digest(results / REPLICATES):
        return results
    if not (run.view and (record := run.record()) and log.holds_all_of(run)):
        raise InputError(f"the rows of run {number} of {results} have been pruned or are damaged")
    with files.explained(target), files.replacing(target / REPLICATES) as file:
        record, _ = export(file, record, run.view.cells, log.viewed_by(run))
        files.write(target / RECORD, record.to_bytes())
        if (run.path / DERIVED).exists():
            shutil.copyfile(run.path / DERIVED, target / DERIVED)
    return target
