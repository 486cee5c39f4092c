"""`smartair export`: a run's results, in the formats of other programs."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from smartair.cli.options import Data, Endpoint, find_run
from smartair.cli.output import Force, Json, progress_bar, show
from smartair.client import Result
from smartair.errors import BadInput, NotFound
from smartair.files.atomic import check_target, writing

if TYPE_CHECKING:
    from smartair.files.store import Store


def export(
    run: Annotated[str, typer.Argument(help="A run's folder, id or number; or a field's .nc file.")],
    file: Annotated[
        Path, typer.Argument(help="A field: .nc, .vtk, .vtr, .dat (Tecplot), .csv or .mat. All else: .csv.")
    ],
    samples: Annotated[
        bool, typer.Option("--samples", help="A survey's reduced samples, and not its field.")
    ] = False,
    terrain: Annotated[
        str | None,
        typer.Option(
            metavar="INPUT=VALUE,...",
            help="A campaign's Terraformer file for these inputs, such as amplitude_mm=20; or 'benchmark'.",
        ),
    ] = None,
    data: Data = None,
    endpoint: Endpoint = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a survey's field or samples, or a campaign's experiments or a terrain, for other programs."""
    check_target(file, force)
    with progress_bar("reading") as advance:
        if Path(run).suffix.lower() == ".nc":
            if samples or terrain is not None:
                raise BadInput("--samples and --terrain need a run, and not a field's file")
            result = _field(Path(run), file, force, advance)
        else:
            from smartair.files.store import Store

            with Store(find_run(run, data, endpoint)) as store:
                result = _from_run(store, file, samples, terrain, force, advance)
    show({"file": str(file)} | result, as_json)


def _from_run(
    store: "Store", file: Path, samples: bool, terrain: str | None, force: bool, advance: Callable[..., None]
) -> Result:
    name, survey = store.folder.name, store.meta["kind"] == "survey"
    if survey and terrain is not None:
        raise BadInput(f"--terrain: {name} is a survey; only a campaign has terrains")
    if samples and not survey:
        raise BadInput(f"--samples: {name} is a campaign; only a survey has samples")
    if survey and not samples:
        return _field(_field_file(store.folder), file, force, advance)
    if file.suffix.lower() != ".csv":
        raise BadInput(
            f"{file}: samples, experiments and terrains are written as CSV, so it must end in .csv"
        )
    if samples:
        result = _samples(store, file, force, advance)
    elif terrain is None:
        result = _experiments(store, file, force)
    else:
        from smartair.cli.export_terrain import export_terrain

        result = export_terrain(store, terrain, file, force)
    return result | {"simulated": store.meta["simulated"]}


def _field_file(folder: Path) -> Path:
    from smartair.files.fields import field_file

    if found := field_file(folder):
        return found
    raise NotFound(
        f"the run {folder.name} has no field.nc, as it is still going or was cut short; "
        f"`smartair reprocess {folder}` makes a field from its raw data"
    )


def _field(source: Path, file: Path, force: bool, advance: Callable[..., None]) -> Result:
    from smartair.files.fields import load_field, save_field, writer_for

    writer_for(file)
    check_target(file, force, source)
    field = load_field(source)
    advance(0.3, "writing")
    save_field(field, file, force)
    return {
        "content": "field",
        "from": str(source),
        "grid": list(field["measured"].shape),
        "variables": list(field.data_vars),
        "simulated": bool(field.attrs["simulated"]),
    }


def _samples(store: "Store", file: Path, force: bool, advance: Callable[..., None]) -> Result:
    from smartair.files.samples import write_samples

    with writing(file, force) as draft:
        rows = write_samples(store, draft, lambda share: advance(share, "reducing the raw data"))
    return {"content": "samples", "rows": rows}


def _experiments(store: "Store", file: Path, force: bool) -> Result:
    from smartair.files.campaigns import CampaignRun
    from smartair.files.tables import save_csv

    campaign = CampaignRun.of(store)
    save_csv(campaign.table(), file, force)
    return {"content": "experiments", "rows": len(campaign.experiments)}
