"""The Terraformer's file for chosen inputs, and how likely that terrain is to match the benchmark."""

import asyncio
import math
import shutil
import tempfile
from pathlib import Path
from typing import Any

from smartair.campaign.terrain import Terrain
from smartair.errors import BadInput
from smartair.files.atomic import writing
from smartair.files.campaigns import CampaignRun
from smartair.files.store import Store
from smartair.rig.clock import Clock
from smartair.rig.drivers import Bench
from smartair.rig.settings import Rig
from smartair_drivers.terrain_file import HEIGHTS, ROTATIONS, Terraformer


def export_terrain(store: Store, chosen: str, file: Path, force: bool) -> dict[str, Any]:
    campaign, rotations = CampaignRun.of(store), file.with_name(file.stem + ROTATIONS)
    values = None if chosen.strip() == "benchmark" else _values(chosen, campaign)
    theta = None if values is None else campaign.terrains.theta(values)
    terrain = campaign.terrains.terrain(theta)
    outside = [
        f"{each.key} from {each.low:g} to {each.high:g}"
        for each in campaign.inputs
        if values and not each.low <= values[each.key] <= each.high
    ]
    note = outside and f"the campaign studied only {' and '.join(outside)}"
    if outside and terrain.clipped:
        raise BadInput(f"--terrain: {terrain.clipped} elements would leave their travel; {note}")
    with writing(file, force) as heights_draft, writing(rotations, force) as rotations_draft:
        outlook = {"note": note} if note else _outlook(campaign, theta)
        _write_as_the_driver(store, terrain, {HEIGHTS: heights_draft, ROTATIONS: rotations_draft})
    return {
        "content": "terrain",
        "rotations": str(rotations),
        "parameters": campaign.terrains.parameters(theta),
        "clipped_elements": terrain.clipped,
        "probability_of_equivalence": None,
    } | outlook


def _values(chosen: str, campaign: CampaignRun) -> dict[str, float]:
    keys = [each.key for each in campaign.inputs]
    pairs = [entry.partition("=") for entry in chosen.split(",") if entry.strip()]
    try:
        values = {key.strip(): float(value) for key, _, value in pairs}
    except ValueError:
        values = {}
    if (
        sorted(values) != sorted(keys)
        or len(pairs) != len(keys)
        or not all(map(math.isfinite, values.values()))
    ):
        example = ",".join(f"{each.key}={(each.low + each.high) / 2:g}" for each in campaign.inputs)
        raise BadInput(
            f"--terrain: give each of the campaign's inputs one number, as in --terrain '{example}'"
        )
    return values


def _outlook(campaign: CampaignRun, theta: list[float] | None) -> dict[str, Any]:
    if theta is None:
        return {"note": "this is the benchmark itself"}
    if not campaign.learned or (study := campaign.study()) is None:
        return {"note": "a probability needs free inputs, a complete benchmark and some experiments"}
    prediction = study.predict([theta])
    return {
        "probability_of_equivalence": float(prediction.probability[0]),
        "expected_distance": float(prediction.distance[0]),
        "threshold": study.threshold,
        "experiments_learned_from": study.experiments,
    }


def _write_as_the_driver(store: Store, terrain: Terrain, targets: dict[str, Path]) -> None:
    """In the rig's layout if it uses that driver, which gets a scratch folder and never the tunnel's."""
    document = store.document("rig")
    rig = document.parse(Rig)
    assert rig.terrain
    layout = (rig.terrain.model_extra or {}) if rig.terrain.driver == "terrain-file" else {}
    with tempfile.TemporaryDirectory(prefix="smartair-") as scratch:
        settings = Terraformer.Settings(**layout | {"folder": scratch})
        driver = Terraformer(settings, Bench(rig, document, Clock()))
        asyncio.run(driver.set("terrain", terrain.heights, terrain.rotations))
        for ending, target in targets.items():
            shutil.copyfile(Path(scratch, "terrain" + ending), target)
