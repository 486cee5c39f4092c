"""Campaigns from end to end, on the simulated rig."""

import csv
import dataclasses
import random
import time

import numpy as np
import pytest

from smartair.errors import BadInput, Refused
from smartair.files.records import encode_th, parse_record
from smartair.files.store import Store
from smartair.motion.legs import Leg
from smartair.sim.boundary_layer import BoundaryLayer
from tests.daemon.campaigns import NO_SCANNER, attend, campaign_of, campaign_text, gate, purposes
from tests.daemon.labs import until

BENCHMARK = ["benchmark"] * 4
# The probe hangs over the last rows, and its lowest height is within the elements' travel.
OVER_THE_ELEMENTS = {"terrain": {"end_m": [0.3, 0, 0]}}
LOW = {
    "terrain": {"family": "uniform", "height_mm": [20, 60]},
    "benchmark": {"height_mm": 40},
    "profile": {"heights_mm": [100, 130]},
}


def start(lab, **changes):
    return lab.start(**NO_SCANNER | changes)


def wrap(link, method, instead):
    """Give a simulated device a defect: `instead(original, *arguments)` takes the method's place."""
    original = getattr(link.device, method)
    setattr(link.device, method, lambda *arguments: instead(original, *arguments))


def events(lab, run_id, name):
    return [event for event in lab.events(run_id) if event["event"] == name]


def test_a_campaign_goes_from_its_benchmark_to_its_validation(lab):
    client = start(lab)
    text = campaign_text(confirm_fans=None, study={"validations": 2}, benchmark={"check_every": 3})
    queued = client.submit(lab.job(text))
    assert "600 rpm" in gate(lab)
    assert client.status()["fans_rpm"] == [0]
    client.confirm("the operator")
    run = lab.ended(queued["run"])
    assert run["state"] == "finished"
    assert "budget of 3" in run["reason"] and "of 2 validation" in run["reason"]
    assert run["progress"]["share_done"] == 1

    campaign = campaign_of(lab, run["id"])
    checks = purposes(campaign).count("check")  # so few repeats set a rough threshold, and a check may recur
    assert checks
    expected = [*BENCHMARK, "initial", "initial", "learner", *["check"] * checks, "validation", "validation"]
    assert purposes(campaign) == expected
    assert all(each.prediction for each in campaign.sound("learner", "validation"))
    assert sum(each.seconds for each in campaign.experiments) == pytest.approx(queued["estimated_s"], rel=0.4)
    for each in campaign.experiments:
        rows = campaign.terrains.terrain(each.theta).heights.mean(axis=1)
        assert each.intensity == pytest.approx(BoundaryLayer().intensity(rows, campaign.heights), rel=0.15)
    assert [event["rpm"] for event in events(lab, run["id"], "fans set")] == [600, 0]
    assert [event["by"] for event in events(lab, run["id"], "confirmed")] == ["the operator"]
    assert client.status()["position_m"] == pytest.approx([0, 0, 0.45], abs=1e-3)

    with Store(lab.data / run["id"]) as store:
        records = {name: parse_record(data, name) for name, data in store.files("r0001-e0005").items()}
    at_180 = [records[f"r0001-e0005_z180mm_.th{probe}"].u for probe in "AB"]
    assert len(records) == 6
    assert campaign.experiments[4].intensity[0] == pytest.approx(
        np.mean([u.std() / u.mean() for u in at_180])
    )
    lines = list(csv.DictReader((lab.data / run["id"] / "experiments.csv").read_text().splitlines()))
    assert [line["purpose"] for line in lines] == expected
    assert float(lines[4]["amplitude_mm"]) == pytest.approx(1000 * campaign.experiments[4].theta[1])
    assert {line["simulated"] for line in lines} == {"1"}


