"""COMTree's speed beside river's multi-target tree, and its cost per sample as a survey grows."""

from functools import partial

import numpy as np
from river.tree import ISOUPTreeRegressor

from benchmarks.tables import print_rows
from benchmarks.timing import cpu_seconds
from smartair.blocks import Samples
from smartair.field.comtree.tree import COMTree
from smartair.sim.flow import Flow
from smartair.sim.vortex import DENSITY, SPEED, tip_vortex

RATE, SHORT, LONG, REPEATS = 1000, 60_000, 6_000_000, 5
METHODS = {"comtree": False, "paper": True}


def stream(flow, first, count, scattered=False):
    """Samples of a probe that bounces round the box at 0.25 m/s, or that leaps to a new place for each."""
    seconds = np.arange(first, first + count) / RATE
    shares = 0.5 + np.arcsin(np.sin(seconds[:, None] * [1.01, 1.17, 1.31])) / np.pi
    if scattered:
        shares = np.random.default_rng(first).random((count, 3))
    points = flow.region.lower + shares * flow.region.span
    values = dict(zip("puvw", flow.sample(seconds, points).T.copy(), strict=True))
    return Samples(seconds, points, values, np.zeros(count, np.uint8))


def feed(learn, items):
    for item in items:
        learn(item)


def blocks(samples, size):
    return [samples[first : first + size] for first in range(0, len(samples), size)]


def river_seconds(samples):
    scaled = np.transpose(list(samples.values.values())) / [DENSITY * SPEED**2, SPEED, SPEED, SPEED]
    pairs = [
        (dict(zip("xyz", place, strict=True)), dict(zip("puvw", values, strict=True)))
        for place, values in zip(samples.position.tolist(), scaled.tolist(), strict=True)
    ]
    model = ISOUPTreeRegressor(leaf_prediction="model")
    return cpu_seconds(feed, lambda pair: model.learn_one(*pair), pairs)


def tree_seconds(region, independent, size, samples):
    return cpu_seconds(feed, COMTree(region, independent).add, blocks(samples, size))


def beside_river(flow):
    learners = {"river | 1": river_seconds}
    for method, independent in METHODS.items():
        for size in (25, 1000):
            learners[f"{method} | {size}"] = partial(tree_seconds, flow.region, independent, size)
    columns = []
    for scattered in (False, True):
        samples = stream(flow, 0, SHORT, scattered)
        # In turns, and the best of each, so that a busy machine slows them alike.
        best = np.min([[learn(samples) for learn in learners.values()] for _ in range(REPEATS)], 0)
        columns.append([f"{SHORT / seconds:,.0f} | {best[0] / seconds:.1f}" for seconds in best])
    return zip(learners, *columns, strict=True)


def as_it_grows(flow):
    for method, independent in METHODS.items():
        tree, costs = COMTree(flow.region, independent), []
        for count in range(SHORT, LONG + 1, SHORT):
            costs += [cpu_seconds(tree.add, block) for block in blocks(stream(flow, count, SHORT), 250)]
            if count in (SHORT, 10 * SHORT, LONG):
                cells = len(tree.cells())
                reads = [1e3 * cpu_seconds(read) for read in (tree.cells, tree.field)]
                mean, slowest = f"{1e6 * sum(costs) / count:.2f}", f"{1e3 * max(costs):.0f}"
                yield method, f"{count:,}", mean, slowest, cells, f"{reads[0]:.1f}", f"{reads[1]:.0f}"


def main():
    flow = Flow(tip_vortex())
    heading = "Learner | Block | Along a path, samples/s | × river | Scattered, samples/s | × river"
    print_rows(heading, beside_river(flow))
    heading = "Method | Samples | µs per sample | Slowest block, ms | Cells | cells(), ms | field(), ms"
    print_rows(heading, as_it_grows(flow))


if __name__ == "__main__":
    main()
