"""The live page and the report."""

from pathlib import Path
from typing import Annotated

import typer

from smartair.cli.options import Data, Endpoint, RunName, find_run
from smartair.cli.output import Force, Json, progress_bar, show
from smartair.errors import BadInput
from smartair.files.atomic import check_target


def view(
    run: Annotated[
        str | None,
        typer.Argument(metavar="[RUN]", help="A run's folder, id or number. Default: follow the daemon."),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 0,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Whoever reaches it can watch, and press Stop.")
    ] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
    data: Data = None,
    endpoint: Endpoint = None,
    as_json: Json = False,
) -> None:
    """Show the rig and a run in the browser, live or past, until Ctrl-C."""
    import asyncio
    import threading
    import webbrowser

    from smartair.client import Client

    client = Client(endpoint, timeout=2)
    folder = find_run(run, data, endpoint).resolve() if run else None

    from smartair.view.server import application, serve

    def announce(url: str) -> None:
        show({"url": url}, as_json, f"The live page is at {url} until Ctrl-C.")
        if browser:  # some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    app = application(client, folder.parent if folder else data, host)
    asyncio.run(serve(app, host, port, folder.name if folder else None, announce))


def report(
    run: RunName,
    out: Annotated[
        Path | None, typer.Option(help="Default: the run's id with .html, in this folder.")
    ] = None,
    force: Force = False,
    data: Data = None,
    endpoint: Endpoint = None,
    as_json: Json = False,
) -> None:
    """Write a run's figures, conditions, faults and provenance as one HTML file."""
    folder = find_run(run, data, endpoint).resolve()
    out = out or Path(f"{folder.name}.html")
    check_target(out, force)
    if out.suffix.lower() not in (".html", ".htm"):
        raise BadInput(f"--out: {out} must end in .html; a browser can print the report as PDF")
    with progress_bar("writing the report"):
        from smartair.view.report import write_report

        write_report(folder, out, force)
    show({"report": str(out)}, as_json)
