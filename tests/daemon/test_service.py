"""The daemon as a process: systemd, signals, locks, keys, and sudden death."""

import json
import os
import random
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from smartair.blocks import Pressures
from smartair.cli.serve import keys as make_keys
from smartair.client import Client
from smartair.errors import BadInput, Refused, Unreachable
from smartair.files.store import Store
from tests.daemon.labs import Lab, until
from tests.drivers.rigs import example_rig

UNIT = Path(__file__).parents[2] / "systemd" / "smartair@.service"
ENDLESS = {"time_limit_s": 10_000, "accuracy_percent": 0}


def test_the_unit_is_valid_and_hardened(program, tmp_path):
    (unit := tmp_path / "smartair@rig.service").write_text(UNIT.read_text())

    def analyze(*arguments):
        return subprocess.run([program("systemd-analyze"), *arguments, unit], capture_output=True, text=True)

    verified = analyze("verify")
    assert (verified.returncode, verified.stderr) == (0, "")
    assert (
        float(re.search(r"exposure level .*: ([\d.]+)", analyze("security", "--offline=yes").stdout)[1]) <= 3
    )


def test_a_service_notifies_logs_json_drops_late_commands_and_ends_cleanly(lab):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := lab.endpoint.removeprefix("ipc://") + "-notify")
        systemd.settimeout(60)
        daemon = lab.spawn(
            env=os.environ | {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "400000"}, clock="real"
        )
        until(lambda: systemd.recv(99) == b"READY=1")
        assert systemd.recv(99) == b"WATCHDOG=1"
        assert os.stat(lab.endpoint.removeprefix("ipc://")).st_mode & 0o777 == 0o600  # noqa: PTH116

        # The daemon freezes between the client's greeting and its command.
        hasty = Client(lab.endpoint, timeout=0.5)
        exchange = hasty._exchange

        def freezing(connection, message, timeout):
            if message["command"] == "disarm":
                daemon.send_signal(signal.SIGSTOP)
            return exchange(connection, message, timeout if message["command"] == "disarm" else 20)

        hasty._exchange = freezing
        with pytest.raises(Unreachable):
            hasty.disarm()
        daemon.send_signal(signal.SIGCONT)
        run_id = lab.submit(**ENDLESS)
        lab.run_when(lambda run: run["step"] == "entering the region")
        assert lab.client.status()["armed"]

        daemon.terminate()
        until(lambda: systemd.recv(99) == b"STOPPING=1")
        assert daemon.wait(60) == 0
    lines = [json.loads(line) for line in lab.log.read_text().splitlines()]
    assert [line["event"] for line in lines[-3:]] == ["standstill", "run interrupted", "shut down"]
    assert all(
        line["run"] == run_id for line in lines if line["event"].startswith(("run", "tare", "standstill"))
    )
    assert [path.name for path in (lab.data / run_id).iterdir()] == ["run.sqlite"]


def test_after_kill_9_nothing_moves_and_the_survey_resumes_with_what_it_had_learned(lab):
    daemon = lab.spawn()
    first, second = lab.submit(time_limit_s=200, accuracy_percent=0), lab.submit()
    lab.measuring(10)
    time.sleep(random.Random(0).random() / 10)
    seen = lab.client.status()["run"]["progress"]
    workers = Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children").read_text().split()
    daemon.kill()
    daemon.wait()
    until(lambda: not any(running(pid) for pid in workers), "the worker's end")
    with Store(lab.data / first) as store:
        (segment,) = store.entries("segment")
        recorded = sum(len(block) for block in store.blocks(segment) if isinstance(block, Pressures))
    assert recorded > seen["samples"] - 1000

    client = lab.start()
    status = client.status()
    assert (status["state"], status["resumable"], status["queue"]) == ("idle", first, [second])
    client.resume()
    resumed = lab.run_when(lambda run: run["step"] == "measuring" and "samples" in run["progress"])[
        "progress"
    ]
    assert resumed["samples"] > seen["samples"] - 1000
    assert resumed["legs"] >= seen["legs"] - 1
    client.cancel()
    assert lab.ended(second)["state"] == "finished"


def running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def test_a_run_that_began_on_another_rig_file_does_not_resume(lab):
    lab.start()
    run_id = lab.submit(**ENDLESS)
    lab.measuring()
    lab.shut_down()
    lab.start(probe={"lag_s": 0.02}).resume()
    assert "rig file has changed" in lab.ended(run_id)["reason"]


def test_a_second_daemon_refuses_to_start_and_leaves_the_first_alone(lab, tmp_path_factory, worker):
    rig = example_rig("robot", lab.folder)
    lab.start(rig, emulated=True)
    boot = lab.client.status()["boot"]
    for shared, words in ("endpoint", "ipc://"), ("data", "data folder"), (None, "device at 127.0.0.1"):
        with Lab(tmp_path_factory.mktemp("second"), worker) as second:
            if shared:
                setattr(second, shared, getattr(lab, shared))
            with pytest.raises(Refused, match=f"another daemon is using .*{words}"):
                second.start(None if shared else rig)
    status = lab.client.status()
    assert status["boot"] == boot
    assert all(device["healthy"] for device in status["devices"].values())


def free_port_pair():
    while True:
        with socket.create_server(("127.0.0.1", 0)) as first, socket.socket() as second:
            port = first.getsockname()[1]
            if port < 65534 and second.connect_ex(("127.0.0.1", port + 1)):
                return port


def test_tcp_with_keys_admits_only_the_allowed_clients(lab):
    ours, theirs = lab.folder / "keys", lab.folder / "other"
    make_keys(ours, "alice")
    make_keys(theirs, "mallory")
    assert (ours / "server.key_secret").stat().st_mode & 0o077 == 0
    lab.endpoint = f"tcp://127.0.0.1:{free_port_pair()}"
    lab.start(keys=ours)

    allowed = Client(lab.endpoint, keys=ours / "for-alice")
    assert allowed.status()["state"] == "idle"
    events = allowed.watch()
    assert [next(events)["event"] for _ in range(2)] == ["status", "status"]
    events.close()

    def refused(keys, words):
        for attempt in (Client.status, lambda client: next(client.watch())):
            with pytest.raises(Unreachable, match=words):
                attempt(Client(lab.endpoint, keys=keys))

    refused(None, "needs keys")
    refused(theirs / "for-mallory", "keys are wrong")
    (theirs / "for-mallory" / "server.key").write_bytes((ours / "server.key").read_bytes())
    refused(theirs / "for-mallory", "keys are wrong")


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "192.0.2.1", "eth0"])
def test_beyond_loopback_nothing_is_bound_without_keys(lab, host):
    lab.endpoint = f"tcp://{host}:5555"
    with pytest.raises(Refused, match="needs --keys"):
        lab.start()


def test_an_endpoint_does_not_destroy_a_file(lab):
    (precious := Path(lab.endpoint.removeprefix("ipc://"))).write_text("results")
    with pytest.raises(BadInput, match="not a socket"):
        lab.start()
    assert precious.read_text() == "results"


def test_an_absent_daemon_is_named_at_once(lab):
    for endpoint in lab.endpoint, f"tcp://127.0.0.1:{free_port_pair()}":
        with pytest.raises(Unreachable, match="no daemon is running"):
            Client(endpoint, timeout=60).stop()


def test_stop_loads_no_numerics():
    loaded = "import sys, smartair.cli.main; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", loaded], capture_output=True, text=True, check=True
    ).stdout
    assert not {"numpy", "numba", "scipy", "pandas", "pydantic", "plotly", "aiohttp"} & set(modules.split())
