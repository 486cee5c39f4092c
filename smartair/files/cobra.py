"""TFI's time-history files (.thA, .thB, ...), little-endian.

A header is followed by blocks: so many float32 values of u, then of v, w, static pressure and,
if flagged, reference pressure. Only format 3 has been tried on files from a real probe.
"""

import math
import struct
from dataclasses import dataclass

import numpy as np

from smartair.campaign.record import Record
from smartair.errors import BadInput

_HEADERS = {
    1: struct.Struct("<4idB"),
    6401: struct.Struct("<4idB"),
    2: struct.Struct("<4i3dB"),
    3: struct.Struct("<4i8h2i3dB"),
}
LONGEST_HEADER = _HEADERS[3].size
_NOT_VELOCITY = (101, 102, 201, 202)
_FOUR_HOLE_COBRA, _VELOCITY = 4, 100


class Unfinished(BadInput):
    """The file is shorter than its header promises."""


@dataclass(frozen=True)
class Header:
    size: int
    samples: int
    block: int
    channels: int
    rate: float


def read_header(data: bytes, file_size: int, name: str) -> Header:
    """The header in a file's first bytes, checked against the file's size."""
    version = int.from_bytes(data[:4], "little")
    layout = _HEADERS.get(version)
    if len(data) < (layout.size if layout else 4):
        raise Unfinished(f"{name} is cut short: its {len(data)} bytes do not hold a header")
    if version in _NOT_VELOCITY:
        raise BadInput(f"{name} holds analogue or pressure channels (format {version}), not velocities")
    if layout is None:
        raise BadInput(f"{name} is not a TFI time history: format {version} is unknown")
    fields = layout.unpack_from(data)
    if version == 3 and fields[3] != _VELOCITY:
        raise BadInput(f"{name} holds data of type {fields[3]}, not velocities")
    samples, block, rate = fields[12:15] if version == 3 else fields[2:5]
    if samples < 0 or block <= 0 or not 1e-6 <= rate <= 1e9:
        raise BadInput(f"{name} has a damaged header: {samples} samples in blocks of {block} at {rate:g} Hz")
    channels = 5 if fields[-1] else 4
    if samples == 0:  # the writer left it to be worked out from the size
        samples = block * max(1, math.ceil((file_size - layout.size) / (4 * channels * block)))
    expected = layout.size + 4 * channels * samples
    if file_size < expected:
        raise Unfinished(f"{name} is cut short: {file_size} bytes of {expected}")
    if file_size > expected:
        raise BadInput(f"{name} has {file_size} bytes, but its header accounts for {expected}")
    return Header(layout.size, samples, block, channels, rate)


def decode(data: bytes, name: str) -> Record:
    header = read_header(data, len(data), name)
    values = np.frombuffer(data, "<f4", offset=header.size)
    whole = header.samples // header.block * header.block * header.channels
    blocks = values[:whole].reshape(-1, header.channels, header.block).transpose(1, 0, 2)
    channels = np.hstack([blocks.reshape(header.channels, -1), values[whole:].reshape(header.channels, -1)])
    channels[:3, ~(channels[0] > 0)] = 0  # the probe cannot see flow from behind: a dropout
    u, v, w, pressure = channels[:4]
    return Record(u, v, w, pressure, rate=header.rate)


def encode(record: Record) -> bytes:
    if record.rate is None or record.times is not None:
        raise BadInput("rate: a .th file needs evenly spaced samples at a stated rate")
    absent = np.full(len(record), np.nan)
    series = [absent if one is None else one for one in (record.u, record.v, record.w, record.pressure)]
    channels = np.array(series, dtype="<f4")
    channels[:, ~record.valid] = 0
    block = next(size for size in range(1024, 0, -1) if len(record) % size == 0)
    identity, undated = (3, _FOUR_HOLE_COBRA, 0, _VELOCITY), (0,) * 8
    standard_air = 101325.0, 15.0
    header = _HEADERS[3].pack(*identity, *undated, len(record), block, record.rate, *standard_air, False)
    return header + channels.reshape(4, -1, block).transpose(1, 0, 2).tobytes()
