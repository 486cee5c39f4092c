"""The example rigs, `emulate`, and what a rig file may not say."""

import asyncio
import json
import signal
import subprocess
import sys

import pytest

from smartair.errors import BadInput, Refused
from smartair.rig.clock import Clock
from smartair.rig.drivers import Bench, make_devices
from smartair.rig.settings import Rig
from smartair.settings import Document
from smartair_drivers.emulators.lab import emulate
from tests.drivers.helpers import device_of, now
from tests.drivers.rigs import EXAMPLES, FULL_WIND_RPM, NAMES, example_rig


def devices_of(document):
    return make_devices(Bench(document.parse(Rig), document, Clock()))


@pytest.mark.parametrize("name", NAMES)
async def test_every_device_of_an_example_rig_is_reached(name, tmp_path):
    assert devices_of(Document.read(EXAMPLES / f"{name}.toml"))
    document = example_rig(name, tmp_path)
    async with emulate(document):
        devices = devices_of(document).values()
        assert all(await asyncio.gather(*(device.connect() for device in devices)))
        await asyncio.gather(*(device.close() for device in devices))
    assert not [path for path in tmp_path.rglob("*") if path.is_symlink()]


async def test_fans_and_a_traverse_share_a_line(tmp_path):
    line = {"host": None, "port": "lab/traverse", "baud": 115200, "units": [5]}
    document = example_rig("traverse", tmp_path, fans=line)
    async with emulate(document):
        _, mover, fans = devices_of(document).values()
        await asyncio.gather(mover.connect(), fans.connect())
        await mover.close()
        assert await fans.read() == (0,)
        await fans.close()


async def test_the_operator_switches_fans_that_are_not_driven(tmp_path):
    async with emulate(example_rig("operator-campaign", tmp_path)) as lab:
        lab.wind(True)
        assert lab.tunnel.fan_speed(now() + 1) == FULL_WIND_RPM
        lab.wind(False)
        assert lab.tunnel.fan_speed(now() + 1) == 0


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"fans": {"host": "fans.invalid"}}, r"\[fans\] host: emulators serve on loopback only"),
        ({"simulation": None}, r"needs a \[simulation\] table"),
        ({"fans": {"driver": "simulated-fans"}}, "has no emulator"),
        ({"simulation": {"attitude_deg": [0, 0, 5]}}, "a traverse cannot turn the probe"),
    ],
)
async def test_what_is_not_emulated(changes, cause, tmp_path):
    with pytest.raises(BadInput, match=cause):
        async with emulate(example_rig("traverse", tmp_path, **changes)):
            pass


async def test_an_emulator_replaces_no_file(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(Refused, match="replaces nothing"):
        async with emulate(example_rig("traverse", tmp_path, mover={"port": "notes"})):
            pass
    assert (tmp_path / "notes").read_text() == "mine"
    assert not (tmp_path / "lab/scanner").is_symlink()


@pytest.mark.parametrize(
    ("name", "role", "keys", "cause"),
    [
        ("robot", "scanner", {"host": None}, "host: missing"),
        ("robot", "mover", {"host": None}, "host: missing"),
        ("robot", "mover", {"reaction_time_s": 0}, "also the robot's watchdog"),
        ("robot", "fans", {"host": None}, "give either port, for Modbus RTU, or host"),
        ("robot", "fans", {"scaling_rpm": 500}, "max_speed_rpm: it is above scaling_rpm"),
        ("traverse", "scanner", {"port": None}, "port: missing"),
        ("traverse", "scanner", {"frame_bytes": 30}, "the contents take 35"),
        ("traverse", "fans", {"host": None, "port": "lab/traverse"}, "baud: the devices on .* must agree"),
        (
            "traverse",
            "mover",
            {"axes": [{"along": "z", "unit": 1, "travel_per_turn_mm": 5}] * 2},
            "same along",
        ),
        ("traverse", "mover", {"origin_m": [150, -200, 0]}, "no axis moves along x, so both must have 150 m"),
        ("traverse", "mover", {"lower_m": [0, -0.2, 0]}, "no axis moves along x, so both must have 0.15 m"),
        ("operator-campaign", "records", {"folder": None}, "folder: missing"),
    ],
)
def test_a_wrong_table_is_refused(name, role, keys, cause, tmp_path):
    with pytest.raises(BadInput, match=cause):
        device_of(example_rig(name, tmp_path, **{role: keys}), role)


def test_the_command_serves_until_it_is_ended(tmp_path):
    example_rig("traverse", tmp_path, fans=None)
    program = "import typer; from smartair.cli.emulate import emulate; typer.run(emulate)"
    command = [sys.executable, "-c", program, tmp_path / "rig.toml", "--json"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            assert json.loads(process.stdout.readline())["emulating"]["mover"] == str(
                tmp_path / "lab/traverse"
            )
            assert (tmp_path / "lab/traverse").exists()
            assert "wind is off" in process.stderr.readline()
            process.send_signal(signal.SIGUSR1)
            assert "wind is on" in process.stderr.readline()
        finally:
            process.terminate()
    assert process.returncode == 0 and not (tmp_path / "lab/traverse").is_symlink()
