"""The one piece of work that may use the rig at a time, and how it is interrupted."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from smartair.daemon.run import Paused
from smartair.daemon.station import Station
from smartair.errors import SmartairError


@dataclass(frozen=True)
class Outcome:
    state: Literal["finished", "paused", "stopped", "cancelled", "failed", "interrupted"]
    reason: str
    value: Any = None
    code: str = "refused"


class Activity:
    """The work may be cancelled anywhere. Tidying up is done here, where nothing cancels it."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._task: asyncio.Future[Any] | None = None
        self.order: Outcome | None = None  # given, and not yet carried out
        self._is_paused = self._resuming = False
        self._told = asyncio.Event()

    def interrupt(self, order: Outcome) -> None:
        """No further leg starts once this returns. Only a pause can be overruled."""
        if self._station.motion:
            self._station.motion.halted = True
        self._resuming = False
        if (self.order is None or self.order.state == "paused") and not (
            self._is_paused and order.state == "paused"
        ):
            self.order = order
        self._told.set()
        if self._task:
            self._task.cancel()

    def resume(self) -> None:
        self._resuming = True
        self._told.set()

    async def paused(self) -> Outcome | None:
        """Wait until the latest word is to resume, or else give the order that ends the work."""
        self._is_paused = True
        while not (self._resuming or self.order):
            self._told.clear()
            await self._told.wait()
        self._is_paused = self._resuming = False
        return self.order

    async def attempt(self, work: Callable[[], Awaitable[Any]]) -> Outcome:
        """However the work ends, the mover is at rest, or has failed, when this returns."""
        station, motion, outcome = self._station, self._station.motion, self.order
        if outcome is None:
            if motion:
                motion.halted = False
            self._task = task = asyncio.ensure_future(work())
            try:
                await asyncio.wait([task])
            finally:
                task.cancel()
            self._task, outcome = None, self._outcome(task)
        if motion and outcome.state != "finished":
            if await motion.settle():
                station.log("standstill", position_m=motion.tip.round(4))
            else:
                station.log("standstill not confirmed", "warning", reason=motion.link.fault)
        order, self.order = self.order, None
        return outcome if order is None or order.state == "paused" else order

    def _outcome(self, task: "asyncio.Future[Any]") -> Outcome:
        error = None if task.cancelled() else task.exception()
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self.order and (task.cancelled() or isinstance(error, SmartairError | Paused)):
            return self.order
        if error is None:
            return Outcome("finished", "", task.result())
        if isinstance(error, Paused):
            return Outcome("paused", str(error))
        if isinstance(error, SmartairError):
            return Outcome("failed", str(error), code=error.code)
        self._station.log("internal error", "error", exc_info=error)
        return Outcome("failed", f"internal error: {error!r}", code=SmartairError.code)
