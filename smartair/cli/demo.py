"""A simulated rig, a job on it and its results, in one command."""

import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Protocol

import typer

from smartair.cli.output import Force, Json, progress_bar, show
from smartair.cli.status import run_line, share_done
from smartair.client import ENDED, Client
from smartair.errors import BadInput, Refused, SmartairError, Unreachable
from smartair.files.atomic import require_absent

Result = dict[str, Any]
RESULTS = ("field.nc", "report.html", "experiments.csv")
PRINT_EVERY = 3.0  # s between lines of progress, where there is no terminal for a bar


class Kind(StrEnum):
    survey = "survey"
    campaign = "campaign"


class Stage(Protocol):
    """A rig file and a job file, and what an operator does for them."""

    rig: Path
    job: Path

    def make_ready(self, client: Client) -> None: ...

    def attend(self, step: str) -> None:
        """Do what the gate of this step asks."""

    def results(self, run: Result, out: Path) -> Result: ...


class SimulatedStage:
    def __init__(self, kind: Kind, folder: Path, **choices: Any) -> None:
        self._script = import_module(f"smartair.cli.demo_{kind}")
        self._truth = self._script.prepare(folder, **choices)
        self.rig, self.job = folder / "rig.toml", folder / "job.toml"

    def make_ready(self, client: Client) -> None:
        """It starts armed and homed."""

    def attend(self, step: str) -> None:
        """All its devices are driven."""

    def results(self, run: Result, out: Path) -> Result:
        return dict(self._script.results(run, self._truth, out))


def demo(
    kind: Annotated[Kind, typer.Argument()] = Kind.survey,
    out: Annotated[
        Path | None, typer.Option(help="The folder for the results. Default: a new demo-N.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Show the live page, if there is a terminal.")] = True,
    flow: Annotated[Path | None, typer.Option(help="Survey this NetCDF flow. Default: a tip vortex.")] = None,
    calibration: Annotated[
        Path | None, typer.Option(help="Survey with the probe of this calibration.")
    ] = None,
    seconds: Annotated[float | None, typer.Option(help="Survey for exactly this much tunnel time.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the simulation and the job.")] = 0,
    rig: Annotated[
        Path | None, typer.Option(help="Run this rig's real drivers against their emulators, in real time.")
    ] = None,
    job: Annotated[
        Path | None, typer.Option(help="For --rig. Default: the file of the rig's name in jobs/ beside it.")
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run a job on a simulated rig, faster than real time, and write its results."""
    out = out or next(folder for n in range(1, 10**6) if not (folder := Path(f"demo-{n}")).exists())
    for name in RESULTS:
        require_absent(out / name, force)
    choices = {"flow": flow, "calibration": calibration, "seconds": seconds}
    if rig and (seed or any(choices.values())):
        raise BadInput("--flow, --calibration, --seconds and --seed do not go with --rig: its files set them")
    if job and not rig:
        raise BadInput("--job needs --rig")
    if kind is Kind.campaign and any(choices.values()):
        raise BadInput("--flow, --calibration and --seconds are for a survey")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the daemon is shut down too
    from smartair.view.report import write_report

    shown = browser and sys.stdout.isatty()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="smartair-")))
        stage: Stage
        if rig:
            from smartair.cli import demo_emulated

            stage = stack.enter_context(demo_emulated.stage(kind, rig, job))
        else:
            stage = SimulatedStage(kind, folder, seed=seed, **(choices if kind is Kind.survey else {}))
        print("Starting a SIMULATED rig. The first start compiles its kernels.", file=sys.stderr)
        out.mkdir(parents=True, exist_ok=True)
        client = stack.enter_context(_daemon(stage.rig, folder, out))
        if shown:
            page = stack.enter_context(_command(["view", "--endpoint", client.endpoint], stdout=sys.stderr))
        stage.make_ready(client)
        client.submit(stage.job)
        run = _follow(client, stage)
        if run["state"] != "finished":
            raise Refused(f"the run {run['state']}: {run['reason']}")
        write_report(Path(run["folder"]), picture := out / "report.html", force)
        result = {"simulated": True, "reason": run["reason"], "run": run["folder"]}
        show(result | stage.results(run, out) | {"picture": str(picture)}, as_json)
        if shown:
            print("The live page stays up until Ctrl-C.", file=sys.stderr)
            with suppress(KeyboardInterrupt):
                page.wait()


@contextmanager
def _command(arguments: list[str], **streams: Any) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen([sys.executable, "-m", "smartair", *arguments], **streams) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def _daemon(rig: Path, folder: Path, out: Path) -> Iterator[Client]:
    client, log = Client(f"ipc://{folder}/control", timeout=30), out / "daemon.log"
    command = ["serve", str(rig), "--endpoint", client.endpoint, "--data", str(out / "runs")]
    with log.open("a") as lines, _command(command, stderr=lines) as daemon:
        while not _answers(client):
            if daemon.poll() is not None:
                raise SmartairError(log.read_text().splitlines()[-1].removeprefix("smartair: "))
            time.sleep(0.1)
        yield client


def _answers(client: Client) -> bool:
    try:
        return bool(client.status())
    except Unreachable:
        return False


def _follow(client: Client, stage: Stage) -> Result:
    """Show progress until the run ends, and play the operator at its gates."""
    printed = 0.0
    with progress_bar("starting") as advance:
        while True:
            if run := client.status()["run"]:
                if run["state"] in ENDED:
                    return dict(run)
                if run["state"] == "paused":
                    raise Refused(f"the run paused: {run['reason']}")
                if run["gate"]:
                    stage.attend(run["step"])
                    client.confirm("the demo")
                elif run["waiting_for"]:
                    raise Refused(f"the run cannot go on: {run['waiting_for']}")
                advance(share_done(run), run_line(run))
                if not sys.stderr.isatty() and time.monotonic() > printed + PRINT_EVERY:
                    printed = time.monotonic()
                    print(f"{100 * share_done(run):3.0f} % {run_line(run)}", file=sys.stderr)
            time.sleep(0.1)
