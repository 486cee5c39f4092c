"""How the daemon's tasks talk: ZeroMQ inproc, with one bounded PUSH socket per consumer."""

import asyncio
import itertools
import pickle  # inproc only: these bytes never leave the process, and none come from outside
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import zmq
import zmq.asyncio

from smartair.errors import DeviceFault
from smartair.rig.clock import Clock

DEPTH = 2000  # messages, about 25 s of both streams


class Inbox:
    """A message on its way to a listening task holds a simulated clock."""

    def __init__(self, context: zmq.asyncio.Context, address: str, name: str, clock: Clock) -> None:
        self.name, self._clock, self._waiting = name, clock, 0
        self._listening = self._holding = False
        self._pull = context.socket(zmq.PULL)
        self._push: zmq.Socket[bytes] = zmq.Context.shadow(context).socket(zmq.PUSH)
        self._pull.set_hwm(0)  # `put` keeps the bound, exactly
        self._push.set_hwm(0)
        self._pull.bind(address)
        self._push.connect(address)
        self._pull_now: zmq.Socket[bytes] = zmq.Socket.shadow(self._pull)

    def put(self, data: bytes) -> bool:
        if self._waiting >= DEPTH:
            return False
        self._push.send(data)
        self._waiting += 1
        self._hold(self._listening)
        return True

    def _hold(self, wanted: bool) -> None:
        self._clock.hold(wanted - self._holding)
        self._holding = wanted

    async def get(self) -> Any:
        self._listening = True
        self._hold(self._waiting > 0)
        try:
            await asyncio.sleep(0)  # a ready socket does not yield, so a backlog would freeze the loop
            while not self._waiting:
                await self._pull.poll()  # not `recv`, which can lose its message when it is cancelled
        finally:
            self._listening = False
            self._hold(False)
        return self._take()

    def _take(self) -> Any:
        self._waiting -= 1
        return pickle.loads(self._pull_now.recv())

    def drain(self) -> list[Any]:
        """All that is waiting, at once."""
        return [self._take() for _ in range(self._waiting)]

    def close(self) -> None:
        self._push.close(0)
        self._pull.close(0)


class Bus:
    def __init__(
        self, context: zmq.asyncio.Context, clock: Clock, on_overflow: Callable[[DeviceFault], None]
    ) -> None:
        self._context, self._clock, self._on_overflow = context, clock, on_overflow
        self._inboxes: dict[Inbox, tuple[str, ...]] = {}
        self._numbers = itertools.count()

    @contextmanager
    def inbox(self, name: str, *topics: str) -> Iterator[Inbox]:
        """Receives all that is published on the topics while the block lasts, in order."""
        inbox = Inbox(self._context, f"inproc://{id(self)}-{next(self._numbers)}", name, self._clock)
        self._inboxes[inbox] = topics
        try:
            yield inbox
        finally:
            del self._inboxes[inbox]
            inbox.close()

    def publish(self, topic: str, message: object) -> None:
        if inboxes := [inbox for inbox, topics in self._inboxes.items() if topic in topics]:
            data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
            for inbox in inboxes:
                if not inbox.put(data):
                    self._on_overflow(DeviceFault(f"the {inbox.name} fell behind, and {topic} were lost"))
