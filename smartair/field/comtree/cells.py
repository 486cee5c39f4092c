"""The tree's leaves, as planners and pictures see them."""

from dataclasses import dataclass

import numpy as np

from smartair.blocks import Array, Index
from smartair.field.comtree.intake import Intake
from smartair.field.comtree.nodes import Nodes, locate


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


def cells_of(nodes: Nodes, unfinished: tuple[Array, int], intake: Intake) -> Cells:
    """U = (1 - P) · MSE · V / N. N counts rejected samples too, so that every visit lowers it."""
    region, leaves = nodes.region, nodes.leaves
    records = nodes.records.take(leaves)

    def tally(places: Array, each: int) -> Index:
        return each * np.bincount(locate(nodes.records, places), minlength=nodes.used)[leaves]

    count = records["count"].astype(np.intp) + tally(*unfinished)
    tried = np.maximum(count + tally(intake.rejected, intake.stride), 1)
    error = nodes.squared_errors() @ nodes.targets.weights(nodes.variances())
    volume = (records["size"][:, region.free] / region.span[region.free]).prod(1)
    uncertainty = (1 - records["p_value"]) * error * volume / (tried / tried.sum())
    centre, half = records["centre"], records["size"] / 2
    lower, upper = (corner.clip(region.lower, region.upper) for corner in (centre - half, centre + half))
    return Cells(lower, upper, count, uncertainty)
