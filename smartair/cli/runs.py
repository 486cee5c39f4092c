"""Listing runs, and rebuilding a field from raw data."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from smartair.cli.options import Data, Endpoint, RunName, data_folder, find_run
from smartair.cli.output import Force, Json, progress_bar, show
from smartair.client import Client
from smartair.errors import BadInput
from smartair.files.atomic import check_target
from smartair.words import moment

if TYPE_CHECKING:
    from smartair.blocks import Array
    from smartair.files.store import Store


def runs(data: Data = None, endpoint: Endpoint = None, as_json: Json = False) -> None:
    """List the runs, past and queued."""
    from smartair.files.store import list_runs

    if endpoint and not data:
        result = Client(endpoint).runs()
    elif data and not data.is_dir():
        raise BadInput(f"--data: there is no folder {data}")
    else:
        folder = data_folder(data)
        result = {"data": str(folder), "runs": list_runs(folder)}
    lines = [
        f"{run['id']:<32} {moment(run['submitted']) or '':<23}  {run['kind'] or '':<8}  {run['state']:<11}"
        f"{' SIMULATED ' * bool(run['simulated'])} {run['reason'] or ''}".rstrip()
        for run in result["runs"]
    ]
    show(result, as_json, "\n".join([*lines, f"{len(lines)} in {result['data']}"]))


def reprocess(
    run: RunName,
    out: Annotated[
        Path | None, typer.Option(help="Default: the next free field-N.nc in the run's folder.")
    ] = None,
    calibration: Annotated[Path | None, typer.Option(help="Use this one instead.")] = None,
    tare: Annotated[
        str | None,
        typer.Option(help="'closing', 'mean' (of opening and closing), or a file from `tare --json`."),
    ] = None,
    lag_s: Annotated[
        float | None, typer.Option("--lag-s", "--lag", min=-1, max=1, help="Use this lag instead.")
    ] = None,
    data: Data = None,
    endpoint: Endpoint = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Rebuild a survey's field from its raw pressures and poses. The original stays."""
    from smartair.files import surveys
    from smartair.files.calibrations import Calibration
    from smartair.files.fields import writer_for
    from smartair.files.store import Store
    from smartair.files.survey_fields import FieldWriter, tally
    from smartair.survey.model import fit

    with Store(find_run(run, data, endpoint)) as store, progress_bar("reading the raw data") as advance:
        if store.meta["kind"] != "survey":
            raise BadInput(f"{store.folder.name} is a campaign; only a survey has a field")
        # A service's runs are read-only to its users.
        stem = store.folder / "field" if os.access(store.folder, os.W_OK) else f"{store.folder.name}-field"
        numbered = (Path(f"{stem}-{number}.nc") for number in range(2, 10**6))
        out = out or next(path for path in numbered if not path.exists())
        check_target(out, force)
        writer_for(out)
        plan = surveys.SurveyPlan.of(store)
        if calibration:
            plan.rig.use(Calibration.load(calibration))
        learned, seconds = surveys.relearn(store, plan, _zeros(store, tare) if tare else None, lag_s)
        changes = {"calibration": calibration and calibration.name, "tare": tare, "lag_s": lag_s}
        changed = json.dumps({name: value for name, value in changes.items() if value is not None})
        advance(0.4, "fitting")
        snapshot, about = learned.model.snapshot(), tally(learned, seconds) | {"reprocessed_with": changed}
        FieldWriter.of(store, plan).final(fit(snapshot, None, final=True), out, about)
    result = {"field": str(out), "samples": snapshot.samples, "rejected": learned.rejected}
    show(result | {"simulated": store.meta["simulated"]}, as_json)


def _zeros(store: "Store", choice: str) -> "Array":
    import numpy as np

    from smartair.files.surveys import segments_of

    if choice in ("closing", "mean"):
        if "closing_tare" not in store.meta:
            raise BadInput("--tare: this run took no closing tare")
        opening, closing = list(segments_of(store).values())[-1].tare, store.meta["closing_tare"]
        return np.array(closing) if choice == "closing" else np.mean([opening, closing], axis=0)
    try:
        return np.asarray_chkfinite(json.loads(Path(choice).read_bytes())["zeros_pa"], float).ravel()
    except (OSError, ValueError, KeyError, TypeError):
        raise BadInput(
            f"--tare: {choice} is neither closing, mean, nor a file from `smartair tare --json`"
        ) from None
