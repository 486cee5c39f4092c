"""What the live page reads from a survey's folder while it runs."""

import asyncio
import time
from functools import partial

from smartair.daemon.bus import Inbox
from smartair.daemon.run import Run
from smartair.errors import Refused
from smartair.files.store import LIVE_FILE, Store
from smartair.files.survey_fields import FieldWriter
from smartair.files.surveys import SurveyPlan
from smartair.survey.model import Snapshot

EVERY = 1.0  # s of real time, on a fast clock too
WATCHED_FOR = 10.0  # s after a page has last asked


def note_cells(run: Run, snapshot: Snapshot) -> None:
    cells = {name: getattr(snapshot.cells, name).round(5) for name in ("lower", "upper", "uncertainty")}
    run.post(partial(Store.update, cells=cells))


async def show(run: Run, snapshots: Inbox, plan: SurveyPlan) -> None:
    """Costs nothing unless a page is watching, and then at most half of the worker's time."""
    station, took = run.station, 0.0
    writer = await run.stored(partial(FieldWriter.of, plan=plan))
    while True:
        await asyncio.sleep(max(EVERY - took, took))
        if time.monotonic() < station.watched + WATCHED_FOR:
            station.bus.publish("requests", "previews")
            snapshot, field = await snapshots.get()
            note_cells(run, snapshot)
            if field:
                try:
                    took = await station.worker.call(writer.live, snapshot, field, run.folder / LIVE_FILE)
                except (Refused, OSError) as error:  # only the view suffers
                    station.log("no live field", "warning", reason=str(error))
                    took = 30
