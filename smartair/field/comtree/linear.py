"""A cell's linear model of every target, by least squares under continuity (the paper's 3.1 and 3.2).

Moments are the weighted sums of products of (1, x, y, z, targets...). A model is (targets, 4): each
target's value at the origin of the moments, and its gradient.
"""

import numpy as np

from smartair.blocks import Array, Index
from smartair.compiled import kernel

LEAST_SPREAD = 0.2  # of an even filling's: samples that spread less along a direction give it no slope
ROUNDING = 1e-11  # of a target's mean square: a smaller squared error is the arithmetic's own


@kernel()
def _inverse_spread(covariance: Array, size: Array) -> tuple[Array, Array]:
    """The covariance's inverse in the directions that the samples span, and the projector on the others."""
    variances, directions = np.linalg.eigh(covariance)
    inverse, unseen = np.zeros((3, 3)), np.zeros((3, 3))
    for e in range(3):
        even = 0.0
        for a in range(3):
            even += (directions[a, e] * size[a]) ** 2 / 12
        spanned = variances[e] > LEAST_SPREAD**2 * even + 1e-14
        for a in range(3):
            for b in range(3):
                if spanned:
                    inverse[a, b] += directions[a, e] * directions[b, e] / variances[e]
                elif size[a] and size[b]:
                    unseen[a, b] += directions[a, e] * directions[b, e]
    return inverse, unseen


@kernel()
def _remove_divergence(model: Array, inverse: Array, unseen: Array, components: Index) -> None:
    """The change that costs the least squared error. Where a direction is unseen, it costs none there."""
    give = unseen if unseen[0, 0] + unseen[1, 1] + unseen[2, 2] > 0.5 else inverse
    divergence = 0.0
    for a in range(3):
        if components[a] >= 0:
            divergence += model[components[a], 1 + a] / (give[0, 0] + give[1, 1] + give[2, 2])
    for a in range(3):
        if components[a] >= 0:
            for b in range(3):
                model[components[a], 1 + b] -= divergence * give[a, b]


@kernel()
def fit(moments: Array, sizes: Array, components: Index) -> tuple[Array, Array, Array]:
    """For each cell: its model, each target's mean squared error, and how many directions it has not seen."""
    cells, width = len(moments), moments.shape[1]
    models, errors = np.zeros((cells, width - 4, 4)), np.zeros((cells, width - 4))
    blind, covariance = np.zeros(cells), np.zeros((width - 1, width - 1))
    for cell in range(cells):
        sums, model = moments[cell], models[cell]
        if not sums[0, 0]:
            continue
        for a in range(1, width):
            for b in range(1, width):
                covariance[a - 1, b - 1] = (sums[a, b] - sums[0, a] * sums[0, b] / sums[0, 0]) / sums[0, 0]
        inverse, unseen = _inverse_spread(covariance[:3, :3], sizes[cell])
        for a in range(3):
            blind[cell] += unseen[a, a]
            for b in range(3):
                for k in range(width - 4):
                    model[k, 1 + a] += inverse[a, b] * covariance[b, 3 + k]
        _remove_divergence(model, inverse, unseen, components)
        for k in range(width - 4):
            model[k, 0], error = sums[0, 4 + k] / sums[0, 0], covariance[3 + k, 3 + k]
            for a in range(3):
                model[k, 0] -= model[k, 1 + a] * sums[0, 1 + a] / sums[0, 0]
                error -= 2 * model[k, 1 + a] * covariance[a, 3 + k]
                for b in range(3):
                    error += model[k, 1 + a] * covariance[a, b] * model[k, 1 + b]
            errors[cell, k] = error if error > ROUNDING * sums[4 + k, 4 + k] / sums[0, 0] else 0.0
    return models, errors, blind


@kernel()
def residuals(rows: Array, centre: Array, model: Array, errors: Array) -> Array:
    """(x, y, z, residuals...) by rows, which are (count, x, y, z, targets...). An exact fit leaves zeros."""
    columns = np.zeros((rows.shape[1] - 1, len(rows)))
    for i in range(len(rows)):
        for a in range(3):
            columns[a, i] = rows[i, 1 + a] - centre[a]
        for k in range(len(model)):
            if errors[k]:
                columns[3 + k, i] = rows[i, 4 + k] - model[k, 0]
                for a in range(3):
                    columns[3 + k, i] -= model[k, 1 + a] * columns[a, i]
    return columns
