"""This module gives the joint Monte Carlo error of estimates whose cells share their data.

An estimate's error is split into what each replicate adds to it, which is its influence value. Two
estimates from the same data sets covary through the replicates that both have, so the error of a
difference, ratio or average is that same combination of influence values. A user's own measure has
no formula for them, and takes its deviations over shared bootstrap resamples in their place.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simstudy.stats.estimate import Floats

RESAMPLES = 200
_FEWEST_RESAMPLES = 5  # that can show a correlation


@dataclass(frozen=True)
class JointError:
    """This is an estimate's Monte Carlo error, in a form that can be added and scaled.

    `parts` has the influence values for each independent series of data sets.
    """

    parts: Mapping[int, Floats]
    is_resampled: bool = False

    @classmethod
    def of_terms(cls, series: int, replicate: Any, terms: Floats, mcse: float) -> "JointError":
        """Make the error of an estimate that rises with the mean of one term for each replicate.

        A term is NaN for a replicate that is not used.
        """
        used = np.isfinite(terms)
        values = np.zeros(1 + int(replicate.max(initial=0)))
        values[replicate[used]] = _scaled_to(terms[used], mcse)
        return cls({series: values})

    @classmethod
    def of_resamples(cls, series: int, draws: Floats, mcse: float) -> "JointError":
        """Make the error of an estimate from its values on the shared bootstrap resamples."""
        used, values = np.isfinite(draws), np.zeros(draws.size)
        if used.sum() < _FEWEST_RESAMPLES:  # then estimates are taken to be fully correlated
            return cls({series: values + mcse / math.sqrt(draws.size)}, is_resampled=True)
        values[used] = _scaled_to(draws[used], mcse)
        return cls({series: values}, is_resampled=True)

    def __add__(self, other: "JointError") -> "JointError":
        parts = {**self.parts, **other.parts}
        for series in self.parts.keys() & other.parts.keys():
            shorter, longer = sorted((self.parts[series], other.parts[series]), key=len)
            parts[series] = longer + np.pad(shorter, (0, longer.size - shorter.size))
        return JointError(parts, self.is_resampled or other.is_resampled)

    def __mul__(self, factor: float) -> "JointError":
        parts = {series: values * factor for series, values in self.parts.items()}
        return JointError(parts, self.is_resampled)

    def __sub__(self, other: "JointError") -> "JointError":
        return self + other * -1

    @property
    def mcse(self) -> float:
        return math.hypot(*(np.linalg.norm(values) for values in self.parts.values()))

    @property
    def skewness(self) -> float:
        """The skewness of the estimate's sampling distribution.

        It is taken as 0 for a bootstrap, since a few hundred resamples cannot show it.
        """
        if self.is_resampled or not (mcse := self.mcse) > 0:
            return 0.0
        return float(sum(((values / mcse) ** 3).sum() for values in self.parts.values()))


def _scaled_to(terms: Floats, mcse: float) -> Floats:
    """Centre the terms, and scale them so that their Euclidean norm is the estimate's MCSE."""
    if not terms.size or terms.min() == terms.max():
        return np.full(terms.size, mcse / math.sqrt(terms.size or 1))
    deviations = terms - terms.mean()
    deviations /= np.abs(deviations).max()
    return deviations * (mcse / np.linalg.norm(deviations))


class Bootstrapped(NamedTuple):
    """This is the value of a user's own measure, with its bootstrap MCSE."""

    value: float
    mcse: float
    replicates: int
    draws: list[float]  # its value on each resample


def bootstrapped(measure: Callable[[Any], float], replicate: Any, planned: int) -> Bootstrapped:
    """Estimate a measure's MCSE by a bootstrap in which cells share their resamples.

    It resamples the replicate numbers from 1 to `planned`. `measure` takes the positions of some
    rows, whose numbers are in `replicate`. A number whose row failed is drawn like any other, and
    adds nothing.
    """
    size, rng = len(replicate), np.random.default_rng(planned)
    if not size:
        return Bootstrapped(math.nan, math.nan, 0, [math.nan] * RESAMPLES)
    position = np.full(planned, -1)  # of each replicate among the rows, or -1 if it failed
    position[replicate - 1] = np.arange(size)
    value, draws = measure(np.arange(size)), np.full(RESAMPLES, np.nan)
    for resample in range(RESAMPLES):
        drawn = position[rng.integers(planned, size=planned)]
        if drawn.max() >= 0:
            draws[resample] = measure(drawn[drawn >= 0])
    known = draws[np.isfinite(draws)]
    mcse = float(np.std(known - known[0], ddof=1)) if size > 1 and known.size > 1 else math.nan
    return Bootstrapped(value, mcse, size, draws.tolist())
