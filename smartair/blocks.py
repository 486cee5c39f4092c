"""The streams of a survey, in blocks: one row per instant, SI units, times rising."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Index = NDArray[np.intp]

VELOCITY = ("u", "v", "w")


@dataclass(frozen=True)
class Block:
    """Columns of equal length: arrays, dicts of arrays, or None."""

    time: Array

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | Mask | Index) -> Self:
        def cut(column: Any) -> Any:
            if isinstance(column, dict):
                return {name: values[rows] for name, values in column.items()}
            return None if column is None else column[rows]

        return type(self)(**{name: cut(column) for name, column in vars(self).items()})

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        def chain(columns: list[Any]) -> Any:
            if isinstance(columns[0], dict):
                return {name: np.concatenate([part[name] for part in columns]) for name in columns[0]}
            return None if columns[0] is None else np.concatenate(columns)

        return cls(**{name: chain([vars(block)[name] for block in blocks]) for name in vars(blocks[0])})


@dataclass(frozen=True)
class Pressures(Block):
    """As the scanner gave them. `time` is on the device's clock, `arrived` on the rig's."""

    arrived: Array
    values: Array  # (n, channels), Pa


@dataclass(frozen=True)
class Poses(Block):
    """The mover's flange in the mover's frame. `time` is on the device's clock, `arrived` on the rig's."""

    arrived: Array
    position: Array  # (n, 3)
    orientation: Array  # (n, 4), quaternions x, y, z, w


class Flag(IntEnum):
    """Why a sample was rejected."""

    VALID = 0
    OUTSIDE_CONE = 1
    SATURATED = 2
    NO_SIGNAL = 3
    NO_POSE = 4
    NO_WIND = 5
    NOT_MEASURED = 6  # the caller said so, or gave NaN


@dataclass(frozen=True)
class Samples(Block):
    """The flow at the probe's tip, in the tunnel's frame.

    A rejected sample keeps its time and, unless it has no pose, its place. Its values mean nothing.
    """

    position: Array  # (n, 3)
    values: dict[str, Array]  # any of p, u, v, w, p_total, and scalars by their names
    flag: NDArray[np.uint8]
    phase: Array | None = None  # radians, 0 to 2π; NaN where unknown

    @property
    def valid(self) -> Mask:
        return np.equal(self.flag, Flag.VALID)
