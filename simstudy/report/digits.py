"""Show as many digits as the Monte Carlo error supports."""

import math
from collections.abc import Sequence
from dataclasses import replace

from simstudy.report.content import NOTHING, CellText, Value
from simstudy.stats.estimate import Estimate

_MOST_DIGITS = 8
_NUDGE = 1 + 4e-15  # more than the error of a sum, and less than any digit that is shown


def with_errors(estimates: Sequence[Estimate], fixed: int | None = None) -> list[CellText]:
    """Round a measure's estimates and their MCSEs for a table.

    Each MCSE gets two significant digits, or one if that lets all the decimal points line up. If
    `fixed` is given, all have that many decimals, except that an MCSE that would show as 0 gets
    more.
    """
    if fixed is not None:
        return [_with_decimals(one, fixed) for one in estimates]
    estimates = [  # an MCSE this small is rounding error
        replace(one, mcse=0.0) if one.mcse < 1e-14 * abs(one.value) else one for one in estimates
    ]
    own = [_decimals(one) for one in estimates]
    known = [decimals for decimals in own if decimals is not None]
    common = min(known) if known and max(known) - min(known) <= 1 else None
    return [
        _with_error(
            one, common if common is not None and (mine is not None or one.is_share) else mine
        )
        for one, mine in zip(estimates, own, strict=True)
    ]


def _with_decimals(one: Estimate, decimals: int) -> CellText:
    if math.isnan(one.value):
        return NOTHING
    own = max(decimals, -_exponent(one.mcse)) if 0 < one.mcse < 0.5 * 10**-decimals else decimals
    return Value(
        rounded(one.value, decimals), NOTHING if math.isnan(one.mcse) else rounded(one.mcse, own)
    )


def _exponent(number: float) -> int:
    return math.floor(math.log10(abs(number)))


def _decimals(one: Estimate) -> int | None:
    """Return the decimals that give the MCSE two significant digits, or None without an MCSE."""
    if not one.mcse > 0:
        return None
    decimals = 1 - _exponent(float(f"{one.mcse:.1e}") if one.mcse < 1e308 else one.mcse)
    return min(decimals, _MOST_DIGITS - 1 - _exponent(one.value)) if one.value else decimals


def _with_error(one: Estimate, decimals: int | None) -> CellText:
    if math.isnan(one.value):
        return NOTHING
    if decimals is None or math.isnan(one.mcse):
        return Value(plain(one.value), plain(one.mcse))
    size = max(abs(one.value), one.mcse)
    if size and not 1e-4 <= size < 1e7:
        digits = max(0, decimals + _exponent(one.value)) if one.value else 0
        return Value(_scientific(one.value, digits), _scientific(one.mcse, 1))
    return Value(rounded(one.value, decimals), rounded(one.mcse, decimals))


def rounded(number: float, decimals: int) -> str:
    """Write a number to `decimals` places, with a half rounded away from zero.

    That holds even if floating-point error has left the number just short of the half.
    """
    return f"{round(number * _NUDGE, decimals):z.{max(decimals, 0)}f}"


def _scientific(number: float, decimals: int) -> str:
    mantissa, exponent = f"{number * _NUDGE:z.{decimals}e}".split("e")
    return f"{mantissa}e{int(exponent)}"


def plain(number: float, digits: int = 5) -> str:
    """Write a whole number below 1e9 in full, and any other to `digits` significant digits."""
    if math.isnan(number):
        return NOTHING
    return str(int(number)) if number % 1 == 0 and abs(number) < 1e9 else f"{number:z.{digits}g}"


def p_value(number: float) -> str:
    if math.isnan(number):
        return NOTHING
    return "<0.001" if number < 0.001 else rounded(number, 3)
