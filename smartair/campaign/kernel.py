"""The default learner's kernel: for each output, a weighted sum of terms, with weights learnt from data."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from smartair.blocks import Array
from smartair.campaign.features import Features
from smartair.campaign.gaussian import most_probable, squared_gaps, stretch_gradient, surprise


@dataclass(frozen=True)
class SumKernel:
    features: Features
    weights: Array  # (outputs, terms + 1); the last is a constant's
    lengths: Array  # for each column of the features; 1 where the term is linear
    noise_weights: Array  # (outputs, 2), for the kinds of `noise_kinds`

    @classmethod
    def tuned(cls, features: Features, points: Array, values: Array, noises: Array) -> "SumKernel":
        """The most probable kernel for values (outputs, points) whose noise has a variance of about 1."""
        outputs, count = values.shape
        curved = {index: features.slices[index] for index, term in enumerate(features.terms) if term.curved}
        stretched = np.r_[tuple(curved.values())]
        linear = [points[:, columns] @ points[:, columns].T for columns in features.slices]
        parts = np.array([*linear, np.ones((count, count))]).reshape(len(linear) + 1, -1)

        def kernel_of(logs: Array) -> SumKernel:
            lengths = np.ones(points.shape[1])
            weights, lengths[stretched] = np.split(np.exp(logs), [-len(stretched)])
            weights, noise_weights = np.hsplit(weights.reshape(outputs, -1), [len(parts)])
            return cls(features, weights, lengths, noise_weights)

        def cost(logs: Array) -> tuple[float, Array]:
            kernel, changes = kernel_of(logs), {}
            scaled = points / kernel.lengths
            for index, columns in curved.items():
                gaps = squared_gaps(scaled[:, columns], scaled[:, columns]).ravel()
                parts[index], changes[index] = _matern(gaps), _matern_slope(gaps)
            grams = kernel.weights @ parts
            grams[:, :: count + 1] += kernel.noise_weights @ noises
            costs, each = zip(*map(surprise, grams.reshape(-1, count, count), values), strict=True)
            slopes = np.reshape(each, grams.shape)
            by_weight = kernel.weights * (slopes @ parts.T)
            by_noise = kernel.noise_weights * (slopes[:, :: count + 1] @ noises.T)
            gradient = [np.hstack([by_weight, by_noise]).ravel()]
            for index, columns in curved.items():
                by_gap = kernel.weights[:, index] @ slopes * changes[index]
                gradient.append(stretch_gradient(scaled[:, columns], by_gap.reshape(count, count)))
            return sum(costs), np.concatenate(gradient)

        strengths = np.maximum(np.mean(values**2, axis=1) - 1, 0.1)
        return kernel_of(most_probable(cost, *_prior(features, strengths), steps=25))

    def __call__(self, left: Array, right: Array) -> Array:
        return np.tensordot(self.weights, self._parts(left, right), 1)

    def times(self, left: Array, right: Array, vectors: Array) -> Array:
        by_part = np.tensordot(self._parts(left, right), vectors, (2, 1))
        product: Array = np.einsum("op,plok->olk", self.weights, by_part)
        return product

    def variance(self, points: Array) -> Array:
        parts = np.ones((self.weights.shape[1], len(points)))
        for part, term, columns in zip(parts[:-1], self.features.terms, self.features.slices, strict=True):
            if not term.curved:
                part[:] = np.sum(points[:, columns] ** 2, axis=1)
        return self.weights @ parts

    def _parts(self, left: Array, right: Array) -> Array:
        """The covariances (terms + 1, left, right) that the outputs share, before their weights."""
        left, right = left / self.lengths, right / self.lengths
        parts = np.empty((self.weights.shape[1], len(left), len(right)))
        for part, term, columns in zip(parts[:-1], self.features.terms, self.features.slices, strict=True):
            a, b = left[:, columns], right[:, columns]
            part[:] = _matern(squared_gaps(a, b)) if term.curved else a @ b.T
        parts[-1] = 1
        return parts


def noise_kinds(experiments: int, repeats: int) -> Array:
    """Two kinds of variance (2, experiments + 1) for the experiments and, last, the benchmark.

    They are the noise of a measurement, and the doubt that the benchmark's terrain is the one stated.
    """
    return np.array([[1.0, 0.0]] * experiments + [[1 / repeats, 1.0]]).T


def _prior(features: Features, strengths: Array) -> tuple[Array, Array]:
    """The mean of the log weights and log lengths, and a root of their covariance."""
    constant = 1.0 if features.benchmark is None else 0.1
    shares = np.array([*(term.share for term in features.terms), constant, 1, 0.05])
    noise, doubt = len(shares) - 2, len(shares) - 1
    signal = np.arange(len(shares)) != noise
    weights = np.log(shares) + np.outer(np.log(strengths), signal)

    # A term that matters to one output probably matters to all. The noise is held close to what the
    # repeats showed, or it could swallow a wavy signal and leave the model sure of a flat one.
    common, own = np.where(signal, 2.0, 0.1), np.where(signal, 1.2, 0.1)
    common[doubt] = 4.0
    between, within = np.diag(common**2), np.diag(own**2) + np.outer(signal, signal)
    blocks = [np.kron(np.ones((len(strengths),) * 2), between) + np.kron(np.eye(len(strengths)), within)]
    for term, columns in zip(features.terms, features.slices, strict=True):
        if term.curved:
            blocks.append(0.5**2 + 0.6**2 * np.eye(columns.stop - columns.start))
    root = np.linalg.cholesky(linalg.block_diag(*blocks))
    return np.r_[weights.ravel(), np.full(len(root) - weights.size, np.log(1.5))], root


def _matern(squared_gap: Array) -> Array:
    reach = np.sqrt(5 * squared_gap)
    value: Array = (1 + reach + 5 / 3 * squared_gap) * np.exp(-reach)
    return value


def _matern_slope(squared_gap: Array) -> Array:
    reach = np.sqrt(5 * squared_gap)
    slope: Array = -5 / 6 * (1 + reach) * np.exp(-reach)
    return slope
