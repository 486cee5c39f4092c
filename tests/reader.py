"""A reader of the manual, who runs each page's `smartair` commands and Python examples as they are printed.

Only the example files differ from a user's: their jobs are short, and the simulated rig is fast.
"""

import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import tomli_w

from smartair.cli.options import EXAMPLES
from smartair.errors import Unreachable
from smartair.settings import Document
from tests.daemon.labs import merged, until
from tests.drivers.rigs import FULL_WIND_RPM, example_rig

ROOT = Path(__file__).parents[1]
PAGES = {
    str(path.relative_to(ROOT)).removeprefix("docs/"): path
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
SHELL = "(?:sh|bash|console)?"
LEFT_RUNNING = "serve", "emulate", "view", "watch"
SHORT_LINE = {
    "method": "comtree",  # whose fits take no time
    "planner": "raster",
    "time_limit_s": 3,
    "region": {"lower_m": [0.15, -0.2, 0], "upper_m": [0.15, -0.1, 0]},
}
SHORT_CAMPAIGN = {
    "profile": {"heights_mm": [180, 500], "settle_s": 0},
    "benchmark": {"repeats": 3},
    "study": {"budget": 2, "validations": 0},
}
SHORTER = {
    "simulated-rig.toml": {"clock": "fast"},
    "survey.toml": SHORT_LINE,
    "wake-plane.toml": SHORT_LINE,
    "grid-survey.toml": SHORT_LINE | {"planner": "grid", "dwell_s": 0.1, "spacing_m": 0.01},
    "phase-2-sine.toml": SHORT_CAMPAIGN,
    "emulated/jobs/robot.toml": {
        "fan_speed_rpm": FULL_WIND_RPM,
        "time_limit_s": 1,
        "region": {"lower_m": [0.3, -0.2, 0], "upper_m": [0.3, -0.1, 0]},
    },
}


def page(name):
    return PAGES[name].read_text()


def blocks(text, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return [body for tag, body in fenced if re.fullmatch(language, tag)]


def commands(script):
    lines = script.replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("smartair ")]


def change(path, changes):
    Path(path).write_text(tomli_w.dumps(merged(Document.read(Path(path)).table(), changes)))


def short_examples(folder):
    shutil.copytree(EXAMPLES, folder)
    for name, changes in SHORTER.items():
        change(folder / name, changes)
    example_rig("robot", folder / "emulated")
    (folder / "emulated/rig.toml").replace(folder / "emulated/robot.toml")
    return folder


class Reader(ExitStack):
    """Keeps what the commands printed, by their names, and the Python examples' variables."""

    def __init__(self, smartair, lab):
        super().__init__()
        self.smartair, self.lab = smartair, lab
        self.printed, self.variables = {}, {}

    def follow(self, name, *options, but=()):
        for block in blocks(text := page(name), f"python|{SHELL}"):
            if block in blocks(text, "python"):
                exec(block, self.variables)
            for command in commands(block):
                if command not in but:
                    self.printed.setdefault(command[0], []).append(self._type([*command, *options]))

    def _type(self, command):
        if command[0] in LEFT_RUNNING:
            return self._leave_running(command)
        if command[0] in ("confirm", "amend"):
            self.lab.run_when(lambda run: run["gate"])
        return self.smartair(*command)

    def _leave_running(self, command):
        log = self.lab.folder / f"{'-'.join(command)}.log".replace("/", "-")
        with log.open("w") as lines:
            process = subprocess.Popen(
                [sys.executable, "-m", "smartair", *command],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=lines,
                text=True,
            )

        def runs():
            assert process.poll() is None, log.read_text()

        def answers():
            runs()
            with suppress(Unreachable):
                return self.lab.client.status()

        self.enter_context(process)
        self.callback(process.terminate)
        self.callback(runs)
        started = until(answers, "the daemon") if command[0] == "serve" else process.stdout.readline()
        assert started, log.read_text()
        return started
