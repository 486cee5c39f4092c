"""The drivers against bytes that others made, and against damaged ones."""

import asyncio
import binascii
import itertools
import json
import os
import random
import select
import struct
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smartair.blocks import Pressures
from smartair.errors import DeviceFault
from smartair_drivers import leadshine, rtde, scanivalve
from smartair_drivers.emulators.modbus import crc
from smartair_drivers.emulators.ports import Terminal
from smartair_drivers.framing import Frames, Lines
from smartair_drivers.metronome import Metronome
from smartair_drivers.modbus import Bus, BusSettings
from tests.drivers.helpers import device_of, running, trial, true_place, until
from tests.drivers.rigs import example_rig

PATH_REQUEST = bytes.fromhex("07 10 62 00 00 08 10 00 01 00 00 27 10 00 00 27 10 27 10 00 00 00 10 8D 50")
PATH_REPLY = bytes.fromhex("07 10 62 00 00 08 DE 11")
QUICK_STOP = bytes.fromhex("01 06 60 02 00 40 37 FA")
few = settings(max_examples=60)
pieces = st.lists(st.integers(1, 400), min_size=1, max_size=8)


def chop(data, sizes):
    at, turn = 0, 0
    while at < len(data):
        yield data[at : at + sizes[turn % len(sizes)]]
        at, turn = at + sizes[turn % len(sizes)], turn + 1


def decode(data, sizes=(100_000,)):
    return Pressures.join(scanivalve.Decoder().decode([(0.0, piece) for piece in chop(data, sizes)]))


@pytest.fixture
async def line(tmp_path):
    """A bus, and the terminal at its other end, where the test plays the device."""
    terminal = Terminal(tmp_path / "line", lambda peer: None)
    terminal.plug()
    _, bench = device_of(example_rig("operator-campaign", tmp_path), "records")
    bus = Bus(BusSettings(port="line", timeout_s=0.02), bench)
    await bus.open("test")
    yield bus, terminal.peers[0]
    await bus.close("test")
    terminal.unplug()


async def test_leadshines_vectors_are_what_the_bus_sends(line):
    bus, device = line
    with suppress(DeviceFault):
        await bus.write_many(7, leadshine.PATH, [*leadshine.path(10_000, 0, 10_000), leadshine.RUN])
    with suppress(DeviceFault):
        await bus.write(1, leadshine.COMMAND, leadshine.QUICK_STOP)
    await until(lambda: len(device.heard) >= len(PATH_REQUEST + QUICK_STOP))
    assert device.heard == PATH_REQUEST + QUICK_STOP


async def test_leadshines_vectors_get_the_vendors_replies(tmp_path):
    axes = [{"along": along, "unit": unit, "travel_per_turn_mm": 10} for along, unit in (("y", 1), ("z", 7))]
    async with trial("traverse-rtu", tmp_path, axes=axes) as at:
        await at.device.close()
        with os.fdopen(os.open(tmp_path / "lab/traverse", os.O_RDWR | os.O_NOCTTY), "r+b", 0) as port:
            for request, reply in ((PATH_REQUEST, PATH_REPLY), (QUICK_STOP, QUICK_STOP)):
                port.write(request)
                await until(lambda: select.select([port], [], [], 0)[0])
                assert port.read(100) == reply


async def test_no_damaged_modbus_reply_is_believed(line):
    bus, device = line
    chance, good = random.Random(0), bytes([1, 3, 4, 0x12, 0x34, 0x56, 0x78])
    other = [
        bytes([1, 3, 2, 0, 1]),
        bytes([2, 3, 4, 0, 0, 0, 1]),
        bytes([1, 0x83, 8]),
        bytes([1, 6, 0, 1, 0, 1]),
    ]
    flipped = [good[:3] + chance.randbytes(4) + crc(good) for _ in range(3)]
    for reply in [one + crc(one) for one in other] + flipped + [chance.randbytes(n) for n in (1, 9, 40, 300)]:
        device.heard, request = b"", bus.read(1, 0, 2)
        await until(lambda: device.heard)
        device.send(reply)
        with pytest.raises(DeviceFault, match="unit 1"):
            await request


