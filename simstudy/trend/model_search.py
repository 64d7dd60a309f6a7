"""Look for the networks with the most evidence, from Giordano's (IG) starts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from simstudy.networks.checks import Floats
from simstudy.networks.initialise import giordano
from simstudy.networks.train import train
from simstudy.trend.candidates import ABSENT, INTERCEPT, SLOPE, Candidate, Points, trained
from simstudy.trend.even import EvenNetwork, even_network

# Prior SDs, for time in [−1, 1] and values of unit variance, of each kind of neuron's a, c and b.
# A gentle neuron must be tall to bend much.
_KINDS = np.array([[2.0, 15.0, 2.0], [10.0, 2.0, 10.0], [35.0, 4.0, 35.0]])
# Without biases all neurons turn at 0, so a bend elsewhere takes tall ones that nearly cancel.
_UNBIASED_KINDS = np.array([[35.0, 3000.0, ABSENT]])
_PATIENCE = 3  # sizes that are tried beyond the best so far, or one fewer once m is above this
_WHITE = 0.25  # the residuals' autocorrelation, below which the search may stop
_ROUNDS = 6  # of adding, dropping and replacing neurons
_DRAWS = 60  # IG's h, for a neuron that is added
# Differences in log evidence.
_WORTH_A_ROUND = 0.2
_HOPELESS = 8.0  # below the best
_SAME_MODE, _SAME_LINE = 0.1, 1e-3  # within which two networks, or two lines, count as one


@dataclass(frozen=True)
class Search:
    """Searches over network sizes. Call it with points to get candidates, best first.

    A size of 0 stands for a constant and a line.
    """

    sizes: list[int]
    starts: int
    biases: bool
    optimiser: str
    rng: Generator

    def __call__(self, points: Points) -> list[Candidate]:
        found: list[Candidate] = []
        for m in self.sizes:
            parent = next((network for network in found if network.m == m - 1), None)
            found = _distinct([*found, *self._of_size(m, parent, points)])
            # Correlated residuals may hold more of the trend, though the last neurons found little.
            residual = points.sqrt_weights * (points.y - found[0](points.t))
            is_white = residual[1:] @ residual[:-1] < _WHITE * (residual @ residual)
            patience = _PATIENCE - 1 if m > _PATIENCE else _PATIENCE
            if is_white and m >= found[0].m + patience:
                break
        return _ranked([*self._improved(found, points), *self.even(points)])

    def again(self, found: list[Candidate], points: Points, afresh: bool) -> list[Candidate]:
        """Retrain the candidates on changed points and, if `afresh`, search around the new best."""
        free = [network for network in found if not isinstance(network, EvenNetwork)]
        found = _distinct([trained(network.weights, network.prior, points) for network in free])
        found = self._improved(found, points) if afresh else found
        return _ranked([*found, *self.even(points)])

    def even(self, points: Points) -> list[Candidate]:
        """Fit the evenly spaced networks, best first. A given m, or no biases, allows none."""
        sizes = self.sizes[1:] if 0 in self.sizes else []
        networks = (even_network(m, paired, points) for m in sizes for paired in (False, True))
        return _ranked(network for network in networks if not network.is_cyclic)

    @property
    def _kinds(self) -> Floats:
        return _KINDS if self.biases else _UNBIASED_KINDS

    def _of_size(self, m: int, parent: Candidate | None, points: Points) -> Iterator[Candidate]:
        """Yield networks of m neurons: in turn from IG, and by adding a neuron to `parent`."""
        if m == 0:
            for slope in (ABSENT, SLOPE):
                yield trained(np.zeros(2), np.array([INTERCEPT, slope]), points)
            return
        for attempt in range(self.starts):
            if parent and attempt % 2 == 1:
                yield self._grown(parent, points)
            else:
                kind = self._kinds[(m + attempt // 2) % len(self._kinds)]  # each has its turn
                kinds = np.tile(kind, (m, 1))
                yield self._settled(self._start(m, points.t, points.y), kinds, points)

    def _improved(self, found: list[Candidate], points: Points) -> list[Candidate]:
        """Retrain the best network, and add, drop and replace its neurons, while that pays."""
        for _ in range(_ROUNDS):
            best = found[0]
            tries = [self._without(best, j, points) for j in range(best.m)]
            parents = tries + [best] * self.starts
            tries += [self._grown(parent, points) for parent in parents]
            tries.append(self._settled(best.weights, self._likeliest_kinds(best.weights), points))
            found = _distinct([*found, *(network for network in tries if network.m in self.sizes)])
            if found[0].evidence < best.evidence + _WORTH_A_ROUND:
                break
        return found

    def _without(self, network: Candidate, j: int, points: Points) -> Candidate:
        gone = j + network.m * np.arange(3)  # the places of neuron j's a, c and b
        return trained(np.delete(network.weights, gone), np.delete(network.prior, gone), points)

    def _grown(self, parent: Candidate, points: Points) -> Candidate:
        """Add a neuron that starts from the parent's residuals, and train the whole network."""
        # Each draws its own stretch of time, or all would find the same large feature.
        length = int(points.t.size * self.rng.choice([0.15, 0.4, 1]))
        first = np.clip(self.rng.integers(points.t.size) - length // 2, 0, points.t.size - length)
        t, y = points.t[first : first + length], points.y[first : first + length]
        if t.size < 6 or t[0] == t[-1]:
            t, y = points.t, points.y
        new = self._start(1, t, y - parent(t), _DRAWS)[:3]
        new[1] = 0.05 * np.sign(new[1])  # the parent's fit stands, and training finds the height
        neurons = np.column_stack([parent.weights[:-2].reshape(3, -1), new])
        start = np.append(neurons, parent.weights[-2:])
        return self._settled(start, self._likeliest_kinds(start), points)

    def _settled(self, start: Floats, kinds: Floats, points: Points) -> Candidate:
        """Train it, and again if some neuron has become more like another kind."""
        line = [INTERCEPT, SLOPE] if self.biases else [ABSENT, ABSENT]
        first = trained(start, np.append(kinds.T, line), points)
        if np.array_equal(likeliest := self._likeliest_kinds(first.weights), kinds):
            return first
        second = trained(first.weights, np.append(likeliest.T, line), points)
        return second if second.evidence > first.evidence else first

    def _likeliest_kinds(self, weights: Floats) -> Floats:
        """Give each neuron the prior SDs under which its weights have the greatest density."""
        neurons = weights[:-2].reshape(3, -1).T[:, None]
        costs = (neurons / self._kinds) ** 2 / 2 + np.log(self._kinds)
        return self._kinds[costs.sum(axis=2).argmin(axis=1)]

    def _start(self, m: int, t: Floats, y: Floats, h: int | None = None) -> Floats:
        # Without biases, least squares on a redrawn candidate would give weights near 1e14.
        fallback = "hidden" if self.biases else "all"
        network = giordano(
            self.rng, t, y, m, h=h, biases=self.biases, replace=True, fallback=fallback
        ).network
        if self.optimiser != "lm":
            network = train(network, t, y, self.optimiser).network
        return np.append(network.weights, np.zeros(3 * m + 2 - network.weights.size))


def _ranked(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda network: -network.evidence)


def _distinct(candidates: list[Candidate]) -> list[Candidate]:
    """Keep each size's best candidate and those near the best of all, each mode once."""
    ranked = _ranked(candidates)
    kept: list[Candidate] = []
    for network in ranked:
        gaps = [other.evidence - network.evidence for other in kept if other.m == network.m]
        is_near = network.evidence > ranked[0].evidence - _HOPELESS
        if not gaps or (is_near and min(gaps) > (_SAME_MODE if network.m else _SAME_LINE)):
            kept.append(network)
    return kept
