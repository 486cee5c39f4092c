"""The default model: Gaussian processes on the profile itself, from which the distance follows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from smartair.campaign.features import O, Features, SumKernel, matern, matern_slope
from smartair.campaign.gaussian import Process, most_probable, squared_gaps, stretch_gradient, surprise
from smartair.campaign.model import Belief
from smartair.campaign.noise import mean_length, noise_covariance, regular_part
from smartair.campaign.terrain import Array


@dataclass(frozen=True)
class Tuning:
    shapes: Array  # (outputs, heights)
    readers: Array  # (heights, outputs)
    kernel: SumKernel
    noises: Array


def directions(covariance, offsets):
    sample = offsets.T @ offsets / len(offsets)
    signal = regular_part(sample, np.sqrt(np.diag(covariance)), covariance)
    for _ in range(O.get("em", 2)):
        gain = linalg.solve(signal + covariance, signal, assume_a="pos").T
        signal = gain @ sample @ gain.T + signal - gain @ signal
    strengths, readers = linalg.eigh(signal, covariance)
    count = np.clip(np.sum(strengths > O.get("weak", 0.1)), 1, O.get("K", 6))
    return strengths[::-1][:count], readers[:, ::-1][:, :count]


def training(features, repeats, thetas, offsets):
    points, sizes = features(thetas), np.sum(offsets**2, axis=1)
    noises = np.array([np.ones(len(sizes)), sizes / max(sizes.mean(), 1e-9), np.zeros(len(sizes))])
    if features.benchmark is None:
        return points, offsets, noises
    return (
        np.vstack([points, features.benchmark]),
        np.vstack([offsets, 0 * offsets[0]]),
        np.c_[noises, [1 / len(repeats), 0, 1]],
    )


def tune(features, repeats, thetas, offsets, covariance=None):
    if covariance is None:
        covariance = noise_covariance(repeats.T @ repeats, len(repeats) - 1)
    strengths, readers = directions(covariance, offsets)
    points, values, noises = training(features, repeats, thetas, offsets)
    scores, terms = (values @ readers).T, features.terms
    K, M, n = len(strengths), len(terms) + 1, len(points)
    parts = np.ones((M, n, n))
    curved = [(m, t.columns) for m, t in enumerate(terms, 1) if t.curved]
    for m, t in enumerate(terms, 1):
        parts[m] = points[:, t.columns] @ points[:, t.columns].T
    stretched = np.concatenate([np.arange(points.shape[1])[c] for _, c in curved])
    shares = [
        1 if features.benchmark is None else O.get("c", 0.01),
        *(t.share for t in terms),
        1,
        O.get("far", 0.001),
        O.get("doubt", 1e-4),
    ]
    mean = np.log(np.outer(strengths.clip(0.05), shares))
    mean[:, M] = 0
    shared, own = np.full(M + 3, O.get("shared", 1.5)), np.full(M + 3, O.get("own", 1.2))
    shared[M], own[M] = 0.1, O.get("nown", 0.2)
    shared[-1] = O.get("dsd", 4)
    level = np.ones(M + 3)
    level[M] = 0
    cov = np.kron(np.ones((K, K)), np.diag(shared**2)) + np.kron(
        np.eye(K), np.diag(own**2) + np.outer(level, level) * O.get("level", 0.5)
    )
    root = np.linalg.cholesky(
        linalg.block_diag(
            cov,
            *(O.get("lc", 0.5) ** 2 + O.get("lo", 0.6) ** 2 * np.eye(c.stop - c.start) for _, c in curved),
        )
    )
    mean = np.r_[mean.ravel(), np.full(len(stretched), np.log(O.get("len", 1.5)))]

    def unpack(logs):
        lengths = np.ones(points.shape[1])
        lengths[stretched] = np.exp(logs[K * (M + 3) :])
        return np.exp(logs[: K * (M + 3)]).reshape(K, -1), lengths

    def cost(logs):
        amplitudes, lengths = unpack(logs)
        scaled = points / lengths
        gaps = [squared_gaps(scaled[:, c], scaled[:, c]) for _, c in curved]
        for (m, _), gap in zip(curved, gaps):
            parts[m] = matern(gap)
        flat = parts.reshape(M, -1)
        grams = amplitudes[:, :M] @ flat
        grams[:, :: n + 1] += amplitudes[:, M:] @ noises
        costs, slopes = zip(*map(surprise, grams.reshape(K, n, n), scores))
        slopes = np.reshape(slopes, (K, -1))
        by_amplitude = amplitudes * np.c_[slopes @ flat.T, slopes[:, :: n + 1] @ noises.T]
        by_length = [
            stretch_gradient(scaled[:, c], (amplitudes[:, m] @ slopes).reshape(n, n) * matern_slope(gap))
            for (m, c), gap in zip(curved, gaps)
        ]
        return sum(costs), np.concatenate([by_amplitude.ravel(), *by_length])

    best = most_probable(cost, mean, root, O.get("steps", 25))

    def make(logs):
        amplitudes, lengths = unpack(logs)
        return Tuning(
            (covariance @ readers).T, readers, SumKernel(terms, amplitudes[:, :M], lengths), amplitudes[:, M:]
        )

    if "hook" in O:
        O["hook"] = (cost, mean, root, best, make)
    return make(best)


class ProfileModel:
    def __init__(self, tuning, features, repeats, thetas, offsets):
        self._features, self._shapes = features, tuning.shapes
        self._noise = tuning.noises[:, :1]
        points, values, noises = training(features, repeats, thetas, offsets)
        self._process = Process(tuning.kernel, points, (values @ tuning.readers).T, tuning.noises @ noises)
        mean, variance = self._process.moments(points[: len(thetas)])
        near = np.linalg.norm(mean.T @ self._shapes, axis=1) < O.get("near", 2)
        residuals = (offsets - mean.T @ self._shapes)[near]
        scatter = (
            repeats.T @ repeats * (1 + O.get("tail", 1) / len(repeats))
            + residuals.T @ residuals
            + self._shapes.T * variance[:, near].sum(axis=1) @ self._shapes
        )
        self.scatter, self.freedom = scatter, len(repeats) - 1 + near.sum()
        self._covariance = scatter / self.freedom
        self._overlap = self._shapes @ self._shapes.T

    def offsets(self, thetas):
        return self._process.mean(self._features(thetas)).T @ self._shapes

    def distance(self, thetas):
        return mean_length(*self._square(self._process.mean(self._features(thetas))))

    def draws(self, anchors, count, random):
        drawn = self._process.draws(self._features(anchors), count, random)
        return lambda thetas: mean_length(*self._square(drawn(self._features(thetas))))

    def _square(self, scores):
        """The mean and variance of a measured squared distance."""
        noise = self._covariance

        def form(matrix):
            return np.sum(scores * np.tensordot(matrix, scores, 1), axis=0)

        return form(self._overlap) + np.trace(noise), 4 * form(
            self._shapes @ noise @ self._shapes.T
        ) + 2 * np.sum(noise**2)

    def belief(self, thetas):
        return self._belief(*self._process.moments(self._features(thetas)))[0]

    def _belief(self, mean, variance):
        square, scatter = self._square(mean)
        square = square + np.diag(self._overlap) @ variance
        leverage = 4 * (self._overlap @ mean) ** 2 + 2 * self._overlap**2 @ variance
        doubt = np.sum(leverage * variance, axis=0) + 2 * np.sum(self._covariance**2) / self.freedom
        distance = mean_length(square, scatter)
        floor = np.trace(self._covariance)
        signal, allowed = square - floor, square / distance**2 - floor
        signal, allowed = signal + 0.1 * floor, allowed + 0.1 * floor
        skew = doubt / (9 * signal**2)
        skew = np.minimum(skew, 0.25)
        margin = (np.cbrt(allowed / signal) - 1 + skew) / np.sqrt(skew)
        return Belief(
            distance, np.sqrt(doubt / square) / 2, np.sqrt(square - distance**2), margin
        ), leverage / doubt

    def next_experiment(self, pool, goal, random):
        points = self._features(pool)
        mean, variance = self._process.moments(points)
        belief, leverage = self._belief(mean, variance)
        chance = np.exp(-(belief.margin**2) / 2) + 1e-12 if goal == "equivalence" else np.ones(len(pool))
        targets = random.choice(len(pool), 192, p=chance / chance.sum())
        candidates = np.r_[targets[:64], random.choice(len(pool), 128)]
        covariance = self._process.covariance(points[targets], points[candidates])
        resolved = np.einsum(
            "kt,ktc->tc",
            leverage[:, targets],
            covariance**2 / (variance[:, candidates] + self._noise)[:, None],
        ).clip(0, 1)
        if goal == "equivalence":
            gain = (
                np.arcsin(resolved)
                * np.exp(-(belief.margin[targets, None] ** 2) / (1 + resolved / 2))
                / chance[targets, None]
            )
        else:
            gain = resolved * belief.error[targets, None] ** 2
        return pool[candidates[gain.sum(axis=0).argmax()]]
