"""Commands, in every state and from every kind of client."""

import base64
import json
import shutil
import time
from collections import namedtuple
from itertools import islice

import numpy as np
import pytest
import zmq
from hypothesis import given, settings
from hypothesis import strategies as st

from smartair import endpoints, protocol
from smartair.client import Client
from smartair.errors import BadInput, NotFound, Refused, SmartairError, Stale
from tests.daemon.labs import Lab, survey_text, until

ENDLESS = {"time_limit_s": 10_000, "accuracy_percent": 0}
ARGUMENTS = {
    "submit": {"job": survey_text(**ENDLESS)},
    "amend": {"changes": {}},
    "jog": {"step_m": [0, 0.001, 0]},
    "lag": {"from_m": [0, 0, 0.2], "to_m": [0, 0.1, 0.2], "fan_speed_rpm": 600},
}


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory, worker):
    with Lab(tmp_path_factory.mktemp("lab"), worker) as lab:
        lab.start(mover={"rate_hz": 100}, scanner={"rate_hz": 100})
        yield lab


@pytest.fixture
def idle(shared_lab):
    yield shared_lab
    reset(shared_lab)


def state(lab):
    return lab.client.status()["state"]


def reset(lab):
    lab.client.stop()
    until(lambda: state(lab) == "idle")
    for run_id in lab.client.status()["queue"]:
        lab.client.cancel(run_id)
    lab.client.arm()


def enter(lab, wanted):
    if wanted == "busy":
        lab.client.call("jog", to_m=[0.5, 0.4, 0.5], speed_m_s=1e-4)
    elif wanted == "waiting":
        lab.submit(confirm_fans=True, **ENDLESS)
    elif wanted in ("running", "paused"):
        run_id = lab.submit(**ENDLESS)
        lab.run_when(lambda run: run["id"] == run_id and run["step"] == "measuring")
        if wanted == "paused":
            lab.client.pause()
    until(lambda: state(lab) == wanted, wanted)


Row = namedtuple("Row", "idle busy waiting running paused")
NO, SAME = "refused", None
AFTER = {
    "pause": Row("idle", "idle", "paused", "paused", "paused"),
    "stop": Row("idle", "idle", "idle", "idle", "idle"),
    "disarm": Row("idle", "idle", "idle", "idle", "idle"),
    "cancel": Row(NO, NO, "idle", "idle", "idle"),
    "resume": Row(NO, NO, NO, NO, "running"),
    "confirm": Row(NO, NO, "running", NO, NO),
    "amend": Row(NO, NO, NO, NO, NO),
    "submit": Row("running", SAME, SAME, SAME, SAME),
    **dict.fromkeys(["jog", "park", "home", "tare", "lag"], Row("idle", NO, NO, NO, NO)),
    **dict.fromkeys(["arm", "hello", "status", "watch", "runs"], Row(SAME, SAME, SAME, SAME, SAME)),
}


@pytest.mark.parametrize("before", Row._fields)
def test_each_command_in_each_state(idle, before):
    assert AFTER.keys() == protocol.COMMANDS.keys()
    for command, row in AFTER.items():
        if state(idle) != before or before == "idle":
            reset(idle)
            enter(idle, before)
        reply, after = idle.ask({"command": command, **ARGUMENTS.get(command, {})}), getattr(row, before)
        assert reply["ok"] == (after != NO), (command, reply)
        if after == NO:
            assert reply["error"]["code"] == "refused"
        expected = before if after in (NO, SAME) else after
        until(lambda expected=expected: state(idle) == expected, f"{expected} after {command}")


def test_pause_holds_the_probe_still_and_resume_goes_on(idle):
    client, run_id = idle.client, idle.submit(**ENDLESS)
    idle.measuring(1)
    client.pause()
    before = idle.run_when(lambda run: run["state"] == "paused")["progress"]["seconds"]
    place = client.status()["position_m"]
    time.sleep(0.2)
    assert client.status()["position_m"] == pytest.approx(place, abs=3e-4)
    assert client.status()["fans_rpm"] == [600]
    client.resume()
    idle.measuring(before + 1)
    client.stop()
    run = idle.ended(run_id)
    assert run["state"] == "stopped"
    assert (idle.data / run_id / "field.nc").exists()
    assert "standstill" in [event["event"] for event in idle.events(run_id)]
    assert idle.station.wind.setpoint == 0


