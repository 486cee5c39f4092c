"""The speed of the table reader and of reducing an experiment, a point's errors, and the log law's range."""

import io
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.tables import print_rows
from benchmarks.timing import cpu_seconds
from smartair.campaign.point import Point, point_statistics
from smartair.campaign.profile import KARMAN, build_profile
from smartair.campaign.record import Record, Series
from smartair.files.records import encode_th, parse_record
from smartair.files.tables import Table, parse_table

RATE, SAMPLES, REPEATS = 1250.0, 37_500, 400


def turbulence(rng: np.random.Generator, time_constant: float) -> Series:
    """An AR(1) series of mean 10 m/s and deviation 2 m/s."""
    keep = np.exp(-1 / (RATE * time_constant))
    series: Series = lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=2 * SAMPLES))[SAMPLES:]
    return 10 + 2 * series


def speeds(rng: np.random.Generator) -> Iterator[tuple]:
    rows = "".join(f"{t:.4f},{u:.4f},{v:.4f},{w:.4f}\n" for t, u, v, w in rng.normal(5, 2, (10_000, 4)))
    table = ("t,u,v,w\n" + rows * 100).encode()
    u, v, w, pressure = (turbulence(rng, 0.05) for _ in range(4))
    clean = encode_th(Record(u, v, w, pressure, rate=RATE))
    patchy = encode_th(Record(np.where(rng.random(SAMPLES) < 0.02, np.nan, u), v, w, pressure, rate=RATE))
    heights = np.repeat(np.linspace(0.18, 0.5, 17), 3).tolist()

    def every_column(table: Table) -> object:
        return [table.values(index, None) for index in range(len(table.names))]

    def experiment(file: bytes) -> object:
        return build_profile(heights, [point_statistics(parse_record(file, "a.thA")) for _ in heights])

    for name, work in {
        "a million rows of four columns": lambda: every_column(parse_table(table)),
        "the same with `pandas.read_csv` alone": lambda: pd.read_csv(io.BytesIO(table)),
        "an experiment: 51 `.th` records of 37,500 samples to a profile": lambda: experiment(clean),
        "the same with 2 % dropouts": lambda: experiment(patchy),
    }.items():
        yield name, f"{min(cpu_seconds(work) for _ in range(3)):.2f}"


def errors(rng: np.random.Generator) -> Iterator[tuple]:
    names = "mean_speed", "turbulence_intensity", "integral_time"
    for time_constant in (0.01, 0.05, 0.2, 0.6):
        points = [point_statistics(Record(turbulence(rng, time_constant), rate=RATE)) for _ in range(REPEATS)]
        kept = [point for point in points if point.integral_time is not None]
        found = np.array([[getattr(point, name) for name in names] for point in kept])
        stated = np.array([[getattr(point, f"{name}_error") for name in names] for point in kept])
        within = (np.abs(found - [10, 0.2, time_constant]) < 2 * stated).mean(axis=0)
        shares = (f"{100 * share:.0f} %" for share in (1 - len(kept) / REPEATS, *within))
        yield time_constant, *shares, f"{found[:, 2].mean() / time_constant:.2f}"


# Departures from the log law in u*/κ, by height over the layer's depth, and over the sublayer's.
WAKES = {
    "none": lambda outer: 0 * outer,
    "Coles'": lambda outer: 1.1 * np.sin(np.pi / 2 * outer) ** 2,
    "weak": lambda outer: 0.4 * np.sin(np.pi / 2 * outer) ** 2 + outer**2 * (1 - outer),
    "from 0.15 δ": lambda outer: np.sin(np.pi / 2 * np.clip((outer - 0.15) / 0.85, 0, 1)) ** 2,
}
SUBLAYERS = {"none": 0.0, "faster": 0.6, "slower": -0.6}


def log_laws(rng: np.random.Generator) -> Iterator[tuple]:
    """The layer is 1 m deep, and u*/κ is 1 m/s."""
    cases = list(product((0.4, 0.8, 1.4), (0.002, 0.005, 0.01), (10, 17, 40), (np.linspace, np.geomspace)))
    for (wake, shape), (sublayer, excess) in product(WAKES.items(), SUBLAYERS.items()):
        results = []
        for top, noise, count, spaced in cases * 2:
            z0 = 10 ** rng.uniform(-3.7, -3)
            z = spaced(15 * z0, top, count)
            outer = z if wake == "none" else np.minimum(z, 1)
            speed = np.log(outer / z0) + shape(outer) + excess * np.log(np.maximum(60 * z0 / z, 1)) ** 2
            speed *= rng.normal(1, noise, count)
            law = build_profile(z.tolist(), [Point(mean_speed=each) for each in speed]).log_law
            miss = abs(law.friction_velocity - KARMAN) if law else np.inf
            plain = np.polyfit(np.log(z), speed, 1)[0]
            results.append(
                (miss / KARMAN, abs(plain - 1), bool(law) and miss < 2 * law.friction_velocity_error)
            )
        chosen, everywhere, held = 100 * np.transpose(results)
        errors = (
            f"{np.median(each):.1f} % ({np.quantile(each, 0.9):.0f} %)" for each in (chosen, everywhere)
        )
        yield wake, sublayer, *errors, f"{held.mean():.0f} %"


def main() -> None:
    rng = np.random.default_rng(0)
    print_rows("Work | CPU seconds", speeds(rng))
    print("Share of 30 s records whose estimate is within two stated errors of the truth:\n")
    heading = "Time constant, s | Called too short | Mean u | Intensity | Integral time | Found / true time"
    print_rows(heading, errors(rng))
    print("The median error of the log law's u*, and in brackets the 90th percentile:\n")
    heading = "Wake | Sublayer | Error of u*, chosen heights | All heights | Within two stated errors"
    print_rows(heading, log_laws(rng))


if __name__ == "__main__":
    main()
