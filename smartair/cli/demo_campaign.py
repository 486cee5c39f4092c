"""The campaign demo: the paper's second phase, and the learned region's error against the true one."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from smartair.cli.options import EXAMPLES
from smartair.files.campaigns import TABLE_FILE, CampaignRun, Purpose
from smartair.files.store import Store
from smartair.settings import Document
from smartair.sim.boundary_layer import BoundaryLayer

RATE = 50  # Hz: a real probe's is 25 times that, which would fill gigabytes and tell the demo no more
BUDGET = 21
POINTS = 2000  # at which the learned region is compared with the true one


def prepare(folder: Path, seed: int) -> BoundaryLayer:
    """Write rig.toml and job.toml: the simulated rig without its scanner, and the example job."""
    rig = Document.read(EXAMPLES / "simulated-rig.toml").table()
    del rig["scanner"], rig["pitot"], rig["probe"]["calibration"], rig["probe"]["channels"]
    rig["clock"], rig["simulation"]["seed"], rig["records"]["rate_hz"] = "fast", seed, RATE
    job = Document.read(EXAMPLES / "phase-2-sine.toml").table()
    job["seed"], job["study"]["budget"] = seed, BUDGET
    for name, table in ("rig.toml", rig), ("job.toml", job):
        (folder / name).write_text(tomli_w.dumps(table))
    return BoundaryLayer()


def results(run: dict[str, Any], truth: BoundaryLayer, out: Path) -> dict[str, Any]:
    with Store(Path(run["folder"])) as store:
        campaign = CampaignRun.of(store)
    return {
        "experiments": {
            purpose.value: count for purpose in Purpose if (count := len(campaign.sound(purpose)))
        },
        "tunnel_hours": sum(each.seconds or 0 for each in campaign.experiments) / 3600,
        "threshold": campaign.threshold,
        "misclassified_share": {
            "as_estimated": run["progress"].get("misclassified_share"),
            "against_the_truth": _true_error(campaign, truth),
        },
        "table": str(shutil.copyfile(Path(run["folder"]) / TABLE_FILE, out / TABLE_FILE)),
    }


def _true_error(campaign: CampaignRun, truth: BoundaryLayer) -> float:
    """The volume on the wrong side of the boundary, over the true region's."""
    study, random = campaign.study(), np.random.default_rng(0)
    assert study
    thetas = np.column_stack([random.uniform(low, high, POINTS) for low, high in campaign.family.laws])
    offsets = truth.intensity(campaign.family.row_heights(thetas), campaign.heights) - study.benchmark
    noise = campaign.benchmark - study.benchmark
    distances = np.linalg.norm(offsets[:, None] + np.vstack([noise, -noise]), axis=2).mean(axis=1)
    inside = distances <= study.threshold
    return float(np.sum(inside != (study.probability(thetas) > 0.5)) / max(inside.sum(), 1))
