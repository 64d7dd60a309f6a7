"""Model seasons as sums of harmonics. A turn is one pass through a cycle, such as one year."""

from dataclasses import dataclass, field, replace

import numpy as np

from simstudy.networks.checks import Floats
from simstudy.trend.times import Times, seconds

_MOST_USED = 30_000  # points, in a regression or in one block of a design
_PHASES = 48  # the parts into which a cycle is cut, to see which of them have data
_ENDS = np.array([-1.0, 1.0])


@dataclass(frozen=True)
class Cycle:
    """Describes one periodic part of a season, such as the weekly or the yearly one.

    Its `length` is in the times' own numbers, or in months, which are unequal.

    Its size may follow "time" or "the level", whose `course` is then given at some values of `t`.
    """

    name: str
    length: float
    in_months: bool = False
    harmonics: int = 0
    follows: str = ""
    course: tuple[Floats, Floats] = field(default=(_ENDS, _ENDS), compare=False)

    def turns(self, times: Times) -> Floats:
        """Express the times as numbers of cycles."""
        if times.dates is None:
            return times.numbers / self.length
        if self.in_months:
            return times.dates.astype("M8[M]").astype(np.float64) / self.length
        return seconds(times.dates) / self.length

    def waves(self, times: Times) -> Floats:
        angles = np.multiply.outer(self.turns(times) % 1, np.arange(1, self.harmonics + 1))
        return np.exp(2j * np.pi * angles).view(np.float64)  # each cosine, then its sine

    def centres(self, times: Times) -> Floats:
        """Return the waves' means over the phases that occur, which may be only weekdays."""
        phase = np.round(self.turns(times) % 1 * _PHASES).astype(int) % _PHASES
        return np.average(self.waves(times), axis=0, weights=1 / np.bincount(phase)[phase])

    def design(self, times: Times, t: Floats, centres: Floats) -> Floats:
        """Return the centred waves and, if their size changes, those times what it follows."""
        waves = self.waves(times) - centres
        size = np.interp(t, *self.course)[:, None]
        return np.hstack([waves, waves * size]) if self.follows else waves

    def running_mean(self, times: Times, t: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The running mean of `y` over one turn, which the season itself does not move."""
        turns = self.turns(times)
        order = np.argsort(turns, kind="stable")
        turns, sums = turns[order], np.cumulative_sum(y[order], include_initial=True)

        def mean(starts: Floats) -> Floats:
            low, high = np.searchsorted(turns, [starts - 1e-6, starts - 1e-6 + 1])
            return (sums[high] - sums[low]) / np.maximum(high - low, 1)

        # In the first and last half turn there is no whole turn to average, so it is extrapolated.
        inside = np.clip(turns - 0.5, turns[0], max(turns[0], turns[-1] - 1))
        means = np.empty(t.size)
        means[order] = 2 * mean(inside) - mean(2 * inside - (turns - 0.5))
        return t, means


@dataclass(frozen=True)
class Season:
    """The sum of the `cycles`. Here `t` is always the time scaled to within [−1, 1]."""

    cycles: list[Cycle]
    centres: list[Floats]  # the means of each cycle's waves
    coefficients: Floats

    def design(self, times: Times, t: Floats) -> Floats:
        pairs = zip(self.cycles, self.centres, strict=True)
        columns = [cycle.design(times, t, centres) for cycle, centres in pairs]
        return np.hstack([np.empty((t.size, 0)), *columns])

    def __call__(self, times: Times, t: Floats) -> Floats:
        blocks = np.array_split(np.arange(t.size), 1 + t.size // _MOST_USED)
        return np.concatenate(
            [self.design(times.part(k), t[k]) @ self.coefficients for k in blocks]
        )

    def refitted(
        self, times: Times, t: Floats, y: Floats, trend: Floats, sqrt_weights: Floats
    ) -> "Season":
        """Refit the season to the residuals from `trend`, by weighted least squares."""
        if not self.cycles:
            return self
        rows, season = sample_rows(t.size), self
        times, t, y = times.part(rows), t[rows], y[rows]
        trend, sqrt_weights = trend[rows], sqrt_weights[rows]
        levels = [trend] * len(self.cycles)
        for _ in self.cycles:  # a cycle's level includes the longer cycles
            cycles = [
                replace(cycle, course=(t, level)) if cycle.follows == "the level" else cycle
                for cycle, level in zip(self.cycles, levels, strict=True)
            ]
            design = replace(self, cycles=cycles).design(times, t) * sqrt_weights[:, None]
            season = Season(
                cycles, self.centres, least_squares(design, sqrt_weights * (y - trend))[0]
            )
            levels = [trend + season.longest(k)(times, t) for k in range(len(cycles))][::-1]
        return season

    def longest(self, count: int) -> "Season":
        """Keep only the `count` longest cycles, which are stored last."""
        first = len(self.cycles) - count
        # A harmonic has a cosine and a sine, and two more if its size changes.
        skipped = sum(
            (4 if cycle.follows else 2) * cycle.harmonics for cycle in self.cycles[:first]
        )
        return Season(self.cycles[first:], self.centres[first:], self.coefficients[skipped:])


def least_squares(design: Floats, y: Floats) -> tuple[Floats, int]:
    # Waves that the times barely resolve would get huge coefficients.
    solution, _, rank, _ = np.linalg.lstsq(design, y, rcond=1e-3)
    return np.asarray(solution, np.float64), int(rank)


def sample_rows(size: int) -> np.typing.NDArray[np.intp]:
    """Sample a long series' rows at random, as even spacing could keep step with a season."""
    return np.sort(np.random.default_rng(0).permutation(size)[:_MOST_USED])
