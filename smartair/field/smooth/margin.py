"""The factor on a field's errors that allows for the kernel being learned, and never quite right."""

import numpy as np
from scipy.linalg import lapack

from smartair.blocks import Array
from smartair.field.smooth.pools import partition
from smartair.field.smooth.posterior import Posterior

SETTLED, EARLY = 1.2, 0.85
FIRST_LOOK = (8.0, 5.5, 10.0)  # sizes of path by which a line, a plane or a box shows its main features
UNLEARNED = 3.8  # sizes of path before which the kernel is still much like its prior, and cautious enough
LEFT_OUT = 8  # neighbouring pools at a time


def looks(path: Array, span: Array) -> float:
    """The length of the path, in first looks at the region. Jumps count for little."""
    length = np.minimum(np.linalg.norm(np.diff(path, axis=0), axis=1), 0.1).sum()
    return float(length / FIRST_LOOK[np.count_nonzero(span) - 1])


def error_margin(posterior: Posterior, y: Array, explored: float) -> float:
    """Nothing in the samples tells of a feature that the path missed, so a short path earns less trust."""
    length = explored * FIRST_LOOK[np.count_nonzero(posterior.kernel.span) - 1]
    early = EARLY / (1 + explored**4) / (1 + (UNLEARNED / max(length, 0.1)) ** 12)
    # The power is under a half, as the kernel was learned from the very pools that are left out.
    return float((SETTLED + early) * _cross_validated(posterior, y) ** 0.3)


def _cross_validated(posterior: Posterior, y: Array) -> float:
    """The actual over the stated variance of the field, where groups of pools are left out and predicted."""
    label = partition(posterior.x, np.ones(len(y)), max(2, len(y) // LEFT_OUT))
    total = weight = 3.0  # a prior that the two agree
    for c in range(y.shape[1]):
        whitener = lapack.dtrtri(posterior.factor(c), lower=True, overwrite_c=True)[0]
        pull = whitener.T @ (whitener @ y[:, c])
        for rows in (np.flatnonzero(label == group) for group in range(label.max() + 1)):
            covariance = np.linalg.inv(whitener[:, rows].T @ whitener[:, rows])
            missed, noise = covariance @ pull[rows], posterior.noise[c, rows]
            stated = covariance.diagonal() - noise
            telling = stated / covariance.diagonal() ** 2  # a miss says little where noise explains it
            total, weight = total + np.mean(telling * (missed**2 - noise)), weight + np.mean(telling * stated)
    return float(max(total / weight, 0.2))
