"""One Modbus line, RTU or TCP, which the drives on it share. All use of pymodbus is here."""

import asyncio
import itertools
import logging
import termios
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator
from pymodbus.client import AsyncModbusSerialClient, AsyncModbusTcpClient
from pymodbus.exceptions import ModbusException

from smartair.errors import BadInput, DeviceFault
from smartair.rig.drivers import Bench
from smartair.settings import Number
from smartair_drivers.links import Host, Line, PathName, TcpPort, path_of

logging.getLogger("pymodbus").addHandler(logging.NullHandler())  # what matters is raised

Unit = Annotated[int, Field(strict=True, ge=1, le=247)]
Client = AsyncModbusSerialClient | AsyncModbusTcpClient
_REFUSALS = {1: "unknown function", 2: "unknown address", 3: "bad value", 8: "bad checksum"}


class BusSettings(Line):
    """Either a serial port, or a host."""

    port: PathName | None = None
    baud: Annotated[int, Field(strict=True, ge=1200, le=1_000_000)] = 38400
    host: Host | None = None
    tcp_port: TcpPort = 502
    timeout_s: Annotated[Number, Field(ge=0.02, le=5)] = 0.25

    @model_validator(mode="after")
    def _has_address(self) -> Self:
        if (self.port is None) == (self.host is None):
            raise ValueError("give either port, for Modbus RTU, or host, for Modbus TCP")
        return self

    def address(self, bench: Bench) -> str:
        return str(path_of(self.port, bench)) if self.port else f"{self.host}:{self.tcp_port}"


class Reply(NamedTuple):
    registers: list[int]
    time: float  # midway between the request and the answer
    took: float


class _Job(NamedTuple):
    unit: int
    call: Callable[[Client], Awaitable[Any]]
    is_answer: Callable[[Any], bool]
    reply: asyncio.Future[Reply]


