"""`smartair fit` beside scipy's interpolators, on points that were left out of each table."""

import time
from collections.abc import Callable, Iterator

import numpy as np
from scipy import interpolate

from benchmarks.flows import SHARED
from benchmarks.tables import print_rows
from smartair.blocks import Array
from smartair.files.measurements import Measurements, measurements_in
from smartair.files.reconstruction import Reconstruction
from smartair.files.tables import parse_table, read_table, to_csv
from smartair.sim.flow import Flow
from smartair.sim.vortex import LOWER, UPPER, tip_vortex

FIELDS = SHARED / "data/fields"
# Each set's file, its --columns, and whether its flow is planar.
PUBLIC = {
    "tip vortex, 3-D": ("TAKALL.DAT", "x=1:in,y=-2:in,z=3:in,u=4,v=-5,w=6", False),
    "turbine wake, plane": ("rvat-wake.csv", "t=none", False),
    "hump, 2-D": ("LES_meanfield_nasahump2009.dat", "w=none", True),
}
SHARES_KEPT = 0.8, 0.2
FITTED_PER_CASE = 1000  # small tables are split several times, until about this many rows have been fitted

Interpolator = Callable[[Array, Array, Array], Array]  # places, their values, and the places wanted


def nearest(places: Array, values: Array, wanted: Array) -> Array:
    return interpolate.griddata(places, values, wanted, "nearest")


def linear(places: Array, values: Array, wanted: Array) -> Array:
    """Outside the places' hull, where it has no value, the nearest stands in."""
    found = interpolate.griddata(places, values, wanted, "linear")
    return np.where(np.isnan(found), nearest(places, values, wanted), found)


def thin_plate(places: Array, values: Array, wanted: Array) -> Array:
    return interpolate.RBFInterpolator(places, values)(wanted)


PEERS: dict[str, Interpolator] = {"nearest": nearest, "linear": linear, "thin-plate spline": thin_plate}


def tables() -> Iterator[tuple[str, Measurements, Array, bool]]:
    """Each title, table, the values that count as right, and whether the flow is planar."""
    if FIELDS.is_dir():
        for title, (name, columns, planar) in PUBLIC.items():
            found = measurements_in(read_table(FIELDS / name), [columns])
            yield title, found, np.column_stack(list(found.values.values())), planar
    else:
        print("The public data in ../shared is absent, so only the built-in flow is fitted.\n")
    rng = np.random.default_rng(0)
    places = rng.uniform(LOWER, UPPER, (2000, 3))
    truth = Flow(tip_vortex()).mean(places)[:, 1:]
    velocity = truth + rng.normal(0, 0.1, places.shape)
    text = to_csv(dict(zip("xyzuvw", np.c_[places, velocity].T, strict=True)))
    yield "built-in vortex, simulated", measurements_in(parse_table(text), []), truth, False


def compare(found: Measurements, truth: Array, planar: bool, share: float) -> list[str]:
    """One row's cells. Left-out points beyond the others' bounding box have no field, and are skipped."""
    rng, values = np.random.default_rng(0), np.column_stack(list(found.values.values()))
    missed: dict[str, list[Array]] = {name: [] for name in ("fit", *PEERS)}
    seconds, stated = dict.fromkeys(missed, 0.0), []
    splits = int(np.clip(FITTED_PER_CASE / (share * len(values)), 1, 10))
    for _ in range(splits):
        kept = rng.permutation(len(values)) < share * len(values)
        part = {name: column[kept] for name, column in found.values.items()}
        start = time.process_time()
        work = Reconstruction(
            Measurements(found.position[kept], part, found.flag[kept], None, None, {}, {}), {}, planar
        )
        region = work.region
        left = ~kept & ((found.position >= region.lower) & (found.position <= region.upper)).all(1)
        fitted = work.field().at(found.position[left])
        missed["fit"].append(np.column_stack([fitted.values[name] for name in part]) - truth[left])
        stated.append(np.column_stack([fitted.errors[name] for name in part]))
        seconds["fit"] += time.process_time() - start
        places = found.position[:, region.free]
        for name, peer in PEERS.items():
            start = time.process_time()
            missed[name].append(peer(places[kept], values[kept], places[left]) - truth[left])
            seconds[name] += time.process_time() - start
    speed = np.median(np.linalg.norm(values, axis=1))
    errors = [100 * np.sqrt((np.vstack(each) ** 2).sum(1).mean()) / speed for each in missed.values()]
    within = (abs(np.vstack(missed["fit"])) < 2 * np.vstack(stated)).mean()
    times = (f"{seconds[name] / splits:.2f}" for name in ("fit", "linear", "thin-plate spline"))
    cells = [f"{kept.sum()} of {len(kept)}", *(f"{error:.2f}" for error in errors), f"{100 * within:.0f} %"]
    return [*cells, " / ".join(times)]


def main() -> None:
    rows = ([title, *compare(*case, share)] for title, *case in list(tables()) for share in SHARES_KEPT)
    print("The rms error of the velocity vector at left-out points, in per cent of the median speed:\n")
    heading = f"Table | Rows fitted | fit | {' | '.join(PEERS)} | Within 2 errors | CPU s: fit/linear/spline"
    print_rows(heading, rows)


if __name__ == "__main__":
    main()
