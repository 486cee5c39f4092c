import numpy as np
import pytest

from smartair.campaign.terrain import Wave
from smartair.sim.boundary_layer import BoundaryLayer, roughness_length

HEIGHTS = [0.18, 0.34, 0.5]


def test_the_benchmark_has_the_worked_values():
    rows, layer = np.full(62, 0.08), BoundaryLayer()
    assert roughness_length(rows) == pytest.approx(5.049e-3, abs=1e-6)
    assert layer.mean_speed(rows, HEIGHTS) == pytest.approx([9.268, 11.021, 12.065], abs=1e-3)
    assert layer.intensity(rows, HEIGHTS) == pytest.approx([0.2403, 0.1894, 0.1606], abs=1e-4)


def test_a_wave_has_the_worked_values():
    rows = Wave(amplitude=(0, 0.03)).row_heights([[0.02], [0]])
    assert BoundaryLayer().intensity(rows, HEIGHTS)[0] == pytest.approx([0.2301, 0.1908, 0.1628], abs=1e-4)


@pytest.mark.parametrize("rows", [np.zeros(62), np.full(1, 0.16), np.tile([0, 0.16], 10)])
def test_any_terrain_gives_a_flow_from_the_floor_to_the_free_stream(rows):
    heights, layer = np.linspace(0, 3, 31), BoundaryLayer()
    speed = layer.mean_speed(rows, heights)
    assert (speed > 0).all()
    assert speed[-1] == pytest.approx(15)
    assert (layer.intensity(rows, heights) > 0).all()
