"""Split a series into trend, season and noise. Each needs the others, so this goes in rounds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.networks.checks import Floats
from simstudy.trend.candidates import Candidate, Points, shares
from simstudy.trend.correlation import allow_for_correlation
from simstudy.trend.model_search import Search
from simstudy.trend.noise import read_noise
from simstudy.trend.result import Scale, average
from simstudy.trend.season_search import FEW_TURNS, find_season, possible_cycles
from simstudy.trend.seasons import Season
from simstudy.trend.times import Times

_MOST_FITTED = 2000  # points; a longer series is averaged in bins first
_LEAST_SHARE = 1e-3  # of the evidence, for a candidate to be in the average
# An optimiser can magnify a rounding error into another local minimum. On this grid, a change of
# units gives it the very same input.
_GRID = 2.0**-20


class Split(NamedTuple):
    """Holds a series' trend, season and noise.

    The `members`, the `season` and the `points` are in the units of `scale`.
    """

    members: list[tuple[float, Candidate]]
    season: Season
    scale: Scale
    kept: NDArray[np.bool_]  # the points that are no outliers
    sqrt_weights: Floats
    points: Points
    correlation: float


def split(search: Search, times: Times, t: Floats, y: Floats, period: float | None) -> Split:
    """Fit the trend, season and noise of points that are in order of `t`."""
    cycles = possible_cycles(times, period)
    found = _about(find_season(times, t, y, cycles, bool(period)), search, times, t, y)
    seasons = found.season.cycles
    if period or not seasons or np.ptp(seasons[-1].turns(times)) > FEW_TURNS:
        return found
    # With so few turns, any rise or wave can pass for a season that the trend then has to cancel.
    # So the networks decide whether the longest one is worth its weights.
    longest, kept = found.season.longest(1), found.kept
    adjusted = found.scale.standard(y) - found.season(times, t) + longest(times, t)
    points = found.points._replace(y=_points(t[kept], adjusted[kept], found.sqrt_weights[kept]).y)
    price = longest.coefficients.size * np.log(t.size) / 2  # BIC's, in log evidence
    _, with_season = found.members[0]
    without_season = search(points)[0]
    if without_season.evidence < with_season.evidence - price:
        return found
    shorter = [cycle for cycle in cycles if cycle.length < seasons[-1].length]
    return _about(find_season(times, t, y, shorter), search, times, t, y)


def _about(season: Season, search: Search, times: Times, t: Floats, y: Floats) -> Split:
    """Fit the trend and the noise, starting from a first estimate of the season."""
    adjusted = y - season(times, t)
    kept = ~read_noise(adjusted).outliers
    # The priors suit values of unit variance, without the season and the outliers.
    scale = Scale(float(adjusted[kept].mean()), float(adjusted[kept].std()) or 1.0)
    y, adjusted = scale.standard(y), scale.standard(adjusted)
    # A season that follows the level is only as good as the trend, so it gets a second round.
    follows_level = any(cycle.follows == "the level" for cycle in season.cycles)
    for _ in range(2 if follows_level else 1):
        noise = read_noise(adjusted)
        kept, sqrt_weights = ~noise.outliers, noise.sqrt_weights
        kept[[0, -1]] = False  # one neuron could bend to an end, and so hide that it is wild
        candidates = search(_points(t[kept], adjusted[kept], sqrt_weights[kept]))
        trend = average(_members(candidates), t)
        # A point on a steep stretch may be far from its neighbours, and yet close to the trend.
        kept = ~noise.left_behind(adjusted, trend, noise.outliers & noise.is_wild(adjusted - trend))
        season = season.refitted(
            times.part(kept), t[kept], y[kept], trend[kept], sqrt_weights[kept]
        )
        adjusted = y - season(times, t)
    # Allowing for correlation may smooth away a short surge that the first fit followed. Its points
    # are then outliers, and the correlation, which they raised, is estimated again without them.
    for is_last in False, False, True:
        points = _points(t[kept], adjusted[kept], sqrt_weights[kept])
        counted = points.t.size * (1 - season.coefficients.size / kept.sum())
        retrained, points, correlation = allow_for_correlation(
            search, candidates, points._replace(counted=counted)
        )
        members = _members(retrained)
        trend = average(members, t)
        if is_last:
            break
        marked = noise.left_behind(adjusted, trend, ~kept)
        if not marked[kept].any():
            break
        kept = ~marked
    season = season.refitted(times.part(kept), t[kept], y[kept], trend[kept], sqrt_weights[kept])
    return Split(members, season, scale, kept, sqrt_weights, points, correlation)


def _members(candidates: list[Candidate]) -> list[tuple[float, Candidate]]:
    pairs = zip(shares(candidates), candidates, strict=True)
    likely = [candidate for share, candidate in pairs if share > _LEAST_SHARE]
    return list(zip(shares(likely).tolist(), likely, strict=True))


def _points(t: Floats, y: Floats, sqrt_weights: Floats) -> Points:
    """Prepare points for training: average a long series in bins, and round to `_GRID`."""
    bins = min(t.size, _MOST_FITTED)
    edges, weights = np.arange(bins) * t.size // bins, sqrt_weights**2
    total = np.add.reduceat(weights, edges)
    t, y = (np.add.reduceat(weights * values, edges) / total for values in (t, y))
    t, y, sqrt_weights = (
        np.round(values / _GRID) * _GRID for values in (t, y, np.sqrt(total / total.mean()))
    )
    return Points(t, y, sqrt_weights, float(bins))
