"""Makes a field of a tree: stitches the leaves to each other, bounds them, and estimates their errors."""

from itertools import product

import numpy as np

from smartair.blocks import Array
from smartair.field.comtree import linear
from smartair.field.comtree.field import Pieces, TreeField, predict
from smartair.field.comtree.nodes import Nodes, Records, locate

STITCH_ROWS, STITCH_SWEEPS = 30, 3  # all of a leaf's neighbours together weigh as much as this many rows
BLEND = 0.15  # of a leaf's sides: how near to a face its value is mixed with the neighbour's
CORNERS = np.array(list(product([-1.0, 1.0], repeat=3)))
PASS_WIDTH = 0.05  # of a leaf's sides: how far beside itself a single pass vouches for the flow
# The parts of a value's variance. Successive rows are not quite independent, hence NOISE above 1.
NOISE, MISFIT, JUMP, JUMP_AFAR = 2.0, 0.5, 0.2, 0.02


class Seams:
    """Points just across each leaf's faces, and the leaves that hold them."""

    def __init__(self, nodes: Nodes) -> None:
        records, leaves, free = nodes.records, nodes.leaves, nodes.region.free
        gauss = CORNERS * free / 12**0.5
        shares = [np.where(np.arange(3) == a, np.sign(gauss) * 0.500001, gauss) for a in np.flatnonzero(free)]
        self.offsets = records["size"][leaves, None] * np.unique(np.concatenate(shares), axis=0)
        points = records["centre"][leaves, None] + self.offsets
        across = locate(records, points.reshape(-1, 3)).reshape(len(leaves), -1)
        self.neighbours = np.searchsorted(leaves, across)
        self.inner = across != leaves[:, None]  # the others are on the region's boundary
        self._offsets_across = points - records["centre"][across]

    def across(self, models: Array) -> Array:
        """What the neighbours say at each point: (leaves, points, targets)."""
        return predict(models[self.neighbours], self._offsets_across)

    def squared_jumps(self, models: Array) -> Array:
        jumps = self.across(models) - predict(models[:, None], self.offsets)
        return np.asarray((jumps**2).sum(1, where=self.inner[..., None]) / self.inner.sum(1)[:, None].clip(1))


def field_of(nodes: Nodes, as_published: bool) -> TreeField:
    leaves, targets, seams = nodes.leaves, nodes.targets, Seams(nodes)
    records, moments = nodes.records.take(leaves), nodes.moments[leaves]
    models, own_errors, unseen = linear.fit(moments, records["size"].copy(), targets.components)
    errors = nodes.squared_errors()
    misfit, bounds = np.zeros_like(errors), np.multiply.outer([-np.inf, np.inf], np.ones_like(errors))
    if not as_published:
        models = _stitched(nodes, seams, models, own_errors @ targets.weights(nodes.variances()))
        misfit = (errors - nodes.noise[leaves]).clip(0)
        if len(leaves) > 1:  # bounds on the velocity would break continuity
            bounds = np.where(targets.is_velocity, bounds, nodes.extremes[leaves].swapaxes(0, 1))
    jumps = seams.squared_jumps(models)
    # A lone leaf has no neighbour to say how wrong it is away from its pass; its own range must do.
    doubt = jumps if len(leaves) > 1 else nodes.variances() * unseen[:, None]
    noise = NOISE * errors / records["rows"][:, None]
    models[:, :, 0] += targets.origin
    pieces = Pieces(
        models,
        bounds + targets.origin,
        *_spread(records, moments),
        variance=noise + MISFIT * misfit + JUMP * jumps,
        growth=noise + JUMP_AFAR * doubt,
    )
    # A plane is at its worst in its cell's corners, and those are where an extreme would be read off.
    stencil = np.unique(CORNERS * nodes.region.free * (0 if as_published else BLEND), axis=0)
    return TreeField(nodes.region, targets.names, nodes.records[: nodes.used].copy(), pieces, stencil)


def _stitched(nodes: Nodes, seams: Seams, models: Array, errors: Array) -> Array:
    """Refit each leaf with its neighbours' values on its faces as extra rows. The better fit pulls harder."""
    records, moments = nodes.records.take(nodes.leaves), nodes.moments[nodes.leaves]
    trust = 2 * errors[:, None] / (errors[:, None] + errors[seams.neighbours] + 1e-300)
    per_point = STITCH_ROWS * moments[:, 0, 0] / records["rows"] / seams.inner.shape[1]
    weights = (seams.inner * trust * per_point[:, None])[..., None]
    for _ in range(STITCH_SWEEPS):
        terms = np.concatenate([np.ones_like(weights), seams.offsets, seams.across(models)], 2)
        extra = (weights * terms).transpose(0, 2, 1) @ terms
        models = linear.fit(moments + extra, records["size"].copy(), nodes.targets.components)[0]
    return models


def _spread(records: Records, moments: Array) -> tuple[Array, Array]:
    """The centroid of each leaf's rows, and the inverse of their covariance."""
    mean = moments[:, 0, 1:4] / moments[:, 0, :1]
    covariance = moments[:, 1:4, 1:4] / moments[:, :1, :1] - mean[:, None] * mean[..., None]
    width = PASS_WIDTH * np.where(records["size"] > 0, records["size"], 1.0)
    return records["centre"] + mean, np.asarray(np.linalg.inv(covariance + width[..., None] ** 2 * np.eye(3)))
