import numpy as np
import pytest

from smartair.errors import Refused
from smartair.sim.carriage import Carriage
from smartair_drivers.straight import plan


def test_independent_drives_keep_to_the_line():
    chance = np.random.default_rng(0)
    for _ in range(150):
        way = chance.uniform(-2, 2, 3) * 10 ** chance.uniform(-3, 0, 3)
        lead, delay = chance.choice([0.002, 0.005, 0.02, 0.1], 3), chance.choice([0.003, 0.03])
        speed, acceleration = 10 ** chance.uniform(-2, 0), 10 ** chance.uniform(-0.7, 0.7)
        stretches = plan(np.zeros(3), way, lead, speed, acceleration, delay)
        assert stretches[-1].end == pytest.approx(way)
        first, axes, arrival = stretches[0], [Carriage(np.zeros(1)) for _ in range(3)], 0
        for i, axis in enumerate(axes):
            ramp = lead[i] * 1e6 / 60 / first.ramp[i]
            arrival = max(
                arrival, axis.move(i * delay, first.end[i : i + 1], lead[i] * first.rpm[i] / 60, ramp)
            )
        path = np.hstack([axis.at(np.linspace(0, arrival, 200))[0] for axis in axes])
        assert np.linalg.norm(np.cross(path, way / np.linalg.norm(way)), axis=1).max() < 0.0017


def test_an_ordinary_leg_is_one_stretch_at_nearly_full_speed():
    lead = np.array([0.01, 0.02])
    (stretch,) = plan(np.zeros(2), np.array([0.3, 0.17]), lead, 0.15, 1, 0.005)
    assert 0.14 < np.linalg.norm(stretch.rpm * lead / 60) <= 0.151


def test_a_speed_below_one_rpm_is_refused():
    with pytest.raises(Refused, match="least speed"):
        plan(np.zeros(1), np.ones(1), np.array([0.1]), 0.001, 1, 0)
