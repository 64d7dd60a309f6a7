"""This module defines `Results`, which `run`, `load` and `summarise` return."""

import importlib
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy.analysis.cell_origins import unknown_in
from simstudy.analysis.claims import HOLDS, Judged, judged_claims
from simstudy.analysis.estimates import Estimates, estimates_of
from simstudy.analysis.kinds import entries_for
from simstudy.analysis.own_measures import StoredMeasures
from simstudy.analysis.sides import Side
from simstudy.analysis.summary import summary_rows
from simstudy.analysis.verdict import AGREES, Verdict, judge
from simstudy.config.document import Problem
from simstudy.config.entries import Entry
from simstudy.config.entry_checks import entry_problems
from simstudy.config.labels import GivenLabels, added, label_problems
from simstudy.config.validation import checked_entry
from simstudy.core.design import Condition
from simstudy.core.errors import InputError, RunError, option, suggest
from simstudy.core.listener import Listener, Meter
from simstudy.report import about
from simstudy.report.display import Display, Labels
from simstudy.report.formats import spreadsheet
from simstudy.report.kinds import KINDS
from simstudy.report.kinds.base import Kind
from simstudy.report.kinds.solution import Solution
from simstudy.report.pictures import INDEX, Pictures
from simstudy.report.stamp import STAMP, Stamp, this_simstudy
from simstudy.store import files
from simstudy.store.columns import to_frame
from simstudy.store.export import tables_of
from simstudy.store.folder import REPLICATES
from simstudy.store.simulation import Simulation, refuse_study_folder

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from simstudy.graph.code import StudyCode
    from simstudy.pool.supervisor import Supervisor
    from simstudy.report.content import Report

CSV = "replicates.csv"