async def test_an_urgent_write_overtakes_the_queue(line):
    bus, device = line
    requests = [bus.read(2, 0) for _ in range(3)] + [bus.write(1, 0x6002, 0x40, urgent=True)]
    await asyncio.gather(*requests, return_exceptions=True)
    assert device.heard.startswith(QUICK_STOP)


async def test_rtde_opens_with_the_vendors_bytes(tmp_path):
    assert rtde.message(b"V", struct.pack(">H", 2)) == bytes.fromhex("00 05 56 00 02")
    async with trial("robot", tmp_path) as at:
        reader, writer = await asyncio.open_connection(*at.device.claims[0].split(":"))
        writer.write(bytes.fromhex("00 05 56 00 02"))
        assert await reader.readexactly(4) == bytes.fromhex("00 04 56 01")
        writer.close()
        await writer.wait_closed()


async def test_ur_rtde_reads_the_emulator(tmp_path):
    """In a process of its own, as it holds the interpreter while it waits. It knows no port but 30004."""
    pytest.importorskip("rtde_receive")
    host = "127." + ".".join(str(random.SystemRandom().randint(1, 254)) for _ in range(3))
    script = f"""
import json, time, rtde_receive
robot = rtde_receive.RTDEReceiveInterface(
    {host!r}, 125.0, ["timestamp", "actual_TCP_pose", "robot_mode", "safety_mode"])
while not robot.getTimestamp(): time.sleep(0.01)
modes = robot.getRobotMode(), robot.getSafetyMode()
print(json.dumps([robot.getTimestamp(), robot.getActualTCPPose(), *modes]))
robot.disconnect()
"""
    async with trial("robot", tmp_path, host=host, rtde_port=30004) as at:
        reader = await asyncio.create_subprocess_exec(sys.executable, "-c", script, stdout=subprocess.PIPE)
        try:
            output, _ = await asyncio.wait_for(reader.communicate(), 30)
        finally:
            with suppress(ProcessLookupError):
                reader.kill()
        timestamp, pose, *modes = json.loads(output.splitlines()[-1])
        assert timestamp > 40 and modes == [7, 1]
        assert pose == pytest.approx([*true_place(at.tunnel), 0, 0, 0], abs=2e-4)


def test_a_real_scanivalve_recording(shared):
    data = (shared / "data/scanner/mps4264_first200frames.dat").read_bytes()
    frames = list(struct.iter_unpack("<4if2if3I8f64f4I", data))
    assert (frames[0][2], frames[0][3]) == (26506, 2114)
    swapped = np.frombuffer(data, "<u4").byteswap().tobytes()
    for found in (decode(data), decode(data, [1, 500, 77]), decode(swapped)):
        assert found.values == pytest.approx(np.array(frames)[:, 19:83], rel=1e-6)
        assert found.time[0] == pytest.approx(2650.602004248, abs=1e-9)
        assert np.diff(found.time) == pytest.approx(0.1, abs=1e-4)


def legacy(valve=0, units=23, per_psi=6894.76):
    return struct.pack(
        "<4if2if3I8f64f4I", 10, 348, 1, 1, 10, valve, units, per_psi, *[0] * 11, *[2] * 64, 0, 0, 0, 0
    )


def test_scanivalve_units_and_layouts():
    assert decode(legacy(units=0, per_psi=1)).values == pytest.approx(2 * 6894.76)
    for kind, temperatures, channels, size in ((0x5D, 4, 16, 96), (0x65, 4, 32, 160), (0x6D, 8, 64, 304)):
        frame = struct.pack(
            f"<4i{temperatures + channels}f", kind, 1, 2, 500_000_000, *range(-temperatures, channels)
        )
        found = decode(frame)
        assert (len(frame), found.time[0], found.values.tolist()) == (size, 2.5, [list(range(channels))])
    for frame, cause in ((legacy(valve=1), "calibrate"), (legacy(units=27), "raw"), (b"\x69\0\0\0", "raw")):
        with pytest.raises(DeviceFault, match=cause):
            decode(frame)


