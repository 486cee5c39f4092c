"""The wire, from a plain REQ socket and from `Client`. The memory is the daemon's."""

import base64
import json
import random
import shutil

from benchmarks.daemon import new_lab
from benchmarks.tables import print_columns
from benchmarks.timing import timed
from tests.daemon.labs import survey_text

LOADS = {"10 runs, a file of 0.5 MB": (10, 500_000), "1,000 runs, a file of 50 MB": (1000, 50_000_000)}


def calls(lab, pid, runs, file_bytes):
    def ask(message):
        assert (reply := lab.ask(message))["ok"], reply

    files = {"attached": base64.b64encode(random.randbytes(file_bytes)).decode()}
    submit = json.dumps({"command": "submit", "job": survey_text(), "files": files}).encode()
    first, *others = sorted(lab.data.glob("0*"))
    for number in range(len(others) + 2, runs + 1):
        shutil.copytree(first, lab.data / f"{number:04d}-copy")
    return {
        "`status`": timed(lambda: ask({"command": "status"}), pid, 100),
        "`runs`": timed(lambda: ask({"command": "runs"}), pid, 5),
        "`watch`: the status and all events": timed(lambda: ask({"command": "watch"}), pid, 100),
        "`Client.status`": timed(lab.client.status, pid, 100),
        "`Client.stop`": timed(lab.client.stop, pid, 100),
        "`Client.watch`, to a late subscriber's snapshot": timed(lambda: next(lab.client.watch()), pid, 100),
        "`submit`, with the file": timed(lambda: ask(submit), pid),
    }


def main():
    with new_lab() as lab:
        pid, columns = lab.spawn().pid, {}
        for heading, load in LOADS.items():
            lab.ended(lab.submit())
            columns[heading] = calls(lab, pid, *load)
        print_columns("Connecting, asking and reading the reply", columns)


if __name__ == "__main__":
    main()
