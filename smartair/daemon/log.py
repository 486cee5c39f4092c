"""The structured log. Each line is also a numbered event for clients, and a line of the run's record."""

import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import structlog

from smartair.encoding import to_json
from smartair.files.store import utc_now

KEPT = 2000  # events that a client can fetch again
Event = dict[str, Any]


class Log:
    def __init__(self) -> None:
        self.sequence = 0
        self.run: str | None = None
        self.listeners: list[Callable[[Event], None]] = []
        self._kept: deque[Event] = deque(maxlen=KEPT)
        renderer: Any = structlog.processors.JSONRenderer(lambda line, **_: to_json(line).decode())
        if sys.stderr.isatty():
            renderer = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        self._logger = structlog.wrap_logger(
            structlog.WriteLogger(sys.stderr), [structlog.processors.format_exc_info, self._share, renderer]
        )

    def __call__(
        self, event: str, level: Literal["info", "warning", "error"] = "info", **details: Any
    ) -> None:
        line = {"timestamp": utc_now(), "level": level, "run": self.run, **details}
        # A full disk or a closed pipe under the log must not keep the caller from stopping the mover.
        with suppress(OSError):
            getattr(self._logger, level)(event, **line)

    def since(self, sequence: int) -> list[Event]:
        return [event for event in self._kept if event["sequence"] > sequence]

    def _share(self, _logger: object, _method: str, line: Any) -> Event:
        self.sequence += 1
        event = {"event": line["event"], **line, "sequence": self.sequence}
        self._kept.append(event)
        for listener in self.listeners:
            listener(event)
        return dict(event)
