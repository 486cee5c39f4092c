"""Campaigns through the real drivers, against their emulators."""

import pytest

from smartair.sim.boundary_layer import BoundaryLayer
from tests.daemon.campaigns import attend, campaign_of, campaign_text, purposes
from tests.drivers.rigs import FULL_WIND_RPM, example_rig

JOB = {
    "fan_speed_rpm": FULL_WIND_RPM,
    "confirm_fans": None,
    "terrain": {"family": "uniform", "height_mm": [10, 20]},
    "profile": {"heights_mm": [480, 500], "record_s": 30},
    "benchmark": {"repeats": 3},
    "study": {"budget": 1},
}


def assert_true_profiles(campaign):
    assert purposes(campaign) == ["benchmark"] * 3 + ["initial"]
    for each in campaign.experiments:
        rows = campaign.terrains.terrain(each.theta).heights.mean(axis=1)
        assert each.intensity == pytest.approx(BoundaryLayer().intensity(rows, campaign.heights), rel=0.08)
    assert campaign.experiments[-1].verdict != "equivalent"


def test_a_campaign_runs_by_modbus_and_a_folder(lab):
    client = lab.start(example_rig("modbus-campaign", lab.folder), emulated=True)
    client.arm()
    client.home(here=True)
    run_id = lab.submit(campaign_text(**JOB))
    run, prompts = attend(lab)
    assert run["state"] == "finished", run["reason"]
    assert len(prompts) == 1
    assert_true_profiles(campaign_of(lab, run_id))


def test_a_campaign_runs_by_files_and_an_operator_with_one_gate_per_experiment(lab):
    lab.start(example_rig("operator-campaign", lab.folder), emulated=True)
    run_id = lab.submit(campaign_text(**JOB))
    run, prompts = attend(lab, lambda prompt: lab.inside(lab.emulators.wind, True))
    assert run["state"] == "finished", run["reason"]
    assert len(prompts) == 4
    assert "load the terrain r0001-e0004" in prompts[-1] and f"{FULL_WIND_RPM} rpm" in prompts[-1]
    assert (lab.folder / "lab/terrain/r0001-e0004.csv").exists()
    assert_true_profiles(campaign_of(lab, run_id))


def test_a_jammed_element_spoils_the_experiment_and_not_the_run(lab):
    client = lab.start(example_rig("modbus-campaign", lab.folder), emulated=True)
    lab.inside(lab.emulators["terrain"].jam, 60, 0)
    client.arm()
    client.home(here=True)
    lab.submit(campaign_text(**JOB, quality={"max_repeats": 1}))
    run, _ = attend(lab)
    assert run["state"] == "paused"
    assert "2 in a row" in run["reason"] and "row 61, column 1 is -80.0 mm" in run["reason"]
