"""The default survey through the whole daemon, with an ideal probe, under the referee's conditions."""

import sys
from dataclasses import dataclass
from unittest import mock

import numpy as np
import xarray

from benchmarks.daemon import new_lab
from benchmarks.flows import SHARED, built_in
from benchmarks.tables import print_rows
from smartair.daemon.worker import Worker
from smartair.field.region import grid_points
from smartair.probe.calibration import Flow as Reduced
from smartair.sim.flow import Flow

FLOWS = SHARED / "flows"
CASES = {"airfoil-wake": (1, 100, 60), "wingtip-vortex": (0.25, 500, 66), "turbine-wake": (0.25, 200, 150)}
SEEDS, SCANNER_NOISE, SENSOR_NOISE = 3, 0.3, 0.005


@dataclass
class IdealProbe:
    """Four channels that read p, u, v and w in any direction, scaled so that the scanner's noise is 0.5 %."""

    scale: np.ndarray
    holes, cone, near_axis = 4, np.pi, np.eye(4)[1:]

    def pressures(self, velocity, static, *_):
        return np.c_[static, velocity] * self.scale

    def reduce(self, pressures, *_):
        values = pressures / self.scale
        total = np.full(len(values), np.inf)  # only used to spot reversed flow, which this probe can measure
        return Reduced(values[:, 1:], values[:, 0], total, np.zeros(len(values), np.uint8))


def through_the_daemon(path, speed, rate, seconds, seed, worker):
    truth = Flow.load(path)
    region, free = truth.region, truth.reference_speed
    probe = IdealProbe(SCANNER_NOISE / SENSOR_NOISE / np.array([truth.density * free**2, free, free, free]))
    bounds = {"lower_m": region.lower.tolist(), "upper_m": region.upper.tolist()}
    with (
        new_lab(worker) as lab,
        mock.patch("smartair.files.rigs.Calibration.parse", return_value=probe),
        mock.patch("smartair.sim.tunnel.ModelProbe", return_value=probe),
    ):
        lab.start(
            simulation={"flow": str(path), "seed": seed, "noise_pa": SCANNER_NOISE, "offset_pa": 0},
            air={"density_kg_m3": truth.density, "pressure_pa": None},
            probe={"channels": [1, 2, 3, 4]},
            scanner={"rate_hz": rate},
            mover=bounds | {"park_m": bounds["lower_m"], "max_speed_m_s": speed},
            terrain=None,
        )
        job = {"method": None, "planner": None, "accuracy_percent": 0, "field_spacing_m": None}
        bounds["planar_flow"] = region.planar_flow
        run = lab.client.wait(lab.submit(region=bounds, time_limit_s=seconds, seed=seed, **job))
        assert run["state"] == "finished", run
        field = xarray.load_dataset(lab.data / run["id"] / "field.nc")
    assert field["u"].notnull().all()
    points = grid_points([field[axis].values for axis in "xyz"])
    return truth.errors(points, np.stack([field[name].values.ravel() for name in "puvw"], 1))


def row(name, path, worker):
    case = CASES.get(name, CASES["wingtip-vortex"])
    runs = [through_the_daemon(path, *case, seed, worker) for seed in range(SEEDS)]
    return name, case[2], *(f"{np.mean([run[key] for run in runs]):.4f}" for key in ("cp", "velocity"))


def main(names=()):
    worker, paths = Worker(), {name: FLOWS / f"{name}.nc" for name in names or CASES}
    with new_lab() as scratch:
        if not FLOWS.is_dir():
            print("../shared is absent, so this flies the built-in vortex.\n")
            paths = {"built-in vortex": scratch.folder / "flow.nc"}
            built_in().to_netcdf(paths["built-in vortex"], engine="h5netcdf")
        print_rows("Flow | Seconds | Cp | Velocity", (row(*each, worker) for each in paths.items()))
    worker.close()


if __name__ == "__main__":
    main(sys.argv[1:])
