import json
import pickle
from itertools import combinations

import numpy as np
import pytest

from smartair.blocks import Flag
from smartair.errors import BadInput
from smartair.files.calibrations import Calibration, read_contents
from smartair.sim.probe import ModelProbe, TabulatedProbe
from tests.probe.helpers import PROBE, calibration, directions, rms

PROBES = [(7, 60), (5, 40), (4, 35), (13, 60)]


def felt(flow, probe=PROBE, static=0.0, density=1.2, ambient_pressure=None):
    return probe.pressures(flow, np.full(len(flow), static), density, ambient_pressure)


@pytest.mark.parametrize(("holes", "cone"), PROBES)
@pytest.mark.parametrize(("speed", "density"), [(10, 1.2), (1, 998)])
def test_the_flow_is_found_in_air_and_water(holes, cone, speed, density):
    flow, q = speed * directions(0, cone - 1), density * speed**2 / 2
    found = calibration(holes, cone).reduce(felt(flow, ModelProbe(holes), -300, density), density)
    assert np.abs(found.velocity - flow).max() < 0.002 * speed
    assert found.static_pressure == pytest.approx(-300, abs=0.003 * q)
    assert found.total_pressure == pytest.approx(q - 300, abs=0.003 * q)


def test_three_holes_give_the_flow_in_their_plane():
    yaw = np.radians([-30, -4, 0, 17, 50])
    flow = 10 * np.column_stack([np.cos(yaw), 0 * yaw, np.sin(yaw)])
    found = calibration(3, 35).reduce(felt(flow, ModelProbe(3)))
    assert found.velocity[:4] == pytest.approx(flow[:4], abs=0.01)
    assert found.flag[4] == Flag.OUTSIDE_CONE


@pytest.mark.parametrize(("holes", "cone"), PROBES)
def test_noise_and_gain_errors_reject_nothing(holes, cone):
    rng = np.random.default_rng(0)
    pressures = felt(10 * directions(0, cone - 10), ModelProbe(holes)) * rng.normal(1, 0.01, holes)
    assert calibration(holes, cone).reduce(pressures + rng.normal(0, 0.7, pressures.shape)).valid.all()


@pytest.mark.parametrize(("holes", "cone"), [*PROBES, (7, 20)])
def test_a_flow_outside_the_cone_is_flagged_and_has_no_values(holes, cone):
    found = calibration(holes, cone).reduce(felt(20 * directions(cone + 1, 90), ModelProbe(holes)))
    assert (found.flag == Flag.OUTSIDE_CONE).all()
    assert np.isnan(np.column_stack([found.velocity, found.static_pressure, found.total_pressure])).all()


def test_reversed_flow_is_rejected():
    assert not calibration().reduce(felt(10 * directions(110, 180))).valid.any()


def test_swapped_tubes_are_rejected():
    pressures = felt(10 * directions(25, 26, 100))
    for pair in combinations(range(7), 2):
        order = np.arange(7)
        order[list(pair)] = pair[::-1]
        matters = np.abs(pressures[:, pair[0]] - pressures[:, pair[1]]) > 20
        assert not calibration().reduce(pressures[:, order]).valid[matters].any(), pair


def test_each_cause_has_its_flag():
    good = felt(10 * directions(0, 1, 1))[0]
    rows = [good, np.full(7, -0.3), np.zeros(7), 10 * good, good * np.nan, good + np.inf]
    assert calibration().reduce(rows, full_scale=500).flag.tolist() == [
        Flag.VALID,
        *[Flag.NO_SIGNAL] * 2,
        Flag.SATURATED,
        Flag.NOT_MEASURED,
        Flag.SATURATED,
    ]


def test_the_speed_is_isentropic_only_with_an_ambient_pressure():
    pressures = felt(100 * directions(0, 1, 1), ambient_pressure=101325)
    assert calibration().reduce(pressures, ambient_pressure=101325).velocity[0, 0] == pytest.approx(
        100, abs=0.1
    )
    assert calibration().reduce(pressures).velocity[0, 0] == pytest.approx(101.06, abs=0.1)


def test_shapes_and_bad_arguments():
    assert calibration().reduce(np.empty((0, 7))).velocity.shape == (0, 3)
    with pytest.raises(BadInput, match="expected 7 columns"):
        calibration().reduce(np.zeros((3, 5)))
    with pytest.raises(BadInput, match="density"):
        calibration().reduce(np.zeros((3, 7)), density=np.nan)


def test_it_pickles_and_describes_itself():
    told = json.loads(json.dumps(pickle.loads(pickle.dumps(calibration())).describe(), allow_nan=False))
    assert told["cone_deg"] == pytest.approx(60, abs=0.2)
    assert (told["hole_order"][-1], told["centre_hole"], told["speed_m_s"]) == ("p7", "p1", 15)
    assert 0 < told["held_out"]["angle_deg"] < 0.05


@pytest.mark.parametrize("mach", ["050", "100", "250"])
def test_the_vendors_check_rows(shared, mach):
    path = shared / f"data/calibrations/16328-1_M{mach}.pcf"
    rows, probe = np.loadtxt(path, skiprows=14)[-95:], Calibration.load(path)
    cone, roll = np.radians(rows[:, :2]).T
    truth = np.column_stack([np.cos(cone), np.sin(cone) * np.cos(roll), np.sin(cone) * np.sin(roll)])
    found = probe.reduce(133.322 * rows[:, 2:8]).velocity
    speed = np.linalg.norm(found, axis=1)
    assert probe.describe()["points"] == 490
    assert np.degrees(rms(np.linalg.norm(found / speed[:, None] - truth, axis=1))) < 0.1
    assert rms(speed / np.sqrt(2 * 133.322 * rows[:, 8] / 1.2) - 1) < 0.003


def test_another_reynolds_number_and_45_degrees_through_the_20_degree_file(shared):
    probe = Calibration.load(shared / "data/calibrations/16328-1_M050.pcf")
    faster = TabulatedProbe.parse((shared / "data/calibrations/16328-1_M250.pcf").read_text())
    assert probe.reduce(felt(85 * directions(0, 18), faster)).valid.all()
    assert (probe.reduce(felt(20 * directions(45, 45), faster)).flag == Flag.OUTSIDE_CONE).all()


def test_the_seven_hole_table(shared):
    text = (shared / "data/calibrations/seven-hole.csv").read_text()
    points = read_contents(text, "").points
    left_out = (np.arange(41 * 41) % 2 == 1) & (points.direction[:, 0] > np.cos(np.radians(45)))
    errors = Calibration(points[~left_out]).errors(points[left_out])
    assert errors["rejected"] == 0
    assert errors["angle_deg"] < 0.1
    assert errors["speed_percent"] < 0.3

    probe, real = Calibration.parse(text), TabulatedProbe.parse(text)
    assert probe.reduce(felt(10 * directions(0, 12), real)).valid.all()
    past_the_hollow_side = 10 * np.array([[np.cos(1.11), np.sin(1.11), 0]])
    assert not probe.reduce(felt(past_the_hollow_side, real)).valid.any()
