import numpy as np
import pytest

from smartair.probe import air


def test_the_standard_atmosphere():
    assert air.density(101325, 288.15, 0) == pytest.approx(1.225, abs=1e-3)
    assert air.mach(340.29, 288.15) == pytest.approx(1, abs=1e-4)


def test_saturated_air_is_lighter():
    assert air.density(101325, 293.15, 1) == pytest.approx(1.194, abs=1e-3)


def test_isentropic_pressure_at_half_the_speed_of_sound():
    speed, zero = np.array([340.29 / 2]), np.zeros(1)
    impact = air.impact_pressure(speed, zero, 1.225, 101325)
    assert impact / 101325 == pytest.approx(0.18621, abs=1e-4)
    assert air.speed(impact, zero, 1.225, 101325) == pytest.approx(speed)


def test_water_is_incompressible():
    assert air.speed(np.array([50_000.0]), np.zeros(1), 1000, 101325) == pytest.approx(10)
