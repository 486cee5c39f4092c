"""Find the place in a table of pressure patterns that best matches each measured pattern."""

import numpy as np

from smartair.blocks import Array
from smartair.compiled import kernel

_STEPS = 12
_LONGEST_STEP = 12.0  # in cells of the table, as is the next
_CONVERGED = 1e-3


@kernel(fastmath=True)
def match(patterns: Array, table: Array, seeds: Array, seed_patterns: Array) -> tuple[Array, Array]:
    """Gauss-Newton from the nearest seed. Gives places (n, 2), in cells, and the table's values there.

    `patterns` (n, holes) are finite unit vectors. The table (size, size, columns) starts with its own
    patterns. `seeds` (m, 2) are places in it, and `seed_patterns` (holes, m) its patterns there.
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
        for _ in range(_STEPS):
            aa = bb = 1e-12  # keeps the step finite along an angle that the probe does not sense
            ab = pull_a = pull_b = 0.0
            for hole in range(holes):
                value, by_a, by_b = _bilinear(table, a, b, hole)
                aa, ab, bb = aa + by_a * by_a, ab + by_a * by_b, bb + by_b * by_b
                pull_a += by_a * (patterns[row, hole] - value)
                pull_b += by_b * (patterns[row, hole] - value)
            step_a = (bb * pull_a - ab * pull_b) / (aa * bb - ab * ab)
            step_b = (aa * pull_b - ab * pull_a) / (aa * bb - ab * ab)
            length = max(abs(step_a), abs(step_b))
            damping = _LONGEST_STEP / max(length, _LONGEST_STEP)
            a = min(max(a + damping * step_a, 0.0), last)
            b = min(max(b + damping * step_b, 0.0), last)
            if length < _CONVERGED:
                break
        places[row, 0], places[row, 1] = a, b
        for column in range(table.shape[2]):
            found[row, column] = _bilinear(table, a, b, column)[0]
    return places, found


@kernel(fastmath=True)
def _bilinear(table: Array, a: float, b: float, column: int) -> tuple[float, float, float]:
    """A value, and its slopes along a and b."""
    i, j = int(a), int(b)
    corner = table[i, j, column]
    by_a, by_b = table[i + 1, j, column] - corner, table[i, j + 1, column] - corner
    twist = table[i + 1, j + 1, column] - corner - by_a - by_b
    s, t = a - i, b - j
    return corner + s * by_a + t * by_b + s * t * twist, by_a + t * twist, by_b + s * twist