@pytest.mark.parametrize(
    ("keys", "frame", "pressure"),
    [
        (
            {},
            (body := b"#" + struct.pack("<9f", *[12.5] * 8, 20) + bytes(8))
            + struct.pack("<H", binascii.crc_hqx(body, 0xFFFF)),
            12.5,
        ),
        (  # a Chell microDAQ of ±1000 Pa
            {"opening_hex": "00 FF 00", "frame_bytes": 19, "number": "uint16", "checksum": "none"}
            | {"scale_pa": 2000 / 65535, "offset_pa": -1000},
            b"\x00\xff\x00" + struct.pack("<8H", *[49151] * 8),
            500,
        ),
    ],
    ids=["surrey", "chell"],
)
async def test_serial_frames_as_their_makers_describe_them(keys, frame, pressure, tmp_path):
    scanner, _ = device_of(example_rig("traverse", tmp_path, scanner=keys | {"rate_hz": 100}), "scanner")
    terminal = Terminal(tmp_path / "lab/scanner", lambda peer: None)
    terminal.plug()

    async def stream(peer):
        await until(lambda: peer.heard == b"@D")
        for beat in itertools.count(1):
            peer.send(frame)
            await asyncio.sleep(began + beat / 100 - time.monotonic())

    began = time.monotonic()
    async with running(stream(terminal.peers[0])):
        await scanner.connect()
        assert (await scanner.read()).values == pytest.approx(pressure, abs=0.02)
    await scanner.close()
    terminal.unplug()


@few
@given(st.integers(0, 40), st.integers(1, 200), st.binary(max_size=80), pieces)
def test_checked_frames_are_never_wrong_and_resume_after_damage(at, lost, junk, sizes):
    bodies = [b"#" + struct.pack("<4f", n, 163.0, 40.8, -n) for n in range(30)]  # these numbers hold a "#"
    sent = [body + struct.pack("<H", binascii.crc_hqx(body, 0xFFFF)) for body in bodies]
    data = b"".join(sent)
    frames = Frames(
        19,
        b"#",
        lambda frame: binascii.crc_hqx(frame[:-2], 0xFFFF) == int.from_bytes(frame[-2:], "little"),
        False,
    )
    found = [
        one
        for piece in chop(data[: 100 + at] + junk + data[100 + at + lost :], sizes)
        for one in frames.feed(piece)
    ]
    assert found == [frame for frame in sent if frame in found]
    assert found[:4] == sent[:4] and found[-10:] == sent[-10:]


@few
@given(st.integers(1, 95), st.binary(max_size=200), pieces)
def test_scanivalve_frames_keep_their_times_after_damage(kept, junk, sizes):
    sent = [struct.pack("<4i20f", 0x5D, n, n, 0, *[n] * 20) for n in range(88, 100)]  # one number is the type
    decoder, blocks = scanivalve.Decoder(), []
    for burst in (b"".join(sent[:3]), sent[3][:kept] + junk + b"".join(sent[4:])):
        blocks += decoder.decode([(0.0, piece) for piece in chop(burst, sizes if not blocks else [9999])])
    found = Pressures.join(blocks)
    assert (
        kept + len(junk) == 96 or (found.values == found.time[:, None]).all()
    )  # else only a checksum could tell
    assert found.time[-6:].tolist() == list(range(94, 100))


