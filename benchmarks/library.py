"""The Python names, on a usual input and on one ten times the size."""

import os
import sys
import tempfile

import numpy as np

import smartair
from benchmarks.study import SPACES
from benchmarks.tables import print_columns
from benchmarks.timing import SIZES, timed, timed_process
from benchmarks.tunnels import TUNNELS
from smartair.campaign.terrain import Uniform
from smartair.cli.options import EXAMPLES
from smartair.sim.flow import Flow
from smartair.sim.probe import ModelProbe
from smartair.sim.vortex import tip_vortex

CALIBRATION = EXAMPLES / "simulated-probe.csv"
FIRST_SURVEY = """
import numpy as np, smartair
time = np.arange(2000) / 500
position = 0.5 + 0.5 * np.sin(np.outer(time, [1.0, 1.3, 0.7]))
velocity = np.random.default_rng(0).normal(10 + position, 0.1)
survey = smartair.Survey((0, 0, 0), (1, 1, 1), max_speed=1.0)
survey.tell(time, position, None, velocity)
survey.ask(position[-1])
survey.field().at(position)
"""
FIRST_STUDY = """
import numpy as np, smartair
smartair.Study([(0, 1)] * 2, np.random.default_rng(0).normal(1, 0.01, (25, 17))).ask()
"""
FIRST_CALIBRATION = f"import smartair; smartair.Calibration.load({str(CALIBRATION)!r}).reduce([[240.0] * 7])"
SCRIPTS = {
    "`import smartair`": "import smartair",
    "`Survey`: `tell` 2,000 samples, `ask`, `field`, `at`": FIRST_SURVEY,
    "`Study`: `ask`": FIRST_STUDY,
    "`Calibration`: `load`, `reduce` one row": FIRST_CALIBRATION,
}


def survey_calls(size):
    flow, time = Flow(tip_vortex()), np.arange(15_000 * size) / 500
    region, random = flow.region, np.random.default_rng(size)
    position = region.lower + region.span * (1 + np.sin(np.outer(time, [0.47, 0.83, 0.61]))) / 2
    values = flow.sample(time, position)
    points = region.lower + region.span * random.random((10_000 * size, 3))
    survey = smartair.Survey(region.lower, region.upper)

    def at():
        found = survey.field().at(points)
        return found.pressure, found.velocity, found.pressure_error, found.velocity_error

    return {
        "`Survey.tell`: 15,000 samples": lambda: survey.tell(time, position, values[:, 0], values[:, 1:]),
        "`cells`": survey.cells,
        "`ask`, with a fit due": lambda: survey.ask(position[-1]),
        "`ask`, with none": lambda: survey.ask(position[-1]),
        "`field`": survey.field,
        "`at`: 10,000 points, with errors": at,
        "`to_xarray`: 16,000 points": lambda: survey.field().to_xarray(0.015 / size ** (1 / 3)),
    }


def study_calls(size):
    tunnel, family, random = TUNNELS["layered"], SPACES["random-3"].family, np.random.default_rng(size)
    repeats = tunnel.profile(Uniform().row_heights(())) * (1 + tunnel.noise(random, 25))
    thetas = np.column_stack([law.rvs(10_000 * size, random_state=random) for law in family.laws])
    told = thetas[: 20 * size]
    profiles = tunnel.profile(family.row_heights(told)) * (1 + tunnel.noise(random, len(told)))
    study = smartair.Study(family.laws, repeats, terrain=family.row_heights)
    return {
        "`Study.tell`: 20 experiments, three inputs": lambda: list(map(study.tell, told, profiles)),
        "`ask`": study.ask,
        "`probability`: 10,000 terrains": lambda: study.probability(thetas),
        "`sensitivity`": study.sensitivity,
    }


def calibration_calls(size):
    velocity = np.random.default_rng(size).normal([20, 0, 0], 2, (60_000 * size, 3))
    pressures = ModelProbe().pressures(velocity, 0 * velocity[:, 0], 1.2)
    calibration = smartair.Calibration.load(CALIBRATION)
    return {"`Calibration.reduce`: 60,000 rows": lambda: calibration.reduce(pressures)}


def whole_scripts(cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    return {row: timed_process(sys.executable, "-c", code, env=environment) for row, code in SCRIPTS.items()}


def single_calls(size):
    kinds = calibration_calls, study_calls, survey_calls
    return {row: timed(call) for kind in kinds for row, call in kind(size).items()}


def main():
    with tempfile.TemporaryDirectory() as cache:
        print_columns(
            "A whole script", {state: whole_scripts(cache) for state in ("Cold cache", "Warm cache")}
        )
    for code in SCRIPTS.values():  # so that the calls below load nothing
        exec(code, {})
    print_columns("One call", {heading: single_calls(size) for heading, size in SIZES.items()})


if __name__ == "__main__":
    main()
