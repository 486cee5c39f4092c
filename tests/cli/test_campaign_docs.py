"""The examples in the pages on campaigns, tables and profiles run as they are printed."""

import re
from pathlib import Path

import numpy as np
import pytest

from smartair.campaign.record import Record
from smartair.files.records import encode_th
from smartair.files.tables import to_csv
from smartair.rig.campaign_job import CampaignJob, Changes
from tests.cli.test_commands import smartair  # noqa: F401
from tests.daemon.campaigns import NO_SCANNER, attend, campaign_of, gate
from tests.test_docs import blocks, commands, keys, page

CAMPAIGNS = page("campaigns.md")
SHORT = """
[profile]
heights_mm = [180, 500]
settle_s = 0
[benchmark]
repeats = 3
[study]
budget = 2
validations = 0
"""


def test_every_key_of_a_campaign_is_described():
    described = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", CAMPAIGNS.replace("```", "`")))))
    assert {*keys(CampaignJob), *keys(Changes)} <= described


def test_the_examples_of_campaigns_run(smartair, lab, monkeypatch):  # noqa: F811
    client = lab.start(**NO_SCANNER)
    monkeypatch.setenv("SMARTAIR_ENDPOINT", lab.endpoint)
    shortest, reuse = blocks(CAMPAIGNS, "toml")
    Path("phase-1.toml").write_text('name = "phase 1"\n' + shortest + SHORT)
    assert smartair("check", "rig.toml", "phase-1.toml", "--json")["ok"]
    smartair("submit", "phase-1.toml")
    assert attend(lab)[0]["state"] == "finished"
    exec(blocks(CAMPAIGNS, "python")[0], {})

    random = np.random.default_rng(0)
    past = {"amplitude_mm": random.uniform(0, 80, 40), "wavenumber": random.uniform(1, 8, 40)}
    past |= {name: random.uniform(15, 25, 40) for name in ("Iu 180 mm [%]", "Iu 500 mm [%]")}
    Path("last-year.csv").write_text(to_csv(past))
    Path("again.toml").write_text(shortest + SHORT + reuse)
    run_id = smartair("submit", "again.toml", "--json")["run"]
    gate(lab)
    for options in re.findall(r"^smartair amend ([^#\n]*)", CAMPAIGNS, re.MULTILINE):
        assert smartair("amend", *options.split())
    exec(re.search(r"`(client\.amend.*?)`", CAMPAIGNS)[1], {"client": client})
    campaign = campaign_of(lab, run_id)
    assert (len(campaign.learned), len(campaign.added), campaign.budget) == (38, 2, 80)
    assert any("mean_mm has no column" in str(event) for event in lab.events(run_id))
    lab.shut_down()


@pytest.mark.parametrize("name", ["tables.md", "methods/profiles.md"])
def test_the_examples_of_profiles_run(smartair, name):  # noqa: F811
    u = np.random.default_rng(0).normal(10, 1, 200)
    for file in ("probe.thA", "low.thA", "low.thB", "high.thA", "high.thB"):
        Path(file).write_bytes(encode_th(Record(u, rate=100)))
    for file in ("10.txt", "50.txt", "200.txt"):
        np.savetxt(file, u)
    Path("log.csv").write_text(to_csv({"clock": range(200), "Channel A": u}))
    Path("inflow.txt").write_text("0.1 9 0.2\n0.2 10 0.18\n0.4 11 0.16\n")
    for command in commands(page(name)):
        points = smartair(*command, "--json")["points"]
        assert np.mean([point["mean_speed"] for point in points]) == pytest.approx(10, abs=0.1)
