"""Writing and checking rig and job files."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from smartair.cli.options import EXAMPLES, Data, data_folder
from smartair.cli.output import Force, Json, show
from smartair.errors import BadInput, Refused, SmartairError
from smartair.files.atomic import require_absent
from smartair.words import duration

if TYPE_CHECKING:
    from smartair.files.rigs import LoadedRig


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path(),
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write commented rig and job files to start from."""
    names = sorted(
        path.relative_to(EXAMPLES) for path in (*EXAMPLES.rglob("*.toml"), *EXAMPLES.glob("*.csv"))
    )
    for name in names:  # all first, so that a refusal leaves nothing behind
        require_absent(folder / name, force)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(EXAMPLES / name, folder / name)
    written = [str(folder / name) for name in names]
    rig, job = folder / "rig.toml", folder / "wake-plane.toml"
    advice = f"Edit {rig} and a job. Then: smartair check {rig} {job}"
    show({"files": written}, as_json, "\n".join([*written, advice]))


def check(
    files: Annotated[list[Path], typer.Argument(help="A rig file, jobs for it, or calibration files.")],
    devices: Annotated[bool, typer.Option(help="Try to reach each device. Nothing moves.")] = True,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Validate files, reach each device, and estimate each job's time. Jobs alone meet the simulated rig."""
    from smartair.daemon.works import examine
    from smartair.files.calibrations import Calibration
    from smartair.files.rigs import LoadedRig
    from smartair.settings import Document

    documents = [Document.read(path) for path in files if path.suffix.lower() == ".toml"]
    jobs = [each for each in documents if each.table().keys() & {"kind", "region", "fan_speed_rpm"}]
    rigs = [each for each in documents if each not in jobs]
    if len(rigs) > 1:
        raise BadInput(
            f"{rigs[0].source} and {rigs[1].source} are both rig files; a job begins with its kind"
        )
    result: dict[str, Any] = {}
    calibrations = {path.name: Calibration.load(path) for path in files if path.suffix.lower() != ".toml"}
    if documents:
        rig = LoadedRig(rigs[0] if rigs else Document.read(EXAMPLES / "simulated-rig.toml"))
        result |= {"rig": rig.settings.name, "simulated": rig.simulated}
        if rigs and rig.calibration:
            calibrations[str(rig.settings.probe.calibration)] = rig.calibration
        result["jobs"] = {job.source: examine(job, rig, data_folder(data)) for job in jobs}
        for job in () if as_json else result["jobs"].values():
            job["tunnel_time"] = f"up to {duration(job.pop('estimated_s'))}"
        result["devices"] = _reach(rig, devices and bool(rigs))
    result["calibrations"] = {name: calibration.describe() for name, calibration in calibrations.items()}
    result["ok"] = not any("fault" in device for device in result.get("devices", {}).values())
    if not result["ok"] and result["simulated"]:
        result["advice"] = "to rehearse, leave `smartair emulate` running on this rig file"
    show(result, as_json)
    raise typer.Exit(not result["ok"])


def _reach(rig: "LoadedRig", really: bool) -> dict[str, dict[str, str]]:
    """All at once, so that every device that is out of reach is reported."""
    import asyncio
    from contextlib import ExitStack

    from smartair.daemon.link import connect
    from smartair.daemon.locks import claimed
    from smartair.rig.clock import Clock
    from smartair.rig.drivers import Bench, make_devices
    from smartair.rig.roles import Device

    async def ask(device: Device, claims: ExitStack, ours: set[str]) -> dict[str, str]:
        try:
            for address in set(device.claims) - ours:
                claims.enter_context(claimed(address))
                ours.add(address)
        except Refused as busy:
            return {"not_tried": f"{busy}; see `smartair status`"}
        try:
            return {"identity": await connect(device)}
        except SmartairError as error:
            return {"fault": str(error)}
        finally:
            await device.close()

    async def ask_all() -> dict[str, dict[str, str]]:
        devices = make_devices(Bench(rig.settings, rig.document, Clock()))
        if not really:
            return {}
        with ExitStack() as claims:
            ours: set[str] = set()
            answers = await asyncio.gather(*(ask(device, claims, ours) for device in devices.values()))
        return dict(zip(devices, answers, strict=True))

    return asyncio.run(ask_all())
