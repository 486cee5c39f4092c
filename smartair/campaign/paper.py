"""The paper's learners: a noisy Gaussian process on the distance, and three ways to choose with it.

The paper names these without their formulas; docs/methods/study.md says what is reconstructed.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from smartair.blocks import Array
from smartair.campaign.gaussian import Process, most_probable, squared_gaps, stretch_gradient, surprise
from smartair.campaign.model import Belief, Data

NODES = 128  # of the quadrature over each input


@dataclass(frozen=True)
class DistanceKernel:
    """A constant and a squared exponential, with the noise of the distances that they were tuned to."""

    constant: float
    signal: float
    noise: float
    lengths: Array

    @classmethod
    def tuned(cls, data: Data, spreads: Array) -> "DistanceKernel":
        """The likeliest kernel, under priors wide enough only to keep it finite."""
        distances = data.distances
        size = max(float(np.mean((distances - 1) ** 2)), 0.01)
        centred = data.thetas - data.thetas.mean(axis=0)

        def cost(logs: Array) -> tuple[float, Array]:
            signal, noise, points = np.exp(logs[0]), np.exp(logs[1]), centred / np.exp(logs[2:])
            smooth = signal * np.exp(-squared_gaps(points, points) / 2)
            value, slope = surprise(4 * size + smooth + noise * np.eye(len(points)), distances - 1)
            stretch = stretch_gradient(points, -slope * smooth / 2)
            return value, np.r_[np.sum(slope * smooth), noise * np.trace(slope), stretch]

        mean = np.log(np.r_[size, 0.02, spreads * np.sqrt(len(spreads))])
        best = np.exp(most_probable(cost, mean, np.diag(np.r_[3, 2, np.ones(len(spreads))]), steps=60))
        return cls(4 * size, best[0], best[1], best[2:])

    def __call__(self, left: Array, right: Array) -> Array:
        gaps = squared_gaps(left / self.lengths, right / self.lengths)
        return self.constant + self.signal * np.exp(-gaps[None] / 2)

    def times(self, left: Array, right: Array, vectors: Array) -> Array:
        return self(left, right) @ vectors

    def variance(self, points: Array) -> Array:
        return np.full((1, len(points)), self.constant + self.signal)


class DistanceModel:
    """A Gaussian process on the paper's performance function, the distance less the threshold."""

    def __init__(self, kernel: DistanceKernel, data: Data) -> None:
        self._kernel, self._thetas = kernel, data.thetas
        performance = data.distances[None] - 1
        self._process = Process(kernel, data.thetas, performance, np.full_like(performance, kernel.noise))

    def belief(self, thetas: Array) -> Belief:
        (mean,), (variance,) = self._process.moments(thetas)
        error = np.sqrt(variance)
        return Belief(mean + 1, error, np.full(len(mean), np.sqrt(self._kernel.noise)), -mean / error)

    def distance(self, thetas: Array) -> Array:
        distance: Array = self._process.mean(thetas)[0] + 1
        return distance

    def draws(self, anchors: Array, count: int, random: np.random.Generator) -> Callable[[Array], Array]:
        drawn = self._process.draws(anchors, count, random)
        return lambda thetas: drawn(thetas)[0] + 1

    def noisy_u(self, pool: Array) -> Array:
        """Highest where the side of the boundary is least certain."""
        return -abs(self.belief(pool).margin)

    def noisy_eigf(self, pool: Array) -> Array:
        """The expected squared change from the nearest experiment, whose value is denoised."""
        belief, neighbour = self.belief(pool), self.distance(self._nearest(pool))
        return (belief.distance - neighbour) ** 2 + belief.error**2

    def music(self, pool: Array) -> Array:
        """EIGF on each main effect, weighted by its Sobol' index and by the step along its input."""
        nearest = self._nearest(pool)
        nodes = np.quantile(pool, (np.arange(NODES) + 0.5) / NODES, axis=0)
        score = np.zeros(len(pool))
        for axis, (mean, variance) in enumerate(self._main_effects(nodes)):
            here, there, grid = pool[:, axis], nearest[:, axis], nodes[:, axis]
            change = np.interp(here, grid, mean) - np.interp(there, grid, mean)
            step = abs(here - there) / grid.std()
            score += mean.var() * step * (change**2 + np.interp(here, grid, variance))
        return score

    def _main_effects(self, nodes: Array) -> list[tuple[Array, Array]]:
        """For each input, the mean and variance at its nodes of the process averaged over the others."""
        kernel, process = self._kernel, self._process
        grid, points = (nodes / kernel.lengths).T[:, :, None], (self._thetas / kernel.lengths).T[:, None]
        to_points = np.exp(-((grid - points) ** 2) / 2)
        averaged = to_points.mean(axis=1)
        twice_averaged = np.exp(-((grid - grid.mT) ** 2) / 2).mean(axis=(1, 2))
        effects = []
        for axis, along in enumerate(to_points):
            cross = kernel.constant + kernel.signal * along * np.delete(averaged, axis, axis=0).prod(axis=0)
            prior = kernel.constant + kernel.signal * np.delete(twice_averaged, axis).prod()
            explained = np.sum((cross @ process.whitener[0].T) ** 2, axis=1)
            effects.append((cross @ process.weights[0, :, 0], np.maximum(prior - explained, 0)))
        return effects

    def _nearest(self, pool: Array) -> Array:
        """The inputs of the experiment that is nearest to each point."""
        spread = pool.std(axis=0)
        nearest: Array = self._thetas[squared_gaps(pool / spread, self._thetas / spread).argmin(axis=1)]
        return nearest


LEARNING_FUNCTIONS = {
    "noisy-u": DistanceModel.noisy_u,
    "noisy-eigf": DistanceModel.noisy_eigf,
    "music": DistanceModel.music,
}
