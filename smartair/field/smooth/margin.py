"""The factor on a field's errors that allows for the kernel being learned, and never quite right."""

import numpy as np

from smartair.blocks import Array
from smartair.field.smooth.pools import Pools, partition
from smartair.field.smooth.posterior import Doubt

SETTLED, EARLY = 1.2, 0.85
FIRST_LOOK = (8.0, 5.5, 10.0)  # sizes of path by which a line, a plane or a box shows its main features
UNLEARNED = 3.8  # sizes of path before which the kernel is still much like its prior, and cautious enough
LEFT_OUT = 8  # neighbouring pools at a time


def looks(path: Array, span: Array) -> float:
    """The length of the path, in first looks at the region. Jumps count for little."""
    length = np.minimum(np.linalg.norm(np.diff(path, axis=0), axis=1), 0.1).sum()
    return float(length / FIRST_LOOK[np.count_nonzero(span) - 1])


def error_margin(doubt: Doubt, pools: Pools, channels: int, explored: float) -> float:
    """Nothing in the samples tells of a feature that the path missed, so a short path earns less trust."""
    length = explored * FIRST_LOOK[np.count_nonzero(doubt.kernel.span) - 1]
    early = EARLY / (1 + explored**4) / (1 + (UNLEARNED / max(length, 0.1)) ** 12)
    # The power is under a half, as the kernel was learned from the very pools that are left out.
    return float((SETTLED + early) * _cross_validated(doubt, pools, channels) ** 0.3)


def _cross_validated(doubt: Doubt, pools: Pools, channels: int) -> float:
    """The actual over the stated variance of the field, where groups of pools are left out and predicted."""
    label = partition(pools.x, np.ones(len(pools.x)), max(2, len(pools.x) // LEFT_OUT))
    total = weight = 3.0  # a prior that the two agree
    for c in range(channels):
        whitener = doubt.whitener(c)
        pull = whitener.T @ (whitener @ pools.y[:, c])
        for rows in (np.flatnonzero(label == group) for group in range(label.max() + 1)):
            covariance = np.linalg.inv(whitener[:, rows].T @ whitener[:, rows])
            missed, noise = covariance @ pull[rows], doubt.noise[c, rows]
            stated = covariance.diagonal() - noise
            telling = stated / covariance.diagonal() ** 2  # a miss says little where noise explains it
            total, weight = total + np.mean(telling * (missed**2 - noise)), weight + np.mean(telling * stated)
    return float(max(total / weight, 0.2))
