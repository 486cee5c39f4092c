"""Each command from a shell, start-up included, on a usual input and on one ten times the size."""

import os
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.daemon import DEFAULTS, new_lab
from benchmarks.tables import print_columns
from benchmarks.timing import SIZES, cell, peak, timed_process
from benchmarks.view import made_up_runs
from smartair.sim.flow import Flow
from smartair.sim.probe import ModelProbe
from smartair.sim.vortex import tip_vortex

WITHOUT_A_DAEMON = "demo", "demo campaign", "init lab", "check lab/survey.toml"
WITH_ONE = "status", "runs", "stop", "tare", "arm", "jog --to-m 0.1 0 0.2", "park"


def timed(line, **options):
    return timed_process(Path(sys.executable).with_name("smartair"), *line.split(), **options)


def write_tables(size):
    random, flow = np.random.default_rng(size), Flow(tip_vortex())

    def save(name, header, *columns):
        np.savetxt(name, np.column_stack(columns), "%.6g", ",", header=header, comments="")

    points = flow.region.lower + flow.region.span * random.random((1000 * size, 3))
    save("means.csv", "x,y,z,p,u,v,w", points, flow.mean(points) + random.normal(0, 0.05, (len(points), 4)))
    velocity = random.normal([20, 0, 0], 2, (60_000 * size, 3))
    save("record.csv", "t,u,v,w", np.arange(len(velocity)) / 1000, velocity)
    save("holes.csv", "p1,p2,p3,p4,p5,p6,p7", ModelProbe().pressures(velocity, 0 * velocity[:, 0], 1.2))


def of_one_size(lab):
    cold = os.environ | {"NUMBA_CACHE_DIR": str(lab.folder / "cache")}
    cells = {"`demo`, compiling its kernels": timed("demo", env=cold)}
    cells |= {f"`{line}`": timed(line) for line in WITHOUT_A_DAEMON}
    began, daemon = time.perf_counter(), lab.spawn()
    cells["`serve`, until it answers"] = cell(time.perf_counter() - began, peak(daemon.pid))
    return cells | {f"`{line}`": timed(line) for line in WITH_ONE}


def of_any_size(lab, size):
    write_tables(size)
    lab.job(time_limit_s=20 * size, field_spacing_m=None, **DEFAULTS)
    run, (survey, campaign) = len(lab.client.runs()["runs"]) + 1, made_up_runs(Path("made-up"), size)
    lines = {
        "`submit --wait`: 20 s of survey, fast clock": "submit job.toml --wait",
        "`reprocess` that run": f"reprocess {run}",
        "`export --samples`: its 20,000": f"export {run} samples-{size}.csv --samples",
        "`fit` those samples": f"fit samples-{size}.csv",
        "`fit`: 1,000 point means": "fit means.csv --force",
        "`reduce`: 60,000 rows": f"reduce holes.csv --calibration lab/simulated-probe.csv --out r{size}.csv",
        "`profile`: 60,000 rows": "profile record.csv",
        **{
            f"`export` to `{suffix}`: 52,000 points": f"export {survey} {size}{suffix}"
            for suffix in (".vtk", ".vtr", ".mat", ".dat", ".csv")
        },
        "`report`: that field": f"report {survey}",
        "`export`: 20 experiments": f"export {campaign} experiments-{size}.csv",
        "`report`: those experiments": f"report {campaign}",
    }
    return {title: timed(line) for title, line in lines.items()}


def main():
    with new_lab() as lab:
        os.chdir(lab.folder)
        os.environ["SMARTAIR_ENDPOINT"] = lab.endpoint
        print_columns("Command", {"Time, peak memory": of_one_size(lab)})
        print_columns("Command", {heading: of_any_size(lab, size) for heading, size in SIZES.items()})


if __name__ == "__main__":
    main()
