"""Scanners on a serial port, whose frames or lines the rig file describes."""

import binascii
from abc import abstractmethod
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from smartair.blocks import Array, Pressures
from smartair.rig.drivers import Bench
from smartair.rig.settings import Channel
from smartair.settings import Number
from smartair_drivers.framing import Frames, Lines
from smartair_drivers.links import Chunk, Line, PathName, SerialLink, path_of
from smartair_drivers.metronome import Metronome
from smartair_drivers.scanners import Rate, StreamingScanner

Hex = Annotated[str, Field(pattern=r"^([0-9A-Fa-f]{2} ?)*$")]
Count = Annotated[int, Field(strict=True, ge=1, le=4096)]
ABSURD = 1e7  # numbers that are read across their borders mostly exceed this


class SerialSettings(Line):
    port: PathName
    rate_hz: Rate
    channels: Channel
    scale_pa: Number = 1
    offset_pa: Number = 0
    start_hex: Hex = ""
    stop_hex: Hex = ""

    @model_validator(mode="after")
    def _has_scale(self) -> Self:
        if not self.scale_pa:
            raise ValueError("scale_pa: must not be zero")
        return self


class SerialScanner(StreamingScanner):
    _link: SerialLink

    def __init__(self, settings: SerialSettings, bench: Bench) -> None:
        super().__init__(settings.rate_hz, bench)
        self._settings = settings
        self._link = self._new_link()
        self.claims = (self._link.address,)

    @abstractmethod
    def _new_parser(self) -> Frames | Lines: ...

    @abstractmethod
    def _numbers(self, rows: list[Any]) -> Array: ...

    def _new_link(self) -> SerialLink:
        return SerialLink(path_of(self._settings.port, self._bench), self._settings, self._bench.clock)

    async def connect(self) -> str:
        self._parser, self._metronome = self._new_parser(), Metronome(self._settings.rate_hz)
        self._link = self._new_link()
        self._link.open(bytes.fromhex(self._settings.start_hex))
        return f"serial scanner with {await self._count_channels()} channels at {self._link.address}"

    async def close(self) -> None:
        self._link.close(bytes.fromhex(self._settings.stop_hex))

    def _decode(self, chunks: list[Chunk]) -> list[Pressures]:
        found = [(arrived, row) for arrived, data in chunks for row in self._parser.feed(data)]
        if not found:
            return []
        arrived, rows = zip(*found, strict=True)
        values = self._settings.offset_pa + self._settings.scale_pa * self._numbers(list(rows))
        damaged, self._parser.skipped = self._parser.skipped > 0, 0
        return self._metronome.add(np.array(arrived), values, damaged)


class FrameScanner(SerialScanner):
    class Settings(SerialSettings):
        frame_bytes: Count
        opening_hex: Annotated[Hex, Field(min_length=2)]
        skip_bytes: Annotated[int, Field(strict=True, ge=0)] = 0  # between the opening and the pressures
        number: Literal["float32", "int16", "uint16", "int32"] = "float32"
        byte_order: Literal["little", "big"] = "little"
        checksum: Literal["crc16-ccitt", "none"]

        @property
        def first_byte(self) -> int:
            return len(bytes.fromhex(self.opening_hex)) + self.skip_bytes

        @property
        def dtype(self) -> np.dtype[Any]:
            return np.dtype(self.number).newbyteorder(self.byte_order)

        @model_validator(mode="after")
        def _fits(self) -> Self:
            needed = self.first_byte + self.channels * self.dtype.itemsize + 2 * (self.checksum != "none")
            if needed > self.frame_bytes:
                raise ValueError(f"frame_bytes: {self.frame_bytes} is too few; the contents take {needed}")
            return self

    def __init__(self, settings: Settings, bench: Bench) -> None:
        super().__init__(settings, bench)
        self._frame, self._dtype, self._first = settings, settings.dtype, settings.first_byte
        self.expected = f"frames of {settings.frame_bytes} bytes with checksum {settings.checksum}"

    def _new_parser(self) -> Frames:
        opening = bytes.fromhex(self._frame.opening_hex)
        return Frames(self._frame.frame_bytes, opening, self._is_sound, aligned=False)

    def _is_sound(self, frame: bytes) -> bool:
        if self._frame.checksum == "none":
            return not (np.abs(self._numbers([frame])) > ABSURD).any() or self._dtype.kind != "f"
        return binascii.crc_hqx(frame[:-2], 0xFFFF) == int.from_bytes(frame[-2:], self._frame.byte_order)

    def _numbers(self, rows: list[bytes]) -> Array:
        with np.errstate(invalid="ignore"):  # garbage may hold a signalling NaN
            return np.array(
                [np.frombuffer(frame, self._dtype, self._frame.channels, self._first) for frame in rows],
                float,
            )


class LineScanner(SerialScanner):
    class Settings(SerialSettings):
        prefix: str = ""
        separator: Annotated[str, Field(pattern=r"^[^\r\n0-9]+$")] = ","
        fields_before: Annotated[int, Field(strict=True, ge=0, le=100)] = 0
        fields_after: Annotated[int, Field(strict=True, ge=0, le=100)] = 0

    def __init__(self, settings: Settings, bench: Bench) -> None:
        super().__init__(settings, bench)
        self._line = settings
        self._fields = settings.fields_before + settings.channels + settings.fields_after
        self.expected = f"lines of {self._fields} fields"

    def _new_parser(self) -> Lines:
        line = self._line
        pressures = slice(line.fields_before, line.fields_before + line.channels)
        return Lines(line.prefix, line.separator, self._fields, pressures)

    def _numbers(self, rows: list[list[float]]) -> Array:
        return np.array(rows)
