import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from benchmarks.study import SPACES, campaign, true_distance
from benchmarks.tunnels import TUNNELS
from smartair import Study
from smartair.campaign.inputs import Inputs, sobol
from smartair.campaign.terrain import Uniform
from smartair.errors import BadInput

REPEATS = np.random.default_rng(0).normal(size=(10, 3))
BOX = [(0, 1), (0, 1)]


def error(study, tunnel, family):
    points = Inputs(family.laws).at(sobol(1024, len(family.names), seed=99))
    profiles = tunnel.profile(family.row_heights(points))
    truth = true_distance(tunnel, profiles, study.benchmark) <= study.threshold
    return np.sum((study.probability(points) > 0.5) != truth) / truth.sum()


def test_the_example_in_the_docs_prints_what_it_says(capsys):
    page = (Path(__file__).parents[2] / "docs/methods/study.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(example, {})
    assert example.endswith(f"# {capsys.readouterr().out}")
    assert len(example.splitlines()) <= 10


@pytest.mark.parametrize(("tunnel", "space"), [("drifting", "wavenumber"), ("sheltered", "random-10")])
def test_the_default_beats_the_papers_method_with_a_third_of_the_experiments(tunnel, space):
    tunnel, family = TUNNELS[tunnel], SPACES[space].family
    ours, papers = campaign(tunnel, family, 35, 0), campaign(tunnel, family, 105, 0, learner="noisy-u")
    assert error(ours, tunnel, family) < min(0.25, error(papers, tunnel, family))


def test_it_predicts_profiles_better_than_one_experiment_measures_them():
    tunnel, family = TUNNELS["sheltered"], SPACES["random-3"].family
    predicted = campaign(tunnel, family, 25, 0).validation_points(20)
    misses = predicted.profile / tunnel.profile(family.row_heights(predicted.thetas)) - 1
    assert np.sqrt(np.mean(misses**2)) < 0.6 * tunnel.noise(np.random.default_rng(0), 100).std()


def test_a_wrong_benchmark_height_is_overruled_by_the_data():
    tunnel, family = TUNNELS["sheltered"], SPACES["random-3"].family
    study = campaign(tunnel, family, 30, 0, benchmark_height=0.06)
    assert error(study, tunnel, family) < 0.25


@pytest.mark.parametrize("seed", [2, 7])
def test_a_wavy_response_is_not_mistaken_for_noise(seed):
    def waves(x, y):
        return np.sin(4 * x) * np.cos(3 * y) + 0.3 * x

    random, points = np.random.default_rng(seed), 2 * sobol(1024, 2, seed=99) - 1
    study = Study([(-1, 1)] * 2, random.normal(0, 0.08, 25), seed=seed)
    for _ in range(40):
        study.tell(theta := study.ask(), waves(*theta) + random.normal(0, 0.08))
    truth = abs(waves(*points.T) - study.benchmark) < study.threshold
    assert np.sum((study.probability(points) > 0.5) != truth) < 0.5 * truth.sum()


def test_an_empty_region_is_reported_as_empty():
    tunnel, family = TUNNELS["drifting"], Uniform((0.13, 0.16))
    study = campaign(tunnel, family, 10, 0)
    assert study.probability([0.13, 0.145, 0.16]).max() < 0.01
    assert study.misclassified_share() < 0.01


def test_indices_of_the_ishigami_function():
    random = np.random.default_rng(0)
    study = Study([(-np.pi, np.pi)] * 3, random.normal(0, 0.1, 25), learner="space-filling")
    for x, y, z in np.pi * (2 * sobol(200, 3, seed=0) - 1):
        study.tell([x, y, z], 12 + np.sin(x) * (1 + 0.1 * z**4) + 7 * np.sin(y) ** 2)
    found = study.sensitivity()
    assert found.main == pytest.approx([0.314, 0.442, 0], abs=0.02)
    assert found.total == pytest.approx([0.558, 0.442, 0.244], abs=0.02)
    assert found.interaction == pytest.approx(0.244 * np.array([[0, 0, 1], [0, 0, 0], [1, 0, 0]]), abs=0.02)


@pytest.mark.parametrize(("size", "count", "strata"), [(2, 16, 4), (2, 25, 5), (3, 27, 3), (10, 27, 27)])
def test_the_papers_start_has_one_experiment_in_each_stratum(size, count, strata):
    study, cells = Study([stats.norm()] * size, REPEATS, learner="noisy-u", initial=count), []
    for _ in range(count):
        cells.append((strata * stats.norm.cdf(study.ask())).astype(int))
        study.tell(study.ask(), REPEATS[0])
    assert len(np.unique(cells, axis=0)) == count
    assert (np.arange(count) * strata // count == np.sort(cells, axis=0).T).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"inputs": []}, "inputs"),
        ({"inputs": stats.norm()}, "inputs"),
        ({"inputs": [(0, 1)] * 65}, "1 to 64"),
        ({"inputs": [(0, 1), (2, 2)]}, r"inputs\[1\]"),
        ({"inputs": [stats.norm(0, -1)]}, r"inputs\[0\]"),
        ({"inputs": [stats.gamma]}, r"inputs\[0\]"),
        ({"benchmark": REPEATS[:2]}, "3 or more repeats"),
        ({"benchmark": np.ones((5, 501))}, "1 to 500"),
        ({"benchmark": np.full((7, 3), 0.1)}, "identical"),
        ({"benchmark": [[1, 2], [3], [4, 5]]}, "equal length"),
        ({"benchmark": REPEATS * np.nan}, "benchmark must be finite"),
        ({"terrain": Uniform((0, 0.1))}, "terrain: must be a function"),
        ({"terrain": lambda thetas: thetas[:, 0]}, r"terrain: .*\(n, rows\)"),
        ({"terrain": lambda thetas: thetas, "benchmark_height": [1, 2, 3]}, "benchmark_height"),
        ({"terrain": lambda thetas: 160 * thetas}, "both must be in m"),
        ({"terrain": lambda thetas: 0.16 * thetas, "benchmark_height": 80}, "both must be in m"),
        ({"learner": "u"}, "noisy-u"),
        ({"goal": "speed"}, "equivalence"),
        ({"initial": 0}, "initial"),
        ({"seed": 0.5}, "seed"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(BadInput, match=message):
        Study(**{"inputs": BOX, "benchmark": REPEATS} | settings)


@pytest.mark.parametrize(("tallest", "benchmark"), [(0.16, 0.001), (0.005, 0.08), (20, 0.08)])
def test_a_terrain_of_any_sensible_scale_is_taken(tallest, benchmark):
    study = Study(BOX, REPEATS, terrain=lambda thetas: tallest * thetas, benchmark_height=benchmark)
    assert len(study.ask()) == 2


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda study: study.tell([0.5], [1, 2, 3]), "theta: needs 2"),
        (lambda study: study.tell([0.5, 100], [1, 2, 3]), "units"),
        (lambda study: study.probability([[50, 0.5], [100, 0.5]]), "units"),
        (lambda study: study.tell([0.5, 0.5], [1, 2]), "profile: needs 3"),
        (lambda study: study.tell([0.5, 0.5], [1, None, 3]), "profile .* missing"),
        (lambda study: study.probability(np.zeros((4, 3))), "thetas"),
        (lambda study: study.validation_points(0), "count"),
        (lambda study: study.amend(ranges=[(0, 0.1)]), "each of the 2"),
        (lambda study: study.amend(ranges=[(0, 0.1), (0.5, 2)], learner="music"), r"ranges\[1\]"),
        (lambda study: study.amend(ranges=[(0, 0.1), None], learner="u"), "learner"),
    ],
)
def test_a_bad_call_is_named_and_changes_nothing(misuse, message):
    study = Study(BOX, REPEATS)
    before = study.ask()
    with pytest.raises(BadInput, match=message):
        misuse(study)
    assert np.array_equal(study.ask(), before)
