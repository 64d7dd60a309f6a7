"""Find a series' seasons, and fit them as sums of harmonics."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.legendre import legvander

from simstudy.errors import option
from simstudy.networks import checks
from simstudy.networks.checks import Floats
from simstudy.trend.noise import robust_sd
from simstudy.trend.times import Times, seconds

_DAY, _YEAR = 86400.0, 365.2425 * 86400
_MOST_HARMONICS = 12
_FEWEST_CYCLES = 1.9  # two, but for a missing point
_DOUBT = 5.0  # added to BIC's penalty on having a season at all
_MOST_USED = 30_000  # points
_PHASES = 48


@dataclass(frozen=True)
class Cycle:
    """A season's `length` is in the times' own numbers, or in months, which are unequal."""

    name: str
    length: float
    in_months: bool = False
    harmonics: int = 0
    grows: bool = False

    def turns(self, times: Times) -> Floats:
        if times.dates is None:
            return times.numbers / self.length
        months = times.dates.astype("M8[M]").astype(np.float64) if self.in_months else None
        return (seconds(times.dates) if months is None else months) / self.length

    def waves(self, times: Times) -> Floats:
        angles = np.multiply.outer(self.turns(times) % 1, np.arange(1, self.harmonics + 1))
        return np.exp(2j * np.pi * angles).view(np.float64)  # each cosine, then its sine

    def levels(self, times: Times) -> Floats:
        """The waves' means over the phases that occur, as only weekdays may."""
        phase = np.round(self.turns(times) % 1 * _PHASES).astype(int) % _PHASES
        return np.average(self.waves(times), axis=0, weights=1 / np.bincount(phase)[phase])

    def design(self, times: Times, t: Floats, levels: Floats) -> Floats:
        waves = self.waves(times) - levels
        return np.hstack([waves, waves * t[:, None]]) if self.grows else waves