@few
@given(st.binary(max_size=800), st.sampled_from([b"", legacy()[:4], b"\x5d\0\0\0"]), pieces)
def test_any_bytes_give_samples_or_a_device_fault(junk, opening, sizes):
    with suppress(DeviceFault):
        blocks = scanivalve.Decoder().decode([(0.0, piece) for piece in chop(opening + junk, sizes)])
        assert all(np.isfinite(block.time).all() for block in blocks)
    with suppress(DeviceFault):
        messages, rest = rtde.split(junk)
        assert b"".join(rtde.message(*one) for one in messages) + rest == junk
    with suppress(DeviceFault):
        assert np.isfinite(rtde.state_of(junk.ljust(169, b"\0")[:169], 0).pose).all()


@few
@given(st.lists(st.tuples(st.sampled_from([b"U", b"M"]), st.binary(max_size=200)), max_size=6), pieces)
def test_rtde_messages_survive_any_chopping(sent, sizes):
    found, rest = [], b""
    for piece in chop(b"".join(rtde.message(*one) for one in sent), sizes):
        messages, rest = rtde.split(rest + piece)
        found += messages
    assert (found, rest) == (sent, b"")


@few
@given(st.integers(1, 20), st.binary(max_size=60), st.sampled_from(["\r\n", "\n", "\r"]), pieces)
def test_lines_are_whole_or_left_out(kept, junk, ending, sizes):
    sent = [f"*,{n}.5,-{n}.25,1e{n},ok{ending}".encode() for n in range(8)]
    lines = Lines("*,", ",", 4, slice(3))
    data = b"".join(sent[:3]) + sent[3][:kept] + b"".join(sent[4:6]) + junk + b"\n" + b"".join(sent[6:])
    found = [row for piece in chop(data, sizes) for row in lines.feed(piece)]
    truth = [[n + 0.5, -n - 0.25, 10.0**n] for n in range(1, 8)]
    assert all(row in truth for row in found)
    assert found[:2] + found[-3:] == truth[:2] + truth[-3:]


@pytest.mark.parametrize("seed", range(5))
def test_counted_times_survive_bursts_stalls_drift_and_losses(seed):
    chance, rate = np.random.default_rng(seed), 500
    true = np.arange(10 * rate) / (rate * 1.001)
    arrived = np.ceil(true / 0.016) * 0.016 + 0.001  # a USB adapter's bursts
    for stall in chance.uniform(0, 10, 5):
        arrived[(arrived > stall) & (arrived < stall + 0.3)] = stall + 0.3
    kept = np.ones(len(true), bool)
    for start in (1000, 2500, 4000):
        kept[start : start + chance.integers(5, 200)] = False
    metronome, blocks, turn = Metronome(rate), [], np.floor(arrived / 0.025)
    for one in np.unique(turn[kept]):
        rows = kept & (turn == one)
        blocks += metronome.add(arrived[rows], true[rows, None], damaged=False)
    found = Pressures.join(blocks)
    assert len(found) > 0.85 * kept.sum()
    assert np.abs(np.diff(found.time - found.values[:, 0])).max() < 1.5 / rate


@pytest.mark.parametrize(("rate", "true_rate"), [(60, 60), (100, 98), (1000, 950), (500, 520)])
def test_bursts_and_a_rate_that_is_a_little_off_lose_nothing(rate, true_rate):
    arrived = np.ceil(np.arange(0, 4, 1 / true_rate) / 0.016) * 0.016
    metronome, turns = Metronome(rate), np.flatnonzero(np.diff(arrived // 0.026)) + 1
    blocks = [one for rows in np.split(arrived, turns) for one in metronome.add(rows, rows[:, None], False)]
    assert Pressures.join(blocks).time == pytest.approx(np.arange(turns[-1]) / rate)


def test_a_wrong_rate_is_a_fault():
    metronome = Metronome(500)
    with pytest.raises(DeviceFault, match="come at 250 Hz, but rate_hz is 500"):
        for block in np.arange(2000).reshape(-1, 5) / 250:
            metronome.add(block, block[:, None], damaged=False)
