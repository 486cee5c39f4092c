"""How every command prints. Kept light: `smartair stop` imports it."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from smartair import words

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Force = Annotated[bool, typer.Option("--force", help="Overwrite the output if it exists.")]


def show(result: dict[str, Any], as_json: bool, text: str | None = None) -> None:
    """Print the result as JSON, or else `text`, which defaults to one line per key."""
    if as_json:
        print(json.dumps(result, allow_nan=False), flush=True)
    else:
        print("\n".join(_lines(result)) if text is None else text, flush=True)


def _lines(result: dict[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in result.items():
        label = f"{indent}{words.spaced(key)}:"
        if isinstance(value, dict) and value:
            yield label
            yield from _lines(value, indent + "  ")
        elif value not in (None, "", [], {}):
            yield f"{label} {words.text(value)}"


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[..., None]]:
    """A bar on a terminal's standard error. Call what it yields with the share done, and any new title."""
    from rich import console, progress

    screen = console.Console(stderr=True)
    label = progress.TextColumn("{task.description}", markup=False)
    columns = progress.BarColumn(), progress.TimeElapsedColumn(), label
    with progress.Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as bar:
        task = bar.add_task(title, total=None)
        yield lambda share, text=None: bar.update(task, total=1, completed=share, description=text)
