"""The `smartair` command. Each module imports what is slow inside its commands, so `stop` stays quick."""

import json
import sys

import typer

from smartair.errors import SmartairError

app = typer.Typer(
    help="Wind-tunnel surveys and terrain campaigns that steer themselves.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def main() -> None:
    try:
        app()
    except (SmartairError, OSError) as error:
        if "--json" in sys.argv:
            print(json.dumps({"error": {"code": getattr(error, "code", "bad_input"), "message": str(error)}}))
        sys.exit(f"smartair: {error}")
