"""Options and arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from smartair.client import Client
from smartair.errors import NotFound, SmartairError

EXAMPLES = (Path(__file__).parents[1] / "examples").resolve()
DATA, SERVICES_DATA = Path("runs"), Path("/var/lib/smartair")

Endpoint = Annotated[
    str | None,
    typer.Option(
        envvar="SMARTAIR_ENDPOINT", help="ipc://PATH or tcp://HOST:PORT. Default: the local daemon."
    ),
]
Data = Annotated[Path | None, typer.Option(envvar="SMARTAIR_DATA", help="The folder that holds the runs.")]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="A run's folder, id or number.")]


def data_folder(data: Path | None, endpoint: str | None = None) -> Path:
    """The one named; else the daemon's, if one answers; else ./runs, or a stopped service's."""
    try:
        return data or Path(Client(endpoint, timeout=1).call("hello")["data"])
    except SmartairError:
        services = list(SERVICES_DATA.glob("*/"))
        return services[0] if len(services) == 1 and not DATA.exists() else DATA


def find_run(name: str, data: Path | None, endpoint: str | None = None) -> Path:
    from smartair.files.store import FILE, run_folder

    path = Path(name)
    if (path / FILE).is_file() or (path.name == FILE and path.is_file()):
        return path.parent if path.is_file() else path
    if path.name != name:
        raise NotFound(f"there is no run at {name}")
    return run_folder(data_folder(data, endpoint), name)
