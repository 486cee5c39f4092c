"""The algebra under the learners, against sampling and finite differences."""

import numpy as np
import pytest
from scipy import optimize

from smartair.campaign import kernel, paper
from smartair.campaign.features import Features
from smartair.campaign.gaussian import Process
from smartair.campaign.kernel import SumKernel, noise_kinds
from smartair.campaign.model import Data
from smartair.campaign.paper import DistanceKernel, DistanceModel
from smartair.campaign.terrain import RandomTerrain

THETAS = np.random.default_rng(0).normal(size=(15, 2))
DATA = Data(np.zeros((5, 2)), THETAS, np.sin(THETAS) * [2, 0.3])
KERNEL = DistanceKernel(constant=1.0, signal=2.0, noise=0.05, lengths=np.array([1.0, 2.0]))


def test_gradients_match_finite_differences(monkeypatch):
    costs = []

    def keep(cost, mean, root, steps):
        costs.append((cost, mean))
        return mean

    monkeypatch.setattr(kernel, "most_probable", keep)
    monkeypatch.setattr(paper, "most_probable", keep)
    features = Features(THETAS, RandomTerrain(2).row_heights, None)
    SumKernel.tuned(features, features(THETAS), 3 * DATA.offsets.T, noise_kinds(15, 5)[:, :-1])
    DistanceKernel.tuned(DATA, np.ones(2))
    assert len(costs) == 2
    for cost, mean in costs:
        differences = optimize.approx_fprime(mean, lambda logs, cost=cost: cost(logs)[0], 1e-6)
        assert cost(mean)[1] == pytest.approx(differences, abs=1e-3)


def test_draws_have_the_posteriors_moments():
    random = np.random.default_rng(1)
    process, points = Process(KERNEL, THETAS, DATA.distances[None], np.full((1, 15), 0.05)), THETAS[:5] + 0.7
    drawn = process.draws(random.normal(0, 1.5, (100, 2)), 4000, random)(points)
    mean, variance = process.moments(points)
    assert drawn.mean(axis=2) == pytest.approx(mean, abs=0.05)
    assert drawn.var(axis=2) == pytest.approx(variance, rel=0.1)


def test_music_refines_the_input_that_matters():
    grid = np.stack(np.meshgrid(*[np.linspace(-2, 2, 4)] * 2), axis=-1).reshape(-1, 2)
    model = DistanceModel(KERNEL, Data(DATA.repeats, grid, 3 + grid[:, :1]))
    pool = np.vstack(
        [grid[5] + [0.6, 0], grid[5] + [0, 0.6], np.random.default_rng(0).uniform(-2, 2, (200, 2))]
    )
    along_first, along_second = model.music(pool)[:2]
    assert along_first > 100 * along_second


def test_u_goes_to_the_boundary_and_eigf_away_from_the_data():
    thetas, pool = np.outer(np.linspace(-2, 0, 9), [1, 0]), np.outer(np.linspace(-2, 2, 41), [1, 0])
    pool[::2, 1] = 1e-3
    model = DistanceModel(KERNEL, Data(DATA.repeats, thetas, 2 + thetas[:, :1]))
    assert pool[model.noisy_u(pool[:21]).argmax(), 0] == pytest.approx(-1)
    assert pool[model.noisy_eigf(pool).argmax(), 0] > 1