def test_jobs_queue_and_stop_holds_the_queue_but_cancel_does_not(idle):
    client = idle.client
    first, second, third, fourth = (idle.submit(**job) for job in (ENDLESS, ENDLESS, {}, {"time_limit_s": 1}))
    client.cancel(third)
    client.stop()
    idle.ended(first)
    assert (client.status()["queue"], client.status()["queue_held"]) == ([second, fourth], True)
    client.resume()
    idle.run_when(lambda run: run["id"] == second)
    client.cancel()
    assert client.wait(int(fourth[:4]))["state"] == "finished"
    states = {run["id"]: run["state"] for run in client.runs()["runs"]}
    assert [states[run] for run in (first, second, third)] == ["stopped", "cancelled", "cancelled"]
    with pytest.raises(Refused, match="finished"):
        client.resume(fourth)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"time_limit": 5}, "time_limit: unknown key .did you mean time_limit_s"),
        ({"region": {"upper_m": [150, 200, 400]}}, "region: .* is it in metres"),
        ({"region": {"lower_m": [0.2, 0, 0]}}, "region: lower_m is above upper_m in x"),
        ({"region": {"lower_m": [0, 0]}}, "region.lower_m: too few values"),
        ({"time_limit_s": float("nan")}, "time_limit_s"),
        ({"max_speed_m_s": 3}, "max_speed_m_s: above the rig's limit"),
        ({"fan_speed_rpm": None}, "fan_speed_rpm: missing"),
        ({"fan_speed_rpm": 9000}, "fan_speed_rpm: 9000 is above"),
        ({"field_spacing_m": 1e-6}, "field_spacing_m: .* the limit is"),
        ({"kind": "sweep"}, "kind: 'sweep' is unknown"),
    ],
)
def test_a_bad_job_gets_one_message_and_leaves_no_run(idle, changes, words):
    runs = idle.client.runs()
    with pytest.raises(BadInput, match=f"^job: {words}"):
        idle.client.call("submit", job=survey_text(**changes))
    assert idle.client.runs() == runs


def test_the_guard_refuses_a_jog_and_never_clamps(idle):
    place = idle.client.status()["position_m"]
    for arguments, words in [
        ({"to_m": [0, 0, 9]}, "limits"),
        ({"step_m": [0, 0, 0.01], "speed_m_s": 2}, "m/s"),
    ]:
        with pytest.raises(Refused, match=words):
            idle.client.jog(**arguments)
    idle.client.disarm()
    with pytest.raises(Refused, match="disarmed"):
        idle.client.jog(step_m=[0, 0, 0.01])
    assert idle.client.status()["position_m"] == pytest.approx(place, abs=3e-4)


def test_a_run_waits_for_the_rig_to_be_armed(idle):
    idle.client.disarm()
    run_id = idle.submit(time_limit_s=1)
    assert "smartair arm" in idle.run_when(lambda run: run["state"] == "waiting")["waiting_for"]
    idle.client.arm()
    assert idle.ended(run_id)["state"] == "finished"


def test_a_repeated_id_is_answered_without_acting_twice(idle):
    idle.client.jog(to_m=np.array([0, 0, 0.3]))
    jog = {"command": "jog", "step_m": [0, 0, 0.01], "id": "once"}
    first = idle.ask(jog)
    until(lambda: state(idle) == "idle")
    assert idle.ask(jog) == first
    assert first["id"] == "once"
    assert state(idle) == "idle"
    assert idle.client.status()["position_m"] == pytest.approx([0, 0, 0.31], abs=3e-4)


@pytest.mark.parametrize("stale", [{"deadline": 0}, {"boot": "an earlier one"}])
def test_a_stale_command_is_not_carried_out(idle, stale):
    with pytest.raises(Stale):
        idle.client.call("disarm", **stale)
    assert idle.client.status()["armed"]


