import numpy as np
import pytest
from scipy.signal import lfilter

from smartair.errors import Refused
from smartair.probe.lag import measure_lag
from tests.probe.helpers import correct, on_time, setup, swaying_poses, swaying_pressures

TIME = np.arange(0, np.pi, 0.001)
POSES = swaying_poses(3.3, 100)


def sweep(deficit, tubing=0.0, setting=0.0):
    def flow(position):
        return np.outer(10 - deficit * np.exp(-(((position[:, 1] - 0.12) / 0.03) ** 2)), [1, 0, 0])

    values = swaying_pressures(TIME, flow)
    keep = tubing / (tubing + 0.001)
    values = values[0] + lfilter([1 - keep], [1, -keep], values - values[0], axis=0)
    values += np.random.default_rng(0).normal(0, 0.5, values.shape)
    return correct(POSES, on_time(TIME, values), setup(lag=setting))


@pytest.mark.parametrize(("tubing", "setting"), [(0.02, 0), (0.02, 0.02), (0, 0.11)])
def test_the_lag_that_remains_is_measured(tubing, setting):
    lag, error = measure_lag(sweep(4, tubing, setting))
    assert 0 < error < 0.001
    assert lag == pytest.approx(tubing - setting, abs=0.001)


def test_uniform_flow_is_refused():
    with pytest.raises(Refused, match="too little structure"):
        measure_lag(sweep(0))


def test_a_sweep_that_is_short_one_way_or_bent_is_refused():
    samples = sweep(4)
    with pytest.raises(Refused, match="only 0 valid"):
        measure_lag(samples[:0])
    with pytest.raises(Refused, match="both out and back"):
        measure_lag(samples[:1500])
    samples.position[:, 2] = 0.05 * np.sin(2 * TIME)
    with pytest.raises(Refused, match="straight line"):
        measure_lag(samples)
