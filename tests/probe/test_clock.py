import numpy as np
import pytest

from smartair.probe.clock import ClockFit
from tests.probe.helpers import bursts

TIME = np.arange(0, 30, 0.001)


@pytest.mark.parametrize("rate", [1, 1.0002, 0.98, 1.02])
def test_offset_and_drift_are_followed_through_bursts(rate):
    _, fitted, _ = ClockFit().add(1e9 + TIME * rate, bursts(TIME, 0.016))
    assert np.abs(fitted - TIME)[TIME > 2].max() < 0.0005
    assert (np.diff(fitted) > 0).all()


def test_a_stalled_host_does_not_move_the_times():
    arrived = np.where((TIME > 10) & (TIME < 14), 14, bursts(TIME))
    assert np.abs(ClockFit().add(TIME, np.maximum.accumulate(arrived))[1] - TIME)[TIME > 1].max() < 0.001


@pytest.mark.parametrize(("lost", "settled"), [(0.02, 2.5), (3, 0.6)])
def test_a_count_that_misses_frames_is_caught_up(lost, settled):
    time = TIME[(TIME < 10) | (10 + lost < TIME)]
    _, fitted, _ = ClockFit().add(np.arange(len(time)) / 1000, bursts(time))
    assert np.abs(fitted - time)[time > 10 + lost + settled].max() < 0.001


def test_a_restart_and_a_frozen_timestamp():
    device = np.where(TIME < 10, TIME + 500, np.clip(TIME - 10, 0, 15))
    rows, fitted, step = ClockFit().add(device, TIME)
    assert fitted == pytest.approx(TIME[TIME <= 25])
    assert TIME[rows][np.isinf(step)].tolist() == [0, 10]
