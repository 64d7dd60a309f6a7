"""Write numbers as text, for tables, figures and messages.

An estimate gets as many digits as its Monte Carlo error supports. An infinite value is written as
∞, and a missing one as n/a.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from simstudy.stats.estimate import Estimate

NOTHING = "n/a"
_MOST_DIGITS = 8
_NEGLIGIBLE = 1e-14  # an MCSE below this share of its estimate is rounding error
_NEAR_OVERFLOW = 1e308  # rounding a larger float up could make it infinite
_NUDGE = 1 + 4e-15  # more than the error of a sum, and less than any digit that is shown


class Written(NamedTuple):
    """These are the texts of an estimate and of its MCSE, which only a finite estimate has."""

    value: str
    mcse: str = ""


def rounded(number: float, decimals: int) -> str:
    """Write a number to `decimals` places, with a half rounded away from zero.

    That holds even if floating-point error has left the number just short of the half.
    """
    if not math.isfinite(number):
        return _not_finite(number)
    return f"{round(number * _NUDGE, decimals):z.{max(decimals, 0)}f}"


def short(number: float, digits: int = 7) -> str:
    """Write at most `digits` significant digits, with an exponent if very large or very small."""
    if not math.isfinite(number):
        return _not_finite(number)
    mantissa, _, exponent = _scientific(number, digits - 1).partition("e")
    if -4 <= int(exponent) < 6:
        return f"{float(f'{mantissa}e{exponent}'):z.15g}"
    return f"{float(mantissa):.15g}e{exponent}"


def plain(number: float, digits: int = 5) -> str:
    """Write a whole number below 1e9 in full, and any other to `digits` significant digits."""
    return str(int(number)) if abs(number) < 1e9 and number % 1 == 0 else short(number, digits)


def given(number: float) -> str:
    """Write a number that the user gave, such as a target, without the error of arithmetic."""
    return plain(number, 12)


def p_value(number: float, decimals: int = 3) -> str:
    least = 10.0 ** -max(decimals, 1)
    return f"<{rounded(least, max(decimals, 1))}" if number < least else rounded(number, decimals)


def like(number: float, model: str) -> str:
    """Write a number as precisely as `model`, such as a limit beside its estimate."""
    if "e" in model or not model[-1].isdigit():
        return short(number, 4)
    return rounded(number, len(model.partition(".")[2]))


def with_minus(text: str) -> str:
    """Give a written number the true minus sign that a page or a figure needs."""
    return text.replace("-", "−")


def estimated(found: Estimate) -> str:
    """Write an estimate alone, to the digits that its MCSE supports."""
    return with_errors([found])[0].value


def with_errors(estimates: Sequence[Estimate], fixed: int | None = None) -> list[Written]:
    """Round a measure's estimates and their MCSEs for a table.

    Each MCSE gets two significant digits, or one if that lets all the decimal points line up. If
    `fixed` is given, all have that many decimals, except that an MCSE that would show as 0 gets
    more.
    """
    if fixed is not None:
        return [_with_decimals(estimate, fixed) for estimate in estimates]
    estimates = list(map(_without_negligible_mcse, estimates))
    needed = list(map(_decimals, estimates))
    known = [decimals for decimals in needed if decimals is not None]
    can_line_up = bool(known) and max(known) - min(known) <= 1
    written = []
    for estimate, decimals in zip(estimates, needed, strict=True):
        if can_line_up and (decimals is not None or estimate.is_share):
            decimals = min(known)
        written.append(_with_error(estimate, decimals))
    return written


def _without_negligible_mcse(estimate: Estimate) -> Estimate:
    is_negligible = estimate.mcse < _NEGLIGIBLE * abs(estimate.value)
    return replace(estimate, mcse=0.0) if is_negligible else estimate


def _with_decimals(estimate: Estimate, decimals: int) -> Written:
    value, mcse = estimate.value, estimate.mcse
    if not math.isfinite(value):
        return Written(_not_finite(value))
    would_show_as_zero = 0 < mcse < 0.5 * 10**-decimals
    mcse_decimals = max(decimals, -_exponent(mcse)) if would_show_as_zero else decimals
    return Written(rounded(value, decimals), rounded(mcse, mcse_decimals))


def _decimals(estimate: Estimate) -> int | None:
    """Return the decimals that give the MCSE two significant digits, or None without an MCSE."""
    value, mcse = estimate.value, estimate.mcse
    if not (0 < mcse < math.inf and math.isfinite(value)):
        return None
    decimals = 1 - _exponent(float(f"{mcse:.1e}") if mcse < _NEAR_OVERFLOW else mcse)
    return min(decimals, _MOST_DIGITS - 1 - _exponent(value)) if value else decimals


def _with_error(estimate: Estimate, decimals: int | None) -> Written:
    value, mcse = estimate.value, estimate.mcse
    if not math.isfinite(value):
        return Written(_not_finite(value))
    if decimals is None or not math.isfinite(mcse):
        return Written(plain(value), plain(mcse))
    size = max(abs(value), mcse)
    if size and not 1e-4 <= size < 1e7:
        digits = max(0, decimals + _exponent(value)) if value else 0
        return Written(_scientific(value, digits), _scientific(mcse, 1))
    return Written(rounded(value, decimals), rounded(mcse, decimals))


def _exponent(number: float) -> int:
    return math.floor(math.log10(abs(number)))


def _scientific(number: float, decimals: int) -> str:
    nudged = number * _NUDGE if abs(number) < _NEAR_OVERFLOW else number
    mantissa, exponent = f"{nudged:z.{decimals}e}".split("e")
    return f"{mantissa}e{int(exponent)}"


def _not_finite(number: float) -> str:
    if math.isnan(number):
        return NOTHING
    # With a hyphen for its sign, a spreadsheet would take −∞ for a formula.
    return "∞" if number > 0 else "−∞"


def per_cent(share: float) -> str:
    """Write a share in per cent, with digits enough that only the whole is 100%."""
    texts = (plain(100 * share, digits) for digits in range(3, 17))
    return next((text for text in texts if text != "100"), "100") + "%"
