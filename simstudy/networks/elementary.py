"""Compute exp and logit from +, −, × and ÷ alone, to within a few rounding errors of NumPy's.

NumPy and the C library pick their code by the processor, and so round differently on each.
"""

import math

import numpy as np

from simstudy.networks.checks import Floats
from simstudy.networks.compiled import entry_point, helper

# Beyond this the logistic is 0 or 1 to 150 places, and a product of two exps is still normal.
EXPONENT_LIMIT = 350.0
_LN2_HIGH = float(np.float32(math.log(2)))  # short, so that its whole multiples are exact
_LN2_LOW = -1.904654299957768e-09  # ln 2 − _LN2_HIGH
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the low bits
_TAYLOR = tuple(1 / math.factorial(power) for power in range(14))
_ARTANH = tuple(2 / power for power in range(21, 0, -2))


@helper
def exp(x: float) -> float:
    """exp(x) = 2^k exp(r), with a polynomial for exp(r). LLVM vectorises this, but not np.exp."""
    x = -EXPONENT_LIMIT if x < -EXPONENT_LIMIT else x
    x = EXPONENT_LIMIT if x > EXPONENT_LIMIT else x
    shifted = x * (1 / math.log(2)) + _ROUNDER
    k = shifted - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    # Estrin's scheme, whose terms do not wait for each other as Horner's do.
    c, r2 = _TAYLOR, r * r
    r4 = r2 * r2
    low = c[2] + c[3] * r + (c[4] + c[5] * r) * r2
    middle = c[6] + c[7] * r + (c[8] + c[9] * r) * r2
    high = c[10] + c[11] * r + (c[12] + c[13] * r) * r2
    polynomial = 1 + (r + r2 * (low + r4 * (middle + r4 * high)))
    # A float is 2^k if its exponent field, which starts at bit 52, holds k + 1023.
    power_bits = (np.float64(shifted).view(np.int64) + 1023) << 52
    return polynomial * np.int64(power_bits).view(np.float64)


@entry_point("(f8[::1], f8)")
def exp_above(values: Floats, floor: float) -> None:
    """In place: the exponential of each value above `floor`, and 0 for the rest."""
    for k in range(values.size):
        result = exp(values[k])
        values[k] = result if values[k] > floor else 0.0


@entry_point("(f8[::1],)")
def logit(values: Floats) -> None:
    """In place: log(u/(1 − u)). The odds are 2^k r, and log r = 2 artanh((r − 1)/(r + 1))."""
    for i in range(values.size):
        r, k = math.frexp(values[i] / (1 - values[i]))
        if r < math.sqrt(0.5):
            r, k = 2 * r, k - 1
        s, series = (r - 1) / (r + 1), 0.0
        for coefficient in _ARTANH:
            series = series * (s * s) + coefficient
        values[i] = k * _LN2_HIGH + (k * _LN2_LOW + s * series)
