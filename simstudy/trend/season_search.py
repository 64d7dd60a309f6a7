"""Find which seasons a series has.

Training networks for every choice of season would be too slow, so this is a linear regression on
each cycle's harmonics and a stand-in for the trend, with AR(1) noise. BIC chooses each cycle's
number of harmonics, where 0 drops it, and its form: of fixed size, or following time or the level.
"""

from dataclasses import replace
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from simstudy.core.errors import option
from simstudy.networks import checks
from simstudy.networks.checks import Floats
from simstudy.trend.seasons import Cycle, Season, least_squares, sample_rows
from simstudy.trend.spread import robust_sd, spread
from simstudy.trend.stand_ins import StandIn, stand_ins
from simstudy.trend.times import DAY, YEAR, Times

_MOST_HARMONICS = 12
_FEWEST_CYCLES = 1.9  # two, but for a missing point
FEW_TURNS = 6  # with no more than these, the networks decide whether there is a season
# A season with most of its sum of squares in this many turns must also show without them.
_SURGE_TURNS, _MOSTLY = 3, 2 / 3
_SEASON_PENALTY = 5.0  # added to BIC for having a season at all, and for its changing


class _Model(NamedTuple):
    """Describes one regression: its noise, its trend and its seasons."""

    autocorrelation: float
    trend: StandIn
    cycles: list[Cycle]


def possible_cycles(times: Times, period: float | None) -> list[Cycle]:
    """The seasons that these times could show, each with as many harmonics as they resolve."""
    if period is not None and not checks.positive(option("period"), period, or_zero=True):
        return []
    distinct = np.unique(times.numbers)
    step = float(np.quantile(np.diff(distinct), 0.5, method="lower"))
    if times.dates is None:
        decimal_years = distinct[0] >= 1000 and distinct[-1] < 2500 and step < 0.6
        cycles = [Cycle("yearly", 1)] if decimal_years else []
        given = Cycle(f"{period or 0:g}-unit", period or 1)
    else:
        months = np.unique(times.dates.astype("M8[M]")).size
        monthly = months == distinct.size and step > 27.9 * DAY
        if monthly:  # then steps are counted in months
            step = round(12 * step / YEAR)
        calendar = [Cycle("daily", DAY), Cycle("weekly", 7 * DAY), Cycle("yearly", YEAR)]
        cycles = [Cycle("yearly", 12, in_months=True)] if monthly else calendar
        given = Cycle(f"{period or 0:g}-step", (period or 1) * step, monthly)
    possible = []
    for cycle in [given] if period else cycles:
        steps, turns = cycle.length / step, np.ptp(cycle.turns(times)) + step / cycle.length
        # A wave needs two steps, give or take rounding, and a harmonic four distinct times.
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


def find_season(
    times: Times, t: Floats, y: Floats, cycles: list[Cycle], is_given: bool = False
) -> Season:
    """Find the `cycles` that the series has, leaving out any that only one stretch of it shows.

    A season that follows the level can be large in a surge and nothing elsewhere, and so fit the
    surge's own shape and noise.
    """
    season = _best_season(times, t, y, cycles, is_given)
    if is_given:
        return season
    for index, cycle in enumerate(season.cycles):
        count = len(season.cycles) - index  # this cycle and the longer ones
        effect = season.longest(count)(times, t) - season.longest(count - 1)(times, t)
        turn = (cycle.turns(times) - cycle.turns(times).min()).astype(int)
        sizes = np.bincount(turn, effect**2)  # the cycle's sum of squares in each turn
        strongest = np.argsort(sizes)[-_SURGE_TURNS:]
        rest = ~np.isin(turn, strongest)
        if np.unique(turn).size <= FEW_TURNS or sizes[strongest].sum() < _MOSTLY * sizes.sum():
            continue
        shown = _best_season(times.part(rest), t[rest], y[rest], cycles, False).cycles
        if cycle.name not in [other.name for other in shown]:
            return find_season(times, t, y, [other for other in cycles if other.name != cycle.name])
    return season


def _best_season(times: Times, t: Floats, y: Floats, cycles: list[Cycle], is_given: bool) -> Season:
    """Choose among the `cycles` and their forms by BIC. The points are in order of `t`."""
    if not cycles:
        return Season([], [], np.empty(0))
    rows = sample_rows(t.size)
    times, t, y = times.part(rows), t[rows], _clipped(y[rows])
    forms = [
        [
            cycle,
            replace(cycle, follows="time"),
            replace(cycle, follows="the level", course=cycle.running_mean(times, t, y)),
        ]
        for cycle in cycles
    ]
    fits = _Regressions(times, t, y, forms)
    # In turn, as all together would be too many: a cycle's form, and then the trend and the noise.
    autocorrelation, trend = fits.autocorrelations[0], fits.middling
    fewest = 1 if is_given else 0  # harmonics
    for _, i in product(range(2), range(len(cycles))):  # two passes over the cycles
        sizes = range(fewest, forms[i][0].harmonics + 1)
        finalists = []
        for form in forms[i]:
            choices = [[*cycles[:i], replace(form, harmonics=k), *cycles[i + 1 :]] for k in sizes]
            best = fits.best([autocorrelation], [trend], choices)
            finalists += [*choices[:2], best.cycles]  # the two smallest, and the best
        autocorrelation, trend, cycles = fits.best(fits.autocorrelations, fits.trends, finalists)
    cycles = [cycle for cycle in cycles if cycle.harmonics]
    season = Season(cycles, [cycle.centres(times) for cycle in cycles], np.empty(0))
    return replace(season, coefficients=fits.coefficients(trend, season.design(times, t)))


