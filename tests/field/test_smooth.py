"""What the smooth field holds."""

import pickle

import numpy as np
import pytest

from benchmarks import flows
from smartair import Survey
from smartair.errors import BadInput, Refused
from smartair.field.base import Reference
from smartair.field.smooth.fitting import fit_points
from smartair.sim.flow import Flow
from tests.survey.helpers import fly, honesty, rms, some_points, tunnel_of, wake


def heat(points):
    return 290 + 6 * np.exp(-(((points[:, 1] - 0.1) / 0.08) ** 2))


def total(values):
    return values[:, 0] + 0.6 * (values[:, 1:] ** 2).sum(1)


@pytest.fixture(scope="module")
def surveyed():
    tunnel, random = tunnel_of(wake()), np.random.default_rng(1)
    survey = tunnel.survey(0.25)

    def extras(points, values):
        return {"total_pressure": total(values), "scalars": {"T": random.normal(heat(points), 0.2)}}

    fly(tunnel, survey, 25, extras)
    return tunnel, survey.field()


def test_it_holds_the_total_pressure_and_scalars(surveyed):
    tunnel, field = surveyed
    found = field.at(tunnel.grid)
    assert rms(found.values["p_total"] - total(tunnel.flow.mean(tunnel.grid))) < 0.6
    assert rms(found.values["T"] - heat(tunnel.grid)) < min(0.1, 2 * rms(found.errors["T"]))


def test_it_holds_the_fluctuations(surveyed):
    tunnel, field = surveyed
    truth = np.hypot(wake()["u_rms"].values.ravel(), 0.05)  # with the sensor's noise
    assert rms(field.at(tunnel.grid).values["u_rms"] / truth - 1) < 0.2
    assert 0.005 < field.integral_time < 0.02


def test_a_plane_gives_only_the_vorticity_across_it(surveyed):
    values = surveyed[1].at([0, 0.25, 0.15]).values
    assert values["vorticity_x"] == pytest.approx(80, rel=0.25)
    assert np.isnan([values["vorticity_y"], values["vorticity_z"]]).all()


def test_the_dataset_is_labelled_and_can_be_flown_again(surveyed):
    tunnel, field = surveyed
    data = field.to_xarray(0.01, Reference(10, 1.2, static_pressure=6), units={"T": "K"})
    assert all({"units", "long_name"} <= data[name].attrs.keys() for name in data.variables)
    assert "bandwidth" in data["u_rms"].long_name and data["T_error"].units == "K"
    np.testing.assert_allclose(data["cp_total"], (data["p_total"] - 6) / 60)
    np.testing.assert_allclose(data["cp_error"], data["p_error"] / 60)
    assert 0.3 < data["measured"].mean() < 1
    assert rms(Flow(data).mean(tunnel.grid) - tunnel.flow.mean(tunnel.grid)) < 0.1


def test_a_field_pickles_small_even_after_it_was_read(surveyed):
    found = surveyed[1].at([0, 0.1, 0.1])
    assert pickle.loads(pickle.dumps(found)).errors["u"] > 0
    assert len(pickle.dumps(surveyed[1])) < 2e6


def test_bad_questions_are_refused(surveyed):
    with pytest.raises(Refused, match="no phase averages"):
        surveyed[1].at([0, 0.1, 0.1], phase=0)
    with pytest.raises(BadInput, match="points"):
        surveyed[1].at([0, 0.1])
    with pytest.raises(BadInput, match="reference"):
        Reference(0, 1.2)


def test_phase_averages_match_the_frames_and_sharpen_the_mean():
    data = flows.street()
    tunnel = tunnel_of(data)
    survey, blind = tunnel.survey(0.25), tunnel.survey(0.25)
    for time, points, values in fly(tunnel, survey, 40, lambda *_: {"phase": 2 * np.pi * tunnel.flow.cycles}):
        blind.tell(time, points, values[:, 0], values[:, 1:])
    frame = np.stack([data[name][6].values.ravel() for name in "uvw"], 1)
    field, mean = survey.field(), tunnel.flow.mean(tunnel.grid)[:, 1:]
    found = field.at(tunnel.grid, phase=np.pi / 2)
    assert rms(found.velocity - frame) < 0.3 * rms(mean - frame) and honesty(found, frame)[0] > 0.9
    errors = [rms(each.at(tunnel.grid).velocity - mean) for each in (field, blind.field())]
    assert errors[0] < 0.85 * errors[1]


