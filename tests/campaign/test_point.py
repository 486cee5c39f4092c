import json
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from smartair.campaign.point import point_statistics
from smartair.campaign.record import Record
from smartair.errors import BadInput

RATE, TIME_CONSTANT = 1000.0, 0.02


def ar1(samples, seed=0):
    """Mean 10, deviation 2."""
    keep = np.exp(-1 / (RATE * TIME_CONSTANT))
    noise = np.random.default_rng(seed).normal(size=samples + 500)
    return 10 + 2 * lfilter([np.sqrt(1 - keep**2)], [1, -keep], noise)[500:]


def test_intensities_are_over_mean_u_and_leave_out_dropouts():
    u, v = np.array([[8.0, 12, 0, np.nan], [1, -1, 0, 5]])
    point = point_statistics(Record(u, v, pressure=np.array([3.0, 5, 0, 0])))
    assert (point.mean_speed, point.turbulence_intensity, point.turbulence_intensity_v) == (10, 0.2, 0.1)
    assert (point.dropout_share, point.mean_static_pressure) == (0.5, 4)
    assert point.reasons["turbulence_intensity_w"] == "w was not recorded"


def test_standard_errors_match_the_scatter_of_repeats():
    points = [
        point_statistics(Record(ar1(10_000, seed), ar1(10_000, 500 + seed), rate=RATE)) for seed in range(150)
    ]
    for name in ("mean_speed", "turbulence_intensity", "turbulence_intensity_v", "integral_time"):
        scatter = np.std([getattr(point, name) for point in points])
        assert np.mean([getattr(point, f"{name}_error") for point in points]) == pytest.approx(
            scatter, rel=0.25
        )


def test_two_errors_hold_the_truth_in_records_of_fifty_integral_times():
    points = [point_statistics(Record(ar1(1000, seed), rate=RATE)) for seed in range(400)]
    kept = [point for point in points if point.integral_time]
    for name, truth in ("mean_speed", 10), ("turbulence_intensity", 0.2), ("integral_time", TIME_CONSTANT):
        held = [abs(getattr(point, name) - truth) < 2 * getattr(point, f"{name}_error") for point in kept]
        assert np.mean(held) > 0.91


@pytest.mark.parametrize("sampling", ["even", "dropouts", "uneven", "gap"])
def test_the_integral_time_of_an_ar1_series(sampling):
    u, times = ar1(100_000), 1.7e9 + np.arange(100_000) / RATE
    kept = np.random.default_rng(1).random(u.size) < 0.3
    record = {
        "even": Record(u, rate=RATE),
        "dropouts": Record(np.where(kept, 0, u), rate=RATE),
        "uneven": Record(u[kept], times=times[kept]),
        "gap": Record(u, times=times + 50 * (times > times[40_000])),
    }[sampling]
    point = point_statistics(record)
    assert abs(point.integral_time - TIME_CONSTANT) < 2 * point.integral_time_error < 0.3 * TIME_CONSTANT
    assert point.integral_length == pytest.approx(point.integral_time * point.mean_speed)


@pytest.mark.parametrize("u", [np.linspace(5, 6, 1000), ar1(150), ar1(5)], ids=["drift", "brief", "tiny"])
def test_a_short_record_says_so(u):
    point = point_statistics(Record(u, rate=RATE))
    assert point.turbulence_intensity == pytest.approx(u.std() / u.mean())
    assert point.reasons["integral_time"].startswith("record too short")
    assert point.turbulence_intensity_error is None


def test_errors_need_no_rate():
    point = point_statistics(Record(ar1(5000)))
    assert point.turbulence_intensity_error > 0
    assert point.reasons["integral_length"] == "no sampling rate or times"


def test_no_intensity_without_a_mean_flow():
    u = ar1(5000)
    assert "from zero" in point_statistics(Record(u - u.mean(), rate=RATE)).reasons["turbulence_intensity"]


def test_a_record_checks_itself():
    with pytest.raises(BadInput, match="v: 2 samples, but u has 3"):
        Record(np.ones(3), np.ones(2))
    with pytest.raises(BadInput, match="rate"):
        Record(np.ones(3), rate=0.0)


VALUE = st.sampled_from([0.0, np.nan, np.inf, -1.0, 0.1, 5.0, 7.5])


@given(
    st.lists(st.tuples(VALUE, VALUE, st.sampled_from([0, 0.001, 0.5, 1e4])), min_size=1, max_size=50),
    st.integers(1, 4),
)
def test_every_null_has_a_reason_and_the_rest_is_json(rows, repeats):
    u, v, steps = np.array(rows * repeats).T
    point = asdict(point_statistics(Record(u, v, pressure=v, times=steps.cumsum())))
    json.dumps(point, allow_nan=False)
    assert {name for name, value in point.items() if value is None} == set(point["reasons"])
