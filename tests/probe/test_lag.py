import numpy as np
import pytest
from scipy.signal import lfilter

from smartair.blocks import Samples
from smartair.errors import Refused
from smartair.probe.lag import measure_lag
from tests.probe.helpers import correct, on_time, rms, setup, sway, swaying_poses, swaying_pressures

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


def test_in_turbulence_the_stated_error_is_the_true_one():
    time, misses = np.arange(0, np.pi, 0.004), []
    wake = np.exp(-(((sway(time - 0.02)[0][:, 1] - 0.12) / 0.03) ** 2))
    for seed in range(30):
        gusts = lfilter([0.57], [1, -0.82], np.random.default_rng(seed).normal(size=len(time)))
        values = {"u": 10 - 4 * wake + 0.4 * (0.1 + wake) * gusts}
        lag, error = measure_lag(Samples(time, sway(time)[0], values, np.zeros(len(time), np.uint8)))
        misses.append((lag - 0.02) / error)
    assert 0.7 < rms(misses) < 1.25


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