def prepare_to_report() -> None:
    """Do the slow imports that writing any report needs."""
    for name in ("build", "files", "figures.canvas", "figures.choose", "formats.terminal"):
        importlib.import_module(f"simstudy.report.{name}")
    for name in ("matplotlib.backends.backend_pdf", "pyarrow.compute"):
        importlib.import_module(name)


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
    claims
        A DataFrame with a row for each of the entries' `claims`, in order. Its `verdict` is
        "holds", "fails" or "undecided".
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
        origin: about.Origin,
        entries: Sequence[Entry],
        labels: GivenLabels,
        measures: StoredMeasures,
        folder: Path | None,
        pictures: Pictures,
    ) -> None:
        self._simulation, self._origin, self._entries = simulation, origin, entries
        self._labels = Labels.for_study(labels, simulation)
        self._measures, self.folder, self._pictures = measures, folder, pictures
        self._meter, self._listener = Meter(), Listener()

    @cached_property
    def replicates(self) -> "pd.DataFrame":
        simulation = self._simulation
        return to_frame(tables_of(simulation, simulation.output_names, simulation.cells.items()))

    @cached_property
    def summary(self) -> "pd.DataFrame":
        import pandas as pd

        header, *rows = summary_rows(self._judged[0])
        frame = pd.DataFrame(rows, columns=header)
        return frame.astype(
            dict.fromkeys(("value", "mcse", "expected", "expected_z"), float)
            | {"is_best": "boolean"}
        )

    @property
    def verdict(self) -> str | None:
        return verdict.word if (verdict := self._judged[1]) else None

    @cached_property
    def claims(self) -> "pd.DataFrame":
        import pandas as pd

        from simstudy.report.findings import claim_rows

        header, *rows = claim_rows(self._claims, self._labels)
        return pd.DataFrame(rows, columns=header).astype({"replicates_needed": "Int64"})

    def table(self, show: str = "text", **entry: Any) -> "pd.DataFrame":
        """Make the leading table of a report entry from the stored rows.

        Parameters
        ----------
        show
            "text" for cells such as "0.505 (0.035)", or "value" or "mcse" for numbers.
        **entry
            The keys of an entry, and any further `labels`. With a `name` and no `kind`, they
            change the config's entry of that name.

        Returns
        -------
        pandas.DataFrame
            The table, laid out by the entry's `rows` and `columns`.

        Examples
        --------
        >>> results.table(kind="mean", of="rejected", rows=["n1", "n2"], percent=["mean"])
        """
        from simstudy.report.tables import pivoted

        if show not in ("text", "value", "mcse"):
            raise InputError(f'{option("show")} must be "text", "value" or "mcse", not {show!r}')
        display = self._display(entry)
        frame = pivoted(display, display.main, show).frame()
        return frame.map(str) if show == "text" else frame

    def plot(self, **entry: Any) -> "Figure":
        """Draw the leading figure of a report entry from the stored rows.

        Parameters
        ----------
        **entry
            The keys of an entry, as for `table`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, to show, change or save.

        Examples
        --------
        >>> results.plot(kind="mean", of="rejected", plot={"x": "n1", "reference": 0.05})
        """
        from simstudy.report.build import figures_of, texts_of
        from simstudy.report.figure_style import styled

        display = self._display(entry)
        if use := display.estimates.entry.plot.use:
            raise InputError(
                f"results run none of your code, so `simstudy.run` draws {use}, into figures/. "
                "For a built-in figure, give plot=True"
            )
        with (
            styled(texts_of(self._simulation, [display.estimates.entry], display.labels)),
            np.errstate(all="ignore"),
        ):
            drawn = next(figures_of(display), None)
        if drawn is None:
            raise InputError("this entry has no finite estimate to draw, or asks for no figure")
        if drawn.notice:
            warnings.warn(drawn.notice, stacklevel=2)
        return drawn.figure

    def write(
        self,
        out: str | os.PathLike[str],
        *,
        report: bool = True,
        csv: bool = False,
        docx: bool = False,
        listener: Listener | None = None,
    ) -> None:
        """Write the report's pages, tables and figures into a folder.

        Parameters
        ----------
        out
            The folder. Files there that you wrote or edited are kept.
        report, csv, docx
            Whether to write the report, replicates.csv, and report.docx.
        listener
            Hears what was written, and the progress if that takes long. Default: it goes to stderr.

        Examples
        --------
        >>> results.write("for-coauthors", docx=True)
        """
        if docx and not report:
            raise InputError(f"{option('docx')} is a form of the report, so it needs a report")
        out, listener = Path(out), listener or Listener()
        self._listener = listener
        if not (self.folder and self.folder.resolve() == out.resolve()):
            refuse_study_folder(out)
        if csv:
            with self._meter.heard_by(listener, self._simulation.n_rows, "rows of replicates.csv"):
                files.publish(out, {CSV: self.rows_as_csv()}, listener.notify, files.EXPORTS)
            listener.notify(f"The replicates are in {out / CSV}")
        if report:
            self._pictures.read(out)
            # Each entry is estimated and then shown, and the closing sections come last.
            steps = 2 * len(entries_for(self._entries, self._simulation, KINDS)) + 1
            with self._meter.heard_by(listener, steps, "parts of the report made"):
                files.publish(out, self.report_files(docx), listener.notify)
            listener.reported(self._report)
            also = ", and report.docx" if docx else ""
            listener.notify(f"The report is {out / 'report.html'}{also}")

    def report_files(self, docx: bool) -> dict[str, bytes]:
        """Build the report's files in memory, by their paths within its folder."""
        from simstudy.report.files import files_of

        built = files_of(self._report, summary_rows(self._judged[0]), docx)
        built[INDEX] = self._pictures.index()
        return built | {STAMP: self.stamp().to_bytes()} if self.folder else built

    def rows_as_csv(self) -> Iterator[bytes]:
        """Yield replicates.csv, a piece at a time."""
        return spreadsheet.replicates(self._simulation, self._meter.advance)

    def stamp(self) -> Stamp:
        """Identify this simstudy, and the rows and the parts of the config that a report shows."""
        assert self.folder and isinstance(self._origin, about.StoredRun)
        shown: list[object] = [self._origin.title, self._origin.study.aim, dict(self._labels.given)]
        shown.append(self._origin.study.numbers)
        entries = [entry.model_dump_json() for entry in self._entries]
        sources = repr([files.file_digest(self.folder / REPLICATES), shown, entries])
        return Stamp(this_simstudy(), files.digest(sources.encode()))

    def check_verdict(self, strict: bool) -> None:
        """Raise an error if the verdicts should make the command fail.

        An impossible expected value always does. With `strict`, all expected values must agree and
        every claim must hold, and there must be at least one of either. Nor may the rows be stale.
        """
        verdict = self._judged[1]
        if verdict and verdict.mistakes:
            raise InputError(*verdict.mistakes)
        if strict and self._origin.staleness:
            raise RunError(f"{option('strict')} needs rows from the study as it is now")
        if strict and (others := sum(claim.verdict != HOLDS for claim in self._claims)):
            raise RunError(
                f"{option('strict')} needs every claim to hold, but {others} of "
                f"{len(self._claims)} did not"
            )
        if strict and self.verdict != AGREES and (verdict or not self._claims):
            found = f'the verdict is "{verdict.word}"' if verdict else "nothing is `expected`"
            raise RunError(f"{option('strict')} needs agreement with expected values, but {found}")

    def __repr__(self) -> str:
        return f"<Results of {self._origin.title!r}>"

    def _repr_html_(self) -> str:
        from simstudy.report.formats import html

        return html.fragment(self._report)

    def _draw_own(self, code: "StudyCode", worker: "Supervisor") -> list[str]:
        """Have the user's functions draw their figures, and say why any could not."""
        if not code.config.study.figure_steps:
            return []
        from simstudy.workflow.own_figures import draw_own

        return draw_own(code, worker, self._judged[0], self._labels, self._pictures)

    @property
    def _side(self) -> Side:
        """These results as one of the two that `diff` compares."""
        if not isinstance(self._origin, about.StoredRun):
            return Side(self._simulation, self._measures)
        study, is_partial = self._origin.study, self._origin.partial
        return Side(self._simulation, self._measures, study.solve, is_partial, study.last_look)

    @cached_property
    def _judged(self) -> tuple[list[Estimates[Kind]], Verdict | None]:
        estimates = []
        for entry in entries_for(self._entries, self._simulation, KINDS, self._origin.is_single):
            estimates.append(estimates_of(entry, self._simulation, self._measures))
            self._meter.advance()
        return judge(estimates, self._origin.planned, self._origin.partial)

    @cached_property
    def _claims(self) -> list[Judged]:
        side, claims = self._side, list[Judged]()
        for estimates in self._judged[0]:
            claims += judged_claims(estimates, side.is_partial, side.last_look)
        return claims

    @cached_property
    def _report(self) -> "Report":
        from simstudy.report.build import report_of

        if self.folder:
            self._pictures.read(self.folder)
        return report_of(
            self._simulation,
            *self._judged,
            self._claims,
            self._origin,
            self._labels,
            not self._entries,
            self._meter.advance,
            self._replay,
            self._pictures,
        )

    def _replay(self, levels: Condition, label: str, replicate: int) -> str:
        """What the listener's user would type to compute one row again."""
        if not (isinstance(self._origin, about.StoredRun) and self.folder):
            return ""
        record = self._origin.record
        config = os.path.relpath(self.folder / record.config_path) if record.config_path else None
        seed = {"seed": self._origin.study.seed} if "seed" in record.overrides else {}
        at = {name: levels[name] for name in record.design.factors}
        return self._listener.command(
            "replay", config, {**seed, "method": label, "replicate": replicate, "at": at}
        )

    def _display(self, keys: dict[str, Any]) -> Display:
        """Check and estimate the entry that the keyword arguments of `table` or `plot` describe."""
        labels = replace(self._labels, given=added(self._labels.given, keys.pop("labels", {})))
        if isinstance(keys.get("expected"), Mapping) and keys["expected"].get("file"):
            raise InputError('"expected" can name a file only in a config. Give its "values" here')
        kinds = KINDS
        if "kind" not in keys:
            named = {
                entry.name: entry for entry in entries_for(self._entries, self._simulation, KINDS)
            }
            name = keys.get("name", next(iter(named)) if len(named) == 1 else "")
            if name not in named:
                raise InputError(f'give a "kind", or the "name" of an entry.{suggest(name, named)}')
            keys, kinds = named[name].model_dump(by_alias=True) | keys, KINDS | {"solve": Solution}
        (entry,) = entries_for(
            [checked_entry(keys, kinds).with_search(self._side.solve)],
            self._simulation,
            KINDS,
            self._origin.is_single,
        )
        problems = problems_in(self._simulation, [entry])
        problems += label_problems(labels.given, self._simulation)
        if problems:
            raise InputError(*(problem.message for problem in problems))
        estimates = [estimates_of(entry, self._simulation, self._measures)]
        display = entry.display(
            judge(estimates, self._origin.planned, self._origin.partial)[0][0], labels
        )
        if not display.measures:
            raise InputError("no row fits this entry")
        return display


def problems_in(simulation: Simulation, entries: Sequence[Entry]) -> list[Problem]:
    return [*entry_problems(entries, simulation), *unknown_in(entries, simulation)]
