"""The tree's leaves, as planners and pictures see them."""

from dataclasses import dataclass

from smartair.blocks import Array, Index


@dataclass(frozen=True)
class Cells:
    lower: Array  # (n, 3)
    upper: Array
    count: Index  # valid samples
    uncertainty: Array  # the paper's U

    def __post_init__(self) -> None:
        for column in vars(self).values():
            column.flags.writeable = False

    def __len__(self) -> int:
        return len(self.count)
