"""Error against tunnel time: the default survey, the paper's method, and rasters with two interpolators.

python -m benchmarks.survey [--seeds 3] [--plot docs/error-against-time.png]
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from benchmarks import flows
from benchmarks.paper import ACCELERATION, Section, Tunnel, inverse_distance
from benchmarks.tables import print_rows
from smartair.field.smooth.pools import partition, pooling
from smartair.motion.legs import Leg, durations
from smartair.sim.vortex import tip_vortex

SCORED_POINTS, TICKS = 4000, (0.2, 0.5, 1, 2, 5, 10, 20, 50)
METHODS = ("default", "paper's method", "raster, inverse distance", "raster, scikit-learn GP")


def cases():
    """Each with its rate, top speed and tunnel times."""
    chosen = [
        ("built-in vortex, box", tip_vortex(), 500, 0.25, (15, 30, 60, 120)),
        ("jet, box", flows.jet(), 500, 0.1, (15, 30, 60, 120)),
        ("vortex pair, plane", flows.vortex_pair(), 200, 0.5, (30, 60, 120, 240)),
        ("vortex street, plane", flows.street(), 200, 0.25, (15, 30, 60, 120)),
    ]
    if flows.SHARED.is_dir():
        for name, *settings in (
            ("airfoil-wake", 100, 1.0, (15, 30, 60, 120)),
            ("wingtip-vortex", 500, 0.25, (16.5, 33, 66, 132)),
        ):
            chosen.append((name, flows.shared_flow(name), *settings))
    else:
        print("The flows in ../shared are absent, so only made-up ones are flown.\n")
    return [
        Section(title, data, rate, 0, speed, speed, (), marks) for title, data, rate, speed, marks in chosen
    ]


def steered(case, method, seed):
    """At each mark: the velocity's error, coverage, stated over actual error, CPU per second."""
    tunnel, began = Tunnel(case.data, case.rate, seed, SCORED_POINTS), time.process_time()
    survey, truth = tunnel.survey(case.steered_speed, method=method), tunnel.flow.mean(tunnel.grid)[:, 1:]
    for mark in case.marks:
        while tunnel.seconds < mark:
            clock, points, values = tunnel.fly(survey.ask(tunnel.position))
            kept = max(1, np.searchsorted(clock, mark))  # the last leg is cut short
            survey.tell(clock[:kept], points[:kept], values[:kept, 0], values[:kept, 1:])
            tunnel.position = points[kept - 1]
        found, varies = survey.field().at(tunnel.grid), np.ptp(truth, axis=0) > 0
        actual, stated = abs(found.velocity - truth)[:, varies], found.velocity_error[:, varies]
        honesty = (actual <= 1.96 * stated).mean(), np.linalg.norm(stated) / np.linalg.norm(actual)
        error = tunnel.errors(np.c_[found.pressure, found.velocity])[2]
        yield error, *honesty, (time.process_time() - began) / mark


def raster(region, speed, seconds, along, planes):
    """The legs of the densest serpentine that fits in the time, with lines along one axis; else none."""
    *outer, inner = [axis for axis in np.flatnonzero(region.free) if axis != along]
    for lines in range(int(seconds * speed / region.span[along]) // planes, 1, -1):
        corners = []
        for plane in range(planes):
            for line in np.linspace(0, 1, lines)[:: (-1) ** plane]:
                for end in (0, 1)[:: (-1) ** (len(corners) // 2)]:
                    unit = np.zeros(3)
                    unit[outer], unit[inner], unit[along] = plane / max(1, planes - 1), line, end
                    corners.append(region.lower + unit * region.span)
        legs = [Leg(corner, speed) for corner in corners[1:]]
        if sum(durations(legs, corners[0], ACCELERATION)) <= seconds:
            return legs
    return []


def gaussian_process(tunnel, points, values):
    """Matérn 5/2 with a length for each axis: learned on 400 means of samples, and predicting from 1,500."""
    means = (pooling(partition(points, np.ones(len(points)), n), np.ones(len(points))) for n in (400, 1500))
    coarse, fine = ((mean @ points, mean @ values[:, 1:]) for mean in means)
    size = tunnel.region.span.max()
    kernel = ConstantKernel() * Matern([size / 3] * 3, (size / 100, 30 * size), 2.5) + WhiteKernel(
        0.05, (1e-4, 10)
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        kernel = GaussianProcessRegressor(kernel, normalize_y=True).fit(*coarse).kernel_
    kernel.k2.noise_level *= len(fine[0]) / len(coarse[0])
    velocity = (
        GaussianProcessRegressor(kernel, normalize_y=True, optimizer=None).fit(*fine).predict(tunnel.grid)
    )
    return np.c_[np.zeros(len(velocity)), velocity]


def best_raster(case, seconds, seed):
    """The errors of both interpolators, on the layout that hindsight finds best for inverse distance."""
    region, tried = Tunnel(case.data, case.rate).region, []
    for speed in (case.traverse_speed, 0.4 * case.traverse_speed):
        for along in np.flatnonzero(region.free):
            for planes in (2, 3, 5) if region.free.all() else (1,):
                if legs := raster(region, speed, seconds, along, planes):
                    tunnel = Tunnel(case.data, case.rate, seed, SCORED_POINTS)
                    _, points, values = map(np.concatenate, zip(*map(tunnel.fly, legs), strict=True))
                    tried.append((tunnel.errors(inverse_distance(tunnel, points, values))[2], points, values))
    error, points, values = min(tried, key=lambda each: each[0])
    return error, tunnel.errors(gaussian_process(tunnel, points, values))[2]


def plot(curves, path):
    from matplotlib.figure import Figure

    figure = Figure((4 * len(curves) // 2, 6.4), layout="constrained")
    for axes, (case, errors) in zip(figure.subplots(2, len(curves) // 2).flat, curves, strict=True):
        for method, column, marker in zip(METHODS, errors.T, "osv^", strict=True):
            axes.loglog(case.marks, 100 * column, marker=marker, label=method)
        axes.set(title=case.title, xlabel="tunnel time, s", ylabel="rms velocity error, % of U")
        axes.set_xticks(case.marks, map("{:g}".format, case.marks))
        axes.set_xticks([], minor=True)
        axes.set_yticks(TICKS, map("{:g}".format, TICKS))
        axes.set_yticks([], minor=True)
        axes.set_ylim(80 * errors.min(), 125 * errors.max())
        axes.grid(which="both", alpha=0.25)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.suptitle("Simulated surveys with an ideal probe")
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--plot", type=Path, default=Path(__file__).parents[1] / "docs/error-against-time.png"
    )
    options, curves = parser.parse_args(), []

    def rows(chosen):
        for case in chosen:
            default, paper = (
                np.mean([list(steered(case, method, seed)) for seed in range(options.seeds)], 0)
                for method in ("smooth", "paper")
            )
            # A raster's path is the same for every seed, and its error nearly so.
            errors = np.c_[default[:, 0], paper[:, 0], [best_raster(case, mark, 0) for mark in case.marks]]
            curves.append((case, errors))
            for mark, row, rest in zip(case.marks, errors, default[:, 1:], strict=True):
                yield case.title, mark, *map("{:.4f}".format, row), *map("{:.2f}".format, rest)

    print_rows(f"Flow | Seconds | {' | '.join(METHODS)} | Coverage | Stated/actual | CPU/s", rows(cases()))
    plot(curves, options.plot)


if __name__ == "__main__":
    main()
