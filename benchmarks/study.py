"""Race the default learner against the paper's method and a space-filling design, on virtual tunnels.

python -m benchmarks.study [regions] [stopping] [indices] [speed] [--seeds 12] [--first-seed 0]
"""

import argparse
import runpy
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np

from benchmarks.flows import SHARED
from benchmarks.tables import print_rows
from benchmarks.timing import cpu_seconds
from benchmarks.tunnels import TUNNELS
from smartair import Study
from smartair.campaign.inputs import Inputs, sobol
from smartair.campaign.sensitivity import pick_and_freeze
from smartair.campaign.terrain import Family, RandomTerrain, Uniform, Wave

REFEREE = SHARED / "referee/study.py"


@dataclass(frozen=True)
class Space:
    family: Family
    experiments: int  # allowed to the default learner
    papers_experiments: int
    papers_initial: int


SPACES = {
    "wavenumber": Space(Wave(amplitude=(0, 0.08), wavenumber=(1, 8)), 29, 145, 25),
    "mean-amplitude": Space(Wave(mean=(0.05, 0.11), amplitude=(0.01, 0.03)), 21, 43, 16),
    "random-3": Space(RandomTerrain(3), 49, 197, 27),
    "random-10": Space(RandomTerrain(10), 75, 300, 27),
}


def all_tunnels():
    if not REFEREE.exists():
        print("The referee in ../shared is absent, so tunnels A and B are left out.\n")
        return TUNNELS

    def in_metres(tunnel):
        return SimpleNamespace(profile=lambda rows: tunnel.profile(1000 * rows), noise=tunnel.noise)

    referee = runpy.run_path(str(REFEREE))
    return {"A": in_metres(referee["Smooth"]()), "B": in_metres(referee["Awkward"]()), **TUNNELS}


def campaign(tunnel, family, experiments, seed, until=0, **options):
    """With one seed, every learner meets the same benchmark and the same sequence of errors."""
    random = np.random.default_rng(seed)
    repeats = tunnel.profile(Uniform().row_heights(())) * (1 + tunnel.noise(random, 25))
    study = Study(family.laws, repeats, terrain=family.row_heights, seed=seed, **options)
    for _ in range(experiments):
        theta = study.ask()
        study.tell(theta, tunnel.profile(family.row_heights(theta)) * (1 + tunnel.noise(random, 1)))
        if until and study.misclassified_share() <= until:
            break
    return study


def true_distance(tunnel, profiles, benchmark, draws=1000):
    """The distance of each true profile from the benchmark, averaged over the tunnel's noise."""
    gains = 1 + tunnel.noise(np.random.default_rng(0), draws)
    squares = profiles**2 @ gains.T**2 - 2 * profiles * benchmark @ gains.T + benchmark @ benchmark
    return np.sqrt(squares).mean(axis=1)


def region_errors(tunnel, family, studies):
    """The misclassified share of each study."""
    points = Inputs(family.laws).at(sobol(2048, len(family.names), seed=2**20))
    profiles = tunnel.profile(family.row_heights(points))
    for study in studies:
        truth = true_distance(tunnel, profiles, study.benchmark) <= study.threshold
        yield np.sum((study.probability(points) > 0.5) != truth) / max(truth.sum(), 1)


def region_scores(tunnel, space, seeds):
    """For each seed: the errors of the four entrants, and the default's estimate of its own."""
    family, few, many = space.family, space.experiments, space.papers_experiments
    for seed in seeds:
        studies = [
            campaign(tunnel, family, few, seed),
            campaign(tunnel, family, many, seed, learner="noisy-u", initial=space.papers_initial),
            *(campaign(tunnel, family, count, seed, learner="space-filling") for count in (few, many)),
        ]
        yield *region_errors(tunnel, family, studies), studies[0].misclassified_share()


