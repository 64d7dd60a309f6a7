"""`simstudy fit` estimates the trend of a series in a file."""

from pathlib import Path
from typing import Any

from simstudy.cli.console import notify, with_flags
from simstudy.cli.options import table_name
from simstudy.core.errors import InputError, printable
from simstudy.readers.read import read_table
from simstudy.readers.selection import selected
from simstudy.store import files
from simstudy.store.simulation import refuse_study_folder
from simstudy.trend.series import series_of


def fit_file(
    file: Path,
    time: tuple[str, ...],
    value: str | None,
    out: Path | None,
    decimal: str | None,
    dates: str | None,
    where: dict[str, list[str]] | None,
    sheet: str | None,
    header: int | None,
    na: tuple[str, ...],
    ignore: tuple[str, ...],
    **settings: Any,
) -> int:
    """Read a series, fit its trend, print a summary and write the table and plots."""
    out = out or Path("results", f"{table_name(file)}-trend")
    if file.resolve() == (out / "trend.csv").resolve():
        raise InputError(f"{file} would be overwritten. Choose another folder with --out")
    refuse_study_folder(out)
    table = read_table(file, decimal, sheet=sheet, header=header, na=na)
    table = selected([table], where or {}, ignore)
    series = series_of(table, time, value, dates, ignore)

    from simstudy.trend import fit_trend, output

    for line in [*table.notes, *output.what_was_read(series, file)]:
        print(printable(with_flags(line)), flush=True)
    try:
        trend = fit_trend(series.time, series.value, **settings)
    except ValueError as error:
        raise InputError(f"{file}: {error}") from None
    print(with_flags("\n".join(output.what_was_chosen(series, trend))))
    files.publish(out, output.files(series, trend), notify, files.TREND)
    notify(f"Wrote trend.csv, trend.png and trend.pdf in {out}")
    return 0
