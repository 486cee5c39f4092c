from functools import cache

import numpy as np
import pytest

from smartair.sim.probe import ModelProbe, TabulatedProbe
from tests.probe.helpers import directions


@cache
def tabulated(holes=7):
    return TabulatedProbe.parse(ModelProbe(holes).calibration_table(20), "a table")


def coefficients(probe, flow):
    return probe.pressures(flow, np.zeros(len(flow)), 2.0)


@pytest.mark.parametrize("make", [ModelProbe, tabulated])
@pytest.mark.parametrize("holes", [3, 5, 7])
def test_every_flow_gives_physical_pressures(make, holes):
    probe = make(holes)
    assert np.abs(coefficients(probe, directions(0, 180))).max() < 1.05
    assert coefficients(probe, np.array([[1.0, 0, 0]]))[0, 0] == pytest.approx(1, abs=0.03)
    assert coefficients(probe, np.array([[-1.0, 0, 0]])) == pytest.approx(-0.5, abs=0.01)
    assert probe.pressures(np.zeros((1, 3)), np.array([7.0]), 1.2, 101325).tolist() == [[7] * holes]


@pytest.mark.parametrize(("least", "most", "tolerance"), [(0, 19, 0.002), (20, 60, 0.02)])
def test_a_table_answers_as_its_probe_did_within_its_cone_and_beyond(least, most, tolerance):
    flow = directions(least, most)
    assert coefficients(tabulated(), flow) == pytest.approx(coefficients(ModelProbe(), flow), abs=tolerance)
