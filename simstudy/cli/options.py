"""The flags that commands share, and how they read their values."""

import math
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


class Command(click.Command):
    """This command refuses a repeated flag, of which click would keep the last value."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_completing = ctx.resilient_parsing  # the shell asks what may come next
        _, _, in_order_given = self.make_parser(ctx).parse_args(list(args))
        for given, times in Counter(in_order_given).items():
            is_single = isinstance(given, click.Option) and not given.multiple
            if times > 1 and is_single and not is_completing:
                names = " or ".join(given.opts + given.secondary_opts)
                raise click.UsageError(f"{names} can be given only once.", ctx)
        return super().parse_args(ctx, args)


class Count(click.IntRange):
    """A whole number, which may be written as 1e4."""

    name = "integer"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            if "e" in str(value).lower() and float(value).is_integer():
                value = int(float(value))
        except ValueError:
            pass
        return super().convert(value, param, ctx)


class Real(click.FloatRange):
    """A number within a range, which may not be NaN."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def levels(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> Any:
    """Read repeated COLUMN=LEVEL flags as the levels of each column."""
    found: dict[str, list[str]] = {}
    for text in texts:
        name, equals, level = text.partition("=")
        if not equals:
            raise click.BadParameter(f'it takes COLUMN=LEVEL, not "{text}".')
        found.setdefault(name.strip(), []).append(level)
    return found or None


def single_levels(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    """Read repeated COLUMN=LEVEL flags as one level of each column."""
    found = levels(context, option, texts) or {}
    if len(found) < len(texts):
        raise click.BadParameter("it takes one level of each column.")
    return {name: level for name, (level,) in found.items()} or None


def truths(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> Any:
    """Parse --truth: one number or column, or a number for each estimand."""
    if len(texts) < 2 and "=" not in "".join(texts):
        return next(iter(texts), None)
    found = {name.strip(): value for name, _, value in (text.rpartition("=") for text in texts)}
    if "" in found or len(found) < len(texts):
        raise click.BadParameter("it can repeat only as ESTIMAND=NUMBER, once for each estimand.")
    return found


def table_name(path: Path) -> str:
    """Return a file's name without its suffixes, to name its results folder."""
    return Path(path.stem).stem if path.suffix.lower() in (".gz", ".bz2", ".xz") else path.stem


_Option = Callable[[Callable[..., int]], Callable[..., int]]


def number(name: str, least: int, help: str, most: int | None = None, **more: Any) -> _Option:
    return click.option(name, type=Count(least, most), metavar="N", help=help, **more)


def flag(name: str, help: str) -> _Option:
    return click.option(name, is_flag=True, help=help)


def column(name: str, help: str, **more: Any) -> _Option:
    return click.option(name, metavar="COLUMN", help=help, **more)


def columns(name: str, help: str) -> _Option:
    return column(name, help, multiple=True)


def out_folder(help: str) -> _Option:
    return click.option("--out", type=PATH, metavar="DIR", help=help)


def reading(command: Callable[..., int]) -> Callable[..., int]:
    """Add the flags of every command that reads a table."""
    flags = (
        click.option(
            "--where",
            multiple=True,
            metavar="COLUMN=LEVEL",
            callback=levels,
            help="Keep only the rows that have this level. Can repeat.",
        ),
        click.option(
            "--sheet", metavar="NAME", help="A workbook's sheet, or an .RData file's frame."
        ),
        click.option(
            "--header",
            type=Count(0, 500),
            metavar="LINE",
            help="The line that names the columns, or 0 for none.",
        ),
        click.option(
            "--na", multiple=True, metavar="CODE", help="A code for a missing value. Can repeat."
        ),
        click.option(
            "--decimal",
            type=click.Choice(["point", "comma"]),
            help="The table's decimal mark, where its numbers leave that open.",
        ),
    )
    for option in reversed(flags):
        command = option(command)
    return command


PATH = click.Path(path_type=Path, readable=False)
config = click.argument("config", type=PATH)
out = out_folder("The results folder. Default: results/NAME, after the config.")
seed = number("--seed", 0, "Use this seed instead of the config's.")
replicates = number("--replicates", 1, "Use this many replicates instead of the config's.")
strict = flag("--strict", 'Exit with 1 unless the verdict is "agrees" and every claim holds.')
csv = flag("--csv", "Also write replicates.csv, for R and Stata.")
docx = flag("--docx", "Also write report.docx, for Word.")
