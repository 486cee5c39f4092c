"""Surveys through the real drivers, against their emulators, and every fault that those can have."""

import time

import numpy as np
import pytest
import xarray

from smartair.errors import Refused
from tests.daemon.labs import Lab, until
from tests.drivers.rigs import FULL_WIND_RPM, example_rig

LINE = {"lower_m": [0.15, -0.2, 0.0], "upper_m": [0.15, -0.05, 0.0]}
JOB = {"region": LINE, "reference_speed_m_s": 20, "fan_speed_rpm": FULL_WIND_RPM, "accuracy_percent": 0}


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    """These rigs run in real time, so the waits for still air and steady wind are cut short."""
    monkeypatch.setattr("smartair.daemon.acquisition.WINDOW", 0.1)
    monkeypatch.setattr("smartair.daemon.wind.STEADY_FOR", 0)
    monkeypatch.setattr("smartair.daemon.wind.POLL", 0.05)
    monkeypatch.setattr("smartair.daemon.link.RETRY", 0.05)


def healthy(lab):
    return all(device["healthy"] for device in lab.client.status()["devices"].values())


def start(lab: Lab, name):
    rig = example_rig(name, lab.folder, mover={"park_m": None})
    client = lab.start(rig, emulated=True)
    assert client.status()["armed"] is False
    with pytest.raises(Refused, match="disarmed"):
        client.jog(step_m=[0, 0.01, 0])
    client.arm()
    if name == "traverse":
        with pytest.raises(Refused, match="smartair home"):
            client.jog(to_m=[0.15, 0, 0.1])
        client.home()
    return client


def speed(lab):
    return lab.inside(
        lambda: float(np.linalg.norm(lab.emulators.tunnel.path(np.array([time.monotonic()]))[1]))
    )


@pytest.mark.parametrize("name", ["robot", "traverse"])
def test_a_survey_runs_through_the_real_drivers(lab, name):
    client = start(lab, name)
    run_id = lab.submit(time_limit_s=2, **JOB)
    lab.run_when(lambda run: run["gate"])
    client.confirm()
    assert lab.ended(run_id)["state"] == "finished"
    field = xarray.load_dataset(lab.data / run_id / "field.nc", engine="h5netcdf").isel(x=0, z=0)
    truth = lab.emulators.tunnel.flow.mean(np.array([[0.15, y, 0] for y in field["y"].values]))
    assert np.abs(np.stack([field[name] for name in "uvw"], 1) - truth[:, 1:]).max() < 0.4
    assert field.attrs["simulated"] == 1


FAULTS = {
    "robot": [
        ("scanner", lambda emulator: emulator.unplug()),
        ("scanner", lambda emulator: emulator.freeze()),
        ("mover", lambda emulator: emulator.freeze()),
        ("mover", lambda emulator: emulator.protective_stop()),
        ("mover", lambda emulator: emulator.emergency_stop()),
        ("mover", lambda emulator: emulator.drop()),
        ("mover", lambda emulator: emulator.garble()),
        ("fans", lambda emulator: emulator.alarm()),
    ],
    "traverse": [
        ("scanner", lambda emulator: emulator.unplug()),
        ("mover", lambda emulator: emulator.alarm()),
        ("mover", lambda emulator: emulator.delay_reply(1.2)),
        ("mover", lambda emulator: emulator.cut()),
    ],
}


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_ends_in_standstill_and_a_run_that_can_be_resumed(lab, name):
    client = start(lab, name)
    run_id, measured = lab.submit(time_limit_s=600, confirm_fans=False, **JOB), 0
    for count, (role, strike) in enumerate(FAULTS[name], 1):
        lab.run_when(lambda run: run["step"] == "measuring")
        until(lambda: speed(lab) > 0.1, "a move")
        lab.inside(strike, lab.emulators[role])
        run = lab.ended(run_id)
        assert (run["state"], run["reason"].split()[0]) == ("failed", role), run["reason"]
        until(lambda: speed(lab) < 1e-3, "the standstill")
        assert client.status()["armed"] is False
        assert [event["event"] for event in lab.events(run_id)].count("gap") == count
        assert run["progress"]["seconds"] >= measured
        measured = run["progress"]["seconds"]

        lab.inside(lab.emulators[role].reset)
        until(lambda: healthy(lab), "the device's return")
        assert speed(lab) < 1e-3
        client.resume()
        assert "smartair arm" in lab.run_when(lambda run: run["state"] == "waiting")["waiting_for"]
        client.arm()
    assert lab.measuring(measured + 0.1)["id"] == run_id


