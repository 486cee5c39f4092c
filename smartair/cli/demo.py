"""A simulated rig, a job on it and its results, in one command."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from smartair.cli.options import EXAMPLES
from smartair.cli.output import Force, Json, progress_bar, show
from smartair.cli.status import run_line, share_done
from smartair.client import ENDED, Client
from smartair.errors import BadInput, Refused, SmartairError, Unreachable

Result = dict[str, Any]
PRINT_EVERY = 3.0  # s between lines of progress, where there is no terminal for a bar


class Kind(StrEnum):
    survey = "survey"
    campaign = "campaign"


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
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run a job on a simulated rig, faster than real time, and write its results."""
    from smartair.cli import demo_survey

    out = out or next(folder for n in range(1, 10**6) if not (folder := Path(f"demo-{n}")).exists())
    if kind is Kind.campaign and (flow or calibration or seconds):
        raise BadInput("--flow, --calibration and --seconds are for a survey")
    if not force and (taken := [path for name in RESULTS if (path := out / name).exists()]):
        raise Refused(f"{taken[0]} exists; name another folder, or pass --force")
    with tempfile.TemporaryDirectory(prefix="smartair-") as scratch:
        folder = Path(scratch)
        truth = demo_survey.prepare(folder, flow, calibration, seconds, seed)
        out.mkdir(parents=True, exist_ok=True)
        with _daemon(folder, out) as client:
            run = _follow(client, client.submit(folder / "job.toml")["run"])
            if run["state"] != "finished":
                raise Refused(f"the run {run['state']}: {run['reason']}")
            result = {"simulated": True, "reason": run["reason"], "run": run["folder"]}
            result |= demo_survey.results(run, truth, out)
            show(result, as_json)


RESULTS = ("field.nc", "report.html", "experiments.csv")


@contextmanager
def _daemon(folder: Path, out: Path) -> Iterator[Client]:
    client, log = Client(f"ipc://{folder}/control"), out / "daemon.log"
    command = ["serve", str(folder / "rig.toml"), "--endpoint", client.endpoint, "--data", str(out / "runs")]
    with (
        log.open("a") as lines,
        subprocess.Popen([sys.executable, "-m", "smartair", *command], stderr=lines) as daemon,
    ):
        try:
            print("Starting a SIMULATED rig. The first start compiles its kernels.", file=sys.stderr)
            while daemon.poll() is None:
                with suppress(Unreachable):
                    client.status()
                    break
                time.sleep(0.1)
            else:
                raise SmartairError(log.read_text().splitlines()[-1].removeprefix("smartair: "))
            yield client
        finally:
            daemon.terminate()


def _follow(client: Client, run_id: str) -> Result:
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
                    client.confirm("the demo")
                advance(share_done(run), run_line(run))
                if not sys.stderr.isatty() and time.monotonic() > printed + PRINT_EVERY:
                    printed = time.monotonic()
                    print(f"{100 * share_done(run):3.0f} % {run_line(run)}", file=sys.stderr)
            time.sleep(0.1)
