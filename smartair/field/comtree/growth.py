"""When a leaf is tested, and whether and where it splits (the paper's section 3.3)."""

from dataclasses import dataclass

import numpy as np

from smartair.blocks import Array, Index
from smartair.field.comtree import linear, statistics
from smartair.field.comtree.nodes import FEWEST_TESTED, Nodes

SMALLEST_SHARE, SMALLEST_SIDE = 1 / 128, 0.0005  # of the region's side; m, as poses are no better
ASPECT_RATIO = 8  # of a cell's sides, each as a share of the region's
MOST_TESTED = 5000  # rows: the limit of the Shapiro-Wilk approximation
GROWTH, LONGEST_WAIT = 1.5, 20_000  # a leaf is tested again when its rows have grown by either


@dataclass(frozen=True)
class Rules:
    significance: float
    fewest_per_half: int


PAPER = Rules(significance=1e-8, fewest_per_half=1)
BLOCK_MEANS = Rules(significance=1e-3, fewest_per_half=6)


def grow(nodes: Nodes, rows: Array, components: Index, rules: Rules) -> None:
    """Take the rows in order, so that the tree does not depend on how they were batched."""
    while len(rows):
        taken, due = nodes.pour(rows)
        rows, waiting = rows[taken:], [due] if due >= 0 else []
        while waiting:
            waiting.extend(_examine(nodes, waiting.pop(), components, rules))


def _examine(nodes: Nodes, leaf: int, components: Index, rules: Rules) -> tuple[int, ...]:
    """Test a leaf. Returns its children, if it split."""
    node, kept = nodes.records[leaf], nodes.kept(leaf)
    node["due"] = max(FEWEST_TESTED, min(node["rows"] * GROWTH, node["rows"] + LONGEST_WAIT))
    if len(kept) < FEWEST_TESTED:
        return ()
    models, errors, _, _ = linear.fit(nodes.moments[leaf][None], node["size"][None], components)
    tested = nodes.rows(kept[:: 1 + (len(kept) - 1) // MOST_TESTED])
    columns = linear.residuals(tested, node["centre"], models[0], errors[0])
    ordered = np.sort(columns)
    candidates, node["p_value"] = _candidates(columns, ordered, rules.significance)
    size, span = node["size"].tolist(), nodes.records[0]["size"].tolist()
    for axis in candidates:
        both_halves = ordered[axis, rules.fewest_per_half - 1] < 0 <= ordered[axis, -rules.fewest_per_half]
        if both_halves and may_halve(size, span, axis) and not nodes.full:
            return nodes.split(leaf, axis, kept)
    return ()


def _candidates(columns: Array, ordered: Array, significance: float) -> tuple[list[int], float]:
    """The axes to split, best first, and the lowest P value."""
    statistic, p_values = statistics.independence(columns, ordered, significance)
    lowest = [min(row) for row in p_values.tolist()]
    largest = [max(row) for row in statistic.tolist()]  # decides among P values that round to zero
    axes = sorted(range(3), key=lambda axis: (lowest[axis], -largest[axis]))
    if dependent := [axis for axis in axes if lowest[axis] < significance]:
        return dependent, min(lowest)
    normal = min(statistics.normality(ordered[3:]).tolist())
    return axes[:1] if normal < significance else [], min(normal, *lowest)


def may_halve(size: list[float], span: list[float], axis: int) -> bool:
    """The guards on size and aspect ratio."""
    half = size[axis] / 2
    widest = max(side / whole for side, whole in zip(size, span, strict=True) if whole)
    return half >= SMALLEST_SIDE and half / span[axis] >= max(SMALLEST_SHARE, widest / ASPECT_RATIO)
