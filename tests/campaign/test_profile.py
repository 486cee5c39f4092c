import json
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smartair.campaign.point import Point, point_statistics
from smartair.campaign.profile import build_profile
from smartair.campaign.record import Record

Z = np.linspace(0.18, 0.5, 17)


def profile_of(heights, speeds, **options):
    return build_profile(heights, [Point(mean_speed=float(speed)) for speed in speeds], **options)


def test_probes_are_averaged_and_never_pooled():
    points = [point_statistics(Record(np.array(u))) for u in ([9.0, 11], [16.0, 24], [0.0, 0], [5.0, 5])]
    profile = build_profile([0.3, 0.1 + 0.2, 0.3, 0.1], points)
    assert (profile.heights, profile.probes, profile.mean_speed) == ([0.1, 0.3], [1, 2], [5, 15])
    assert profile.turbulence_intensity == pytest.approx([0, 0.15])


@pytest.mark.parametrize(("z0", "rough"), [(0.005, True), (1e-5, False)])
def test_the_log_law_and_its_reynolds_number(z0, rough):
    profile = profile_of(Z, 0.9 / 0.4 * np.log((Z - 0.01) / z0), displacement=0.01)
    assert (profile.log_law.friction_velocity, profile.log_law.roughness_length) == pytest.approx((0.9, z0))
    assert profile.roughness_reynolds == pytest.approx(0.9 * z0 / 1.5e-5)
    assert profile.fully_rough is rough


def test_the_errors_of_a_fit_match_the_scatter_of_repeats():
    noise = np.random.default_rng(0).normal(0, 0.05, (200, Z.size))
    laws = [profile_of(Z, 2.5 * np.log(Z / 0.005) + row, fit_range=(0, 1)).log_law for row in noise]
    u_star, u_star_error, z0, factor = np.array([list(asdict(law).values())[:4] for law in laws]).T
    assert u_star_error.mean() == pytest.approx(u_star.std(), rel=0.15)
    assert np.log(factor).mean() == pytest.approx(np.log(z0).std(), rel=0.15)


def test_finding_the_layer_costs_a_pure_log_law_little():
    noise = np.random.default_rng(0).normal(0, 0.05, (100, Z.size))
    laws = [profile_of(Z, 2.5 * np.log(Z / 0.005) + row).log_law for row in noise]
    best = 0.4 * 0.05 / np.log(Z).std() / np.sqrt(Z.size)
    scatter = np.std([law.friction_velocity for law in laws])
    assert scatter < np.mean([law.friction_velocity_error for law in laws]) < 1.5 * best


@pytest.mark.parametrize(("wake", "excess"), [(1.1, 0), (0, 0.6), (0, -0.6), (1.1, -0.6)])
@pytest.mark.parametrize("top", [0.6, 1.5])
def test_the_log_law_leaves_out_the_wake_and_the_roughness_sublayer(wake, excess, top):
    z = np.geomspace(0.005, top, 30)
    outer = np.minimum(z, 1)
    speeds = np.log(outer / 3e-4) + wake * np.sin(np.pi / 2 * outer) ** 2
    speeds += excess * np.log(np.maximum(0.02 / z, 1)) ** 2 + np.random.default_rng(0).normal(0, 0.01, 30)
    law = profile_of(z, 2.5 * speeds).log_law
    assert law.friction_velocity == pytest.approx(1, rel=0.04)
    assert law.roughness_length == pytest.approx(3e-4, rel=0.25)
    assert profile_of(z, 2.5 * speeds, fit_range=(0, 0.5)).log_law.heights == pytest.approx(z[z <= 0.5])


def test_a_few_heights_in_line_do_not_make_a_boundary_layer():
    speeds = np.random.default_rng(0).uniform(5, 10, (20, Z.size))
    assert not any(profile_of(Z, row).log_law for row in speeds)


def test_the_power_law_leaves_out_padding_and_heights_out_of_range():
    speeds = 12 * (np.minimum(Z, 0.4) / 0.4) ** 0.25
    speeds[0] = 1
    law = profile_of(Z, speeds, fit_range=(0.2, 1)).power_law
    assert (law.exponent, law.reference_speed, law.reference_height) == pytest.approx((0.25, 12, 0.4))


@pytest.mark.parametrize(
    ("heights", "speeds"),
    [
        ([10, 20, 40], [5, 5.1, 7]),
        ([2, 10, 50], [0.01, 0.3, 4]),
        ([1, 2, 3], [0.1, 0.1, 0.1]),
        ([0.1, 0.2, 0.4], [10, 10.1, 10.2]),
        ([1, 2, 3], [7, 6, 5]),
        ([1, 2], [5, 6]),
    ],
)
def test_laws_that_do_not_fit_say_so(heights, speeds):
    profile = profile_of(heights, speeds)
    assert profile.log_law is profile.power_law is profile.roughness_reynolds is profile.fully_rough is None
    assert "does not fit" in profile.reasons["log_law"]
    assert "does not fit" in profile.reasons["power_law"]


@given(st.lists(st.tuples(st.floats(-1, 100), st.floats(-5, 50)), min_size=1, max_size=6))
def test_any_profile_is_json_with_a_sane_roughness(rows):
    profile = profile_of(*zip(*rows, strict=True))
    json.dumps(asdict(profile), allow_nan=False)
    assert profile.log_law is None or 0 < profile.log_law.roughness_length < profile.log_law.heights[0]