@pytest.mark.parametrize("rate", [5, 100])
def test_a_scalar_alone_steers_a_survey_even_from_a_slow_sensor(rate):
    tunnel, random = tunnel_of(wake(), rate), np.random.default_rng(0)
    survey = tunnel.survey(0.25)
    while tunnel.seconds < 12 + 200 / rate:
        time, points, _ = tunnel.fly(survey.ask(tunnel.position))
        survey.tell(time, points, None, None, scalars={"T": random.normal(heat(points), 0.1)})
    found = survey.field().at(tunnel.grid)
    assert rms(found.values["T"] - heat(tunnel.grid)) < 0.1 and np.isnan(found.velocity).all()


def test_samples_that_jump_about_are_not_smeared_together():
    points = np.random.default_rng(0).uniform(0, (0, 0.4, 0.4), (300, 3))
    survey = Survey((0, 0, 0), (0, 0.4, 0.4))
    survey.tell(1.7e9 + np.arange(300) / 100, points, heat(points), None)
    assert rms(survey.field().at(points[::-1] * 0.9).pressure - heat(points[::-1] * 0.9)) < 0.02


def test_a_uniform_flow_without_noise_is_returned_as_it_is():
    tunnel = tunnel_of(wake())
    survey = tunnel.survey(0.25)
    while tunnel.seconds < 8:
        time, points, _ = tunnel.fly(survey.ask(tunnel.position))
        survey.tell(time, points, 0 * time, np.tile([10.0, 0, 0], (len(time), 1)))
    found = survey.field().at(some_points(tunnel, 20))
    np.testing.assert_allclose(np.c_[found.pressure, found.velocity] - [0, 10, 0, 0], 0, atol=1e-9)


def test_samples_that_were_merged_long_ago_still_count():
    """One half of a line is seen first, and then never again for longer than the recent ticks reach."""
    time = np.arange(40_000) / 200
    y = 0.1 + 0.1 * np.sin(time) + 0.2 * np.clip(time - 20, 0, 1)
    points, survey = np.c_[0 * y, y, 0 * y], Survey((0, 0, 0), (0, 0.4, 0))
    survey.tell(time + 3600 * (time > 100), points, np.random.default_rng(0).normal(heat(points), 0.5), None)
    assert rms(survey.field().at(points[:1200]).pressure - heat(points[:1200])) < 0.06


def divergence(field, points, step=1e-3):
    shifts = step * np.eye(3)
    rises = [field.at(points + shifts[a]).velocity - field.at(points - shifts[a]).velocity for a in (0, 1)]
    return rms(rises[0][:, 0] + rises[1][:, 1]) / (2 * step)


def test_continuity_is_imposed_only_where_it_holds():
    random = np.random.default_rng(0)
    points = random.uniform(0, (1, 1, 0), (70, 3))
    x, y, _ = 5 * points.T
    values = {"u": np.sin(x) * np.cos(y), "v": -np.cos(x) * np.sin(y)}
    values = {name: random.normal(column, 0.05) for name, column in values.items()}
    inner = 0.1 + 0.8 * points * [1, 1, 0] - [0, 0, 0.1]
    free, tied = (divergence(fit_points(points, values, planar), inner) for planar in (False, True))
    assert tied < 0.4 * free


@pytest.mark.parametrize("sides", [(0, 0.4, 0), (0, 0.4, 0.4), (0.3, 0.4, 0.4)])
def test_point_means_give_an_honest_field_in_any_order(sides):
    random = np.random.default_rng(0)
    points, others = random.uniform(0, sides, (2, 150, 3))
    readings, order = random.normal(heat(points), 0.1), random.permutation(150)
    found, shuffled = (
        fit_points(points[rows], {"T": readings[rows]}).at(others) for rows in (slice(None), order)
    )
    np.testing.assert_array_equal(found.values["T"], shuffled.values["T"])
    inside = np.isfinite(found.values["T"])
    actual, stated = rms((found.values["T"] - heat(others))[inside]), rms(found.errors["T"][inside])
    assert inside.mean() > 0.9 and actual < 0.1 and 0.6 < stated / actual < 2


@pytest.mark.parametrize(
    ("positions", "values", "message"),
    [
        (np.zeros((5, 2)), {"p": np.zeros(5)}, "positions must have shape"),
        (np.eye(3), {"p": np.zeros(3)}, "4 different places"),
        (np.eye(3), {"p": np.zeros(2)}, "p must have shape"),
        (np.eye(3), {}, "no quantity"),
    ],
)
def test_bad_point_means_are_refused(positions, values, message):
    with pytest.raises(BadInput, match=message):
        fit_points(positions, values)


def test_two_components_give_the_vorticity_that_they_can():
    x, y = np.random.default_rng(0).random((2, 200))
    field = fit_points(np.c_[x, y, 0 * x], {"u": -y, "v": x})
    values = field.at([[0.5, 0.5, 0]]).values
    assert values["vorticity_z"] == pytest.approx(2, rel=0.02)
    assert "vorticity_x" not in values
