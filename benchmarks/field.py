"""The smooth field's holes, with a probe of narrow cone in a vortex, and its phase averages in a wake."""

import numpy as np
import xarray

from benchmarks.flows import SHARED, shared_flow, street
from benchmarks.paper import Tunnel
from benchmarks.tables import print_rows
from smartair import Calibration
from smartair.sim.probe import TabulatedProbe

NARROW = SHARED / "data/calibrations/16328-1_M100.pcf"
SEEDS, SCORED_POINTS = 3, 5000


def holes(data, seed, seconds=66):
    """Shares: of late samples that are valid; of the places beyond and within the cone that are holes."""
    probe, calibration = TabulatedProbe.parse(NARROW.read_bytes()), Calibration.load(NARROW)

    def reduced(values):
        return calibration.reduce(probe.pressures(values[:, 1:], values[:, 0], 1.2))

    tunnel, late = Tunnel(data, 500, seed, SCORED_POINTS), []
    survey = tunnel.survey(0.25)
    while tunnel.seconds < seconds:
        time, points, values = tunnel.fly(survey.ask(tunnel.position))
        flow = reduced(values)
        survey.tell(time, points, flow.static_pressure, flow.velocity)
        late += list(flow.valid[time > seconds / 2])
    found, within = survey.field().at(tunnel.grid), reduced(tunnel.flow.mean(tunnel.grid)).valid
    hole, error = np.isnan(found.pressure), tunnel.errors(np.c_[found.pressure, found.velocity])[2]
    return within.mean(), np.mean(late), hole[~within].mean(), hole[within].mean(), error


def phases(data, rate, speed, seed, seconds=60):
    """Velocity errors: of the mean without and with the phase; of phase averages, and the mean, as frames."""
    tunnel = Tunnel(data, rate, seed, SCORED_POINTS)
    survey, blind = tunnel.survey(speed), tunnel.survey(speed)
    while tunnel.seconds < seconds:
        time, points, values = tunnel.fly(survey.ask(tunnel.position))
        survey.tell(time, points, values[:, 0], values[:, 1:], phase=2 * np.pi * tunnel.flow.cycles)
        blind.tell(time, points, values[:, 0], values[:, 1:])
    places = {axis: xarray.DataArray(column) for axis, column in zip("xyz", tunnel.grid.T, strict=True)}
    frames = np.stack([data[name].sel(places, method="nearest") for name in "uvw"], -1)
    field, chosen = survey.field(), range(0, len(frames), 4)
    averages = [field.at(tunnel.grid, 2 * np.pi * k / len(frames)).velocity for k in chosen]
    plain, mean = (each.at(tunnel.grid).velocity for each in (blind.field(), field))
    misses = plain - frames.mean(0), mean - frames.mean(0), averages - frames[chosen], mean - frames[chosen]
    return [np.sqrt((miss**2).sum(-1).mean()) / tunnel.flow.reference_speed for miss in misses]


def row(title, measure, *case):
    means = np.mean([measure(*case, seed) for seed in range(SEEDS)], 0)
    return title, *(f"{mean:.4f}" for mean in means)


def main():
    wakes = {"vortex street": (street(), 200, 0.25)}
    if SHARED.is_dir():
        wakes["airfoil-wake"] = shared_flow("airfoil-wake"), 100, 1.0
    heading = "Flow | Mean, no phase | Mean, with phase | Phase average | Mean taken as a frame"
    print_rows(heading, (row(title, phases, *case) for title, case in wakes.items()))
    if SHARED.is_dir():
        heading = "Flow | Within the cone | Late samples valid | Holes beyond it | Holes within it | Error"
        print_rows(heading, [row("wingtip-vortex", holes, shared_flow("wingtip-vortex"))])
    else:
        print("The flows and the calibration in ../shared are absent, so the rest is left out.")


if __name__ == "__main__":
    main()
