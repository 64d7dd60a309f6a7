"""How the commands read their flags' values."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import click


class Command(click.Command):
    """Refuses a repeated flag, of which click would keep the last value."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for flag, times in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if times > 1 and isinstance(flag, click.Option) and not flag.multiple:
                names = " or ".join(flag.opts + flag.secondary_opts)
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
    """Each column's levels, from COLUMN=LEVEL."""
    found: dict[str, list[str]] = {}
    for text in texts:
        name, equals, level = text.partition("=")
        if not equals:
            raise click.BadParameter(f'it takes COLUMN=LEVEL, not "{text}".')
        found.setdefault(name.strip(), []).append(level)
    return found or None


def single_levels(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    """One level of each column, from COLUMN=LEVEL."""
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
