"""What every learner must do. Each check runs on each of them."""

import pickle

import numpy as np
import pytest
from scipy import stats

from smartair import Study
from smartair.campaign.study import LEARNERS
from smartair.errors import Refused

BOX = [(-1, 1), (-1, 1)]
SHAPES = np.array([np.ones(6), np.linspace(-1, 1, 6)])
POINTS = np.random.default_rng(1).uniform(-1, 1, (400, 2))


def bowl(theta, random):
    return 5 + 0.3 * np.asarray(theta) @ SHAPES + random.normal(0, 0.1, 6)


def start(learner, measure=bowl, inputs=BOX, repeats=25, **options):
    random = np.random.default_rng(0)
    benchmark = [measure(np.zeros(len(inputs)), random) for _ in range(repeats)]
    return Study(inputs, benchmark, learner=learner, **options)


def run(study, count, measure=bowl):
    random, told = np.random.default_rng(study.experiments + 1), []
    for _ in range(count):
        theta = study.ask()
        told.append((theta, measure(theta, random)))
        study.tell(*told[-1])
    return told


@pytest.fixture(scope="module", params=LEARNERS)
def learner(request):
    return request.param


@pytest.fixture(scope="module")
def finished(learner):
    study = start(learner)
    return study, run(
        study, 40 if learner in ("profile", "noisy-u") else 120
    )  # the others ignore the boundary


def test_it_finds_the_region(finished):
    study, random = finished[0], np.random.default_rng(2)
    offsets = 5 + 0.3 * POINTS @ SHAPES - study.benchmark + random.normal(0, 0.1, (300, 1, 6))
    truth = np.linalg.norm(offsets, axis=2).mean(axis=0) <= study.threshold
    assert np.sum((study.probability(POINTS) > 0.5) != truth) < 0.3 * truth.sum()
    assert 0 < study.misclassified_share() < 0.4


def test_validation_points_straddle_the_boundary_and_come_out_as_predicted(finished):
    study, random = finished[0], np.random.default_rng(3)
    predicted = study.validation_points(100)
    assert np.array_equal(predicted.probability > 0.5, np.arange(100) % 2 == 0)
    measured = [study.distance(bowl(theta, random)) for theta in predicted.thetas]
    low, high = predicted.interval.T
    assert np.mean((low < measured) & (measured < high)) > 0.85


def test_it_ranks_the_inputs(finished):
    found = finished[0].sensitivity()
    assert found.main[0] > 0.6 > 0.3 > found.main[1]
    assert found.interaction.shape == (2, 2)
    for name in ("main", "total", "interaction"):
        low, high = np.moveaxis(getattr(found, f"{name}_interval"), -1, 0)
        assert ((low <= getattr(found, name)) & (getattr(found, name) <= high)).all()
    assert 0 < np.ptp(found.main_interval[0]) < 0.6


@pytest.mark.parametrize("count", [0, 3, 16, 39])
def test_a_rebuilt_study_carries_on_where_it_stopped(learner, finished, count):
    study, told = start(learner), finished[1]
    for experiment in told[:count]:
        study.tell(*experiment)
    assert np.array_equal(study.ask(), told[count][0])


def test_questions_and_pickling_change_nothing(finished):
    study = finished[0]
    study.ask()[:] = np.nan
    first = study.ask()
    study.validation_points()
    assert np.array_equal(study.ask(), first)
    assert np.array_equal(pickle.loads(pickle.dumps(study)).ask(), first)


def test_a_start_point_that_was_imported_is_not_run_again(learner, finished):
    study, imported = start(learner), finished[1][1]
    study.tell(*imported)
    assert not any(np.allclose(theta, imported[0]) for theta, _ in run(study, 4))


def test_amending_keeps_the_data_and_the_new_ranges(finished):
    study = pickle.loads(pickle.dumps(finished[0]))
    for other in LEARNERS:
        study.amend(ranges=[(0.2, 0.5), None], learner=other)
        ((theta, _),) = run(study, 1)
        assert 0.2 <= theta[0] <= 0.5
    assert study.experiments == finished[0].experiments + len(LEARNERS)
    assert study.probability([[0, 0], [-1, -1]]).round().tolist() == [1, 0]


def test_it_claims_nothing_before_it_has_data(learner):
    study = start(learner)
    with pytest.raises(Refused, match="no experiments"):
        study.probability(POINTS)
    run(study, 1)
    assert np.isfinite(study.probability(POINTS)).all()
    assert study.misclassified_share() == np.inf


AWKWARD = {
    "one measurement": {"measure": lambda theta, random: theta.sum() + random.normal(0, 0.1)},
    "mixed scales": {"measure": lambda theta, random: bowl(theta, random) * np.geomspace(1e-9, 1e9, 6)},
    "constant entries": {"measure": lambda theta, random: np.r_[bowl(theta, random), 0, 7, theta[0]]},
    "copied entries": {"measure": lambda theta, random: np.tile(bowl(theta, random), 5), "repeats": 3},
    "hardly any noise": {"measure": lambda theta, random: np.sin(theta) + random.normal(0, 1e-10, 2)},
    "no effect": {"measure": lambda theta, random: random.normal(0, 1, 4)},
    "one input": {"inputs": [(-1, 1)], "measure": lambda theta, random: bowl([theta[0], 0], random)},
    "other laws": {"inputs": [stats.cauchy(), stats.randint(-3, 4)]},
    "one row": {"terrain": lambda thetas: 0.08 + 0.01 * thetas[:, :1]},
    "flat terrain": {"terrain": lambda thetas: np.full((len(thetas), 200), 0.08), "goal": "sensitivity"},
}


@pytest.mark.parametrize("case", AWKWARD.values(), ids=AWKWARD)
def test_awkward_experiments_give_finite_answers(learner, case):
    study, measure = start(learner, initial=6, **case), case.get("measure", bowl)
    for _ in range(2):  # the same experiment twice over
        theta = np.full_like(study.ask(), 0.5)
        study.tell(theta, measure(theta, np.random.default_rng(0)))
    run(study, 7, measure)
    predicted = study.validation_points()
    assert np.isfinite(predicted.interval).all()
    assert ((predicted.probability >= 0) & (predicted.probability <= 1)).all()
