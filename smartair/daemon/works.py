"""The work of each kind of job."""

from pathlib import Path
from typing import Any

from smartair.daemon.campaign import CampaignWork
from smartair.daemon.survey import SurveyWork
from smartair.errors import BadInput, Refused
from smartair.files.rigs import LoadedRig
from smartair.files.store import Store, utc_now
from smartair.rig.kinds import parse_job
from smartair.settings import Document

# Each is a `Work`, made as `Kind(run, document)`, with a static `estimate(document, rig, data)`.
WORKS: dict[str, Any] = {"survey": SurveyWork, "campaign": CampaignWork}


def examine(document: Document, rig: LoadedRig, data: Path) -> dict[str, Any]:
    """Check a job against the rig and the earlier runs in `data`, and describe the run that it would make."""
    job, kind = parse_job(document), document.table()["kind"]
    try:
        seconds = WORKS[kind].estimate(document, rig, data)
    except BadInput as error:
        raise BadInput(f"{document.source}: {str(error).removeprefix(f'{document.source}: ')}") from None
    return {
        "kind": kind,
        "name": job.name,
        "notes": job.notes,
        "seed": job.seed,
        "simulated": rig.simulated,
        "estimated_s": round(seconds),
    }


def adopt(store: Store, rig: LoadedRig) -> Document:
    """The job of a run that starts or resumes. The rig file may have changed since it was submitted."""
    job, earlier = store.document("job"), store.document("rig")
    if (earlier.table(), earlier.files) != (rig.document.table(), rig.document.files):
        if store.meta.get("started"):
            raise Refused("the rig file has changed since this run began; restore it, or submit the job anew")
        with store.together():
            store.update(**examine(job, rig, store.folder.parent))
            store.set_document("rig", rig.document)
    store.update(started=store.meta.get("started") or utc_now())
    return job
