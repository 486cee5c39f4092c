"""How the default learner describes an experiment: its inputs, and what a probe may feel of its terrain."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from smartair.arguments import finite
from smartair.blocks import Array
from smartair.errors import BadInput

BANDS = 6
LIKELY = 1 / 500, 100  # of the benchmark's height to the tallest terrain's; beyond is a slip of units


@dataclass(frozen=True)
class Term:
    """One way in which the profile may depend on an experiment. The data decide how much it does."""

    share: float  # of the signal's variance, before any data
    curved: bool = False  # any smooth function of its features, or else a linear one


class Features:
    """Turns inputs (n, d) into features (n, columns), of which each term owns a slice."""

    def __init__(
        self, pool: Array, terrain: Callable[[Array], Array] | None, benchmark: Array | None
    ) -> None:
        if terrain is not None and not callable(terrain):
            raise BadInput("terrain: must be a function, such as a family's row_heights")
        self._terrain = terrain
        self._centre, self._spread = pool.mean(axis=0), pool.std(axis=0)
        standard, rows = self._describe(pool)
        if terrain is None:
            benchmark = None
        else:
            count = rows.shape[1]
            if benchmark is not None and benchmark.shape not in ((), (count,)):
                raise BadInput(f"benchmark_height: needs one value or {count}, not shape {benchmark.shape}")
            self._level = rows.mean(axis=0) if benchmark is None else np.full(count, benchmark)
            level, tallest = abs(self._level).max(), abs(rows).max()
            if benchmark is not None and level and not LIKELY[0] * tallest < level < LIKELY[1] * tallest:
                raise BadInput(
                    f"terrain: it reaches {tallest:g}, and benchmark_height is {level:g}; both must be in m"
                )
            self._broad, self._fine = _footprints(count, 1.0, 1.0), _footprints(count, 0.3, 0.35)
            self._bands = _bands(count)

        terms, blocks = zip(*self._blocks(standard, rows), strict=True)
        widths = [block.shape[1] for block in blocks]
        self.terms: tuple[Term, ...] = terms
        self.slices = [slice(end - width, end) for end, width in zip(np.cumsum(widths), widths, strict=True)]
        self._scales = np.repeat([np.sqrt(np.sum(block**2) / len(block)) or 1 for block in blocks], widths)

        self.benchmark: Array | None = None  # its features (1, columns), where its terrain is known
        if benchmark is not None:
            # The benchmark need not be in the space. It gets the inputs that a regression gives its terrain.
            usual = rows.mean(axis=0)
            inputs = (self._level - usual) @ np.linalg.lstsq(rows - usual, standard, rcond=1e-3)[0]
            self.benchmark = self._joined(inputs[None], self._level[None])

    def __call__(self, thetas: Array) -> Array:
        return self._joined(*self._describe(thetas))

    def _describe(self, thetas: Array) -> tuple[Array, Array]:
        """The inputs in standard deviations from their means, and the row heights, if any."""
        standard = (thetas - self._centre) / self._spread
        if self._terrain is None:
            return standard, np.empty((len(thetas), 0))
        rows = finite("terrain", self._terrain(thetas.copy()))
        if rows.ndim != 2 or len(rows) != len(thetas) or not rows.shape[1]:
            raise BadInput(f"terrain: must turn inputs (n, d) into heights (n, rows), and gave {rows.shape}")
        return standard, rows

    def _joined(self, standard: Array, rows: Array) -> Array:
        joined: Array = np.hstack([block for _, block in self._blocks(standard, rows)]) / self._scales
        return joined

    def _blocks(self, standard: Array, rows: Array) -> list[tuple[Term, Array]]:
        if self._terrain is None:
            return [(Term(0.5), standard), (Term(0.3, curved=True), standard)]
        rise = rows - self._level
        steps = np.diff(rise, axis=1, prepend=rise[:, :1])
        banded = np.hstack([rise @ self._bands, np.sqrt(rise**2 @ self._bands)])
        return [
            (Term(0.5), rise @ self._broad),
            (Term(0.5), rise @ self._fine),
            (Term(0.01), rise**2 @ self._broad),  # drag is not linear in height
            (Term(0.01), rise**2 @ self._fine),
            (Term(0.01), abs(steps) @ self._broad),  # steps shed turbulence, and shelter what follows
            (Term(0.01), steps**2 @ self._broad),
            (Term(0.03, curved=True), banded),
            (Term(0.02, curved=True), standard),  # whatever the row heights do not tell
        ]


def _upstream(rows: int) -> Array:
    """Each row's distance from the downstream end, as a share of the fetch."""
    return (np.arange(rows, 0, -1, dtype=float) - 0.5) / rows


def _footprints(rows: int, reach: float, detail: float) -> Array:
    """A basis for the weight that a probe gives to each row.

    The weights fade over `reach`, and vary over `detail` in the logarithm of distance, since turbulence
    blurs what lies far upstream.
    """
    fading, place = np.exp(-_upstream(rows) / reach), np.log(_upstream(rows) + 0.05)
    likeness = np.exp(-0.5 * ((place - place[:, None]) / detail) ** 2)
    variances, shapes = np.linalg.eigh(np.outer(fading, fading) * likeness)
    kept = variances > 1e-4 * variances[-1]
    basis: Array = shapes[:, kept] * np.sqrt(variances[kept])
    return basis


def _bands(rows: int) -> Array:
    """Weights that average the rows over overlapping bands, which widen upstream."""
    place = BANDS * np.sqrt(_upstream(rows))
    weights = np.exp(-0.5 * ((place[:, None] - np.arange(BANDS) - 0.5) / 0.6) ** 2)
    bands: Array = weights / weights.sum(axis=0)
    return bands