def test_a_command_cannot_leave_the_data_folder(idle):
    run_id = idle.submit(name="../../escaped", **ENDLESS)
    assert (idle.data / run_id).resolve().parent == idle.data.resolve()
    reset(idle)
    outside = shutil.copytree(idle.data / run_id, idle.folder / "outside")
    for name in (str(outside), "../outside", "*", "."):
        with pytest.raises(NotFound):
            idle.client.resume(name)
    files = {"../planted": base64.b64encode(b"x").decode()}
    idle.client.call("submit", job=survey_text(**ENDLESS), files=files, source="../planted")
    assert not list(idle.folder.parent.rglob("planted"))


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=6,
)
KEYS = sorted({key for command in protocol.COMMANDS.values() for key in command.model_fields} - {"command"})
NEARLY = st.builds(
    lambda name, rest: {"command": name} | rest,
    st.sampled_from(list(protocol.COMMANDS)),
    st.dictionaries(st.sampled_from(KEYS), JSON, min_size=1, max_size=3),
)


def test_malformed_messages_never_hurt_the_daemon(idle):
    @settings(max_examples=400)
    @given(st.binary(max_size=40) | JSON | NEARLY)
    def answered(message):
        reply = idle.ask(message)
        assert reply["ok"] or reply["error"]["code"] != SmartairError.code, reply

    answered()
    for frames in [(b"",), (b"[" * 100_000,), (b"a", b"b", b"c"), (b'{"command": "\\ud800"}',)]:
        assert idle.ask(*frames)["error"]["code"] == "bad_input"
    assert "limit" in idle.ask(b" " * (endpoints.MOST_MESSAGE_BYTES + 1))["error"]["message"]
    assert idle.ask({"command": "status"})["ok"]


def test_a_watcher_gets_a_snapshot_and_then_every_event_in_order(idle):
    events = idle.client.watch()
    first = next(events)
    assert (first["event"], first["state"]) == ("status", "idle")
    run_id = idle.submit(time_limit_s=1)
    seen = []
    for event in events:
        seen += [event] * (event["event"] != "status")
        if event["event"] == "run finished":
            break
    events.close()
    assert [event["sequence"] for event in seen] == list(
        range(first["sequence"] + 1, seen[-1]["sequence"] + 1)
    )
    assert {event["run"] for event in seen} == {run_id}


def test_a_slow_subscriber_delays_nobody_and_can_tell_what_it_missed(idle, capfd):
    with zmq.Context.instance().socket(zmq.SUB) as slow:
        slow.rcvhwm, slow.linger = 1, 0
        slow.subscribe(b"")
        slow.connect(endpoints.events_endpoint(idle.endpoint))
        start = json.loads(slow.recv())["sequence"]
        idle.inside(lambda: [idle.station.log("chatter", padding="." * 500) for _ in range(5000)])
        caught_up = Client(idle.endpoint).call("watch", after=start)
    assert caught_up["missed"] + len(caught_up["events"]) == 5000
    assert caught_up["missed"] == 3000
    assert [event["sequence"] - start for event in islice(caught_up["events"], 2)] == [3001, 3002]


def back_to_back(lab, *commands):
    """The daemon finds them all waiting at once."""
    with zmq.Context.instance().socket(zmq.DEALER) as socket:
        socket.linger, socket.rcvtimeo = 0, 20_000
        socket.connect(lab.endpoint)
        socket.send_json({"command": "hello"})
        socket.recv()
        lab.inside(lambda: ([socket.send_json(command) for command in commands], time.sleep(0.05)))
        assert all(socket.recv_json()["ok"] for _ in commands)


def test_a_stop_on_the_heels_of_a_jog_stops_it(idle):
    for turn in range(5):
        back_to_back(idle, {"command": "jog", "step_m": [0, 0.05, 0], "id": turn}, {"command": "stop"})
        until(lambda: state(idle) == "idle")
        assert idle.client.status()["chore"]["result"] is None


def test_a_pause_on_the_heels_of_a_resume_holds(idle):
    enter(idle, "paused")
    back_to_back(idle, {"command": "resume"}, {"command": "pause"})
    time.sleep(0.1)
    until(lambda: state(idle) == "paused")


def test_what_halts_the_rig_acts_whatever_its_id(idle):
    for _ in range(2):
        idle.client.arm()
        idle.ask({"command": "disarm", "id": 1})
        assert idle.client.status()["armed"] is False
