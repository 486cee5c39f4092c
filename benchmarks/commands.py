"""Each command from a shell, start-up included, on a usual input and on one ten times the size."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.daemon import BOX, new_lab
from smartair.cli.options import EXAMPLES
from smartair.sim.flow import Flow
from smartair.sim.probe import ModelProbe
from smartair.sim.vortex import tip_vortex


def timed(*arguments, **options):
    command, began = [Path(sys.executable).with_name("smartair"), *map(str, arguments)], time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, **options)
    return f"{time.perf_counter() - began:.2f} s"


def write_tables(size):
    random, flow = np.random.default_rng(size), Flow(tip_vortex())

    def save(name, header, *columns):
        np.savetxt(name, np.column_stack(columns), "%.6g", ",", header=header, comments="")

    points = flow.region.lower + flow.region.span * random.random((1000 * size, 3))
    save("means.csv", "x,y,z,p,u,v,w", points, flow.mean(points) + random.normal(0, 0.05, (len(points), 4)))
    velocity = random.normal([20, 0, 0], 2, (60_000 * size, 3))
    save("record.csv", "t,u,v,w", np.arange(len(velocity)) / 1000, velocity)
    save("holes.csv", "p1,p2,p3,p4,p5,p6,p7", ModelProbe().pressures(velocity, 0 * velocity[:, 0], 1.2))


def main():
    with new_lab() as lab:
        os.chdir(lab.folder)
        os.environ["SMARTAIR_ENDPOINT"] = lab.endpoint
        print("| Command | Time |\n|---|---|")
        cold = os.environ | {"NUMBA_CACHE_DIR": str(lab.folder / "cache")}
        print(f"| `demo`, compiling its kernels | {timed('demo', env=cold)} |")
        for command in ("demo",), ("demo", "campaign"), ("init", "lab"), ("check", EXAMPLES / "survey.toml"):
            print(f"| `{' '.join(Path(word).name for word in command)}` | {timed(*command)} |", flush=True)
        began = time.perf_counter()
        lab.spawn()
        print(f"| `serve`, until it answers | {time.perf_counter() - began:.2f} s |")
        for command in "status", "stop", "runs":
            print(f"| `{command}` | {timed(command)} |")

        columns = []
        for number, size in enumerate((1, 10), 1):
            write_tables(size)
            job = {"region": BOX, "method": None, "planner": None, "field_spacing_m": None}
            job = lab.job(time_limit_s=30 * size, accuracy_percent=0, **job)
            commands = {
                "`submit --wait`: 30 s of survey, fast clock": ("submit", job, "--wait"),
                "`reprocess` that run": ("reprocess", number),
                "`export --samples`": ("export", number, f"{size}.csv", "--samples"),
                "`export` to VTK": ("export", number, f"{size}.vtk"),
                "`export` to Tecplot": ("export", number, f"{size}.dat"),
                "`report`": ("report", number),
                "`fit`: those samples": ("fit", f"{size}.csv", "--out", f"log-{size}.nc"),
                "`fit`: 1,000 point means": ("fit", "means.csv", "--out", f"means-{size}.nc"),
                "`reduce`: 60,000 rows": (
                    "reduce",
                    "holes.csv",
                    "--calibration",
                    "lab/simulated-probe.csv",
                    "--out",
                    f"reduced-{size}.csv",
                ),
                "`profile`: 60,000 rows": ("profile", "record.csv"),
            }
            columns.append({title: timed(*command) for title, command in commands.items()})
        print("\n| Command | Usual size | Ten times that |\n|---|---|---|")
        for title in columns[0]:
            print(f"| {title} | {columns[0][title]} | {columns[1][title]} |")


if __name__ == "__main__":
    main()
