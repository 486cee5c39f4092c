"""The survey demo: a rig and a job to suit a known flow, and the field's error against it."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
import xarray

from smartair.cli.options import EXAMPLES
from smartair.field.region import grid_points
from smartair.files.calibrations import Calibration
from smartair.files.store import FIELD_FILE
from smartair.probe.air import LIQUID
from smartair.rig.kinds import parse_job
from smartair.settings import Document
from smartair.sim.flow import QUANTITIES, Flow
from smartair.sim.vortex import tip_vortex

LONGEST = 60  # s of tunnel time, if the accuracy is not reached sooner


def prepare(
    folder: Path, flow: Path | None, calibration: Path | None, seconds: float | None, seed: int
) -> Flow:
    """Write rig.toml and job.toml: the simulated rig and the example job, fitted to the flow."""
    truth = Flow.load(flow) if flow else Flow(tip_vortex())
    region, rig = truth.region, Document.read(EXAMPLES / "simulated-rig.toml").table()
    probe = (calibration or EXAMPLES / rig["probe"]["calibration"]).resolve()
    holes, dynamic = Calibration.load(probe).holes, truth.density * truth.reference_speed**2 / 2
    del rig["terrain"], rig["records"]
    rig["clock"], rig["air"] = "fast", {"density_kg_m3": truth.density}
    rig["simulation"] |= {"probe": "calibration" if calibration else "model", "seed": seed}
    rig["simulation"] |= {"flow": str(flow.resolve())} if flow else {}
    rig["probe"] |= {"calibration": str(probe), "channels": list(range(1, holes + 1))}
    rig["pitot"]["total_channel"] = holes + 1
    rig["scanner"]["full_scale_pa"] = 12 * dynamic
    lower, upper = region.lower.tolist(), region.upper.tolist()
    rig["mover"] |= {"lower_m": lower, "upper_m": upper, "park_m": lower}
    if region.span.max() > 1 and truth.density < LIQUID:  # a large tunnel has a quicker traverse
        rig["mover"]["max_speed_m_s"] = 1
    job = Document.read(EXAMPLES / "survey.toml").table()
    job |= {"name": flow.stem if flow else job["name"], "seed": seed, "time_limit_s": LONGEST}
    job |= {} if seconds is None else {"time_limit_s": seconds, "accuracy_percent": 0}
    job["region"] = {"lower_m": lower, "upper_m": upper, "planar_flow": region.planar_flow}
    parse_job(Document("--seconds", tomli_w.dumps(job)))
    for name, table in ("rig.toml", rig), ("job.toml", job):
        (folder / name).write_text(tomli_w.dumps(table))
    return truth


def results(
    run: dict[str, Any], truth: Flow, out: Path, wind: float = 1, density: float | None = None
) -> dict[str, Any]:
    """`wind` is the free stream as a share of the truth's, and `density` the rig's, if it has its own."""
    path = shutil.copyfile(Path(run["folder"]) / FIELD_FILE, out / FIELD_FILE)
    field = xarray.load_dataset(path, engine="h5netcdf")
    points = grid_points([field[axis].to_numpy() for axis in "xyz"])
    found = np.stack([field[name].to_numpy().ravel() for name in QUANTITIES], 1) / wind
    found[:, 0] *= truth.density / (density or truth.density) / wind
    errors = truth.errors(points, found)
    return {
        "tunnel_seconds": run["progress"]["seconds"],
        "samples": run["progress"]["samples"],
        "rejected": run["progress"]["rejected"],
        "rms_error_against_the_truth": {
            "pressure_coefficient": errors["cp"],
            "velocity_over_reference_speed": errors["velocity"],
            "share_of_the_region_with_values": errors["known_share"],
        },
        "field": str(path),
    }
