"""The paper's sections 4.1 and 4.2: steady, moving and steered surveys against tunnel time."""

from dataclasses import dataclass

import numpy as np
import xarray
from scipy import interpolate, spatial

from benchmarks.flows import SHARED, shared_flow, street
from benchmarks.tables import print_rows
from smartair.field.region import grid_points
from smartair.motion.legs import Leg
from smartair.sim.flow import Flow
from smartair.sim.vortex import tip_vortex
from smartair.survey.survey import Survey

ACCELERATION, SENSOR_NOISE = 2.0, 0.005  # m/s²; of U, and of ρU² for the pressure
METHODS, SEEDS, CORE_SEEDS = ("comtree", "paper"), 3, 30


@dataclass(frozen=True)
class Section:
    title: str
    data: xarray.Dataset
    rate: int
    dwell: float
    traverse_speed: float
    steered_speed: float
    spacings: tuple[float, ...]
    marks: tuple[float, ...]


class Tunnel:
    """An ideal probe with sensor noise, on a mover that starts and ends each leg at rest."""

    def __init__(self, data, rate, seed=0, scored_points=None):
        self.flow, self.rate, self.seed = Flow(data, seed), rate, seed
        self.region, self.position, self.count = self.flow.region, self.flow.region.lower, 0
        self.grid = grid_points([axis[:: 2 if self.region.free.all() else 1] for axis in self.flow.axes])
        if scored_points:
            self.grid = np.random.default_rng(0).permutation(self.grid)[:scored_points]
        self._random, speed = np.random.default_rng(seed), self.flow.reference_speed
        self._noise = SENSOR_NOISE * speed * np.array([self.flow.density * speed, 1, 1, 1])

    @property
    def seconds(self):
        return self.count / self.rate

    def survey(self, speed, **settings):
        region = self.region
        return Survey(
            region.lower, region.upper, speed, ACCELERATION, region.planar_flow, self.seed, **settings
        )

    def read(self, points):
        time = (self.count + np.arange(len(points))) / self.rate
        self.count += len(points)
        return (
            time,
            points,
            self.flow.sample(time, points) + self._random.normal(0, self._noise, (len(time), 4)),
        )

    def fly(self, leg):
        total = leg.duration(self.position, ACCELERATION)
        steps = int(total * self.rate) + 1
        t = (np.arange(steps) + 0.5) / steps * total
        way = np.minimum(leg.speed, ACCELERATION * np.minimum(t, total - t)).cumsum() + 1e-12
        start, self.position = self.position, leg.target
        return self.read(start + (leg.target - start) * (way / way[-1])[:, None])

    def step(self, survey):
        time, points, values = self.fly(survey.ask(self.position))
        survey.tell(time, points, values[:, 0], values[:, 1:])

    def score(self, survey):
        """Seconds, the errors of Cp and of the velocity, the largest U, and the errors' 95 % coverage."""
        found, truth = survey.field().at(self.grid), self.flow.mean(self.grid)
        estimate = np.c_[found.pressure, found.velocity]
        covered = abs(estimate - truth) <= 1.96 * np.c_[found.pressure_error, found.velocity_error]
        coverage = covered[:, np.ptp(truth, axis=0) > 0].mean()
        return [*self.errors(estimate), survey.cells().uncertainty.max(), coverage]

    def errors(self, estimate):
        errors = self.flow.errors(self.grid, estimate)
        return [self.seconds, errors["cp"], errors["velocity"]]


def steady(section, spacing):
    """The mean of a dwell at each point of a grid, interpolated linearly."""
    tunnel = Tunnel(section.data, section.rate)
    axes, free = tunnel.region.axes(spacing), tunnel.region.free
    dwell = round(section.dwell * section.rate)
    means = [tunnel.read(np.tile(point, (dwell, 1)))[2].mean(0) for point in grid_points(axes)]
    move = Leg(np.array([spacing, 0, 0]), section.traverse_speed).duration(np.zeros(3), ACCELERATION)
    tunnel.count += round(len(means) * move * section.rate)
    axes = [axis for axis in axes if len(axis) > 1]
    table = np.reshape(means, [*map(len, axes), 4])
    return tunnel.errors(
        interpolate.interpn(axes, table, tunnel.grid[:, free], bounds_error=False, fill_value=None)
    )


def moving(section, spacing):
    """One raster's samples, by inverse distance weighting and by each kind of COMTree."""
    tunnel, flown = Tunnel(section.data, section.rate), []
    pilot = tunnel.survey(section.traverse_speed, method="comtree", planner="raster", spacing=spacing)
    while not pilot.progress().ending:
        flown.append(tunnel.fly(pilot.ask(tunnel.position)))
    time, points, values = map(np.concatenate, zip(*flown, strict=True))
    scores = {"IDW": tunnel.errors(inverse_distance(tunnel, points, values))}
    for method in METHODS:
        survey = tunnel.survey(section.traverse_speed, method=method)
        survey.tell(time, points, values[:, 0], values[:, 1:])
        scores[method] = tunnel.score(survey)
    return scores


