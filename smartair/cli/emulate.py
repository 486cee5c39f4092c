"""`smartair emulate`: stand in for a rig's devices."""

from pathlib import Path
from typing import Annotated

import typer

from smartair.cli.output import Json, show


def emulate(
    rig: Annotated[Path, typer.Argument(help="A rig file with a simulation table and loopback addresses.")],
    as_json: Json = False,
) -> None:
    """Emulate every device of a rig at its own address, until interrupted."""
    import asyncio

    asyncio.run(_serve(rig, as_json))


async def _serve(path: Path, as_json: bool) -> None:
    import asyncio
    import signal
    import sys

    from smartair.settings import Document
    from smartair_drivers.emulators import lab as labs

    loop = asyncio.get_running_loop()
    async with labs.emulate(Document.read(path)) as lab:
        for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(ending, lab.ended.set)
        if not lab.rig.fans:
            windy = bool(lab.rig.scanner)  # switched below: a scanner is first tared in still air

            def switch() -> None:
                nonlocal windy
                windy = not windy
                lab.wind(windy)
                print(
                    f"The wind is {'on' if windy else 'off'}. Enter, or SIGUSR1, switches it.",
                    file=sys.stderr,
                )

            def take_line() -> None:
                if sys.stdin.readline():
                    switch()
                else:
                    loop.remove_reader(sys.stdin)

            loop.add_signal_handler(signal.SIGUSR1, switch)
            if sys.stdin.isatty():
                loop.add_reader(sys.stdin, take_line)
            switch()
        show({"emulating": {role: claims[0] for role, claims in lab.addresses.items()}}, as_json)
        await lab.ended.wait()