def regions(tunnels, seeds):
    for name, tunnel in tunnels.items():
        for title, space in SPACES.items():
            scores = np.array(list(region_scores(tunnel, space, seeds)))
            medians = (f"{median:.3f}" for median in np.median(scores, axis=0))
            counts = f"{space.experiments}, {space.papers_experiments}"
            yield name, title, counts, *medians, np.sum(scores[:, 0] <= scores[:, 1])


def stopping(tunnels, seeds):
    family = SPACES["wavenumber"].family
    for name, tunnel in tunnels.items():
        studies = [campaign(tunnel, family, 50, seed, until=0.1) for seed in seeds]
        count, estimate = np.median([(each.experiments, each.misclassified_share()) for each in studies], 0)
        errors = list(region_errors(tunnel, family, studies))
        yield name, count, *(f"{share:.3f}" for share in (estimate, np.median(errors), max(errors)))


def true_indices(tunnel, family, benchmarks):
    """Main (benchmarks, inputs), and of pairs (benchmarks, inputs, inputs)."""

    def distances(thetas):
        profiles = np.vstack([tunnel.profile(rows) for rows in np.split(family.row_heights(thetas), 16)])
        return np.column_stack([true_distance(tunnel, profiles, each, draws=200) for each in benchmarks])

    halves = np.hsplit(sobol(32768, 2 * len(family.names), seed=2**20), 2)
    main, _, pairs = pick_and_freeze(distances, *map(Inputs(family.laws).at, halves))
    return main.T, pairs.T


def indices(tunnels, seeds):
    family = SPACES["random-10"].family
    for name, tunnel in list(tunnels.items())[:2]:  # each takes minutes
        ours = [campaign(tunnel, family, 100, seed, goal="sensitivity") for seed in seeds]
        papers = [campaign(tunnel, family, 300, seed, learner="music") for seed in seeds]
        truth, pairs = true_indices(tunnel, family, [study.benchmark for study in ours])
        for learner, studies in ("default, 100", ours), ("MUSIC, 300", papers):
            found = [study.sensitivity() for study in studies]
            error = np.median(abs([each.main for each in found] - truth).max(axis=1))
            low, high = np.moveaxis([each.main_interval for each in found], -1, 0)
            held = ((low <= truth) & (truth <= high))[truth > 0.01]
            ratio = (
                np.array([each.interaction for each in found])[pairs > 0.01].sum() / pairs[pairs > 0.01].sum()
            )
            yield name, learner, f"{error:.3f}", f"{held.sum()} of {len(held)}", f"{ratio:.2f}"


def speed(tunnels, seeds):
    family, tunnel = SPACES["random-10"].family, TUNNELS["layered"]
    thetas = np.random.default_rng(0).standard_normal((100_000, 10))
    for learner, count in (
        ("profile", 100),
        ("profile", 300),
        ("profile", 1000),
        ("noisy-u", 300),
        ("music", 300),
    ):
        study = campaign(tunnel, family, count, seeds[0], learner="space-filling")
        study.amend(learner=learner)
        works = study.ask, partial(study.probability, thetas), study.sensitivity
        yield learner, count, *(f"{cpu_seconds(work):.2f}" for work in works)


HEADINGS = {
    regions: "Tunnel | Space | Few, many | Default, few | Paper's, many | Space-filling, few | "
    "Space-filling, many | Default's own estimate | Seeds where default ≤ paper's",
    stopping: "Tunnel | Experiments | Estimated share | True share | Largest true share",
    indices: "Tunnel | Learner | Largest error | Intervals that hold | Pairs, found / true",
    speed: "Learner | Experiments | `ask` | `probability`, 100,000 points | `sensitivity`",
}


def main():
    tables = {table.__name__: table for table in HEADINGS}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", default=list(tables))
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments, tunnels = parser.parse_args(), all_tunnels()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    for name in arguments.tables:
        print_rows(HEADINGS[tables[name]], tables[name](tunnels, seeds))


if __name__ == "__main__":
    main()
