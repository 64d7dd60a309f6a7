"""This module defines the commands and their options.

Each command imports its work when it is called, to keep `--help` and completion quick.
"""

import gc
import io
import signal
import sys
from pathlib import Path
from typing import Any, NoReturn

import click

from simstudy.cli import examples, options, revising
from simstudy.cli.console import Terminal, notify
from simstudy.cli.options import PATH, Command, Real, single_levels, truths
from simstudy.core.errors import InputError, RunError


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="simstudy")
def simstudy() -> None:
    """Run Monte Carlo simulation studies, and get results fit to publish.

    To start, write a working study and run it:

        simstudy new mine

        simstudy run mine.yaml
    """


simstudy.command_class = Command
for _command in (revising.status, revising.log, revising.diff, revising.prune):
    simstudy.add_command(_command)


@simstudy.command()
@options.config
@options.out
@options.number("--workers", 1, "The number of processes. Default: the usable cores.", 4096)
@options.replicates
@options.seed
@options.flag("--fresh", "Set the stored rows aside and compute all again.")
@options.flag("--keep", "Keep stale rows if a recomputed sample of them is the same.")
@options.flag("--retry-failed", "Compute the failed rows again, on the same streams.")
@options.flag("--no-report", "Store the rows and stop.")
@options.strict
@options.csv
@options.docx
@click.option("--shard", metavar="K/N", help="Compute the Kth of N parts, as one job of an array.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
def run(no_report: bool, **given: Any) -> int:
    """Compute a study's missing rows and write its report.

    CONFIG is the study's YAML file. Stored rows are reused unless an edit has made them stale, so
    the same command resumes a run that was stopped, or extends one that has finished.

    For example:

        simstudy run mine.yaml --replicates 10000
    """
    from simstudy.api import calls as api

    api.run(**given, report=not no_report, listener=Terminal())
    return 0


@simstudy.command()
@click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]...")
@options.out_folder("The folder to write to. Default: the results folder, or results/NAME.")
@options.strict
@options.csv
@options.docx
@options.columns(
    "--estimate", "For a table made elsewhere: the estimates. In a wide one, each method's."
)
@options.columns("--se", "The estimates' standard errors.")
@click.option(
    "--truth",
    multiple=True,
    callback=truths,
    metavar="NUMBER|COLUMN",
    help="The true value, or ESTIMAND=NUMBER for each estimand.",
)
@click.option(
    "--df", multiple=True, metavar="NUMBER|COLUMN", help="Degrees of freedom, for t intervals."
)
@options.columns("--lower", "The lower confidence limits.")
@options.columns("--upper", "The upper confidence limits.")
@options.columns("--p", "The p-values, which need no --estimate.")
@options.columns("--converged", "A column that is false or 0 in rows to count and leave out.")
@options.columns("--method", 'The column that names the method. Can repeat. Default: "method".')
@options.columns("--by", "A column that is a factor of the design. Can repeat.")
@options.column("--estimand", "The column that says what each row estimates.")
@options.columns("--ignore", "A column to pool over, though it looks like a factor. Can repeat.")
@options.column(
    "--replicate", 'The column that numbers the replicates. Default: "replicate" or "rep".'
)
@click.option("--baseline", metavar="METHOD", help="The method to compare precision with.")
@click.option(
    "--common", is_flag=True, default=None, help="Use only the replicates that all methods have."
)
@click.option(
    "--null-at",
    multiple=True,
    metavar="COLUMN=LEVEL",
    callback=single_levels,
    help="Where the null hypothesis holds, for the size-adjusted power.",
)
@click.option(
    "--level",
    type=Real(0, 1, min_open=True, max_open=True),
    help="The confidence level. Default: 0.95.",
)
@click.option(
    "--mcse",
    type=click.Choice(["robust", "normal"]),
    help="Whether the MCSEs of spreads may assume normal estimates. Default: robust.",
)
@options.reading
def report(
    paths: tuple[Path, ...], out: Path | None, strict: bool, csv: bool, docx: bool, **table: Any
) -> int:
    """Rebuild reports, or summarise a table made elsewhere.

    PATH is a results folder or a config. With no PATH, every study under results/ is reported.
    With --estimate or --p, each is a CSV, TSV, Parquet, Excel, Stata or R file.

    For example:

        simstudy report results/mine --docx

        simstudy report sims.csv --estimate b --se se --truth 0.5 --by n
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
@options.config
@options.out
@options.number("--rows", 1, "The rows to recompute. Default: as many as take about a minute.")
def verify(**given: Any) -> int:
    """Check stored results by recomputing a sample. It changes nothing.

    CONFIG is the study's YAML file. The report is also rebuilt from the rows and compared with the
    stored one. The exit status is 1 if anything differs.
    """
    from simstudy.api import calls as api

    api.verify(**given, listener=Terminal())
    return 0


@simstudy.command()
@options.config
@options.replicates
@options.seed
@click.option(
    "--mcse",
    type=Real(1e-100, 1e100),
    metavar="X",
    help="Estimate the replicates needed for this Monte Carlo standard error.",
)
def check(**given: Any) -> int:
    """Validate a study, and time a short pilot.

    CONFIG is the study's YAML file. The output shows what each function takes, and how long the
    whole run should last. Nothing is stored.

    For example:

        simstudy check mine.yaml --mcse 0.005
    """
    from simstudy.api import calls as api
    from simstudy.report.formats import terminal

    tables, broken = api.check(**given, listener=Terminal())
    for table in tables:
        terminal.show_table(table, terminal.new_console())
    if broken:
        raise RunError(f"{broken} of the pilot")
    notify(f"{given['config']} is valid.")
    return 0


@simstudy.command()
@options.config
@click.argument("more_levels", nargs=-1, metavar="[FACTOR=LEVEL]...")
@click.option("--method", required=True, metavar="NAME", help="The method's label.")
@options.number("--replicate", 1, "The replicate, counted from 1.", 10**15, required=True)
@click.option(
    "--at", multiple=True, metavar="FACTOR=LEVEL ...", help="The condition, such as n=10 sd=3."
)
@options.seed
@options.flag("--pdb", "Open the debugger at the method's first line, and where it raises.")
@click.option("--save", type=PATH, metavar="FILE", help="Write the data to a .pkl or .rds file.")
def replay(at: tuple[str, ...], more_levels: tuple[str, ...], **given: Any) -> int:
    """Run one replicate here, with the full traceback.

    CONFIG is the study's YAML file. The method gets the same data and random numbers as in a run,
    and has no timeout. Its outputs are printed, and no row is stored.

    For example:

        simstudy replay trial.yaml --method Cox --replicate 17 --at n=10
    """
    from simstudy.cli.replay_command import replay_one

    return replay_one(levels=at + more_levels, **given)


@simstudy.command(cls=examples.CommandWithExamples)
@click.argument("name", type=PATH)
@click.option(
    "--from",
    "example",
    default="ttest",
    metavar="EXAMPLE",
    shell_complete=examples.completions,
    help="The example to copy. Default: ttest.",
)
def new(name: Path, example: str) -> int:
    """Write a working study to edit.

    It copies an example to NAME.yaml and its code, or to the folder NAME if the example is a whole
    paper, and overwrites none of your files. Beside the config it puts simstudy.schema.json, from
    which an editor completes the keys. `simstudy new --help` lists the examples.

    To start from a study of coverage:

        simstudy new mine --from coverage
    """
    from simstudy.cli.new import copy_example

    return copy_example(name, example)


@simstudy.command()
def schema() -> int:
    """Print the config's JSON Schema, for an editor.

    With it, an editor completes a config's keys and explains them. `simstudy new` writes it beside
    the config, as simstudy.schema.json, and names it in the config's first line.

    To renew that file after an upgrade:

        simstudy schema > simstudy.schema.json
    """
    from simstudy.analysis.kinds import ESTIMATORS
    from simstudy.config.json_schema import schema_text

    click.echo(schema_text(ESTIMATORS), nl=False)
    return 0


@simstudy.command()
@click.argument("file", type=PATH)
@options.columns(
    "--time",
    "The times, as numbers or dates. Repeat it for a date in parts, or to add a time of day.",
)
@options.column("--value", "The series' values. Needed if several columns could hold them.")
@options.columns("--ignore", "A column that tells apart series which should be pooled. Can repeat.")
@click.option(
    "--period",
    type=Real(0, 1e300),
    metavar="X",
    help="The length of a season, or 0 for none. Default: the calendar's.",
)
@options.out_folder("The folder to write to. Default: results/NAME-trend, after the file.")
@options.number("--m", 1, "Use this many neurons, instead of averaging over 1 to --max-m.", 50)
@options.number("--max-m", 1, "The most neurons to try. Default: 10.", 50, default=10)
@options.number(
    "--starts", 1, "Random starts for each number of neurons. Default: 4.", 1000, default=4
)
@click.option(
    "--biases/--no-biases",
    default=True,
    help="Whether the neurons have biases, as by default. Giordano's network has none.",
)
@click.option(
    "--optimiser",
    default="lm",
    metavar="NAME",
    help="How to fit each network: lm (default), varpro or bfgs.",
)
@options.number("--seed", 0, "The seed of the random starts. Default: 0.", default=0)
@options.reading
@click.option(
    "--dates",
    type=click.Choice(["day-first", "month-first"]),
    help="How to read 01/02/2020, where the column leaves that open.",
)
def fit(**given: Any) -> int:
    """Estimate the trend of a series in a file.

    FILE is a CSV, TSV, Parquet, Excel, Stata or R file. The trend is fitted by small neural
    networks, and is written as trend.csv, trend.png and trend.pdf.

    For example:

        simstudy fit sales.csv --time month --value units
    """
    from simstudy.cli.fit import fit_file

    return fit_file(**given)


def _terminated(*_: object) -> NoReturn:
    raise RunError("stopped by SIGTERM")


def main() -> NoReturn:
    """Run the command line as a process, and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    gc.set_threshold(50_000)  # the default spends a third of a large table's reading on collecting
    signal.signal(signal.SIGTERM, _terminated)
    status = exit_status(None)
    gc.freeze()  # or Python would search all that it has imported for garbage before it ends
    sys.exit(status)


def exit_status(arguments: list[str] | None) -> int:
    """Run a command, show any error, and return the exit status.

    Given None, click reads the process's own arguments, and on Windows expands such as *.csv.
    """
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
