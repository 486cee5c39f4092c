"""Changing a campaign while it runs."""

from typing import Annotated

import typer

from smartair.cli.options import Endpoint
from smartair.cli.output import Json, show
from smartair.client import Client
from smartair.errors import BadInput


def amend(
    add: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE,...", help="Run this experiment next: amplitude_mm=20,wavenumber=3."),
    ] = None,
    ranges: Annotated[
        list[str] | None,
        typer.Option("--range", metavar="KEY=LOW:HIGH", help="Keep an input to a part of the job's range."),
    ] = None,
    learner: Annotated[
        str | None, typer.Option(help="profile, noisy-u, noisy-eigf, music or space-filling.")
    ] = None,
    budget: Annotated[int | None, typer.Option(help="The new budget, counting what is spent.")] = None,
    misclassified_percent: Annotated[
        float | None,
        typer.Option(help="Stop once the estimated share is this small. 0: use the whole budget."),
    ] = None,
    check_every: Annotated[
        int | None, typer.Option(help="Experiments between checks for drift. 0: no checks.")
    ] = None,
    exclude: Annotated[
        list[int] | None, typer.Option(metavar="NUMBER", help="Keep this experiment from the learner.")
    ] = None,
    endpoint: Endpoint = None,
    as_json: Json = False,
) -> None:
    """Change the campaign that is under way, from its next experiment on."""
    changes = {
        "add": [
            {key: _number("--add", value) for key, value in _pairs("--add", text).items()}
            for text in add or ()
        ],
        "ranges": {
            key: _range(value)
            for key, value in (_pairs("--range", ",".join(ranges)) if ranges else {}).items()
        },
        "learner": learner,
        "budget": budget,
        "misclassified_percent": misclassified_percent,
        "check_every": check_every,
        "exclude": exclude or [],
    }
    show(Client(endpoint).amend(**changes), as_json)


def _pairs(option: str, text: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for part in text.split(","):
        key, equals, value = (word.strip() for word in part.partition("="))
        if not equals or key in pairs:
            cause = f"{key} is given twice" if equals else f"{part!r} should be KEY=..., with a decimal point"
            raise BadInput(f"{option}: {cause}")
        pairs[key] = value
    return pairs


def _range(text: str) -> list[float]:
    if text.count(":") != 1:
        raise BadInput(f"--range: {text!r} should be LOW:HIGH, such as 0:30")
    return [_number("--range", end) for end in text.split(":")]


def _number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise BadInput(f"{option}: {text!r} is not a number") from None