def test_a_sensitivity_campaign_leaves_its_indices(lab):
    start(lab)
    text = campaign_text(terrain={"family": "random", "modes": 2}, study={"goal": "sensitivity"})
    run = lab.ended(lab.submit(text))
    lines = list(csv.DictReader((lab.data / run["id"] / "sensitivity.csv").read_text().splitlines()))
    assert [line["index"] for line in lines] == ["main", "main", "total", "total", "interaction"]
    assert all(0 <= float(line["low"]) <= float(line["value"]) <= float(line["high"]) <= 1 for line in lines)


def test_a_table_terrain_is_set_as_stated(lab):
    start(lab)
    heights = np.tile(np.linspace(0, 160, 18), (62, 1))
    np.savetxt(lab.folder / "heights.csv", heights, delimiter=",")
    (lab.folder / "turns.csv").write_text("30\n" * 62)
    terrain = {"family": "table", "heights_mm": "heights.csv", "rotations_deg": "turns.csv"}
    run = lab.ended(lab.submit(campaign_text(terrain=terrain, study={"budget": None})))
    assert run["reason"].endswith("of 1 experiments.")
    actual = lab.inside(lab.station.terrain.device.read)
    assert actual[0] == pytest.approx(heights / 1000)
    assert actual[1] == pytest.approx(np.radians(30))


def test_amendments_apply_from_the_next_experiment(lab):
    client = start(lab)
    run_id = lab.submit(campaign_text(confirm_each_experiment=True))
    for number in range(1, 6):
        gate(lab, number)
        client.confirm()
    gate(lab, 6)
    for changes, cause in [
        ({}, "there are none"),
        ({"budgett": 3}, "did you mean budget"),
        ({"add": [{"mean_mm": 80}]}, "one value for each of mean_mm, amplitude_mm"),
        ({"add": [{"mean_mm": 150, "amplitude_mm": 30}]}, "mean_mm = 150 is outside"),
        ({"budget": 99, "ranges": {"amplitude_mm": [0, 20]}}, "amplitude_mm = 0 is outside"),
        ({"ranges": {"amplitude_mm": [20, 20]}}, "nothing to explore"),
        ({"ranges": {"wavenumber": [1, 2]}}, "not one of the inputs"),
        ({"exclude": [1]}, "not an experiment that the learner sees"),
    ]:
        with pytest.raises(BadInput, match=cause):
            client.amend(**changes)
    client.amend(add=[{"mean_mm": 100, "amplitude_mm": 25}], exclude=[5])
    assert client.amend(ranges={"amplitude_mm": [10, 12]}, learner="noisy-u", budget=5)["budget"] == 5
    assert attend(lab)[0]["state"] == "finished"

    campaign = campaign_of(lab, run_id)
    assert purposes(campaign) == [*BENCHMARK, "initial", "initial", "by hand", "learner", "learner"]
    assert campaign.experiments[6].theta == pytest.approx([0.1, 0.025])
    assert all(10 <= each.parameters["amplitude_mm"] <= 12 for each in campaign.experiments[7:])
    assert (campaign.study().learner, campaign.study().experiments) == ("noisy-u", 4)
    assert len(campaign.amendments) == 2
    with pytest.raises(Refused):
        client.amend(budget=9)


def with_dropouts(files):
    name, content = files[0]
    record = parse_record(content, name)
    u = np.where(np.arange(len(record)) % 3, record.u, np.nan)
    return [(name, encode_th(dataclasses.replace(record, u=u))), *files[1:]]


def missing(files):
    raise BadInput("x.thA is missing")


def cut_short(files):
    name, content = files[0]
    record = parse_record(content, name)
    return [(name, encode_th(type(record)(record.u[:100], rate=record.rate))), *files[1:]]


