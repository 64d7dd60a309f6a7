"""Open stored results, and check that a config which has since been edited still fits them."""

from pathlib import Path
from typing import TYPE_CHECKING

from simstudy.analysis.cell_origins import unknown_in
from simstudy.api.results import Results, problems_in
from simstudy.api.since_run import changes_since
from simstudy.config.document import Problem
from simstudy.config.load import stored_study
from simstudy.config.steps import DERIVE, Role
from simstudy.config.study import Study
from simstudy.core.errors import Notify
from simstudy.report import about
from simstudy.report.kinds import KINDS
from simstudy.report.kinds.solution import Solution
from simstudy.report.pictures import Pictures
from simstudy.store import files
from simstudy.store.derived import DERIVED, Derived
from simstudy.store.folder import REPLICATES
from simstudy.store.record import Record
from simstudy.store.simulation import Simulation, read_export, read_simulation

if TYPE_CHECKING:
    from simstudy.graph.code import StudyCode


def results_in(
    folder: Path,
    code: "StudyCode | None" = None,
    derived: Derived | None = None,
    if_stale: Notify | None = None,
) -> Results:
    """Open the results in a folder.

    The entries and labels are the stored ones, or those of the config behind `code` if that is
    given. With `derived` values in place of the stored ones, it opens the last export. With
    `if_stale`, that is told, and the report says, if `code` is not what made the rows.
    """
    read = read_export if derived else read_simulation
    derived = derived or Derived.read(folder, folder / REPLICATES)
    record, simulation = read(folder, derived)
    study = stored_study(record.config, KINDS, folder)
    shown = code.config.study if code else study
    changes = changes_since(record, study, code) if code and if_stale else []
    retitled = study.model_copy(
        update={"title": shown.title, "aim": shown.aim, "numbers": shown.numbers}
    )
    origin = about.StoredRun(record, retitled, tuple(changes))
    if if_stale and changes:
        if_stale(origin.staleness)
    if record.is_live and shown.report_steps:  # these are applied only once all rows are there
        entries = [
            entry
            for entry in shown.report
            if not (entry.own_measures or unknown_in([entry], simulation))
        ]
        shown = shown.model_copy(update={"report": entries})
    elif code:
        _check_against_rows(code, record, study, simulation, derived)
    # The search is the one that made the rows, whatever the config now says.
    entries = [entry.with_search(study.solve) for entry in shown.report]
    expected = shown.solve.expected if shown.solve else None
    if study.solve and (expected or not any(isinstance(entry, Solution) for entry in entries)):
        entries.insert(0, Solution.of_search(study.solve.model_copy(update={"expected": expected})))
    pictures = Pictures(code.figure_digests if code else None)
    if shown.figure_steps:
        pictures.rows = repr([files.file_digest(folder / name) for name in (REPLICATES, DERIVED)])
    return Results(simulation, origin, entries, shown.labels, derived.measures, folder, pictures)


def _check_against_rows(
    code: "StudyCode", record: Record, stored: Study, simulation: Simulation, derived: Derived
) -> None:
    """Refuse a config whose present entries or report functions do not fit the stored rows."""

    def is_outdated(role: Role, use: str) -> bool:
        if use not in derived.code or role not in code.steps:
            return use not in derived.code
        # Another version of simstudy has other digests, but not for whole files.
        texts = code.steps[role].sources.files
        same_files = all(record.code.get(name) == files.digest(texts[name]) for name in texts)
        return derived.code[use] != code.report_digests[use] and not same_files

    config, cure = code.config, "`simstudy run` applies it, and recomputes only stale rows"
    outdated = [
        Problem(role.place, f"{step.use} is new or has changed. {cure}")
        for role, step in config.study.report_steps.items()
        if is_outdated(role, step.use)
        or (role == DERIVE and stored.derive and step.arguments != stored.derive.arguments)
    ]
    of_report = [
        problem
        for problem in config.problems
        if problem.place[:1] in (("report",), ("labels",), ("numbers",))
        or problem.place[:2] == ("solve", "expected")
    ]
    entries = [entry.with_search(stored.solve) for entry in config.study.report]
    config.document.refuse(outdated or of_report or problems_in(simulation, entries))
