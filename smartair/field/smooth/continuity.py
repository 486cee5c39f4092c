"""Tying the velocity's components together, by observing that its divergence is small."""

import numpy as np

from smartair.blocks import Array
from smartair.field.smooth.covariance import gram
from smartair.field.smooth.posterior import Mean, Posterior, scatter, solve

POINTS, SLACK, DIFFERENCE = 500, 0.2, 0.01
MOST_SURPRISE = 2.0  # χ² per point; flows that obey continuity give about 1 or less


class Continuity:
    """Gathers each component's share of the divergence, while that component's factor is at hand."""

    def __init__(self, posterior: Posterior) -> None:
        self._kernel, self._x = posterior.kernel, posterior.x
        self._points = scatter(self._kernel, POINTS, 0.25, 0, np.random.default_rng(0))[0]
        self._divergence, self._covariance = np.zeros(POINTS), np.zeros((POINTS, POINTS))
        self._centres: list[Array] = []
        self._gains: dict[int, Array] = {}

    def add(self, c: int, axis: int, factor: Array, weights: Array) -> None:
        self._centres += [self._points + step * np.eye(3)[axis] for step in (DIFFERENCE, -DIFFERENCE)]
        ahead, behind, pools = (self._kernel.embed(x).of([c]) for x in (*self._centres[-2:], self._x))
        to_pools, mixed = gram(*ahead, *pools)[0], gram(*ahead, *behind)[0]
        to_pools -= gram(*behind, *pools)[0]
        self._gains[c] = solve(factor, to_pools.T)
        self._divergence += to_pools @ weights
        self._covariance += (gram(*ahead, *ahead) + gram(*behind, *behind))[0] - mixed - mixed.T
        self._covariance -= to_pools @ self._gains[c]

    def imposed_on(self, mean: Mean) -> Mean:
        slack = np.diag(SLACK**2 * self._covariance.diagonal() + 1e-10)
        pull = -np.linalg.solve(self._covariance + slack, self._divergence)
        if -pull @ self._divergence > MOST_SURPRISE * POINTS:  # the data show that it does not hold
            return mean
        extra, weights = np.zeros((len(mean.weights), len(self._gains), 2 * POINTS)), mean.weights.copy()
        for k, (c, gain) in enumerate(self._gains.items()):
            weights[c] -= gain @ pull
            extra[c, k] = np.r_[pull, -pull]
        weights = np.c_[weights, extra.reshape(len(weights), -1)]
        return Mean(self._kernel, np.concatenate([self._x, *self._centres]), weights, mean.channels)
