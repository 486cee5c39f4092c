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
        self.order: Outcome | None = None

    def interrupt(self, order: Outcome) -> None:
        """No further leg starts once this returns. Only a pause can be overruled."""
        if self._station.motion:
            self._station.motion.halted = True
        if self.order is None or self.order.state == "paused":
            self.order = order
        if self._task:
            self._task.cancel()

    async def attempt(self, work: Callable[[], Awaitable[Any]], stride: float | None = None) -> Outcome:
        """However the work ends, the mover is at rest, or has failed, when this returns."""
        station, motion, outcome = self._station, self._station.motion, self.order
        if outcome is None:
            if motion:
                motion.halted = False
            with station.clock.hurry(stride):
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
        overruled = order and not (outcome.state in ("failed", "finished") and order.state == "paused")
        return order if order and overruled else outcome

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
