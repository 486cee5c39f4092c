"""The .th files that a Cobra probe would record in the virtual boundary layer."""

from itertools import groupby
from string import ascii_uppercase
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.signal import lfilter

from smartair.blocks import Array
from smartair.campaign.record import Record
from smartair.files.records import encode_th
from smartair.rig.roles import Request, Wanted
from smartair.settings import Number, Settings
from smartair.sim.boundary_layer import BoundaryLayer
from smartair.sim.tunnel import Tunnel

INTEGRAL_TIME = 0.04  # seconds
DENSITY = 1.2
LATERAL, VERTICAL = 0.75, 0.55  # σv and σw over σu
SHEAR = -0.35  # the correlation of u with w


class Recording(Settings):
    rate_hz: Annotated[Number, Field(ge=10, le=10_000)] = 250
    dropout_share: Annotated[Number, Field(ge=0, le=1)] = 0


def by_height(request: Request) -> list[list[Wanted]]:
    """The wanted files, lowest first, grouped by the height at which they are recorded together."""
    files = sorted(request.files, key=lambda wanted: wanted.height)
    return [list(group) for _, group in groupby(files, lambda wanted: wanted.height)]


def record_file(
    tunnel: Tunnel, recording: Recording, wanted: Wanted, seconds: float, start: float
) -> tuple[str, bytes]:
    """A name that fits the pattern, and the record that began at `start`."""
    count = max(2, round(seconds * recording.rate_hz))
    marks = np.linspace(0, count, 32)
    wind = np.interp(np.arange(count), marks, tunnel.wind(start + marks / recording.rate_hz))
    speed, intensity = _flow_at(tunnel, _height(tunnel, wanted, start + seconds))
    mean = wind * speed
    along, across, up, pressure = mean * intensity * _eddies(tunnel.random, count, recording.rate_hz)
    u = mean + along
    u[tunnel.random.random(count) < recording.dropout_share] = np.nan
    w = VERTICAL * (SHEAR * along + np.sqrt(1 - SHEAR**2) * up)
    static = DENSITY * mean * intensity * (pressure - VERTICAL**2 * mean * intensity)
    record = Record(u, LATERAL * across, w, static, rate=recording.rate_hz)
    name = wanted.pattern.replace("*", "_").replace("?", ascii_uppercase[wanted.probe % 26])
    return name, encode_th(record)


def _height(tunnel: Tunnel, wanted: Wanted, time: float) -> float:
    if not tunnel.rig.mover:
        return wanted.height
    floor = tunnel.rig.terrain.end_m[2] if tunnel.rig.terrain else 0
    return float(tunnel.tip(np.array([time]))[0, 2]) - floor


def _flow_at(tunnel: Tunnel, height: float) -> tuple[float, float]:
    """The mean speed in full wind, and the intensity."""
    layer = BoundaryLayer(tunnel.rig.terrain.fetch_m) if tunnel.rig.terrain else BoundaryLayer()
    rows = np.zeros(1) if tunnel.heights is None else tunnel.heights.mean(axis=1)
    return layer.mean_speed(rows, [height])[0], layer.intensity(rows, [height])[0]


def _eddies(random: np.random.Generator, count: int, rate: float) -> Array:
    """Four independent Ornstein-Uhlenbeck series of unit variance."""
    memory = np.exp(-1 / (rate * INTEGRAL_TIME))
    kicks, before = random.standard_normal((4, count)), random.standard_normal((4, 1))
    return np.asarray(lfilter([np.sqrt(1 - memory**2)], [1, -memory], kicks, zi=memory * before)[0])
