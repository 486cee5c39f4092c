"""Commands that control jobs."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

from smartair.cli.options import Endpoint
from smartair.cli.output import Json, show
from smartair.cli.status import describe, event_line, run_line
from smartair.client import Client
from smartair.words import duration

Which = Annotated[str | None, typer.Argument(metavar="[RUN]", help="A run's id or number.")]
PROGRESS_EVERY = 5.0  # s


def show_state(result: dict[str, Any], as_json: bool) -> None:
    held = "; the queue is held until `smartair resume`" * result["queue_held"]
    show(result, as_json, f"{result['state']}{' (SIMULATED)' * result['simulated']}{held}")


def submit(
    job: Annotated[Path, typer.Argument(metavar="JOB.toml")],
    wait: Annotated[
        bool, typer.Option("--wait", help="Return when the run ends; fail unless it finished.")
    ] = False,
    endpoint: Endpoint = None,
    as_json: Json = False,
) -> None:
    """Check a job, and queue it."""
    client = Client(endpoint)
    result = client.submit(job)
    text = f"{result['run']} is queued{' (SIMULATED)' * result['simulated']}; "
    text += f"it should take up to {duration(result['estimated_s'])} of tunnel time"
    text += "\nthe queue is held: `smartair resume` releases it" * result["queue_held"]
    text += f"\nit waits: {result['unready']}" * bool(result["unready"])
    if not (wait and as_json):
        show(result, as_json, text)
    if wait:
        run = client.wait(result["run"])
        show(run, as_json, f"{run['state']}: {run['reason']}")
        raise typer.Exit(run["state"] != "finished")


def status(endpoint: Endpoint = None, as_json: Json = False) -> None:
    """Say what the rig is doing."""
    result = Client(endpoint).status()
    show(result, as_json, describe(result))


def watch(endpoint: Endpoint = None, as_json: Json = False) -> None:
    """Follow the daemon's events and progress, until interrupted."""
    shown = None
    for event in Client(endpoint).watch():
        if as_json or event["event"] != "status":
            show(event, as_json, event_line(event))
        elif shown is None:
            shown = time.monotonic()
            show(event, False, describe(event))
        elif event["state"] == "running" and event["run"] and time.monotonic() > shown + PROGRESS_EVERY:
            shown = time.monotonic()
            show(event, False, f"{event['run']['id']} {run_line(event['run'])}")


def pause(endpoint: Endpoint = None, as_json: Json = False) -> None:
    """Halt the mover, and hold the run until `resume`."""
    show_state(Client(endpoint).pause(), as_json)


def resume(run: Which = None, endpoint: Endpoint = None, as_json: Json = False) -> None:
    """Go on with a run that was paused or cut short, or release the queue."""
    show_state(Client(endpoint).resume(run), as_json)


def stop(endpoint: Endpoint = None, as_json: Json = False) -> None:
    """Halt the mover and the fans now, end the run with what it has measured, and hold the queue."""
    show_state(Client(endpoint).stop(), as_json)


def cancel(run: Which = None, endpoint: Endpoint = None, as_json: Json = False) -> None:
    """Give up a run for good, and let the queue go on. Its data stay."""
    show_state(Client(endpoint).cancel(run), as_json)


def confirm(
    by: Annotated[str | None, typer.Option(help="Who, for the log. Default: your login.")] = None,
    endpoint: Endpoint = None,
    as_json: Json = False,
) -> None:
    """Let the run pass the gate at which it waits."""
    show_state(Client(endpoint).confirm(by), as_json)
