"""The rig's settings as the state of the air."""

from smartair.probe import air
from smartair.rig.settings import Air

ZERO_CELSIUS = 273.15


def density_of(given: Air) -> float:
    if given.density_kg_m3:
        return given.density_kg_m3
    assert given.pressure_pa and given.temperature_c is not None
    return air.density(given.pressure_pa, given.temperature_c + ZERO_CELSIUS, given.humidity_percent / 100)