@pytest.mark.parametrize(
    ("defect", "cause"),
    [
        (with_dropouts, "are dropouts"),
        (missing, "is missing"),
        (cut_short, "it lasts"),
        (lambda files: [(name, b"noise" * 99) for name, _ in files], ".thA"),
    ],
)
def test_a_spoiled_experiment_is_kept_on_record_and_repeated(lab, defect, cause):
    async def collect(original, request):
        files = await original(request)
        return defect(files) if request.name.endswith("5") and request.files[0].height > 0.3 else files

    start(lab)
    wrap(lab.station.records, "collect", collect)
    run = lab.ended(lab.submit(campaign_text(study={"budget": 2})))
    campaign = campaign_of(lab, run["id"])
    spoiled, repeat = campaign.experiments[4:6]
    assert cause in spoiled.kept_out and spoiled.verdict is None
    assert repeat.theta == spoiled.theta and not repeat.kept_out
    assert campaign.study().experiments == 2
    assert (run["state"], run["progress"]["failed"]) == ("finished", 1)


def test_an_unsteady_fan_spoils_the_experiment(lab):
    start(lab)
    sagging = []

    async def collect(original, request):
        sagging[:] = [True] * (request.name.endswith("2") and request.files[0].height < 0.2)
        files = await original(request)
        sagging.clear()
        return files

    async def read(original):
        return (550.0,) if sagging else await original()

    wrap(lab.station.records, "collect", collect)
    wrap(lab.station.wind.link, "read", read)
    run = lab.ended(lab.submit(campaign_text(study={"budget": 0})))
    kept_out = [each.kept_out for each in campaign_of(lab, run["id"]).experiments]
    assert kept_out == [None, "the fans did not hold 600 rpm", None, None, None]


def test_repeats_are_bounded_and_then_a_person_is_called(lab):
    client, stuck = start(lab), [True]

    async def set_terrain(original, name, heights, rotations):
        heights = heights.copy()
        heights[2, 4] -= 0.01 * len(stuck)
        await original(name, heights, rotations)

    wrap(lab.station.terrain, "set", set_terrain)
    run_id = lab.submit(campaign_text(study={"budget": 0}))
    reason = attend(lab)[0]["reason"]
    assert "3 in a row" in reason and "row 3, column 5 is -10.0 mm" in reason
    assert not events(lab, run_id, "fans set"), "no tunnel time goes to a wrong terrain"
    stuck.clear()
    client.resume()
    assert lab.ended(run_id)["state"] == "finished"
    assert [bool(each.fault) for each in campaign_of(lab, run_id).experiments] == [True] * 3 + [False] * 4


def test_drift_pauses_the_campaign_once_a_repeat_confirms_it(lab):
    client, drifted = start(lab), {"0011", "0014", "0015"}

    async def collect(original, request):
        tunnel = lab.station.records.device.tunnel
        if request.name[-4:] in drifted:
            tunnel.heights = np.zeros_like(tunnel.heights)
        return await original(request)

    wrap(lab.station.records, "collect", collect)
    run_id = lab.submit(campaign_text(benchmark={"repeats": 9, "check_every": 1}))
    assert "drifted since experiment 12" in attend(lab)[0]["reason"]
    assert purposes(campaign_of(lab, run_id))[9:] == ["initial", "check", "check"] * 2
    client.resume()
    assert lab.ended(run_id)["state"] == "finished"
    assert purposes(campaign_of(lab, run_id))[15:] == ["check", "learner"]


def test_fans_stop_during_a_long_wait_and_start_again_after_the_gate(lab):
    client = start(lab, fans={"max_wait_s": 0.1})
    run_id = lab.submit(campaign_text(confirm_each_experiment=True, study={"budget": 0}))
    gate(lab, 1)
    client.confirm()
    gate(lab, 2)
    until(lambda: not lab.station.wind.setpoint)
    assert attend(lab)[0]["state"] == "finished"
    speeds = [each.profile["mean_speed"][0] for each in campaign_of(lab, run_id).experiments]
    assert speeds == pytest.approx([speeds[0]] * 4, rel=0.1)


