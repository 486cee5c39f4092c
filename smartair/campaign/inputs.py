"""A study's inputs: their laws, the ranges that they are kept to, and designs that cover them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from smartair.arguments import finite
from smartair.blocks import Array
from smartair.errors import BadInput

MOST_INPUTS = 64
TAIL = 1e-3  # the share of each end of a law in which no experiment is proposed

Ranges = Sequence[tuple[float, float] | None]


class Inputs:
    """Independent inputs. Designs are laid out in the unit cube, and `at` maps them through the laws."""

    def __init__(self, laws: Sequence[Any]) -> None:
        if isinstance(laws, dict) or not hasattr(laws, "__len__") or not 1 <= len(laws) <= MOST_INPUTS:
            raise BadInput(f"inputs: must be a list of 1 to {MOST_INPUTS} laws or (low, high) pairs")
        self._laws = [_law(f"inputs[{index}]", law) for index, law in enumerate(laws)]
        self._shares = np.tile([0.0, 1.0], (len(laws), 1))

    def __len__(self) -> int:
        return len(self._laws)

    def narrow(self, ranges: Ranges) -> None:
        """Keep each input to a part of its original law. None leaves an input as it is."""
        if not isinstance(ranges, Sequence | np.ndarray) or len(ranges) != len(self):
            raise BadInput(f"ranges: needs a (low, high) pair or None for each of the {len(self)} inputs")
        shares = self._shares.copy()
        for index, (law, bounds) in enumerate(zip(self._laws, ranges, strict=True)):
            if bounds is None:
                continue
            (low, high), (least, most) = _pair(f"ranges[{index}]", bounds), law.support()
            shares[index] = law.cdf([np.nextafter(low, -np.inf), high])
            first, last = law.ppf(np.interp([TAIL, 1 - TAIL], [0, 1], shares[index]))
            slack = 1e-9 * (high - low)
            if low < least - slack or high > most + slack or not first < last:
                raise BadInput(
                    f"ranges[{index}]: {low:g} to {high:g} is not a part of the input's law, "
                    f"which spans {least:g} to {most:g}"
                )
        self._shares = shares

    def at(self, unit: Array) -> Array:
        low, high = self._shares.T
        shares = low + (high - low) * unit.clip(TAIL, 1 - TAIL)
        return np.column_stack([law.ppf(share) for law, share in zip(self._laws, shares.T, strict=True)])

    def stratified(self, count: int, seed: int) -> Array:
        """One random point in each of `count` equally likely cells, or else a Latin hypercube."""
        random, side = np.random.default_rng(seed), round(count ** (1 / len(self)))
        if side ** len(self) != count:
            return self.at(stats.qmc.LatinHypercube(len(self), rng=random).random(count))
        cells = random.permutation(count)[:, None] // side ** np.arange(len(self)) % side
        return self.at((cells + random.random(cells.shape)) / side)


def sobol(count: int, dimensions: int, seed: int) -> Array:
    """The start of a scrambled Sobol' sequence in the unit cube."""
    points: Array = stats.qmc.Sobol(dimensions, rng=seed).random_base2((count - 1).bit_length())
    return points[:count]


def _pair(name: str, given: Any) -> tuple[float, float]:
    bounds = finite(name, given)
    if bounds.shape != (2,) or bounds[0] >= bounds[1]:
        raise BadInput(f"{name}: must be a (low, high) pair with low below high, not {given}")
    return bounds[0], bounds[1]


def _law(name: str, given: Any) -> Any:
    if not hasattr(given, "ppf"):
        low, high = _pair(name, given)
        return stats.uniform(low, high - low)
    with np.errstate(invalid="ignore"):
        if getattr(given, "numargs", 0) or not given.ppf(TAIL) < given.ppf(1 - TAIL):
            raise BadInput(f"{name}: the law's parameters are missing or invalid, or leave it no spread")
    return given
