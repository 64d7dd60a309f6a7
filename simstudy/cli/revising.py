"""The commands for a study that is being revised: status, log, diff and prune."""

import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from simstudy.cli import options
from simstudy.cli.console import Terminal, notify, with_flags
from simstudy.cli.options import PATH, Command
from simstudy.core.errors import InputError, counted, duration, listing


def _show(title: str, keys: list[str], columns: list[str], rows: Sequence[Sequence[str]]) -> None:
    from simstudy.report.content import Column, Table
    from simstudy.report.formats import terminal

    headed = [Column(name, (name,), is_prose=name == "Reason") for name in columns]
    table = Table("", title, keys, headed, [list(row) for row in rows])
    terminal.show_table(table, terminal.new_console())


def _time(seconds: float) -> str:
    if math.isnan(seconds):
        return "not known"
    return duration(seconds) if seconds else ""


@click.command(cls=Command)
@options.config
@options.out
@options.replicates
@options.seed
def status(**given: Any) -> int:
    """Show what a run would reuse and compute. It changes nothing.

    CONFIG is the study's YAML file. For each method, it counts the rows that are reused, stale and
    missing, and gives the reason and the time that is left.
    """
    from simstudy.api.planning import planned

    methods, sentences = planned(**given, listener=Terminal())
    rows = [
        [
            plan.method,
            *(f"{count:,}" for count in (plan.reused, plan.stale, plan.missing)),
            _time(plan.seconds),
            with_flags(plan.reason),
        ]
        for plan in methods
    ]
    columns = ["Reused", "Stale", "Missing", "Work left", "Reason"]
    _show("Rows, and the work left on one core", ["Method"], columns, rows)
    for sentence in sentences:
        notify(sentence)
    return 0


@click.command(cls=Command)
@options.config
@options.out
def log(config: Path, out: Path | None) -> int:
    """List the finished runs that changed the results.

    CONFIG is the study's YAML file, or its results folder. Each run has a number, by which
    `simstudy diff` can pick it.
    """
    from simstudy.api.locating import folder_of
    from simstudy.store.history import revisions
    from simstudy.store.log import Log

    rows, folder = [], folder_of(config, out)
    for number, run in revisions(Log.of(folder)).items():
        revision = run.manifest.revision
        assert revision
        rows.append(
            [
                str(number),
                run.manifest.started[:16].replace("T", " "),
                revision.commit,
                f"{revision.n_rows:,}",
                f"{revision.n_computed:,}",
                "" if revision.n_changed is None else f"{revision.n_changed:,}",
                _time(revision.seconds),
                with_flags(revision.reason) or "it used other stored rows",
            ]
        )
    if not rows:
        raise InputError(f"the cache of {folder} has no finished run. `simstudy run` makes one")
    columns = ["Date (UTC)", "Commit", "Rows", "Computed", "Changed", "Work", "Reason"]
    _show(f"Runs that changed {folder}", ["Run"], columns, rows)
    return 0


@click.command(cls=Command)
@click.argument("old", type=PATH)
@click.argument("new", type=PATH, required=False)
def diff(old: Path, new: Path | None) -> int:
    """Show how the estimates differ between two runs. It changes nothing.

    OLD and NEW are results folders or configs, and @N after either picks that run of its log. With
    OLD alone, its last two runs are compared, or run N with the last.

    For example:

        simstudy diff mine.yaml@1 mine.yaml@3
    """
    from simstudy.api.differences import compare, opened
    from simstudy.report.changes import headline, tables
    from simstudy.report.formats import terminal

    with opened(old, new, Terminal()) as (before, after):
        changes = compare(before, after, Terminal())
    click.echo(headline(changes))
    for table in tables(changes, after._labels):
        terminal.show_table(table, terminal.new_console())
    return 0


@click.command(cls=Command)
@options.config
@options.out
@options.flag("--yes", "Delete without asking.")
def prune(config: Path, out: Path | None, yes: bool) -> int:
    """Delete the stored rows that the last finished run does not use.

    CONFIG is the study's YAML file, or its results folder. It shows what will go, and asks first.
    """
    from simstudy.api.locating import folder_of, is_config
    from simstudy.store import files
    from simstudy.store.folder import locked, refuse_unless_ours
    from simstudy.store.pruning import pruning_of

    folder = folder_of(config, out)
    if is_config(config):
        refuse_unless_ours(folder, config)
    with locked(folder, notify), files.explained(folder):
        pruning = pruning_of(folder)
        if pruning.n_spared:
            notify(f"Sparing the rows of {counted(pruning.n_spared, 'unfinished run')} or shard.")
        if not (pruning.cut or pruning.paths):
            notify("There is nothing to prune.")
            return 0
        if pruning.rows:
            rows = [[name, f"{n:,}", _time(spent)] for name, (n, spent) in pruning.rows.items()]
            _show("Stored rows and values that will go", ["What"], ["Number", "Took"], rows)
        if pruning.revisions:
            runs = f"{counted(len(pruning.revisions), 'run')} of the log"
            notify(f"`simstudy diff` will no longer reach {runs}: {listing(pruning.revisions)}.")
        size = f"{pruning.n_bytes / 1e6:,.1f} MB"
        if not (yes or sys.stdin.isatty()):
            raise InputError(f"nothing was deleted. To free {size} without being asked, give --yes")
        if not (yes or click.confirm(f"Delete {size} from {folder}?", err=True)):
            notify("Nothing was deleted.")
            return 0
        pruning.carry_out()
    notify(f"Deleted {size}.")
    return 0
