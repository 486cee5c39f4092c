"""Gaussian-process regression of several independent outputs on the same points."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy import linalg, optimize
from scipy.linalg import blas, lapack
from scipy.spatial import distance

from smartair.blocks import Array

JITTER = 1e-11  # raises a Gram matrix's diagonal, so that rounding cannot swamp a tiny noise


class Kernel(Protocol):
    def __call__(self, left: Array, right: Array) -> Array:
        """Prior covariances (outputs, left, right)."""

    def times(self, left: Array, right: Array, vectors: Array) -> Array:
        """Those covariances times vectors (outputs, right, k), which can be quicker than forming them."""

    def variance(self, points: Array) -> Array:
        """Prior variances (outputs, points)."""


class Process:
    """The posterior, given values and their noise variances, each (outputs, points)."""

    def __init__(self, kernel: Kernel, points: Array, values: Array, noise: Array) -> None:
        self.kernel, self.points = kernel, points
        gram = kernel(points, points) + noise[:, :, None] * np.eye(len(points))
        self.whitener: Array = np.array([lapack.dtrtri(_root(each), lower=True)[0] for each in gram])
        self.weights: Array = self.whitener.mT @ (self.whitener @ values[:, :, None])

    def mean(self, points: Array) -> Array:
        return self.kernel.times(points, self.points, self.weights)[:, :, 0]

    def moments(self, points: Array) -> tuple[Array, Array]:
        """Means and variances (outputs, points), without the noise."""
        cross, prior = self.kernel(points, self.points), self.kernel.variance(points)
        # A triangular product takes half the time of a full one.
        whitened = (blas.dtrmm(1, a.T, b.T, trans_a=True) for a, b in zip(self.whitener, cross, strict=True))
        variance = prior - [np.einsum("nm,nm->m", each, each) for each in whitened]
        return (cross @ self.weights)[:, :, 0], np.maximum(variance, 1e-12 * prior)

    def covariance(self, left: Array, right: Array) -> Array:
        explained = self.kernel(left, self.points) @ self.whitener.mT
        return self.kernel(left, right) - explained @ (self.whitener @ self.kernel(self.points, right))

    def draws(self, anchors: Array, count: int, random: np.random.Generator) -> Callable[[Array], Array]:
        """Functions drawn from the posterior, exact at the anchors: points -> (outputs, points, count)."""
        variances, axes = np.linalg.eigh(self.covariance(anchors, anchors))
        scales = np.sqrt(variances.clip(0)) / (variances + 1e-6 * variances[:, -1:])
        on_anchors = axes @ (scales[:, :, None] * random.standard_normal((*scales.shape, count)))
        explained = self.whitener.mT @ (self.whitener @ self.kernel.times(self.points, anchors, on_anchors))
        weights = np.concatenate([self.weights - explained, on_anchors], axis=1)
        return lambda points: self.kernel(points, np.vstack([self.points, anchors])) @ weights


def surprise(gram: Array, values: Array) -> tuple[float, Array]:
    """The negative log likelihood of one output, and its gradient with respect to the Gram matrix."""
    root = _root(gram)
    lower = lapack.dpotri(root, lower=True)[0]
    precision = lower + lower.T
    np.fill_diagonal(precision, lower.diagonal())
    weights = precision @ values
    cost = float(values @ weights / 2 + np.log(root.diagonal()).sum())
    return cost, (precision - np.outer(weights, weights)) / 2


def most_probable(
    cost: Callable[[Array], tuple[float, Array]], mean: Array, root: Array, steps: int
) -> Array:
    """The posterior mode of parameters whose prior is `mean + root @ standard normal`."""

    def posterior(standard: Array) -> tuple[float, Array]:
        value, gradient = cost(mean + root @ standard)
        return value + float(standard @ standard) / 2, root.T @ gradient + standard

    start = np.zeros(root.shape[1])
    options = {"maxfun": steps, "ftol": 1e-4}
    found = optimize.minimize(posterior, start, jac=True, bounds=optimize.Bounds(-6, 6), options=options)
    mode: Array = mean + root @ found.x
    return mode


def _root(gram: Array) -> Array:
    raised = gram.copy()
    np.fill_diagonal(raised, gram.diagonal() * (1 + JITTER))
    root: Array = linalg.cholesky(raised, lower=True, overwrite_a=True, check_finite=False)
    return root


def squared_gaps(left: Array, right: Array) -> Array:
    gaps: Array = distance.cdist(left, right, "sqeuclidean")
    return gaps


def stretch_gradient(points: Array, by_squared_gap: Array) -> Array:
    """The gradient with respect to each axis's log length, from that with respect to the squared gaps."""
    spread = by_squared_gap.sum(axis=1) @ points**2 - np.sum(points * (by_squared_gap @ points), axis=0)
    gradient: Array = -4 * spread
    return gradient
