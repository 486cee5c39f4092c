"""When a leaf is tested, and whether and where it splits (the paper's section 3.3)."""

import numpy as np

from smartair.blocks import Array
from smartair.field.comtree import linear, statistics
from smartair.field.comtree.nodes import FEWEST_TESTED, Nodes, halves

SMALLEST_SHARE, SMALLEST_SIDE = 1 / 128, 0.0005  # of the region's side; m, as poses are no better
WAITING_ASPECT_RATIO = 2  # while the axis that should be halved has an empty half
MOST_TESTED = 5000  # rows: the limit of the Shapiro-Wilk approximation
GROWTH, LONGEST_WAIT = 2, 20_000  # a leaf is tested again when its rows have grown by either
SOONER = 1.2  # the growth after which a leaf that a guard held back is tried again
REGROWTHS = [2**power for power in range(6, 14)]  # in rows; later ones would stall the stream


class PaperGrowth:
    """Takes rows strictly in order, so that the tree does not depend on how they were batched."""

    significance, fewest_per_half = 1e-8, 1
    aspect_ratio = 8  # of a cell's sides, each as a share of the region's

    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self._span: list[float] = nodes.region.span.tolist()

    def add(self, rows: Array) -> None:
        while len(rows):
            taken, due = self.nodes.pour(rows)
            rows, waiting = rows[taken:], [due] if due >= 0 else []
            while waiting:
                waiting.extend(self._examine(waiting.pop()))

    def _examine(self, leaf: int) -> tuple[int, ...]:
        """Test a leaf. Returns its children, if it split."""
        nodes = self.nodes
        node, kept = nodes.records[leaf], nodes.kept(leaf)
        rows, size = int(node["rows"]), node["size"]
        node["due"] = max(FEWEST_TESTED, min(rows * GROWTH, rows + LONGEST_WAIT))
        if len(kept) < FEWEST_TESTED:
            return ()
        # As if the cell were tiny: a slope that the field would not trust is still no reason to split.
        models, errors, _ = linear.fit(nodes.moments[leaf][None], size[None] / 1000, nodes.targets.components)
        tested = nodes.rows(kept[:: 1 + (len(kept) - 1) // MOST_TESTED])
        columns = linear.residuals(tested, node["centre"], models[0], errors[0])
        nodes.noise[leaf] = statistics.noise(columns[3:])
        ordered = np.sort(columns)
        candidates, node["p_value"] = _test(columns, ordered, self.significance)
        if not candidates or nodes.full:
            return ()
        few = self.fewest_per_half
        in_both = [bool(places[few - 1] < 0 <= places[-few]) for places in ordered[:3]]
        for axis in self._ranked(candidates, columns, size, in_both):
            if in_both[axis] and self._may_halve(size.tolist(), axis, self.aspect_ratio):
                return nodes.split(leaf, axis, kept)
        node["due"] = min(node["due"], rows * SOONER + 1)
        return ()

    def _ranked(self, candidates: list[int], columns: Array, size: Array, in_both: list[bool]) -> list[int]:
        return candidates

    def _may_halve(self, size: list[float], axis: int, aspect_ratio: int) -> bool:
        """The guards on size and aspect ratio."""
        widest = max(side / whole for side, whole in zip(size, self._span, strict=True) if whole)
        least_share = max(SMALLEST_SHARE, widest / aspect_ratio)
        return size[axis] / 2 >= max(SMALLEST_SIDE, least_share * self._span[axis])


class BlockGrowth(PaperGrowth):
    """For block means: few and independent, so a milder level serves, and each split must count.

    Along a slanting pass every axis looks alike. So the axis is chosen by what halving it gains, and the
    tree is grown afresh as passes gather.
    """

    significance, fewest_per_half, aspect_ratio = 1e-3, 6, 16

    def add(self, rows: Array) -> None:
        # A regrowth forgets the tree before it, so only the last one that these rows reach is needed.
        held = self.nodes.serial
        if regrowth := max((count for count in REGROWTHS if held < count <= held + len(rows)), default=0):
            rows = np.concatenate([self.nodes.fell(due=regrowth), rows])
        super().add(rows)

    def _ranked(self, candidates: list[int], columns: Array, size: Array, in_both: list[bool]) -> list[int]:
        moments, sizes = halves(columns), size * (1 - np.eye(3).repeat(2, 0) / 2)
        errors = linear.fit(moments, sizes, self.nodes.targets.components)[1]
        left = (moments[:, :1, 0] * errors).reshape(3, 2, -1).sum(1)
        shares = left @ self.nodes.targets.weights((columns[3:] ** 2).sum(1))
        axes: list[int] = np.argsort(shares, kind="stable").tolist()
        if all(in_both[axis] for axis in candidates):
            return axes
        # A raster has yet to reach the other half. Slivers cut meanwhile would be too thin to mend.
        return [axis for axis in axes if self._may_halve(size.tolist(), axis, WAITING_ASPECT_RATIO)]


def _test(columns: Array, ordered: Array, significance: float) -> tuple[list[int], float]:
    """The axes that the paper would split, best first, and the lowest P value."""
    statistic, p_values = statistics.independence(columns, ordered, significance)
    lowest = [min(row) for row in p_values.tolist()]
    largest = [max(row) for row in statistic.tolist()]  # decides among P values that round to zero
    axes = sorted(range(3), key=lambda axis: (lowest[axis], -largest[axis]))
    if dependent := [axis for axis in axes if lowest[axis] < significance]:
        return dependent, min(lowest)
    normal = min(statistics.normality(ordered[3:]).tolist())
    return axes[:1] if normal < significance else [], min(normal, *lowest)
