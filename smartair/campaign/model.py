"""What a study asks of a model. Distances are in thresholds, so that 1 bounds the equivalence region."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from smartair.blocks import Array


def in_blocks(thetas: Array) -> list[Array]:
    """Pieces that are small enough for a model's covariances to stay in the cache."""
    return np.array_split(thetas, 1 + len(thetas) // 256)


@dataclass(frozen=True)
class Data:
    """What a model learns from. Profiles are given as offsets from the mean of the benchmark."""

    repeats: Array  # (repeats, heights)
    thetas: Array  # (experiments, d)
    offsets: Array  # (experiments, heights)

    def part(self, chosen: slice) -> "Data":
        return Data(self.repeats, self.thetas[chosen], self.offsets[chosen])

    @property
    def distances(self) -> Array:
        distances: Array = np.linalg.norm(self.offsets, axis=1)
        return distances


@dataclass(frozen=True)
class Belief:
    """About the expected distance at each of some points."""

    distance: Array
    error: Array  # its standard error
    scatter: Array  # the standard deviation of one measured distance about it
    margin: Array  # standard errors by which it is under the threshold


class Model(Protocol):
    def belief(self, thetas: Array) -> Belief: ...

    def distance(self, thetas: Array) -> Array:
        """The distance of the posterior mean, which is quicker than a belief."""

    def draws(self, anchors: Array, count: int, random: np.random.Generator) -> Callable[[Array], Array]:
        """Expected distances drawn from the posterior: thetas -> (thetas, count)."""
