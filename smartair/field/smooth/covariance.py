"""The kernel's inner loops, and linear algebra that never holds the GIL.

A set of places is given as each term's coordinates (term, 3, n) and amplitudes (channel, term, n).
"""

import numpy as np

from smartair.blocks import Array
from smartair.compiled import kernel


@kernel(fastmath=True)
def _shape(r2: float) -> tuple[float, float]:
    """A heavy-tailed Matérn 3/2 that needs no exponential, and its derivative by r²."""
    r = np.sqrt(r2)
    q = 1 / (1 + r / 4)
    q2 = q * q
    q8 = (q2 * q2) * (q2 * q2)
    return q8 * (1 + 2 * r * q), -2.25 * q8 * q2


@kernel(fastmath=True)
def _correlations(one: Array, others: Array, out: Array) -> None:
    z0, z1, z2, y0, y1, y2 = one[0], one[1], one[2], others[0], others[1], others[2]
    for j in range(len(out)):
        out[j] = _shape((z0 - y0[j]) ** 2 + (z1 - y1[j]) ** 2 + (z2 - y2[j]) ** 2)[0]


@kernel(fastmath=True)
def gram(z: Array, a: Array, y: Array, b: Array) -> Array:
    """The covariance (channel, n, m) between two sets of places."""
    m = y.shape[2]
    out, k = np.empty((len(a), z.shape[2], m)), np.empty(m)
    for i in range(z.shape[2]):
        out[:, i] = 1
        for t in range(len(z)):
            _correlations(z[t, :, i], y[t], k)
            for c in range(len(a)):
                mine, theirs, row = a[c, t, i], b[c, t], out[c, i]
                for j in range(m):
                    row[j] += mine * theirs[j] * k[j]
    return out


@kernel(fastmath=True)
def superpose(z: Array, a: Array, y: Array, b: Array) -> Array:
    """(n, channel): the sums over the second set of `gram` less its constant, without forming it."""
    out, k = np.zeros((z.shape[2], len(a))), np.empty(y.shape[2])
    for t in range(len(z)):
        for i in range(z.shape[2]):
            _correlations(z[t, :, i], y[t], k)
            for c in range(len(a)):
                total, theirs = 0.0, b[c, t]
                for j in range(len(k)):
                    total += theirs[j] * k[j]
                out[i, c] += a[c, t, i] * total
    return out


@kernel(fastmath=True)
def gram_gradient(z: Array, a: Array, weight: Array) -> tuple[Array, Array]:
    """The gradient of sum(weight × gram) / 2, for a symmetric weight, by z and by log a."""
    n = z.shape[2]
    dz, da, k, slope, pull = np.zeros_like(z), np.zeros_like(a), np.empty(n), np.empty(n), np.empty(n)
    for i in range(n):
        for t in range(len(z)):
            z0, z1, z2, y0, y1, y2 = z[t, 0, i], z[t, 1, i], z[t, 2, i], z[t, 0], z[t, 1], z[t, 2]
            for j in range(n):
                k[j], slope[j] = _shape((z0 - y0[j]) ** 2 + (z1 - y1[j]) ** 2 + (z2 - y2[j]) ** 2)
                pull[j] = 0
            for c in range(len(a)):
                total, mine, theirs, row = 0.0, a[c, t, i], a[c, t], weight[c, i]
                for j in range(n):
                    e = row[j] * mine * theirs[j]
                    total += e * k[j]
                    pull[j] += e * slope[j]
                da[c, t, i] = total
            for axis in range(3):
                total, own, other = 0.0, z[t, axis, i], z[t, axis]
                for j in range(n):
                    total += pull[j] * (own - other[j])
                dz[t, axis, i] = 2 * total
    return dz, da


def whitener(matrix: Array) -> Array:
    """The inverse of the Cholesky factor of each matrix in a stack, built by halves from matrix products."""
    out = np.zeros_like(matrix)
    half = matrix.shape[-1] // 2
    if half < 16:
        return np.asarray(np.linalg.inv(np.linalg.cholesky(matrix)))
    out[..., :half, :half] = first = whitener(matrix[..., :half, :half])
    below = matrix[..., half:, :half] @ first.mT
    out[..., half:, half:] = second = whitener(matrix[..., half:, half:] - below @ below.mT)
    out[..., half:, :half] = -second @ (below @ first)
    return out
