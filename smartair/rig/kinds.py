"""Reading a job of either kind."""

from smartair.errors import BadInput
from smartair.rig.campaign_job import CampaignJob
from smartair.rig.jobs import Job, SurveyJob
from smartair.settings import Document

KINDS: dict[str, type[Job]] = {"survey": SurveyJob, "campaign": CampaignJob}


def parse_job(document: Document) -> Job:
    kind = document.table().get("kind")
    if not isinstance(kind, str) or kind not in KINDS:
        found = "missing" if kind is None else f"{kind!r:.40} is unknown"
        raise BadInput(f'{document.source}: kind: {found}; a job begins with kind = "survey" or "campaign"')
    return document.parse(KINDS[kind])
