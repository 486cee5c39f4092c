"""A survey's reduced samples as CSV, which `smartair fit` reads again."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from smartair.blocks import Flag, Samples
from smartair.errors import Refused
from smartair.field.base import LABELS
from smartair.files.sheets import SAMPLES, heading, write_sheet
from smartair.files.store import Store
from smartair.files.surveys import BREAK, SurveyPlan, origin_of, replay, segments_of

DECIMALS = 6  # of seconds, metres, m/s and pascals: more would only double the file


def write_samples(store: Store, path: Path, advance: Callable[[float], None]) -> int:
    """A block at a time, so that a run of any length fits in memory. Gives the number of rows."""
    plan, segments = SurveyPlan.of(store), list(segments_of(store).values())
    nothing = Refused(f"the run {store.folder.name} has not measured anything")
    if not segments:
        raise nothing
    reference, last = plan.reference(segments[0].pitot_pressure), segments[-1]
    about = origin_of(store) | {
        "content": SAMPLES,
        "reference_speed": reference.speed,
        "density": reference.density,
        "reference_pressure": reference.static_pressure,
        "planar_flow": int(plan.region.planar_flow),
        "region_lower_m": "[{} {} {}]".format(*plan.region.lower),
        "region_upper_m": "[{} {} {}]".format(*plan.region.upper),
    }

    def blocks() -> Iterator[dict[str, Any]]:
        for samples in replay(store, plan):
            advance(samples.time[-1] / (last.before + last.end - last.start + BREAK * last.number))
            yield _columns(samples)

    if not (rows := write_sheet(path, about, blocks())):
        raise nothing
    return rows


def _columns(samples: Samples) -> dict[str, Any]:
    columns = {"time [s]": samples.time.round(DECIMALS)}
    columns |= {f"{axis} [m]": samples.position[:, i].round(DECIMALS) for i, axis in enumerate("xyz")}
    for name, values in samples.values.items():
        kept = np.where(samples.valid, values, np.nan)
        if name in LABELS:
            columns[heading(name, LABELS[name][1])] = kept.round(DECIMALS)
        else:
            columns[name] = kept
    if samples.phase is not None:
        columns["phase [rad]"] = samples.phase.round(DECIMALS)
    return columns | {"flag": np.array([flag.name.lower() for flag in Flag])[samples.flag]}
