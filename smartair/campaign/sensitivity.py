"""Sobol' indices of the expected distance, by pick-and-freeze sampling of a model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from smartair.blocks import Array
from smartair.campaign.inputs import Inputs, sobol
from smartair.campaign.model import Model, in_blocks

SAMPLES = 8192
DRAWS, DRAW_SAMPLES, ANCHORS = 100, 256, 192


@dataclass(frozen=True)
class Sensitivity:
    """Shares of the variance of the expected distance. Each 95% interval has a last axis of (low, high)."""

    main: Array  # (d,)
    total: Array  # (d,)
    interaction: Array  # (d, d), of each pair alone; the diagonal is zero
    main_interval: Array
    total_interval: Array
    interaction_interval: Array


def sobol_indices(model: Model, inputs: Inputs, seed: int) -> Sensitivity:
    first, second = (inputs.at(half) for half in np.hsplit(sobol(SAMPLES, 2 * len(inputs), seed), 2))
    few = first[:DRAW_SAMPLES], second[:DRAW_SAMPLES]

    def expected(thetas: Array) -> Array:
        return np.concatenate([model.distance(block) for block in in_blocks(thetas)])[:, None]

    # The draws get a small sample, and are compared with the mean on that same sample.
    draws = model.draws(first[-ANCHORS:], DRAWS, np.random.default_rng(seed))
    main, total, pairs = (index[..., 0].clip(0, 1) for index in pick_and_freeze(expected, first, second))
    estimates = main, np.maximum(total, main), pairs  # sampling must not put a total under its main index
    reaches = (
        np.quantile(abs(drawn - mean), 0.95, axis=-1, keepdims=True)
        for drawn, mean in zip(pick_and_freeze(draws, *few), pick_and_freeze(expected, *few), strict=True)
    )
    intervals = (
        (estimate[..., None] + reach * [-1, 1]).clip(0, 1)
        for estimate, reach in zip(estimates, reaches, strict=True)
    )
    return Sensitivity(*estimates, *intervals)


def pick_and_freeze(
    function: Callable[[Array], Array], first: Array, second: Array
) -> tuple[Array, Array, Array]:
    """Main, total and pair indices, with a last axis for the function's columns (Saltelli, 2002)."""
    swaps = np.eye(first.shape[1], dtype=bool)
    a, b = function(first), function(second)
    ab = np.array([function(np.where(swap, second, first)) for swap in swaps])
    ba = np.array([function(np.where(swap, first, second)) for swap in swaps])
    variance = len(first) * np.maximum(np.vstack([a, b]).var(axis=0), 1e-30)
    # Products of differences leave an input that does nothing with no sampling error at all.
    change_a, change_b = ab - a, b - ba
    main = np.sum(change_a * change_b, axis=1) / (2 * variance)
    total = np.sum(change_a**2 + change_b**2, axis=1) / (4 * variance)
    pairs = -np.einsum("ins,jns->ijs", change_a, change_b) / variance
    pairs = (pairs + pairs.swapaxes(0, 1)) / 2
    return main, total, pairs * ~swaps[:, :, None]
