"""Find the place in a table of pressure patterns that, suitably scaled, best matches each measured one."""

import numpy as np

from smartair.blocks import Array
from smartair.compiled import kernel

_STEPS = 20
_LONGEST_STEP = 8.0  # in cells of the table, as is the next
_CONVERGED = 1e-3


@kernel(fastmath=True)
def match(patterns: Array, table: Array, seeds: Array, seed_patterns: Array) -> tuple[Array, Array]:
    """Gauss-Newton from the likest seed. Gives places (n, 2), in cells, and the table's values there.

    `patterns` (n, holes) are finite. The table (size, size, columns) starts with its own patterns.
    `seeds` (m, 2) are places in it, and `seed_patterns` (holes, m) its patterns there as unit vectors.
    """
    count, holes = patterns.shape
    last = len(table) - 1.000001
    places, found = np.empty((count, 2)), np.empty((count, table.shape[2]))
    likeness = np.empty(len(seeds))
    for row in range(count):
        likeness[:] = 0.0
        for hole in range(holes):
            for seed in range(len(seeds)):
                likeness[seed] += patterns[row, hole] * seed_patterns[hole, seed]
        best = 0
        for seed in range(len(seeds)):
            if likeness[seed] > likeness[best]:
                best = seed
        a, b = seeds[best, 0], seeds[best, 1]
        longest, before_a, before_b = _LONGEST_STEP, 0.0, 0.0
        for _ in range(_STEPS):
            step_a, step_b = _step(patterns[row], table, a, b)
            length = max(abs(step_a), abs(step_b))
            if step_a * before_a + step_b * before_b < 0:  # the last step overshot
                longest /= 2
            damping, before_a, before_b = longest / max(length, longest), step_a, step_b
            a = min(max(a + damping * step_a, 0.0), last)
            b = min(max(b + damping * step_b, 0.0), last)
            if length < _CONVERGED:
                break
        places[row, 0], places[row, 1] = a, b
        for column in range(table.shape[2]):
            found[row, column] = _bilinear(table, a, b, column)[0]
    return places, found


@kernel(fastmath=True)
def _step(pattern: Array, table: Array, a: float, b: float) -> tuple[float, float]:
    """Least squares for pattern ≈ scale × (c + ∂c/∂a step_a + ∂c/∂b step_b), with the scale eliminated.

    Two letters name a dot product: of the pattern p, the table's c, and its slopes a and b.
    """
    cc = aa = bb = 1e-14  # keeps the step finite along an angle that the probe does not sense
    ca = cb = ab = pc = pa = pb = 0.0
    for hole in range(len(pattern)):
        p = pattern[hole]
        c, by_a, by_b = _bilinear(table, a, b, hole)
        cc, ca, cb = cc + c * c, ca + c * by_a, cb + c * by_b
        aa, ab, bb = aa + by_a * by_a, ab + by_a * by_b, bb + by_b * by_b
        pc, pa, pb = pc + p * c, pa + p * by_a, pb + p * by_b
    scale = pc / cc
    aa, ab, bb = aa - ca * ca / cc, ab - ca * cb / cc, bb - cb * cb / cc
    pa, pb = pa - scale * ca, pb - scale * cb
    divisor = scale * (aa * bb - ab * ab)
    if divisor <= 1e-200:
        return 0.0, 0.0
    return (bb * pa - ab * pb) / divisor, (aa * pb - ab * pa) / divisor


@kernel(fastmath=True)
def _bilinear(table: Array, a: float, b: float, column: int) -> tuple[float, float, float]:
    """A value, and its slopes along a and b."""
    i, j = int(a), int(b)
    corner = table[i, j, column]
    by_a, by_b = table[i + 1, j, column] - corner, table[i, j + 1, column] - corner
    twist = table[i + 1, j + 1, column] - corner - by_a - by_b
    s, t = a - i, b - j
    return corner + s * by_a + t * by_b + s * t * twist, by_a + t * twist, by_b + s * twist
