"""The `smartair` command. Each module imports what is slow inside its commands, so `stop` stays quick."""

import json
import sys
from collections.abc import Callable

import typer

from smartair.cli import (
    amend,
    control,
    demo,
    emulate,
    export,
    fit,
    prepare,
    profile,
    reduce,
    runs,
    serve,
    setup,
    view,
)
from smartair.errors import SmartairError

app = typer.Typer(
    help="Wind-tunnel surveys and terrain campaigns that steer themselves.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

PANELS: dict[str, list[Callable[..., None]]] = {
    "Start": [demo.demo, setup.init, setup.check, serve.serve, serve.keys, emulate.emulate],
    "Control jobs": [
        control.submit,
        control.status,
        control.watch,
        control.confirm,
        amend.amend,
        control.pause,
        control.resume,
        control.stop,
        control.cancel,
    ],
    "Prepare the rig": [
        prepare.arm,
        prepare.disarm,
        prepare.home,
        prepare.jog,
        prepare.park,
        prepare.tare,
        prepare.lag,
    ],
    "Look at runs": [view.view, runs.runs, view.report, export.export, runs.reprocess],
    "Use your own files": [fit.fit, reduce.reduce, profile.profile],
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def main() -> None:
    try:
        app()
    except (SmartairError, OSError) as error:
        if "--json" in sys.argv:
            print(json.dumps({"error": {"code": getattr(error, "code", "bad_input"), "message": str(error)}}))
        sys.exit(f"smartair: {error}")
