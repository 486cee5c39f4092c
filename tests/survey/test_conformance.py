"""What every method and planner behind `Survey` must do."""

import pickle

import numpy as np
import pytest

from smartair import Box, Survey
from smartair.errors import BadInput, Refused
from tests.survey.helpers import fly, rms, tunnel_of, wake

LOWER, UPPER = (0, 0, 0), (0, 0.4, 0.4)
METHODS = pytest.mark.parametrize("method", ["smooth", "comtree", "paper"])
EVERY_KIND = pytest.mark.parametrize(
    "kind",
    [
        {"method": method, "planner": planner}
        for method in ("smooth", "comtree", "paper")
        for planner in ("information", "paper", "raster", "grid")
    ],
    ids=lambda kind: "-".join(kind.values()),
)


def weave(n, first=0, rate=100):
    """Time, position, pressure and velocity along a Lissajous figure, in a flow that is linear."""
    time = (first + np.arange(n)) / rate
    position = 0.2 + 0.2 * np.c_[0 * time - 1, np.sin(1.1 * time), np.sin(0.83 * time)]
    noise = np.random.default_rng(first).normal(0, 0.01, (n, 4))
    return time, position, 5 * position[:, 1] + noise[:, 0], position + np.array([10, 0, 0]) + noise[:, 1:]


@EVERY_KIND
def test_it_gives_legs_before_it_is_told_anything(kind):
    survey, here = Survey(LOWER, UPPER, **kind), np.zeros(3)
    for _ in range(5):
        leg = survey.ask(here)
        assert 0 < leg.speed <= 0.25 and (leg.target >= LOWER).all() and (leg.target <= UPPER).all()
        here = leg.target
    assert len(survey.cells()) == 1 and survey.progress().ending is None
    with pytest.raises(Refused, match="no field yet"):
        survey.field()


@EVERY_KIND
def test_the_seed_fixes_the_legs_even_across_pickling(kind):
    def targets(pickled):
        tunnel = tunnel_of(wake(), rate=100)
        survey = tunnel.survey(0.25, **kind)
        fly(tunnel, survey, 5)
        survey = pickle.loads(pickle.dumps(survey)) if pickled else survey
        return [points[-1] for _, points, _ in fly(tunnel, survey, tunnel.seconds + 1.5)]

    np.testing.assert_array_equal(targets(False), targets(True))


@EVERY_KIND
def test_legs_keep_clear_of_obstacles(kind):
    tunnel, wall = tunnel_of(wake(), rate=100), Box((-1, 0.17, -1), (1, 0.23, 0.3))
    survey = tunnel.survey(0.25, obstacles=[wall], margin=0.01, dwell=0.1, spacing=0.1, **kind)
    _, y, z = np.concatenate([points for _, points, _ in fly(tunnel, survey, 9)]).T
    assert y.max() > 0.24 and not ((abs(y - 0.2) < 0.039) & (z < 0.3)).any()
    assert np.isnan(survey.field().at([0, 0.2, 0.1]).velocity).all()


@METHODS
def test_one_block_equals_one_sample_at_a_time(method):
    samples, places = weave(500), weave(20, 7, 1)[1]
    whole, single = (Survey(LOWER, UPPER, method=method) for _ in range(2))
    whole.tell(*samples)
    for row in range(500):
        single.tell(*(column[row : row + 1] for column in samples))
    assert len(whole.cells()) == len(single.cells())
    np.testing.assert_allclose(whole.field().at(places).velocity, single.field().at(places).velocity)


@METHODS
def test_a_field_is_right_and_stays_as_it_was(method):
    survey, places = Survey(LOWER, UPPER, method=method), weave(20, 7, 1)[1]
    survey.tell(*weave(1000))
    field = survey.field()
    before = field.at(places).pressure
    survey.tell(*weave(100, 1000))
    assert rms(before - 5 * places[:, 1]) < 0.02
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(field)).at(places).pressure, before)
    assert np.isnan(field.at([0.5, 0.2, 0.2]).pressure).all()


@METHODS
def test_memory_is_bounded(method):
    survey, sizes = Survey(LOWER, UPPER, method=method), []
    for first in range(0, 300_000, 100_000):
        survey.tell(*weave(100_000, first))
        sizes.append(len(pickle.dumps(survey)))
    assert sizes[2] < 1.1 * sizes[0]


@METHODS
def test_rejected_samples_never_reach_the_field(method):
    time, position, pressure, velocity = weave(1000)
    pressure[::7], velocity[3::50, 1], position[5::60] = 1e6, np.nan, np.nan
    survey, places = Survey(LOWER, UPPER, method=method), weave(20, 7, 1)[1]
    survey.tell(time, position, pressure, velocity, valid=pressure < 1e6)
    assert rms(survey.field().at(places).pressure - 5 * places[:, 1]) < 0.02


@METHODS
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"position": np.zeros((10, 2))}, r"position must have shape \(10, 3\)"),
        ({"pressure": np.zeros(9)}, "pressure must have shape"),
        ({"velocity": "fast"}, "velocity must be numbers"),
        ({"time": np.full(10, np.nan)}, "time must be finite"),
        ({"time": np.arange(10) / 100}, "time must rise"),
        ({"pressure": None}, "earlier ones held p, u, v, w"),
        ({"pressure": None, "velocity": None}, "nothing to tell"),
        ({"scalars": {"u": np.zeros(10)}}, "already uses the name 'u'"),
    ],
)
def test_bad_samples_are_refused_and_nothing_is_lost(method, change, message):
    survey = Survey(LOWER, UPPER, method=method)
    survey.tell(*weave(100))
    good = dict(zip(("time", "position", "pressure", "velocity"), weave(10, 100), strict=True))
    with pytest.raises(BadInput, match=message):
        survey.tell(**good | change)
    survey.tell(**good)
    survey.tell(*weave(0))
    assert survey.cells().count.sum() == 110


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"upper": (0, -1, 1)}, "swapped"),
        ({"lower": "here"}, "lower must be numbers"),
        ({"max_speed": 0}, "max_speed"),
        ({"max_acceleration": np.nan}, "max_acceleration"),
        ({"reference_speed": -1}, "reference_speed"),
        ({"margin": -1}, "margin"),
        ({"accuracy": 2}, "give 0.02"),
        ({"obstacles": 1}, "a list"),
        ({"lower": np.zeros(3, "datetime64[s]")}, "not dates"),
        ({"seed": 0.5}, "seed"),
        ({"method": "kriging"}, "method must be one of smooth, comtree, paper"),
        ({"planner": "spiral"}, "planner must be one of"),
    ],
)
def test_bad_settings_are_refused(change, message):
    with pytest.raises(BadInput, match=message):
        Survey(**{"lower": LOWER, "upper": UPPER} | change)


def test_positions_in_millimetres_are_refused():
    with pytest.raises(BadInput, match="in metres"):
        Survey(LOWER, UPPER).tell(np.arange(9), 1000 * np.linspace(LOWER, UPPER, 9), np.zeros(9), None)


@pytest.mark.parametrize("position", [(0, 0), (0, np.nan, 0)])
def test_a_bad_position_is_refused(position):
    with pytest.raises(BadInput, match="position"):
        Survey(LOWER, UPPER).ask(position)