class Bus:
    """One request at a time, never repeated, and the urgent ones first.

    Requests join the queue when they are made, not when they are awaited. One that is cancelled is
    not sent; one that has been sent is seen through, so that its answer cannot be taken for another's.
    """

    def __init__(self, settings: BusSettings, bench: Bench) -> None:
        self.address, self._settings, self._clock = settings.address(bench), settings, bench.clock
        self._client: Client | None = None
        self._users: set[object] = set()
        self._opening = asyncio.Lock()
        self._jobs: asyncio.PriorityQueue[tuple[bool, int, _Job]] = asyncio.PriorityQueue()
        self._order = itertools.count()
        self._worker: asyncio.Task[None] | None = None
        self._urgent = asyncio.Event()
        self._unsettled_until = 0.0  # a late answer may still come

    @classmethod
    def of(cls, settings: BusSettings, bench: Bench) -> "Bus":
        bus = bench.shared(("bus", settings.address(bench)), lambda: cls(settings, bench))
        for key in ("baud", "parity", "stop_bits", "timeout_s"):
            if getattr(settings, key) != getattr(bus._settings, key):
                raise BadInput(
                    f"{bench.document.source}: {key}: the devices on {bus.address} must agree on it"
                )
        return bus

    async def open(self, user: object) -> None:
        async with self._opening:
            self._users.add(user)
            if self._client and self._client.connected:
                return
            self._client = self._new_client()
            try:
                connected = await self._client.connect()
            except (ValueError, termios.error) as error:
                raise DeviceFault(f"{self.address} refuses these line settings: {error}") from error
            if not connected:
                causes = "absent, in use or not permitted" if self._settings.port else "nothing answers there"
                raise DeviceFault(f"cannot reach {self.address}: {causes}")

    async def close(self, user: object) -> None:
        """The last user closes the line, once any stop has gone out."""
        self._users.discard(user)
        try:
            while not self._users and self._worker and not self._worker.done():
                await asyncio.wait([self._worker])
        finally:
            if not self._users and self._client:
                self._client.close()
                self._client = None

    def read(self, unit: int, address: int, count: int = 1) -> asyncio.Future[Reply]:
        return self._submit(
            unit,
            lambda client: client.read_holding_registers(address, count=count, device_id=unit),
            lambda answer: len(answer.registers) == count,
        )

    def write(self, unit: int, address: int, value: int, urgent: bool = False) -> asyncio.Future[Reply]:
        return self._submit(
            unit,
            lambda client: client.write_register(address, value, device_id=unit),
            lambda answer: (answer.address, answer.registers) == (address, [value]),
            urgent,
        )

    def write_many(self, unit: int, address: int, values: Sequence[int]) -> asyncio.Future[Reply]:
        return self._submit(
            unit,
            lambda client: client.write_registers(address, list(values), device_id=unit),
            lambda answer: (answer.address, answer.count) == (address, len(values)),
        )

    def _new_client(self) -> Client:
        line = self._settings
        common: dict[str, Any] = {"timeout": line.timeout_s, "retries": 0, "reconnect_delay": 0}
        if line.host:
            return AsyncModbusTcpClient(line.host, port=line.tcp_port, **common)
        return AsyncModbusSerialClient(
            self.address, baudrate=line.baud, parity=line.parity, stopbits=line.stop_bits, **common
        )

    def _submit(
        self,
        unit: int,
        call: Callable[[Client], Awaitable[Any]],
        is_answer: Callable[[Any], bool],
        urgent: bool = False,
    ) -> asyncio.Future[Reply]:
        job = _Job(unit, call, is_answer, asyncio.get_running_loop().create_future())
        self._jobs.put_nowait((not urgent, next(self._order), job))
        if urgent:
            self._urgent.set()
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return job.reply

    async def _work(self) -> None:
        while not self._jobs.empty():
            routine, _, job = entry = self._jobs.get_nowait()
            if job.reply.done():
                continue
            if routine and not self._users:
                job.reply.set_exception(DeviceFault(f"{self.address} is not connected"))
                continue
            if routine and (wait := self._unsettled_until - self._clock.now()) > 0:
                self._jobs.put_nowait(entry)
                self._urgent.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._urgent.wait(), wait)
                continue
            try:
                reply = await self._exchange(job)
                if not job.reply.done():
                    job.reply.set_result(reply)
            except DeviceFault as fault:
                if not job.reply.done():
                    job.reply.set_exception(fault)
            if self._settings.port:  # RTU frames are parted by 3.5 characters of silence
                await asyncio.sleep(max(0.00175, 38.5 / self._settings.baud))

    async def _exchange(self, job: _Job) -> Reply:
        client, sent = self._client, self._clock.now()
        lost = DeviceFault(f"the connection to {self.address} was lost")
        if not (client and client.connected):
            raise lost
        try:
            answer = await job.call(client)
        except (ModbusException, OSError):
            cause = f"gave no sound answer within {self._settings.timeout_s:g} s"
            raise (self._unsettle(job, cause) if client.connected else lost) from None
        if answer.isError():
            code = answer.exception_code
            raise DeviceFault(
                f"unit {job.unit} at {self.address} refuses: {_REFUSALS.get(code, f'code {code}')}"
            )
        if not job.is_answer(answer):
            raise self._unsettle(job, "gave a late answer, to an earlier request")
        took = self._clock.now() - sent
        return Reply(answer.registers, sent + took / 2, took)

    def _unsettle(self, job: _Job, cause: str) -> DeviceFault:
        self._unsettled_until = self._clock.now() + self._settings.timeout_s
        return DeviceFault(f"unit {job.unit} at {self.address} {cause}")


async def all_of(requests: Iterable[asyncio.Future[Reply]]) -> list[Reply]:
    """The replies. The first fault withdraws the requests that have not been sent."""
    queued = list(requests)
    try:
        return await asyncio.gather(*queued)
    finally:
        for request in queued:
            request.cancel()


class Stop:
    """Writes that go out ahead of all others, each whatever becomes of the rest or of their caller."""

    def __init__(self, bus: Bus, units: Iterable[int], address: int, value: int) -> None:
        writes = [bus.write(unit, address, value, urgent=True) for unit in units]
        self._outcomes = asyncio.gather(*writes, return_exceptions=True)

    async def tried(self) -> list[BaseException]:
        """Wait for them, and give their faults."""
        return [one for one in await asyncio.shield(self._outcomes) if isinstance(one, BaseException)]

    async def confirmed(self) -> None:
        if faults := await self.tried():
            raise faults[0]


def signed(value: int, bits: int = 16) -> int:
    return value - (value >> (bits - 1) << bits)