def inverse_distance(tunnel, points, values):
    """On means over 4 mm of path, with the number of neighbours that hindsight finds best."""
    starts = np.unique(np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum() // 0.004, True)[1]
    counts = np.diff(starts, append=len(points))[:, None]
    points, values = (np.add.reduceat(column, starts) / counts for column in (points, values))
    distance, nearest = spatial.KDTree(points).query(tunnel.grid, 128)
    weights = 1 / (distance + 0.004)
    estimates = [
        np.einsum("gn,gnk->gk", weights[:, :n], values[nearest[:, :n]]) / weights[:, :n].sum(1, keepdims=True)
        for n in (8, 32, 128)
    ]
    return min(estimates, key=lambda estimate: tunnel.errors(estimate)[2])


def steered(section, method, seed, marks):
    """The tunnel and the survey, as they are at each mark."""
    tunnel = Tunnel(section.data, section.rate, seed)
    survey = tunnel.survey(section.steered_speed, method=method, planner="paper")
    for mark in marks:
        while tunnel.seconds < mark:
            tunnel.step(survey)
        yield tunnel, survey


def times_as_long(curve, goal, column):
    """How many times the goal's seconds a curve needs to reach its error, interpolated in logarithms."""
    seconds = np.array([row[0] for row in curve]) / goal[0]
    errors = np.minimum.accumulate([row[column] for row in curve])
    if goal[column] < errors[-1]:
        return f"over {float(f'{seconds[-1]:.2g}'):g}"
    if goal[column] > errors[0]:
        return f"under {seconds[0]:.2g}"
    return f"{np.exp(np.interp(-np.log(goal[column]), -np.log(errors), np.log(seconds))):.2g}"


def compare(section):
    rasters = [moving(section, spacing) for spacing in section.spacings]
    traverses = {"steady": [steady(section, spacing) for spacing in section.spacings]}
    traverses |= {f"moving, {name}": [raster[name] for raster in rasters] for name in rasters[0]}
    flights = {}
    for method in METHODS:
        runs = [steered(section, method, seed, section.marks) for seed in range(SEEDS)]
        flights[f"steered, {method}"] = np.mean([[t.score(survey) for t, survey in run] for run in runs], 0)
    errors, ratios = [], []
    for name, curve in (traverses | flights).items():
        for index, (seconds, cp, velocity, *tree) in enumerate(curve):
            spacing = f"{1000 * section.spacings[index]:.0f}" if name in traverses else ""
            rest = (f"{tree[0]:.2g}", f"{tree[1]:.2f}") if tree else ("", "")
            errors.append([name, spacing, f"{seconds:,.0f}", f"{cp:.3f}", f"{velocity:.3f}", *rest])
    for name, curve in traverses.items():
        times = ("; ".join(times_as_long(curve, goal[-1], k) for k in (1, 2)) for goal in flights.values())
        ratios.append([name, *times])
    print(f"### {section.title}\n")
    heading = "Survey | Spacing, mm | Seconds | Cp error | Velocity error / U | Largest U | 95 % coverage"
    print_rows(heading, errors)
    print_rows(f"Times as long to match {section.marks[-1]} s (Cp; velocity) | {' | '.join(flights)}", ratios)


def find_the_core(section):
    misses = []
    for seed in range(CORE_SEEDS):
        [(tunnel, survey)] = steered(section, "comtree", seed, section.marks[-1:])
        planes = [grid_points([np.array([0.175]), *tunnel.region.axes(h)[1:]]) for h in (0.01, 0.005, 0.002)]
        found = [plane[survey.field().at(plane).pressure.argmin()] for plane in planes]
        true = [plane[tunnel.flow.mean(plane)[:, 0].argmin()] for plane in planes]
        misses.append(1000 * np.linalg.norm(np.subtract(found, true), axis=1))
    summaries = {"Median miss, mm": np.median(misses, 0), "Worst miss, mm": np.max(misses, 0)}
    rows = ([name, *(f"{miss:.1f}" for miss in summary)] for name, summary in summaries.items())
    print_rows(f"Least p at x = 0.175 m, {CORE_SEEDS} seeds | 10 mm grid | 5 mm | 2 mm", rows)


def main():
    if SHARED.is_dir():
        wake, vortex = shared_flow("airfoil-wake"), shared_flow("wingtip-vortex")
    else:
        print("../shared is absent, so these are the built-in vortex street and tip vortex.")
        wake, vortex = street(), tip_vortex()
    compare(Section("Section 4.1", wake, 100, 1.0, 0.5, 1.0, (0.16, 0.08, 0.04, 0.02, 0.01), (60, 200, 600)))
    wind_tunnel = Section(
        "Section 4.2", vortex, 1000, 2.0, 0.1, 0.25, (0.1, 0.05, 0.025, 0.018), (60, 130, 264)
    )
    compare(wind_tunnel)
    find_the_core(wind_tunnel)


if __name__ == "__main__":
    main()
