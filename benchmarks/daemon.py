"""The daemon as a process: its cost, its latencies, and an hour of tunnel time. All rigs are simulated."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from smartair.blocks import Pressures
from smartair.client import ENDED
from smartair.daemon.worker import Worker
from smartair.files.store import Store
from smartair.survey.survey import Survey
from tests.daemon.labs import Lab, until
from tests.drivers.rigs import example_rig

BOX = {"lower_m": [0, -0.2, 0], "upper_m": [0.3, 0.2, 0.4]}
DEFAULTS = {"region": BOX, "method": None, "planner": None, "accuracy_percent": 0}


@contextmanager
def new_lab(worker=None):
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder), worker) as lab:
        yield lab


def family(pid):
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def cpu_seconds(pid):
    return sum(
        map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13])
    ) / os.sysconf("SC_CLK_TCK")


def megabytes(pids):
    """What the processes hold together; and their resident sizes summed, which counts a shared page twice.

    The first has all of each process's pages of libraries, even those that other programs have loaded too.
    """
    texts = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids]
    resident, anonymous, once = (
        sum(int(text.partition(f"\n{key}:")[2].split()[0]) for text in texts) * 1.024e-3
        for key in ("Rss", "Anonymous", "Pss_Anon")
    )
    return resident - anonymous + once, resident


def lost_samples(lab, run, rate):
    """Missing from the record, or from the model."""
    with Store(lab.data / run["id"]) as store:
        (segment,) = store.entries("segment")
        times = np.concatenate(
            [block.time for block in store.blocks(segment) if isinstance(block, Pressures)]
        )
    unrecorded = round((times[-1] - times[0]) * rate) + 1 - len(times)
    expected = run["progress"]["seconds"] * rate * (1 + 50e-6)  # the scanner's clock runs fast
    return max(unrecorded, int(expected) - run["progress"]["samples"])


def survey(seconds, rate=1000, weigh=False, **job):
    """Polls `status` throughout. Each row: tunnel seconds, the daemon's CPU, its children's CPU."""
    with new_lab() as lab:
        pids = family(lab.spawn(clock="real", scanner={"rate_hz": rate}).pid)
        lab.submit(time_limit_s=seconds, **DEFAULTS | job)
        lab.measuring(0)
        rows, waits, memory = [], [], []
        while True:
            began = time.perf_counter()
            run = lab.client.status()["run"]
            waited, measured = time.perf_counter() - began, run["progress"].get("seconds", 0)
            if run["state"] in ENDED:
                break
            if run["step"] == "measuring":
                waits.append(waited)
                if not rows or measured > rows[-1][0]:
                    rows.append((measured, cpu_seconds(pids[0]), sum(map(cpu_seconds, pids[1:]))))
            if weigh:  # it holds the daemon up, so not where the samples' latency is measured
                memory.append((run["step"] == "measuring", *megabytes(pids)))
            time.sleep(0.05)
        assert run["state"] == "finished", run
        return {
            "rows": np.array(rows),
            "latency": 1000 * run["progress"]["latency_s"],
            "status": 1000 * np.percentile(waits, 99),
            "lost": lost_samples(lab, run, rate),
            "memory": np.array(memory),
        }


def cores(rows):
    seconds, *used = rows[-1] - rows[0]
    return " | ".join(f"{each / seconds:.2f}" for each in used)


def streams():
    print("| 60 s, real time | Daemon, cores | Fits, cores | Into the tree, p99 | `status`, p99 | Lost |")
    print("|---|---|---|---|---|---|")
    tree = {"method": "comtree", "planner": "paper"}
    for title, rate, job in (
        ("1 kHz, COMTree", 1000, tree),
        ("1 kHz, defaults", 1000, {}),
        ("10 kHz, defaults", 10_000, {}),
    ):
        found = survey(60, rate, **job)
        print(
            f"| {title} | {cores(found['rows'])} | {found['latency']:.0f} ms | "
            f"{found['status']:.1f} ms | {found['lost']} |"
        )


def hour():
    found = survey(3600, weigh=True)
    print("\n| An hour at 1 kHz, real time | Daemon, CPU s per s | Fits, CPU s per s |\n|---|---|---|")
    for start in range(0, 3600, 600):
        rows = found["rows"][(found["rows"][:, 0] >= start) & (found["rows"][:, 0] <= start + 600)]
        print(f"| minutes {start // 60} to {start // 60 + 10} | {cores(rows)} |")
    print(f"\nLost: {found['lost']}. `status`, p99: {found['status']:.1f} ms.")
    memory = found["memory"]
    for title, rows in ("While measuring", memory[memory[:, 0] > 0]), ("With the final fit", memory):
        print(
            "{}, all processes peaked at {:.0f} MB together, {:.0f} MB summed.".format(
                title, *rows.max(0)[1:]
            )
        )


def fit_a_field():
    time_, random = np.arange(20_000) / 500, np.random.default_rng(0)
    position = 0.5 + 0.5 * np.sin(np.outer(time_, [1.0, 1.3, 0.7]))
    fitted = Survey((0, 0, 0), (1, 1, 1), max_speed=1.0)
    fitted.tell(time_, position, None, np.sin(5 * position) + random.normal(0, 0.05, position.shape))
    fitted.field()


def stops(count=200):
    """From the client's call to the moment at which the driver has sent its stop, while fits run."""
    worker, over = Worker(), threading.Event()
    with new_lab(worker) as lab:
        client = lab.start(example_rig("robot", lab.folder), emulated=True)
        robot, sent, delays = lab.station.motion.link.device, [], []
        stop = robot.stop

        async def timed_stop():
            await stop()
            sent.append(time.perf_counter())

        def keep_fitting():
            while not over.is_set():
                lab.inside(worker.call, fit_a_field)

        robot.stop = timed_stop
        (fitting := threading.Thread(target=keep_fitting)).start()
        client.arm()
        for turn in range(count):
            client.call("jog", to_m=[0.15, 0.2 * (-1) ** turn, 0.2])
            time.sleep(0.05 + 0.001 * (turn % 25))
            sent.clear()
            began = time.perf_counter()
            client.stop()
            delays.append(1000 * (sent[0] - began))
            until(lambda: client.status()["state"] == "idle")
        over.set()
        fitting.join()
        command, shell = [Path(sys.executable).with_name("smartair"), "stop", "--endpoint", lab.endpoint], []
        for _ in range(20):
            began = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            shell.append(time.perf_counter() - began)
    worker.close()
    print(
        f"\n`stop` to the emulated robot, {count} times: median {np.median(delays):.1f} ms, "
        f"p99 {np.percentile(delays, 99):.1f} ms."
    )
    print(
        f"`smartair stop` from a shell, 20 times: median {np.median(shell):.2f} s, worst {max(shell):.2f} s."
    )


def main(parts=()):
    for part in parts or ("streams", "stops", "hour"):
        {"streams": streams, "stops": stops, "hour": hour}[part]()


if __name__ == "__main__":
    main(sys.argv[1:])
