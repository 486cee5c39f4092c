"""Commands that prepare the rig."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from smartair.cli.options import Endpoint
from smartair.cli.output import Json, show
from smartair.client import Client

Point = tuple[float, float, float]


def _attend(client: Client, chore: Callable[[], dict[str, Any]], as_json: bool) -> None:
    """Ctrl-C stops the rig, and not just this command."""
    try:
        show(chore(), as_json)
    except KeyboardInterrupt:
        client.stop()
        raise


def arm(endpoint: Endpoint = None, as_json: Json = False) -> None:
    """Allow the mover to move. A run that waits for this starts at once."""
    show(Client(endpoint).arm(), as_json, "armed")


def disarm(endpoint: Endpoint = None, as_json: Json = False) -> None:
    """Stop, and forbid all motion until `arm`."""
    show(Client(endpoint).disarm(), as_json, "disarmed")


def home(
    here: Annotated[
        bool, typer.Option("--here", help="Do not move: the mover stands at its origin.")
    ] = False,
    endpoint: Endpoint = None,
    as_json: Json = False,
) -> None:
    """Let a traverse find its origin."""
    client = Client(endpoint)
    _attend(client, lambda: client.home(here), as_json)


def jog(
    to_m: Annotated[Point | None, typer.Option(metavar="X Y Z", help="Where the tip goes.")] = None,
    step_m: Annotated[Point | None, typer.Option(metavar="X Y Z", help="How far it goes.")] = None,
    speed_m_s: Annotated[float | None, typer.Option(help="Default: 0.05.")] = None,
    endpoint: Endpoint = None,
    as_json: Json = False,
) -> None:
    """Move the probe in a straight line, if the guard allows it."""
    client = Client(endpoint)
    _attend(client, lambda: client.jog(to_m, step_m, speed_m_s), as_json)


def park(endpoint: Endpoint = None, as_json: Json = False) -> None:
    """Take the probe to its parking place, round any obstacles."""
    client = Client(endpoint)
    _attend(client, client.park, as_json)


def tare(endpoint: Endpoint = None, as_json: Json = False) -> None:
    """Measure the scanner's zeros, in still air."""
    client = Client(endpoint)
    _attend(client, client.tare, as_json)


def lag(
    from_m: Annotated[Point, typer.Option(metavar="X Y Z", help="One end of a line across a wake.")],
    to_m: Annotated[Point, typer.Option(metavar="X Y Z", help="Its other end.")],
    fan_speed_rpm: Annotated[
        float | None, typer.Option(help="Driven fans start at once, at this speed.")
    ] = None,
    endpoint: Endpoint = None,
    as_json: Json = False,
) -> None:
    """Measure the tubing's lag, for the rig file's probe.lag_s, by sweeping out and back."""
    client = Client(endpoint)
    _attend(client, lambda: client.lag(from_m, to_m, fan_speed_rpm), as_json)
