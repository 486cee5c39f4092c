"""Race the default learner against the paper's method and a space-filling design, on virtual tunnels.

python -m benchmarks.study [regions] [indices] [speed] [--seeds 12] [--first-seed 0]
"""

import argparse
import runpy
import time
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from benchmarks.tunnels import TUNNELS
from smartair import Study
from smartair.campaign.inputs import Inputs, sobol
from smartair.campaign.sensitivity import pick_and_freeze
from smartair.campaign.terrain import Family, RandomTerrain, Uniform, Wave

REFEREE = Path(__file__).parents[2] / "shared" / "referee" / "study.py"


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


def campaign(tunnel, family, experiments, seed, **options):
    """With one seed, every learner meets the same benchmark and the same sequence of errors."""
    random = np.random.default_rng(seed)
    repeats = tunnel.profile(Uniform().row_heights(())) * (1 + tunnel.noise(random, 25))
    study = Study(family.laws, repeats, terrain=family.row_heights, seed=seed, **options)
    for _ in range(experiments):
        theta = study.ask()
        study.tell(theta, tunnel.profile(family.row_heights(theta)) * (1 + tunnel.noise(random, 1)))
    return study


def true_distance(tunnel, profiles, benchmark, draws=1000):
    """The distance of each true profile from the benchmark, averaged over the tunnel's noise."""
    gains = 1 + tunnel.noise(np.random.default_rng(0), draws)
    squares = profiles**2 @ gains.T**2 - 2 * profiles * benchmark @ gains.T + benchmark @ benchmark
    return np.sqrt(squares).mean(axis=1)


def region_scores(tunnel, space, seeds):
    """For each seed: the errors of the four entrants, and the default's estimate of its own."""
    family, few, many = space.family, space.experiments, space.papers_experiments
    points = Inputs(family.laws).at(sobol(2048, len(family.names), seed=2**20))
    profiles = tunnel.profile(family.row_heights(points))
    for seed in seeds:
        studies = [
            campaign(tunnel, family, few, seed),
            campaign(tunnel, family, many, seed, learner="noisy-u", initial=space.papers_initial),
            *(campaign(tunnel, family, count, seed, learner="space-filling") for count in (few, many)),
        ]
        truth = true_distance(tunnel, profiles, studies[0].benchmark) <= studies[0].threshold
        wrong = [np.sum((study.probability(points) > 0.5) != truth) for study in studies]
        yield *np.divide(wrong, max(truth.sum(), 1)), studies[0].misclassified_share()


def regions(tunnels, seeds):
    print("| Tunnel | Space | Few, many | Default, few | Paper's, many | Space-filling, few ", end="")
    print("| Space-filling, many | Default's own estimate | Seeds where default ≤ paper's |")
    print("|---" * 9 + "|")
    for name, tunnel in tunnels.items():
        for title, space in SPACES.items():
            scores = np.array(list(region_scores(tunnel, space, seeds)))
            medians = " | ".join(f"{median:.3f}" for median in np.median(scores, axis=0))
            counts = f"{space.experiments}, {space.papers_experiments}"
            print(f"| {name} | {title} | {counts} | {medians} | {np.sum(scores[:, 0] <= scores[:, 1])} |")


def true_main_indices(tunnel, family, benchmarks):
    """(benchmarks, inputs)"""

    def distances(thetas):
        profiles = tunnel.profile(family.row_heights(thetas))
        return np.column_stack([true_distance(tunnel, profiles, each, draws=200) for each in benchmarks])

    halves = np.hsplit(sobol(8192, 2 * len(family.names), seed=2**20), 2)
    return pick_and_freeze(distances, *map(Inputs(family.laws).at, halves))[0].T


def indices(tunnels, seeds):
    family = SPACES["random-10"].family
    print("| Tunnel | Default, 100 | Its intervals that hold | MUSIC, 300 | Its intervals that hold |")
    print("|---" * 5 + "|")
    for name, tunnel in list(tunnels.items())[:2]:  # each takes minutes
        ours = [campaign(tunnel, family, 100, seed, goal="sensitivity") for seed in seeds]
        papers = [campaign(tunnel, family, 300, seed, learner="music") for seed in seeds]
        truth, cells = true_main_indices(tunnel, family, [study.benchmark for study in ours]), []
        for studies in (ours, papers):
            found = [study.sensitivity() for study in studies]
            errors = abs([each.main for each in found] - truth).max(axis=1)
            low, high = np.moveaxis([each.main_interval for each in found], -1, 0)
            held = ((low <= truth) & (truth <= high))[truth > 0.01]
            cells += [f"{np.median(errors):.3f}", f"{held.sum()} of {len(held)}"]
        print(f"| {name} | {' | '.join(cells)} |")


def speed(tunnels, seeds):
    print("| Learner | Slowest choice at 300 experiments, tuning included, CPU s |\n|---|---|")
    for learner in ("profile", "noisy-u", "noisy-eigf", "music"):
        seconds = []
        for tunnel in tunnels.values():
            study = campaign(tunnel, SPACES["random-10"].family, 300, seeds[0], learner="space-filling")
            study.amend(learner=learner)
            began = time.process_time()
            study.ask()
            seconds.append(time.process_time() - began)
        print(f"| {learner} | {max(seconds):.2f} |")


def main():
    tables = {table.__name__: table for table in (regions, indices, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", default=list(tables))
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments, tunnels = parser.parse_args(), all_tunnels()
    for name in arguments.tables:
        tables[name](tunnels, range(arguments.first_seed, arguments.first_seed + arguments.seeds))
        print()


if __name__ == "__main__":
    main()
