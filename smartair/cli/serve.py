"""Running the daemon, and making its keys."""

import os
from pathlib import Path
from typing import Annotated

import typer

from smartair import endpoints
from smartair.cli.options import DATA, EXAMPLES, Data, Endpoint
from smartair.cli.output import Json, show
from smartair.errors import BadInput, Refused


def serve(
    rig: Annotated[
        Path | None, typer.Argument(metavar="[RIG.toml]", help="Default: the simulated rig.")
    ] = None,
    endpoint: Endpoint = None,
    data: Data = None,
    keys: Annotated[Path | None, typer.Option(help="The folder from `smartair keys`, for TCP.")] = None,
) -> None:
    """Run the daemon."""
    import signal

    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # until the daemon has something to close
    signal.signal(signal.SIGINT, signal.getsignal(signal.SIGTERM))
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import asyncio

    from smartair.daemon import service
    from smartair.settings import Document

    document = Document.read(rig or EXAMPLES / "simulated-rig.toml")
    asyncio.run(service.serve(document, endpoint or endpoints.own_endpoint(), data or DATA, keys))


def keys(
    folder: Annotated[Path, typer.Argument(help="The daemon's keys; made if absent.")],
    client: Annotated[str, typer.Option(help="The name of the client to allow.")] = "client",
    as_json: Json = False,
) -> None:
    """Make the keys that a TCP endpoint beyond loopback needs, and allow one more client."""
    import shutil

    from zmq.auth import create_certificates

    if not client.replace("-", "_").isidentifier():
        raise BadInput("--client: use letters, digits, - and _, beginning with a letter")
    handout, allowed = folder / f"for-{client}", folder / "clients" / f"{client}.key"
    if handout.exists() or allowed.exists():
        raise Refused(f"{folder} has keys for {client} already; name another with --client")
    os.umask(0o077)
    handout.mkdir(parents=True)
    allowed.parent.mkdir(exist_ok=True)
    if not (folder / "server.key_secret").exists():
        create_certificates(folder, "server")
    shutil.move(create_certificates(handout, "client")[0], allowed)
    shutil.copy(folder / "server.key", handout)
    text = f"Start the daemon with --keys {folder}\n"
    text += f"Move {handout} to the client, and set SMARTAIR_KEYS to it there."
    show({"server": str(folder), "client": str(handout)}, as_json, text)