class _Regressions:
    """Scores choices of season, by regressing `y` on them and on a stand-in for the trend."""

    def __init__(self, times: Times, t: Floats, y: Floats, forms: list[list[Cycle]]) -> None:
        # A cycle's waves, and then its waves times each thing that they may follow.
        blocks = {}
        for form in chain(*forms):
            design = form.design(times, t, form.centres(times))
            blocks[form.name, form.follows] = design[:, -2 * form.harmonics :]
        waves = [block for (_, follows), block in blocks.items() if not follows]
        turns = min(np.ptp(fixed.turns(times)) for fixed, *_ in forms)
        first_harmonics = np.hstack([block[:, :2] for block in waves])
        self._smooth, self.trends = stand_ins(t, y, turns, first_harmonics)
        self.middling = self.trends[len(self.trends) // 2]
        growing = [block for (_, follows), block in blocks.items() if follows == "the level"]
        design = np.hstack([self._smooth[:, self.middling.columns], *waves, *growing])
        self._y, residual, self._sqrt_weights = _tamed(design, y)
        firsts = np.cumsum([self._smooth.shape[1], *(block.shape[1] for block in blocks.values())])
        self._firsts = dict(zip(blocks, firsts, strict=False))  # each block's first column
        # Slow noise has power at a season's frequency too, and whitening keeps it from passing for
        # one. The residuals understate its correlation.
        least = max(0.0, float(residual[1:] @ residual[:-1] / (residual @ residual + 1e-300)))
        self.autocorrelations = [least, (1 + least) / 2, 1.0]
        columns = np.column_stack([self._smooth, *blocks.values(), self._y])
        self._factors = {
            autocorrelation: self._factor(columns, autocorrelation)
            for autocorrelation in self.autocorrelations
        }

    def _factor(self, columns: Floats, autocorrelation: float) -> Floats:
        """Whiten the columns, and reduce them by QR to few rows with the same least squares."""
        whitened = (columns[1:] - autocorrelation * columns[:-1]) * self._sqrt_weights[1:, None]
        factor = np.asarray(np.linalg.qr(whitened, mode="r"))
        # Whitening shrinks smooth columns, which must not drop out of the rank beside the waves.
        sizes, smooth = np.linalg.norm(factor, axis=0) + 1e-9, self._smooth.shape[1]
        factor[:, :smooth] *= sizes[smooth] / sizes[:smooth]
        return factor

    def best(
        self, autocorrelations: list[float], trends: list[StandIn], seasons: list[list[Cycle]]
    ) -> _Model:
        """Find the combination of these that has the least BIC."""
        return min(map(_Model._make, product(autocorrelations, trends, seasons)), key=self._bic)

    def _bic(self, model: _Model) -> float:
        autocorrelation, trend, cycles = model
        used, penalty, points = trend.columns.copy(), trend.penalty, self._y.size - 1
        for cycle in cycles:
            for follows in sorted({"", cycle.follows}):
                first = self._firsts[cycle.name, follows]
                used += range(first, first + 2 * cycle.harmonics)
                if cycle.harmonics:
                    penalty += _SEASON_PENALTY
        factor = self._factors[autocorrelation]
        solution, rank = least_squares(factor[:, used], factor[:, -1])
        loss = np.sum((factor[:, used] @ solution - factor[:, -1]) ** 2) + 1e-20
        if (spare := points - rank - 1) < 2:
            return np.inf
        # The term rank² / spare corrects for a short series.
        return float(points * np.log(loss) + rank * (np.log(points) + rank / spare) + penalty)

    def coefficients(self, trend: StandIn, waves: Floats) -> Floats:
        design = np.hstack([self._smooth[:, trend.columns], waves]) * self._sqrt_weights[:, None]
        return least_squares(design, self._y * self._sqrt_weights)[0][len(trend.columns) :]


def _clipped(y: Floats) -> Floats:
    """Pull in the values that are beyond the middle 90% by over three times its width."""
    low, high = np.quantile(y, [0.05, 0.95])
    return np.clip(y, low - 3 * (high - low), high + 3 * (high - low)) if high > low else y


def _tamed(design: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """Pull wild points in to three local SDs of the regression.

    Returns the new `y`, its standardised residuals and the inverse relative SDs.
    """
    weights, sqrt_weights = np.ones(y.size), np.ones(y.size)
    shrinkage = y.size / max(1, y.size - design.shape[1])  # of the residuals, by so many columns
    for _ in range(8):  # Huber's regression
        weighted = design.T * weights * sqrt_weights**2
        inverse = np.linalg.pinv(weighted @ design, 1e-10, hermitian=True)
        fitted = design @ (inverse @ (weighted @ y))
        sqrt_weights = 1 / spread(np.pad(np.diff(y - fitted), (1, 0), "edge"))
        residual = sqrt_weights * (y - fitted)
        limit = 3 * robust_sd(residual) * shrinkage + 1e-12
        weights = limit / np.maximum(np.abs(residual), limit)
    return fitted + weights * (y - fitted), weights * residual, sqrt_weights