def test_stop_ends_the_fans_and_leaves_the_table(lab):
    client = start(lab)
    run_id = lab.submit(campaign_text(benchmark={"repeats": 1000}))
    lab.run_when(lambda run: run["progress"].get("experiments", 0) >= 2)
    client.stop()
    assert lab.ended(run_id)["state"] == "stopped"
    assert events(lab, run_id, "fans set")[-1]["rpm"] == 0
    assert events(lab, run_id, "standstill")
    lines = (lab.data / run_id / "experiments.csv").read_text().splitlines()
    assert len(lines) == 1 + len(campaign_of(lab, run_id).experiments)


def test_the_terrain_moves_only_when_the_probe_is_out_of_its_way(lab):
    start(lab, **OVER_THE_ELEMENTS)
    heights_of_the_tip = []

    async def set_terrain(original, *arguments):
        heights_of_the_tip.append(lab.station.motion.tip[2])
        with pytest.raises(Refused, match="roughness elements"):
            lab.station.motion.guard(Leg(np.array([0, 0, 0.1]), 0.1))
        await original(*arguments)

    wrap(lab.station.terrain, "set", set_terrain)
    run = lab.ended(lab.submit(campaign_text(**LOW)))
    assert run["state"] == "finished"
    assert heights_of_the_tip == pytest.approx([0.45] * 7, abs=1e-3)


def test_the_guard_keeps_the_probe_from_elements_that_stand_too_high(lab):
    start(lab, **OVER_THE_ELEMENTS)

    async def set_terrain(original, name, heights, rotations):
        await original(name, heights + 0.055, rotations)

    wrap(lab.station.terrain, "set", set_terrain)
    run = lab.ended(lab.submit(campaign_text(**LOW, quality={"terrain_tolerance_mm": 100})))
    assert run["state"] == "failed" and "of the roughness elements" in run["reason"]
    assert lab.client.status()["position_m"][2] == pytest.approx(0.45, abs=1e-3)


def test_a_campaign_killed_at_any_step_resumes_and_counts_nothing_twice(lab):
    text, chance, seen = campaign_text(benchmark={"repeats": 12}, study={"budget": 12}), random.Random(1), []
    daemon = lab.spawn(**NO_SCANNER)
    run_id = lab.submit(text)
    for count in 3, 13:
        lab.run_when(lambda run, count=count: run["progress"].get("experiments", 0) >= count)
        time.sleep(chance.uniform(0, 0.03))
        daemon.kill()
        daemon.wait()
        seen.append([each.entry() for each in campaign_of(lab, run_id).experiments])
        assert len(seen[-1]) >= count
        daemon = lab.spawn(**NO_SCANNER)
        assert lab.client.status()["resumable"] == run_id
        lab.client.resume()
    assert lab.ended(run_id)["state"] == "finished"
    campaign = campaign_of(lab, run_id)
    entries = [each.entry() for each in campaign.experiments]
    assert all(entries[: len(before)] == before for before in seen)
    assert [each.number for each in campaign.experiments] == list(range(1, 25))
    assert len({tuple(each.theta) for each in campaign.learned}) == 12
    with Store(lab.data / run_id) as store:
        assert {len(store.files(each.name)) for each in campaign.experiments} == {6}


def test_a_campaign_reuses_an_earlier_run_and_checks_its_benchmark_first(lab):
    start(lab)
    first = campaign_of(lab, lab.ended(lab.submit(campaign_text(benchmark={"repeats": 9})))["id"])
    reuse = {"reuse": [{"run": 1}], "benchmark": {"check_every": 5}, "study": {"budget": 1}}
    second = campaign_of(lab, lab.ended(lab.submit(campaign_text(**reuse)))["id"])
    assert second.threshold == pytest.approx(first.threshold)
    assert purposes(second) == [*purposes(first), "check", "learner"]
    assert second.study().experiments == 4
    with pytest.raises(BadInput, match=r"reuse\[1\].*fan_speed_rpm is 600 there, and 500"):
        lab.submit(campaign_text(**reuse, fan_speed_rpm=500))
    with pytest.raises(BadInput, match="there is no run"):
        lab.submit(campaign_text(reuse=[{"run": f"../runs/{first.experiments[0].name}"}]))
