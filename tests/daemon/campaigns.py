"""Short campaigns for tests."""

import tomli_w

from smartair.client import ENDED
from smartair.files.campaigns import CampaignRun
from smartair.files.store import Store
from tests.daemon.labs import merged

# The changes that make the simulated rig a light one for campaigns.
NO_SCANNER = {"scanner": None, "pitot": None, "records": {"rate_hz": 50}}
JOB = {
    "kind": "campaign",
    "fan_speed_rpm": 600,
    "confirm_fans": False,
    "terrain": {"family": "sine", "mean_mm": [50, 110], "amplitude_mm": [10, 30]},
    "profile": {"heights_mm": [180, 340, 500], "probes": 2, "record_s": 10, "settle_s": 0},
    "benchmark": {"repeats": 4, "check_every": 0},
    "study": {"budget": 3, "initial": 2, "validations": 0},
}


def campaign_text(**changes):
    """A `terrain` replaces the usual one; other tables are merged."""
    job = JOB | {"terrain": changes.pop("terrain", JOB["terrain"])}
    return tomli_w.dumps(merged(job, changes))


def campaign_of(lab, run_id):
    with Store(lab.data / run_id) as store:
        return CampaignRun.of(store)


def purposes(campaign):
    return [each.purpose for each in campaign.experiments]


def gate(lab, number=None):
    """The prompt of the next gate, or of this experiment's."""
    wanted = f"-e{number:04d}" if number else ""
    return lab.run_when(lambda run: run["gate"] and wanted in run["gate"])["gate"]


def attend(lab, at_gate=lambda prompt: None):
    """Confirm every gate until the run ends or pauses. Gives its status, and the prompts."""
    prompts = []
    while True:
        run = lab.run_when(lambda run: run["gate"] or run["state"] in (*ENDED, "paused"))
        if not run["gate"]:
            return run, prompts
        prompts.append(run["gate"])
        at_gate(run["gate"])
        lab.client.confirm()