@dataclass(frozen=True)
class Season:
    """The sum of the `cycles`. Here `t` is always the time scaled to within [−1, 1]."""

    cycles: list[Cycle]
    levels: list[Floats]
    coefficients: Floats

    def design(self, times: Times, t: Floats) -> Floats:
        pairs = zip(self.cycles, self.levels, strict=True)
        return np.hstack([np.empty((t.size, 0)), *(one.design(times, t, at) for one, at in pairs)])

    def __call__(self, times: Times, t: Floats) -> Floats:
        blocks = np.array_split(np.arange(t.size), 1 + t.size // _MOST_USED)
        return np.concatenate(
            [self.design(times.part(k), t[k]) @ self.coefficients for k in blocks]
        )

    def refitted(self, times: Times, t: Floats, detrended: Floats) -> "Season":
        if not self.cycles:
            return self
        rows = _sample(t.size)
        design = self.design(times.part(rows), t[rows])
        return replace(self, coefficients=_solve(design, detrended[rows])[0])


def possible_cycles(times: Times, period: float | None) -> list[Cycle]:
    """The seasons that these times could show, each with as many harmonics as they resolve."""
    if period is not None and not checks.positive(option("period"), period, or_zero=True):
        return []
    distinct = np.unique(times.numbers)
    step = float(np.quantile(np.diff(distinct), 0.5, method="lower"))
    if times.dates is None:
        decimal_years = distinct[0] >= 1000 and distinct[-1] < 2500 and step < 0.6
        cycles = [Cycle("yearly", 1)] if decimal_years else []
        own = Cycle(f"{period or 0:g}-unit", period or 1)
    else:
        months = np.unique(times.dates.astype("M8[M]")).size
        if monthly := months == distinct.size and step > 27.9 * _DAY:
            step = round(12 * step / _YEAR)
        calendar = [Cycle("daily", _DAY), Cycle("weekly", 7 * _DAY), Cycle("yearly", _YEAR)]
        cycles = [Cycle("yearly", 12, in_months=True)] if monthly else calendar
        own = Cycle(f"{period or 0:g}-step", (period or 1) * step, monthly)
    possible = []
    for cycle in [own] if period else cycles:
        steps, turns = cycle.length / step, np.ptp(cycle.turns(times)) + step / cycle.length
        harmonics = min(int(steps / 2 + 0.05), _MOST_HARMONICS, max(1, distinct.size // 4))
        if cycle.name == "weekly" and not period:
            harmonics = min(harmonics, 6)  # the seventh is the daily cycle
        if harmonics and turns >= _FEWEST_CYCLES:
            possible.append(replace(cycle, harmonics=harmonics))
        elif period:
            raise ValueError(
                f"{option('period')} must cover two steps of time and fit into the series twice, "
                f"but {period:g} covers {steps:.3g} and fits {turns:.3g} times"
            )
    return possible


def find_season(times: Times, t: Floats, y: Floats, period: float | None) -> Season:
    """Choose harmonics by BIC, beside a polynomial that is too stiff to follow the season."""
    cycles = possible_cycles(times, period)
    if not cycles:
        return Season([], [], np.empty(0))
    rows = _sample(t.size)
    times, t, y = times.part(rows), t[rows], y[rows]
    turns = min(np.ptp(cycle.turns(times)) for cycle in cycles)
    smooth = legvander(2 * (t - t.min()) / np.ptp(t) - 1, int(max(2, min(turns, 20, t.size / 8))))
    levels = [cycle.levels(times) for cycle in cycles]
    largest = Season(cycles, levels, np.empty(0)).design(times, t)
    y, residual = _tamed(np.hstack([smooth, largest]), y)
    # Slow noise has power at a season's frequency too. Whitening keeps it from passing for one.
    lag = max(0.0, residual[1:] @ residual[:-1] / (residual @ residual + 1e-300))
    columns = np.column_stack([smooth, largest, largest * t[:, None], y])
    columns = columns[1:] - lag * columns[:-1]
    factor = np.asarray(np.linalg.qr(columns, mode="r"))  # the same least squares, in few rows
    firsts = smooth.shape[1] + np.cumsum([0, *(2 * cycle.harmonics for cycle in cycles)])

    def bic(choice: list[Cycle]) -> float:
        used = list(range(smooth.shape[1]))
        for first, cycle in zip(firsts, choice, strict=False):
            for start in [first, first + largest.shape[1]][: 1 + cycle.grows]:
                used += range(start, start + 2 * cycle.harmonics)
        solution, rank = _solve(factor[:, used], factor[:, -1])
        loss = np.sum((factor[:, used] @ solution - factor[:, -1]) ** 2) + 1e-20
        if (spare := len(columns) - rank - 1) < 2:
            return np.inf
        doubt = _DOUBT * sum(bool(cycle.harmonics) + cycle.grows for cycle in choice)
        return float(len(columns) * np.log(loss) + rank * (np.log(t.size) + rank / spare) + doubt)

    for i, full in enumerate(cycles.copy()):
        sizes = range(1 if period else 0, full.harmonics + 1)
        options = [replace(full, harmonics=k, grows=g) for k in sizes for g in (False, True)]
        cycles = min(([*cycles[:i], one, *cycles[i + 1 :]] for one in options), key=bic)
    cycles = [cycle for cycle in cycles if cycle.harmonics]
    season = Season(cycles, [cycle.levels(times) for cycle in cycles], np.empty(0))
    solution = _solve(np.hstack([smooth, season.design(times, t)]), y)[0]
    return replace(season, coefficients=solution[smooth.shape[1] :])


def _tamed(design: Floats, y: Floats) -> tuple[Floats, Floats]:
    """`y` with wild points pulled in to three SDs of its regression, and the residuals."""
    low, high = np.quantile(y, [0.05, 0.95])
    if high > low:
        y = np.clip(y, low - 3 * (high - low), high + 3 * (high - low))
    weights = np.ones(y.size)
    for _ in range(8):  # Huber's regression
        weighted = design.T * weights
        inverse = np.linalg.pinv(weighted @ design, 1e-10, hermitian=True)
        fitted = design @ (inverse @ (weighted @ y))
        limit = 3 * robust_sd(y - fitted) + 1e-12
        weights = limit / np.maximum(np.abs(y - fitted), limit)
    tamed = fitted + weights * (y - fitted)
    return tamed, tamed - fitted


def _solve(design: Floats, y: Floats) -> tuple[Floats, int]:
    # Waves that the times barely resolve would get huge coefficients.
    solution, _, rank, _ = np.linalg.lstsq(design, y, rcond=1e-3)
    return np.asarray(solution, np.float64), int(rank)


def _sample(size: int) -> np.typing.NDArray[np.intp]:
    """Rows at random, since evenly spaced ones could keep step with a season."""
    return np.sort(np.random.default_rng(0).permutation(size)[:_MOST_USED])