def test_a_damaged_frame_is_a_recorded_gap_and_no_more(lab):
    start(lab, "traverse")
    run_id = lab.submit(time_limit_s=3, confirm_fans=False, **JOB)
    lab.measuring(0.1)
    lab.inside(lab.emulators["scanner"].cut)
    assert lab.ended(run_id)["state"] == "finished"
    assert any(event["event"] == "gap" and "scanner" in event["reason"] for event in lab.events(run_id))


def test_a_following_error_stops_the_mover(lab):
    client = lab.start()
    run_id = lab.submit(time_limit_s=600, accuracy_percent=0)
    lab.measuring()
    tunnel = lab.station.motion.link.device.tunnel
    lab.inside(
        setattr, tunnel, "path", lambda time: np.add(tunnel.carriage.at(time), [[[0.02, 0, 0]], [[0, 0, 0]]])
    )
    assert "following error" in lab.ended(run_id)["reason"]
    assert client.status()["armed"] is False


def test_a_full_disk_ends_the_run_with_its_data_intact(lab):
    client = lab.start()
    run_id = lab.submit(time_limit_s=600, accuracy_percent=0)
    lab.measuring(2)
    # SQLite then meets the same error as on a full disk.
    lab.supervisor.run.post(lambda store: store._db.execute("PRAGMA max_page_count = 1"))
    run = lab.ended(run_id)
    assert (run["state"], run["reason"]) == ("failed", "disk: cannot write the run: database or disk is full")
    assert lab.station.wind.setpoint == 0
    client.arm()
    client.resume()
    lab.measuring(run["progress"]["seconds"] + 1)


def test_a_run_does_not_fill_the_disk_to_the_brim(lab, monkeypatch):
    lab.start()
    run_id = lab.submit(time_limit_s=600, accuracy_percent=0)
    lab.measuring()
    monkeypatch.setattr("smartair.daemon.run.RESERVE", 10**18)
    assert "disk: it is full" in lab.ended(run_id)["reason"]


def test_a_consumer_that_falls_behind_stops_the_run_and_the_gap_is_recorded(lab):
    lab.start()
    run_id = lab.submit(time_limit_s=6000, accuracy_percent=0)
    lab.measuring()
    stuck = lab.station.bus.inbox("recorder", "pressures", "poses", "states", "samples")
    lab.inside(stuck.__enter__)
    reason = lab.ended(run_id)["reason"]
    lab.inside(stuck.__exit__, None, None, None)
    assert "the recorder fell behind" in reason
    assert "gap" in [event["event"] for event in lab.events(run_id)]


def test_a_driver_that_crashes_in_a_stop_fails_alone_and_the_fans_stop(lab):
    client = lab.start()
    run_id = lab.submit(time_limit_s=600, accuracy_percent=0)
    lab.measuring()

    async def crash():
        raise OSError("a bug")

    lab.station.motion.link.device.stop = crash
    client.stop()
    lab.ended(run_id)
    assert lab.station.wind.setpoint == 0
    assert any("crashed" in (event.get("reason") or "") for event in lab.events(run_id))


def test_a_step_from_beyond_the_limits_is_refused_and_not_clamped(lab):
    client = lab.start()
    lab.inside(
        lambda: lab.station.motion.link.device.tunnel.carriage.move(-99, np.array([0.15, 0, 0.9]), 1, 1)
    )
    until(lambda: client.status()["position_m"][2] > 0.89)
    with pytest.raises(Refused, match="limits"):
        client.jog(step_m=[0, 0.001, 0])


def test_a_job_waits_in_the_queue_until_the_traverse_is_homed(lab):
    client = lab.start(example_rig("traverse", lab.folder), emulated=True)
    client.arm()
    assert "smartair home" in client.submit(lab.job(time_limit_s=1, **JOB))["unready"]
    client.home()
    assert "fans will start" in lab.run_when(lambda run: run["gate"])["gate"]


def test_homing_is_refused_if_the_way_home_may_not_be_clear(lab):
    below_the_travel = {"shape": "box", "name": "sting", "lower_m": [0, 0, -0.9], "upper_m": [0.1, 0.1, -0.8]}
    client = lab.start(terrain=None, keep_out=[below_the_travel], mover={"origin_m": [0, 0, -1]})
    with pytest.raises(Refused, match="homing could hit sting"):
        client.home()
    assert client.home(here=True)["position_m"] == pytest.approx([0, 0, 0.45], abs=1e-3)
