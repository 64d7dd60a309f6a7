"""The commands and their options. Each imports its work when called, to keep `--help` quick."""

import gc
import io
import math
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import click

from simstudy.cli.terminal import Terminal, notify
from simstudy.errors import InputError, RunError

_Option = Callable[[Callable[..., int]], Callable[..., int]]


class _Count(click.IntRange):
    """A whole number, which may be written as 1e4."""

    name = "integer"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            if "e" in str(value).lower() and float(value).is_integer():
                value = int(float(value))
        except ValueError:
            pass
        return super().convert(value, param, ctx)


class _Real(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def _number(flag: str, least: int, help: str, most: int | None = None, **more: Any) -> _Option:
    return click.option(flag, type=_Count(least, most), metavar="N", help=help, **more)


def _flag(flag: str, help: str) -> _Option:
    return click.option(flag, is_flag=True, help=help)


def _column(flag: str, help: str, **more: Any) -> _Option:
    return click.option(flag, metavar="COLUMN", help=help, **more)


_PATH = click.Path(path_type=Path, readable=False)
_config = click.argument("config", type=_PATH)
_out = click.option("--out", type=_PATH, metavar="DIR", help="Folder. Default: results/NAME.")
_seed = _number("--seed", 0, "Use this seed instead of the config's.")
_replicates = _number("--replicates", 1, "Use this many instead of the config's.")
_strict = _flag("--strict", 'Exit with 1 unless the verdict is "agrees".')
_csv = _flag("--csv", "Also write replicates.csv, for R and Stata.")
_docx = _flag("--docx", "Also write report.docx, for Word.")
_decimal = click.option(
    "--decimal",
    type=click.Choice(["point", "comma"]),
    help="The table's decimal mark, where its numbers leave that open.",
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="simstudy")
def simstudy() -> None:
    """Run Monte Carlo simulation studies, and get results fit to publish.

    To start: simstudy new mine && simstudy run mine.yaml
    """


@simstudy.command()
@_config
@_out
@_number("--workers", 1, "Processes on this machine. Default: the usable cores.", 4096)
@_replicates
@_seed
@_flag("--fresh", "Discard the stored rows and compute all again.")
@_flag("--retry-failed", "Compute the failed rows again, on the same streams.")
@_flag("--no-report", "Store the rows and stop.")
@_strict
@_csv
@_docx
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
def run(no_report: bool, **options: Any) -> int:
    """Compute a study's missing rows and write its report."""
    from simstudy import api

    api.run(**options, report=not no_report, listener=Terminal())
    return 0


@simstudy.command()
@click.argument("paths", nargs=-1, type=_PATH, metavar="[PATH]...")
@_out
@_strict
@_csv
@_docx
@_column("--estimate", "For a table made elsewhere: the estimates.")
@_column("--se", "Their standard errors.")
@click.option("--truth", metavar="NUMBER|COLUMN", help="The true value.")
@click.option("--df", metavar="NUMBER|COLUMN", help="Degrees of freedom, for t intervals.")
@_column("--lower", "Lower confidence limits.")
@_column("--upper", "Upper confidence limits.")
@_column("--p", "p-values.")
@_column("--method", 'The method. Default: a column called "method".')
@_column("--by", "A factor. Can repeat.", multiple=True)
@_column("--replicate", 'The replicate. Default: a column called "replicate" or "rep".')
@click.option("--baseline", metavar="METHOD", help="The method to compare precision with.")
@click.option(
    "--level",
    type=_Real(0, 1, min_open=True, max_open=True),
    help="Confidence level. Default: 0.95.",
)
@click.option("--mcse", type=click.Choice(["robust", "normal"]), help="Default: robust.")
@_decimal
def report(
    paths: tuple[Path, ...], out: Path | None, strict: bool, csv: bool, docx: bool, **table: Any
) -> int:
    """Rebuild reports from stored results, or summarise a table made elsewhere.

    PATH is a results folder, a config, or with --estimate a CSV, TSV or Parquet file. With no
    PATH, every
    study under results/ is reported.
    """
    from simstudy.cli.report import report_studies, report_table

    given = {name: value for name, value in table.items() if value not in (None, ())}
    if not given:
        report_studies(list(paths), out, strict, csv, docx)
    elif csv:
        raise InputError("--csv exports a study's replicates, and a table has its own")
    else:
        report_table(list(paths), out, strict, docx, given)
    return 0


@simstudy.command()
@_config
@_replicates
@_seed
@click.option(
    "--mcse",
    type=_Real(1e-100, 1e100),
    metavar="X",
    help="Estimate the replicates needed for this Monte Carlo standard error.",
)
def check(**options: Any) -> int:
    """Validate a study, and time a short pilot."""
    from simstudy import api
    from simstudy.report.formats import terminal

    tables, broken = api.check(**options, listener=Terminal())
    for table in tables:
        terminal.show_table(table, terminal.new_console())
    if broken:
        raise RunError(f"{broken} of the pilot")
    notify(f"{options['config']} is valid.")
    return 0


@simstudy.command()
@_config
@click.argument("more_levels", nargs=-1, metavar="")
@click.option("--method", required=True, metavar="NAME", help="The method's label.")
@_number("--replicate", 1, "The replicate, counted from 1.", 10**15, required=True)
@click.option("--at", multiple=True, metavar="FACTOR=LEVEL ...", help="The condition.")
@_seed
@_flag("--pdb", "Open the debugger where an exception was raised.")
def replay(at: tuple[str, ...], more_levels: tuple[str, ...], **options: Any) -> int:
    """Run one replicate here, with the full traceback."""
    from simstudy.cli.replay import replay_one

    return replay_one(levels=at + more_levels, **options)


@simstudy.command()
@click.argument("name", type=_PATH)
@click.option("--from", "example", default="ttest", metavar="EXAMPLE", help="Default: ttest.")
def new(name: Path, example: str) -> int:
    """Write a working study to edit."""
    from simstudy.cli.new import copy_example

    return copy_example(name, example)


@simstudy.command()
@click.argument("file", type=_PATH)
@_column("--time", "Numbers or dates. Needed if the table has more than two columns.")
@_column("--value", "The values, likewise.")
@_out
@_number("--m", 1, "Use this many neurons, instead of averaging over 1 to --max-m.", 50)
@_number("--max-m", 1, "The most neurons to try. Default: 10.", 50, default=10)
@_number("--starts", 1, "Starts for each m. Default: 4.", 1000, default=4)
@click.option("--biases/--no-biases", default=True, help="Without them, it is the paper's network.")
@click.option("--optimiser", default="lm", metavar="NAME", help="lm (default), varpro or bfgs.")
@_number("--seed", 0, "Seed of the starts. Default: 0.", default=0)
@_decimal
@click.option(
    "--dates",
    type=click.Choice(["day-first", "month-first"]),
    help="How to read 01/02/2020, where the column leaves that open.",
)
def fit(**options: Any) -> int:
    """Estimate the trend of a series in a CSV, TSV or Parquet file."""
    from simstudy.cli.fit import fit_file

    return fit_file(**options)


def _terminated(*_: object) -> NoReturn:
    raise RunError("stopped by SIGTERM")


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    gc.set_threshold(50_000)  # the default spends a third of a large table's reading on collecting
    signal.signal(signal.SIGTERM, _terminated)
    sys.exit(exit_status(sys.argv[1:]))


def exit_status(arguments: list[str]) -> int:
    """Run a command, and show any error."""
    try:
        return simstudy.main(arguments, prog_name="simstudy", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (InputError, RunError) as error:
        notify("\n".join(f"error: {message}" for message in error.args))
        return 2 if isinstance(error, InputError) else 1
    except (click.Abort, KeyboardInterrupt):
        notify("Interrupted.")
        return 130
