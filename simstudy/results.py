"""What `run`, `load` and `summarise` return."""

import importlib
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy.analysis.estimates import Estimates, estimates_of
from simstudy.analysis.summary import summary_rows
from simstudy.analysis.verdict import AGREES, Verdict, judge
from simstudy.config.load import stored_study
from simstudy.config.schema import checked_entry
from simstudy.errors import InputError, RunError, option
from simstudy.listener import Listener
from simstudy.report import about
from simstudy.report.formats import spreadsheet
from simstudy.report.kinds import KINDS, entries_for
from simstudy.report.kinds.base import Kind
from simstudy.store import files
from simstudy.store.columns import to_frame
from simstudy.store.export import tables_of
from simstudy.store.simulation import Simulation, read_simulation, refuse_study_folder

if TYPE_CHECKING:
    import pandas as pd

    from simstudy.report.content import Report


def prepare_to_report() -> None:
    importlib.import_module("simstudy.report.build")


class Results:
    """A study's rows and what is estimated from them. In a notebook it shows its report.

    Attributes
    ----------
    replicates
        A DataFrame with a row for each condition, method and replicate, as replicates.parquet.
    summary
        A DataFrame with a row for each estimate, as summary.csv.
    verdict
        "agrees", "disagrees" or "inconclusive", or None if nothing is `expected`.
    folder
        Where the rows are stored, or None for a table made elsewhere.

    Examples
    --------
    >>> results = simstudy.load("results/ttest")
    >>> results.summary.query("method == 'Welch'")
    """

    def __init__(
        self,
        simulation: Simulation,
        entries: list[Any],
        origin: about.Origin,
        folder: Path | None = None,
    ) -> None:
        self._simulation, self._entries, self._origin = simulation, entries, origin
        self.folder = folder

    @classmethod
    def stored_in(cls, folder: Path) -> "Results":
        record, simulation = read_simulation(folder)
        study = stored_study(record.config, KINDS, folder)
        return cls(simulation, study.report, about.StoredRun(record, study), folder)

    @classmethod
    def made_elsewhere(
        cls, simulation: Simulation, keys: Mapping[str, Any], path: Path | None, command: str
    ) -> "Results":
        entry = checked_entry({"kind": "performance", **keys}, KINDS)
        return cls(simulation, [entry], about.OutsideTable(path, command))

    @cached_property
    def replicates(self) -> "pd.DataFrame":
        simulation = self._simulation
        return to_frame(tables_of(simulation, simulation.output_names, simulation.cells.items()))

    @cached_property
    def summary(self) -> "pd.DataFrame":
        import pandas as pd

        header, *rows = summary_rows(self._judged[0])
        frame = pd.DataFrame(rows, columns=header)
        return frame.astype(dict.fromkeys(("value", "mcse", "expected"), float))

    @property
    def verdict(self) -> str | None:
        return verdict.word if (verdict := self._judged[1]) else None

    def write(
        self,
        out: str | os.PathLike[str],
        *,
        report: bool = True,
        csv: bool = False,
        listener: Listener | None = None,
    ) -> None:
        """Write the report's pages, tables and figures into a folder.

        Parameters
        ----------
        out
            The folder. Files there that you wrote or edited are kept.
        report, csv
            Whether to write the report, and replicates.csv.
        listener
            Hears what was written. Default: it goes to stderr.
        """
        out, listener = Path(out), listener or Listener()
        if not (self.folder and self.folder.resolve() == out.resolve()):
            refuse_study_folder(out)
        if csv:
            content = b"".join(spreadsheet.replicates(self._simulation))
            files.publish(out, {"replicates.csv": content}, listener.notify, files.EXPORTS)
            listener.notify(f"The replicates are in {out / 'replicates.csv'}")
        if report:
            from simstudy.report.build import files_of

            summary = summary_rows(self._judged[0])
            files.publish(out, files_of(self._report, summary), listener.notify)
            listener.reported(self._report)
            listener.notify(f"The report is {out / 'report.html'}")

    def check_verdict(self, strict: bool) -> None:
        """Raise if an expected value cannot be right or, if `strict`, unless all agree."""
        verdict = self._judged[1]
        if verdict and verdict.mistakes:
            raise InputError(*verdict.mistakes)
        if strict and self.verdict != AGREES:
            found = f'the verdict is "{verdict.word}"' if verdict else "nothing is `expected`"
            raise RunError(f"{option('strict')} needs agreement with expected values, but {found}")

    def __repr__(self) -> str:
        return f"<Results of {self._origin.title!r}>"

    def _repr_html_(self) -> str:
        from simstudy.report.formats import html

        return html.fragment(self._report)

    @cached_property
    def _judged(self) -> tuple[list[Estimates[Kind]], Verdict | None]:
        entries = entries_for(self._entries, self._simulation)
        estimates = [estimates_of(entry, self._simulation) for entry in entries]
        return judge(estimates, self._origin.planned, self._origin.partial)

    @cached_property
    def _report(self) -> "Report":
        from simstudy.report.build import report_of

        return report_of(self._simulation, *self._judged, self._origin)
