"""The default planner, and when it ends a survey."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import flows
from smartair.blocks import Samples
from smartair.field.region import Region
from smartair.motion.space import FreeSpace
from smartair.survey.model import Model, fit, warm_up
from smartair.survey.planner import Brief, Situation
from smartair.survey.survey import make_planner
from tests.survey.helpers import fly, honesty, rms, some_points, tunnel_of, wake

GOAL = 0.008


@pytest.fixture(scope="module")
def finished():
    """A survey that ran until it was good enough, and its progress before each leg."""
    tunnel, reports = tunnel_of(wake()), []
    survey = tunnel.survey(0.25, reference_speed=10, accuracy=GOAL)
    while not (progress := survey.progress()).ending:
        reports.append((tunnel.seconds, progress))
        tunnel.step(survey)
    return tunnel, survey, reports


def test_a_survey_ends_when_it_really_is_good_enough(finished):
    tunnel, survey, _ = finished
    assert "fresh legs bear the stated errors out" in survey.progress().ending
    error = survey.field().at(tunnel.grid).velocity - tunnel.flow.mean(tunnel.grid)[:, 1:]
    assert np.percentile(np.linalg.norm(error, axis=1), 95) / 10 < 1.2 * GOAL


def test_the_forecast_is_within_a_factor_of_two(finished):
    tunnel, _, reports = finished
    end = tunnel.seconds
    ratios = [p.seconds_left / (end - t) for t, p in reports if p.seconds_left and t < 0.8 * end]
    assert len(ratios) > 3 and 0.5 < np.median(ratios) < 2


def test_the_worst_place_has_the_largest_error(finished):
    tunnel, survey, _ = finished
    field = survey.field()
    errors = np.linalg.norm(field.at([survey.progress().worst_place, *tunnel.grid]).velocity_error, axis=1)
    assert errors[0] > np.percentile(errors, 99)


def test_a_field_that_fresh_legs_contradict_does_not_end_the_survey():
    tunnel = tunnel_of(wake())
    survey = tunnel.survey(0.25, reference_speed=10, accuracy=0.5)
    while not survey.progress().ending:
        tunnel.step(survey)
    for _ in range(4):
        time, points, values = tunnel.fly(survey.ask(tunnel.position))
        survey.tell(time, points, values[:, 0], values[:, 1:] * 1.2)
    survey.field()
    assert survey.progress().accuracy < 0.5 and survey.progress().ending is None


@pytest.mark.parametrize(
    ("flow", "speed", "seconds", "error"),
    [(flows.boundary_layer, 0.1, 9, 0.04), (flows.jet, 0.1, 30, 0.02)],
)
def test_errors_are_honest_along_other_axes_and_at_other_scales(flow, speed, seconds, error):
    tunnel = tunnel_of(flow(), rate=500)
    survey, points = tunnel.survey(speed), some_points(tunnel)
    fly(tunnel, survey, seconds)
    found, truth = survey.field().at(points), tunnel.flow.mean(points)[:, 1:]
    coverage, ratio = honesty(found, truth)
    assert rms(found.velocity - truth) * np.sqrt(3) < error * tunnel.flow.reference_speed
    assert coverage > 0.9 and 0.5 < ratio < 2  # one seed scatters more than the benchmark's mean of three


def test_a_place_that_gives_no_valid_samples_becomes_a_hole_and_stops_attracting_the_probe():
    def radius(points):
        return np.hypot(points[:, 1] - 0.25, points[:, 2] - 0.15)

    tunnel = tunnel_of(wake())
    survey = tunnel.survey(0.25)
    told = fly(tunnel, survey, 25, lambda points, _: {"valid": radius(points) > 0.08})
    late = np.concatenate([points for time, points, _ in told if time[0] > 12])
    assert (radius(late) < 0.06).mean() < 0.2  # were its samples valid, it would be over half
    found, away = survey.field().at(tunnel.grid), radius(tunnel.grid)
    assert np.isnan(found.pressure[away < 0.06]).mean() > 0.95 and not found.measured[away < 0.06].any()
    assert np.isfinite(found.pressure[away > 0.11]).all()
    assert found.values["valid_share"][away < 0.05].mean() < 0.2


def test_a_survey_without_valid_samples_ends_and_says_why():
    tunnel = tunnel_of(wake(), rate=50)
    survey = tunnel.survey(0.25)
    fly(tunnel, survey, 25, lambda points, _: {"valid": np.zeros(len(points))})
    assert "no valid sample" in survey.progress().ending


def test_a_survey_that_makes_no_progress_ends_and_says_why():
    tunnel = tunnel_of(wake(), rate=50)
    survey = tunnel.survey(0.25, reference_speed=10, accuracy=1e-4)
    fly(tunnel, survey, 5)
    while not survey.progress().ending and tunnel.seconds < 400:  # the mover is stuck
        time, points, values = tunnel.read(np.tile(tunnel.position, (100, 1)))
        survey.tell(time, points, values[:, 0], values[:, 1:])
    assert "stopped improving" in survey.progress().ending


def test_the_next_leg_does_not_repeat_a_pending_one():
    """The field is known but for one strip, which the pending legs are about to cover."""
    region = Region.between((0, 0, 0), (0, 0.4, 0.4))
    brief, time = Brief(region, FreeSpace(region.lower, region.upper, 0.25, 2), 0.25), np.arange(2500) / 100
    points = np.c_[0 * time, 0.14 + 0.14 * np.sin(1.1 * time), 0.2 + 0.2 * np.sin(0.83 * time)]
    waves = np.sin(20 * points[:, 1]) * np.sin(20 * points[:, 2]) + np.random.default_rng(0).normal(
        0, 0.1, 2500
    )
    model, planner = Model(brief), make_planner(brief)
    model.add(Samples(time, points, {"p": waves}, np.zeros(len(time), np.uint8)))
    situation = Situation(model.snapshot(), fit(model.snapshot(), None), np.array([0, 0.38, 0.0]))
    first = planner.next_leg(situation)
    assert first.target[1] > 0.3
    back = replace(first, target=situation.position)
    second = planner.next_leg(replace(situation, pending=(first, back)))
    heading = [np.arctan2(*(leg.target - situation.position)[1:]) for leg in (first, second)]
    assert abs(heading[0] - heading[1]) > 0.08


def test_a_survey_needs_no_kernel_that_the_warm_up_left_uncompiled():
    from smartair.field.smooth import averages, covariance, learning, pools, ticks

    modules = (averages, covariance, learning, pools, ticks)
    kernels = [item for module in modules for item in vars(module).values() if hasattr(item, "signatures")]
    warm_up()
    tunnel = tunnel_of(flows.street())
    survey = tunnel.survey(0.25)
    fly(tunnel, survey, 9, lambda points, _: {"phase": 2 * np.pi * tunnel.flow.cycles})
    survey.field().to_xarray(0.05)
    assert {kernel.__name__: len(kernel.signatures) for kernel in kernels if len(kernel.signatures) > 1} == {}
