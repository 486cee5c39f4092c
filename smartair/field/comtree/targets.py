"""The quantities that a tree models."""

import numpy as np

from smartair.blocks import VELOCITY, Array
from smartair.field.region import Region


class Targets:
    """The tree holds each less its `origin`, so that an absolute pressure loses no digits in the moments."""

    def __init__(self, region: Region, names: tuple[str, ...], origin: Array) -> None:
        self.names, self.origin = names, origin
        self.is_velocity = np.isin(names, VELOCITY)
        self._pool = np.maximum(np.eye(len(names)), np.outer(self.is_velocity, self.is_velocity))
        needed = [name if free else None for name, free in zip(VELOCITY, region.free, strict=True)]
        tied = region.solenoidal and all(name in names for name in needed if name)
        # The target that is the velocity along each axis, or -1 where continuity has no say.
        self.components = np.array([names.index(name) if tied and name else -1 for name in needed], np.intp)

    def weights(self, variances: Array) -> Array:
        """Weights that turn squared errors into one share of these variances, from 0 to 1.

        The velocity counts as one vector, so that a component that holds only noise counts for little.
        """
        weights = np.array([1 / pooled if pooled > 0 else 0.0 for pooled in self._pool @ variances])
        return np.asarray(weights / max(1.0, weights @ variances))
