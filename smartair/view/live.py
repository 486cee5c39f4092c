"""What the live page shows: the daemon's status, and a run as its folder holds it now."""

import hashlib
import json
import sqlite3
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

import plotly.io

from smartair.client import ENDED, Client, Result
from smartair.errors import NotFound, SmartairError
from smartair.files.store import Store, list_runs, run_folder
from smartair.settings import Settings
from smartair.view.figures import Choice, Panel, marked
from smartair.view.kinds import view_of
from smartair.words import amount, event_text, listed

LOG_LINES, OPEN_RUNS = 40, 3


class Look(Settings):
    run: str | None = None  # None follows the daemon
    choice: Choice = Choice()
    held: frozenset[str] = frozenset()  # the parts of figures that the page has already


class Daemon:
    """The daemon as it last answered."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.status: Result | None = None  # None while it is out of reach
        self.latest_run: Result | None = None  # which outlasts it
        self._events: deque[Result] = deque(maxlen=LOG_LINES)
        self._boot, self._seen = None, 0

    def poll(self, live: bool) -> Result:
        """`live` asks for the interim fields, which cost the daemon something."""
        try:
            answer = self.client.call("watch", after=self._seen, live=live)
        except SmartairError as error:
            self.status = None
            return {"problem": str(error)}
        status = answer["status"]
        if self._seen and status["boot"] != self._boot:
            self._seen = 0
            return self.poll(live)
        self._events += answer["events"]
        self.status, self._boot, self._seen = status, status["boot"], status["sequence"]
        self.latest_run = status["run"]
        facts = {
            "Mover": {True: "armed", False: "disarmed", None: None}[status["armed"]],
            "Tip": amount(status["position_m"] and [round(x, 4) for x in status["position_m"]], "m"),
            "Fans": amount(status["fans_rpm"] and [round(rpm) for rpm in status["fans_rpm"]], "rpm"),
            "Queue, held" if status["queue_held"] else "Queue": status["queue"] or None,
        }
        return {"status": status, "facts": listed(facts), "log": _lines(list(self._events))}


class Runs:
    """`data` is the folder of runs that the user named; without it, the daemon's serves."""

    def __init__(self, daemon: Daemon, data: Path | None) -> None:
        self._daemon, self._named, self._learned = daemon, data, Path("runs")
        self._open: dict[tuple[Path, str, str | None], OpenRun] = {}

    def listing(self) -> list[Result]:
        if not self._named:
            with suppress(SmartairError):
                answer = self._daemon.client.runs()
                self._learned = Path(answer["data"])
                return list(answer["runs"])
        return list_runs(self._named or self._learned)

    def look(self, look: Look) -> Result:
        latest, status = self._daemon.latest_run, self._daemon.status
        if latest:
            self._learned = Path(latest["folder"]).parent
        followed = latest if latest and look.run in (None, latest["id"]) else None
        if not (run_id := look.run or (followed and followed["id"])):
            idle = "No run is under way; `smartair submit` starts one. " if status else ""
            return {"problem": f"{idle}Past runs are in the menu."}
        # When a run was named, a daemon elsewhere may have another with the same id.
        guess = Path(followed["folder"]) if followed and not (look.run and self._named) else None
        try:
            with Store(self._folder(run_id, guess)) as store:
                if followed and followed["submitted"] != store.meta["submitted"]:
                    if not look.run:
                        raise NotFound(f"{store.folder} holds another run")
                    followed = None
                return self._opened(store).show(store, status if followed else None, look)
        except (SmartairError, OSError, sqlite3.Error) as error:
            problem = (
                f"There are no figures, as the run's folder cannot be read from here: {error}. "
                "If the daemon is on another PC, share its folder of runs, and name that with --data."
            )
            return {"problem": problem} | (_summary(followed) if followed else {})

    def _folder(self, run_id: str, daemons: Path | None) -> Path:
        if daemons and not (self._named and (self._named / run_id).is_dir()):
            return daemons
        return run_folder(self._named or self._learned, run_id)

    def _opened(self, store: Store) -> "OpenRun":
        # A run's rig is fixed only at its start.
        key = store.folder, store.meta["submitted"], store.meta.get("started")
        run = self._open.pop(key, None) or OpenRun(store)
        self._open = dict([*self._open.items(), (key, run)][-OPEN_RUNS:])
        return run


class OpenRun:
    """Figures go to the page in parts, a layout or a trace each, named by their hashes."""

    def __init__(self, store: Store) -> None:
        self._view = view_of(store.meta["kind"])(store)
        self._drawn: dict[str, tuple[object, dict[str, Any]]] = {}

    def show(self, store: Store, status: Result | None, look: Look) -> Result:
        """`status` is the daemon's, if this is its run."""
        view, parts, panels = self._view, dict[str, Any](), []
        view.read(store)
        stored = store.summary | {"step": None, "progress": view.progress}
        run = status["run"] if status and status["run"] else stored
        for panel in view.panels(look.choice, run, status if run["state"] not in ENDED else None):
            own = self._parts(panel, store.meta["simulated"])
            parts |= own
            panels.append({key: getattr(panel, key) for key in ("name", "title", "caption", "wide")})
            panels[-1]["parts"] = list(own)
        return _summary(run) | {
            "panels": panels,
            "parts": {name: part for name, part in parts.items() if name not in look.held},
            "controls": view.controls(look.choice),
            "log": None if status else _lines(list(store.entries("event").values())),
        }

    def _parts(self, panel: Panel, simulated: bool) -> dict[str, Any]:
        if panel.name not in self._drawn or self._drawn[panel.name][0] != panel.key:
            chart = marked(panel.draw(), simulated).to_dict()
            self._drawn[panel.name] = panel.key, _by_hash([chart["layout"], *chart["data"]])
        return self._drawn[panel.name][1] | _by_hash([trace.to_plotly_json() for trace in panel.moving])


def _by_hash(parts: list[Any]) -> dict[str, Any]:
    encoded = map(plotly.io.json.to_json_plotly, parts)
    return {hashlib.sha256(part.encode()).hexdigest()[:16]: json.loads(part) for part in encoded}


def _summary(run: Result) -> Result:
    headline = view_of(run["kind"]).headline(run["progress"], under_way=run["step"] is not None)
    return {"run": run, "headline": listed(headline)}


def _lines(events: list[Result]) -> list[Result]:
    """Newest first."""
    return [
        {"time": event["timestamp"], "level": event["level"], "text": event_text(event)}
        for event in reversed(events[-LOG_LINES:])
    ]
