"""An exponential that runs in vector registers, to within a rounding error of NumPy's."""

import math

import numpy as np

from simstudy.networks.checks import Floats
from simstudy.networks.compiled import entry_point, helper

# Beyond this the logistic is 0 or 1 to 150 places, and a product of two exps is still normal.
EXPONENT_LIMIT = 350.0
_LN2_HIGH = float(np.float32(math.log(2)))  # short, so that its whole multiples are exact
_LN2_LOW = -1.904654299957768e-09  # ln 2 − _LN2_HIGH
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the low bits
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13, -1, -1))


@helper
def exp(x: float) -> float:
    """exp(x) = 2^k exp(r), with a polynomial for exp(r). LLVM vectorises this, but not np.exp."""
    x = -EXPONENT_LIMIT if x < -EXPONENT_LIMIT else x
    x = EXPONENT_LIMIT if x > EXPONENT_LIMIT else x
    shifted = x * (1 / math.log(2)) + _ROUNDER
    k = shifted - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    polynomial = _TAYLOR[0]
    for coefficient in _TAYLOR[1:]:
        polynomial = polynomial * r + coefficient
    power_bits = (np.float64(shifted).view(np.int64) + 1023) << 52
    return polynomial * np.int64(power_bits).view(np.float64)


@entry_point("(f8[::1], f8)")
def exp_above(values: Floats, floor: float) -> None:
    """In place: the exponential of each value above `floor`, and 0 for the rest."""
    for k in range(values.size):
        result = exp(values[k])
        values[k] = result if values[k] > floor else 0.0
