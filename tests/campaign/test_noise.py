import runpy

import numpy as np
import pytest

from benchmarks.tunnels import TUNNELS
from smartair.campaign.noise import mean_length, noise_covariance, threshold


def test_the_threshold_is_the_referees(shared):
    repeats = TUNNELS["layered"].noise(np.random.default_rng(0), 25)
    expected = runpy.run_path(str(shared / "referee/study.py"))["threshold"](repeats)
    assert threshold(repeats) == pytest.approx(expected)


@pytest.mark.parametrize("tunnel", TUNNELS.values(), ids=TUNNELS)
class TestEachKindOfNoise:
    def test_nearly_every_new_repeat_is_within_the_threshold(self, tunnel):
        campaigns = tunnel.noise(np.random.default_rng(0), 10_000).reshape(100, 100, -1)
        within = [
            np.linalg.norm(runs[25:] - runs[:25].mean(axis=0), axis=1) < threshold(runs[:25])
            for runs in campaigns
        ]
        assert 0.95 < np.mean(within) < 0.995

    def test_the_shrunk_covariance_whitens_new_noise(self, tunnel):
        noise = tunnel.noise(np.random.default_rng(0), 5000)
        root = np.linalg.cholesky(noise_covariance(noise[:25] - noise[:25].mean(axis=0)))
        variances = np.linalg.eigvalsh(np.cov(np.linalg.solve(root, noise.T)))
        assert 0.4 < variances.min() < variances.max() < 2.5

    def test_the_mean_length_follows_from_two_moments(self, tunnel):
        squares = np.sum((0.03 + tunnel.noise(np.random.default_rng(0), 5000)) ** 2, axis=1)
        assert mean_length(squares.mean(), squares.var()) == pytest.approx(np.sqrt(squares).mean(), rel=0.01)
