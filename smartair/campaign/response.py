"""The default model: Gaussian processes on the profile itself, from which the distance follows.

The distance folds at the benchmark and hides the sign of every change; the profile is smooth.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from smartair.blocks import Array
from smartair.campaign.features import Features
from smartair.campaign.gaussian import Process
from smartair.campaign.kernel import SumKernel, noise_kinds
from smartair.campaign.model import Belief, Data
from smartair.campaign.noise import mean_length, noise_covariance, regular_part

MOST_SHAPES = 8
FAINTEST = 0.1  # the least variance of a shape that is modelled, over its noise variance
MOST_TUNED = 200  # experiments; tuning takes the cube of their number, and more would hardly change it
NEAR = 2.0  # experiments within this many thresholds show the noise that matters at the boundary


@dataclass(frozen=True)
class Tuning:
    """An offset from the benchmark is a sum of a few shapes, whose scores have independent unit noise."""

    shapes: Array  # (shapes, heights)
    readers: Array  # (heights, shapes), which turn an offset into its scores
    kernel: SumKernel

    @classmethod
    def tuned(cls, features: Features, data: Data) -> "Tuning":
        noise = noise_covariance(data.repeats)
        strengths, readers = linalg.eigh(_signal_covariance(data.offsets, noise), noise)
        shapes = readers.T @ noise
        clear = strengths >= min(FAINTEST, strengths.max())
        largest = np.argsort(-np.sum(shapes**2, axis=1) * strengths * clear)[: min(clear.sum(), MOST_SHAPES)]
        thinned = data.part(slice(None, None, math.ceil(len(data.thetas) / MOST_TUNED)))
        kernel = SumKernel.tuned(features, *_training(features, thinned, readers[:, largest]))
        return cls(shapes[largest], readers[:, largest], kernel)


@dataclass(frozen=True)
class Outlook:
    """A belief at some points, with what it takes to foresee how an experiment would change it."""

    belief: Belief
    thetas: Array
    leverage: Array  # (shapes, points): the share of the belief's variance per unit of a score's variance


class ProfileModel:
    def __init__(self, tuning: Tuning, data: Data) -> None:
        self._kernel, self._shapes = tuning.kernel, tuning.shapes
        self._features, self._overlap = tuning.kernel.features, tuning.shapes @ tuning.shapes.T
        points, scores, kinds = _training(self._features, data, tuning.readers)
        self._process = Process(self._kernel, points, scores, self._kernel.noise_weights @ kinds)

        # Noise adds to every distance, so it moves the boundary. Residuals help the repeats to measure it.
        mean, variance = self._process.moments(points[: len(data.thetas)])
        fitted = mean.T @ self._shapes
        near = np.linalg.norm(fitted, axis=1) < NEAR
        residuals = np.vstack(
            [data.repeats * np.sqrt(1 + 1 / len(data.repeats)), (data.offsets - fitted)[near]]
        )
        absorbed = self._shapes.T * variance[:, near].sum(axis=1) @ self._shapes
        self._freedom = len(residuals) - 1
        self._noise = (residuals.T @ residuals + absorbed) / self._freedom

    def offsets(self, thetas: Array) -> Array:
        """The expected offsets (n, heights) from the benchmark."""
        return self._process.mean(self._features(thetas)).T @ self._shapes

    def distance(self, thetas: Array) -> Array:
        return mean_length(*self._square(self._process.mean(self._features(thetas))))

    def draws(self, anchors: Array, count: int, random: np.random.Generator) -> Callable[[Array], Array]:
        drawn = self._process.draws(self._features(anchors), count, random)
        return lambda thetas: mean_length(*self._square(drawn(self._features(thetas))))

    def belief(self, thetas: Array) -> Belief:
        return self.outlook(thetas).belief

    def outlook(self, thetas: Array) -> Outlook:
        mean, variance = self._process.moments(self._features(thetas))
        square, scatter = self._square(mean)
        square += self._overlap.diagonal() @ variance
        distance = mean_length(square, scatter)
        leverage = 4 * (self._overlap @ mean) ** 2 + 2 * self._overlap**2 @ variance
        doubt = np.sum(leverage * variance, axis=0) + 2 * np.sum(self._noise**2) / self._freedom

        # The square less the noise's part is much like a chi-square, whose cube root is nearly normal
        # (Wilson and Hilferty). A tenth of that part stays in, since it too is uncertain.
        floor = 0.9 * np.trace(self._noise)
        signal, allowed = square - floor, square / distance**2 - floor
        skew = np.minimum(doubt / (9 * signal**2), 0.25)
        margin = (np.cbrt(allowed / signal) - 1 + skew) / np.sqrt(skew)
        spread = np.sqrt(scatter / square) / 2
        return Outlook(
            Belief(distance, np.sqrt(doubt / square) / 2, spread, margin), thetas, leverage / doubt
        )

    def resolved(self, targets: Outlook, candidates: Array) -> Array:
        """The share (targets, candidates) of the doubt at each target that one experiment would remove."""
        points = self._features(candidates)
        measured = self._process.moments(points)[1] + self._kernel.noise_weights[:, :1]
        covariance = self._process.covariance(self._features(targets.thetas), points)
        share: Array = np.einsum("st,stc->tc", targets.leverage, covariance**2 / measured[:, None])
        return share.clip(0, 1)

    def _square(self, scores: Array) -> tuple[Array, Array]:
        """The mean and the variance of a measured squared distance, given the true scores (shapes, ...)."""

        def form(matrix: Array) -> Array:
            value: Array = np.sum(scores * np.tensordot(matrix, scores, 1), axis=0)
            return value

        along = form(self._shapes @ self._noise @ self._shapes.T)
        return form(self._overlap) + np.trace(self._noise), 4 * along + 2 * np.sum(self._noise**2)


def _signal_covariance(offsets: Array, noise: Array) -> Array:
    """How the true offsets vary: a covariance that is smooth along the heights, moved towards the data."""
    sample = offsets.T @ offsets / len(offsets)
    signal = regular_part(sample, np.sqrt(noise.diagonal()), noise)
    for _ in range(2):  # steps of expectation-maximisation; many more would end at the noisy sample
        gain = np.linalg.solve(signal + noise, signal).T
        signal = gain @ sample @ gain.T + gain @ noise
    return signal


def _training(features: Features, data: Data, readers: Array) -> tuple[Array, Array, Array]:
    """Points, scores and kinds of noise. A benchmark of known terrain is one more point, with no offset."""
    points, scores = features(data.thetas), readers.T @ data.offsets.T
    kinds = noise_kinds(len(points), len(data.repeats))
    if features.benchmark is None:
        return points, scores, kinds[:, :-1]
    return np.vstack([points, features.benchmark]), np.pad(scores, ((0, 0), (0, 1))), kinds
