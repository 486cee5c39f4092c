"""The driver in examples/driver, found through its entry point."""

import asyncio
import tomllib
from pathlib import Path

from smartair_drivers.emulators.ports import TcpPort
from tests.drivers.contracts import check_scanner
from tests.drivers.helpers import device_of, now, running
from tests.drivers.rigs import example_rig

PACKAGE = Path(__file__).parents[2] / "examples" / "driver"


def install(folder, monkeypatch):
    """What an editable install leaves behind, for this test alone."""
    project = tomllib.loads((PACKAGE / "pyproject.toml").read_text())["project"]
    record = folder / f"{project['name'].replace('-', '_')}-{project['version']}.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    for group, entries in project["entry-points"].items():
        lines = [f"[{group}]", *(f"{name} = {value}" for name, value in entries.items())]
        (record / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(folder)
    monkeypatch.syspath_prepend(PACKAGE)


async def test_the_example_driver_keeps_the_contract(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch)
    number = example_rig("robot", tmp_path).table()["scanner"]["data_port"]  # a free one
    table = {"driver": "text-scanner", "host": "127.0.0.1", "port": number, "channels": 8}
    scanner, _ = device_of(example_rig("robot", tmp_path, scanner=table), "scanner")
    port = TcpPort("127.0.0.1", number, lambda peer: None)
    port.plug()

    async def stream():
        while True:
            for peer in port.peers:
                peer.send(f"{now()},1,2,3,4,5,6,7,8\n".encode())
            await asyncio.sleep(0.01)

    async with running(stream()):
        await scanner.connect()
        assert (await check_scanner(scanner, channels=8)).values[0].tolist() == [1, 2, 3, 4, 5, 6, 7, 8]
    await scanner.close()
    port.unplug()
