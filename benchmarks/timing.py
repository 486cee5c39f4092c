"""CPU time; and wall time beside peak memory, as the cells of a table."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

SIZES = {"Usual size": 1, "Ten times that": 10}
# Linux counts a parent's memory in its child's peak, so a small process stands between.
LAUNCHER = """
import os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - began, usage.ru_maxrss)
sys.exit(status != 0)
"""


def cpu_seconds(work, *arguments):
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def cell(seconds, kibibytes):
    took = f"{seconds:.2f} s" if seconds >= 0.1 else f"{1000 * seconds:.{1 + (seconds < 0.001)}f} ms"
    return f"{took}, {kibibytes * 1.024e-3:,.0f} MB"


def peak(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0])


def timed(work, pid="self", turns=1):
    """The median time of a call, and the peak of a process during it."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # forgets the peak so far
    seconds = []
    for _ in range(turns):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return cell(statistics.median(seconds), peak(pid))


def timed_process(*command, **options):
    """From its start to its end. The peak is that of its largest process."""
    launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
    ended = subprocess.run(launch, capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stderr
    return cell(*map(float, ended.stdout.split()))
