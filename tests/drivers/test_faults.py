"""Each fault ends in standstill and a cause, and the device can be used again."""

import asyncio
import time

import numpy as np
import pytest

from smartair.blocks import Pressures
from smartair.errors import DeviceFault, Refused
from tests.drivers.helpers import (
    armed,
    collect,
    fault_of,
    running,
    standstill,
    trial,
    true_place,
    true_speed,
    under_way,
    until,
)

SCANNERS = "scanivalve", "serial-frames", "serial-lines"
LOST = "connection to .* was lost"
HEIGHTS = np.full((62, 18), 0.08)


async def reconnect(at):
    await at.device.close()
    at.emulator.reset()
    return await at.device.connect()


@pytest.mark.parametrize("name", SCANNERS[:2])
@pytest.mark.parametrize(("fault", "cause"), [("unplug", LOST), ("garble", "garbage")])
async def test_a_scanner_fails_and_returns(name, fault, cause, tmp_path):
    async with trial(name, tmp_path) as at:
        getattr(at.emulator, fault)()
        with pytest.raises(DeviceFault, match=cause):
            await collect(at.device, 5)
        await reconnect(at)
        assert np.abs((await at.device.read()).values).max() < 5


@pytest.mark.parametrize("name", SCANNERS)
async def test_damaged_and_lost_frames_leave_gaps_and_shift_nothing(name, tmp_path):
    async with trial(name, tmp_path, rate_hz=100) as at:
        at.tunnel.pressures = lambda time, channels: np.tile(time[:, None] - at.emulator.started, channels)
        await collect(at.device, 0.1)  # what was already on its way
        blocks = []
        for inject in (at.emulator.cut, lambda: at.emulator.lose(20), lambda: None):
            blocks.append(await collect(at.device, 0.05))
            inject()
    found = Pressures.join(blocks)
    assert np.diff(found.time).max() > 0.2
    assert np.ptp(found.values, axis=1).max() == 0  # each channel holds the time at which it was sampled
    assert np.ptp(found.values[:, 0] - found.time) < (1e-4 if name == "scanivalve" else 0.015)


async def test_a_frozen_scanner_is_not_given_new_times(tmp_path):
    async with trial("scanivalve", tmp_path) as at:
        at.emulator.freeze()
        blocks = [await at.device.read() for _ in range(3)]
    assert set(blocks[2].time) == {blocks[1].time[-1]}


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("scanivalve", {"rate_hz": 2000}, "refuses SET RATE 2000: ERROR"),
        ("serial-frames", {"channels": 5}, "has 5 channels, and the rig uses channel 7"),
    ],
)
async def test_a_scanner_that_cannot_serve_the_rig_says_why(name, changes, cause, tmp_path):
    with pytest.raises(DeviceFault, match=cause):
        async with trial(name, tmp_path, **changes):
            pass


@pytest.mark.parametrize(
    ("name", "fault", "cause"),
    [
        ("robot", "protective_stop", "protective stop"),
        ("robot", "emergency_stop", "emergency stop"),
        ("robot", "garble", "garbage"),
        ("robot", "cut", "garbage"),
        ("traverse-rtu", "alarm", "axis y has an alarm: over-current"),
        ("traverse-rtu", "emergency_stop", "emergency stop"),
        ("traverse-rtu", "cut", "no sound answer"),
    ],
)
async def test_a_mover_that_fails_in_mid_move_stops_unasked(name, fault, cause, tmp_path):
    async with trial(name, tmp_path, **({} if name == "robot" else {"timeout_s": 0.3})) as at:
        async with under_way(at) as (move, reader):
            getattr(at.emulator, fault)()
            assert cause in await reader
            with pytest.raises(DeviceFault, match=cause):
                await move
            await standstill(at.tunnel)
        await reconnect(at)
        with pytest.raises(Refused, match="not armed"):
            await at.device.move(true_place(at.tunnel), 0.1, 1)
        async with armed(at.device):
            target = true_place(at.tunnel) + np.array([0, 0, 0.002])
            await at.device.move(target, 0.1, 1)
        assert true_place(at.tunnel) == pytest.approx(target, abs=3e-4)


@pytest.mark.parametrize("name", ["robot", "traverse-rtu"])
@pytest.mark.parametrize("how", ["close", "cancel"])
async def test_closing_a_mover_or_cancelling_its_move_stops_it(name, how, tmp_path):
    async with trial(name, tmp_path) as at, under_way(at) as (move, _):
        if how == "close":
            await at.device.close()
        else:
            move.cancel()
        await standstill(at.tunnel)
        assert getattr(at.emulator, "safety_mode", 1) == 1  # and not by the watchdog


async def test_the_watchdog_stops_a_robot_that_has_lost_its_host(tmp_path):
    async with trial("robot", tmp_path) as at:
        async with under_way(at) as (_, reader):
            at.emulator.drop()
            assert "was lost" in await reader
        await standstill(at.tunnel)
        await at.device.close()
        with pytest.raises(DeviceFault, match="protective stop"):
            await at.device.connect()
        await reconnect(at)
        assert not at.emulator.playing


async def test_a_stalled_loop_neither_overshoots_nor_feeds_the_watchdog(tmp_path):
    async with trial("robot", tmp_path) as at:
        start = true_place(at.tunnel)
        async with under_way(at, way=(0, 0.025, 0)) as (_, reader):
            time.sleep(1.05)  # noqa: ASYNC251
            assert "protective stop" in await reader
        assert true_place(at.tunnel) - start == pytest.approx([0, 0.025, 0], abs=5e-4)


async def test_a_robot_is_not_steered_by_a_frozen_pose(tmp_path):
    async with trial("robot", tmp_path) as at, under_way(at) as (move, _):
        at.emulator.freeze()
        await standstill(at.tunnel)
        assert not move.done()


async def test_a_tool_centre_point_on_the_pendant_changes_nothing(tmp_path):
    async with trial("robot", tmp_path) as at:
        at.emulator.tool = np.array([0.05, -0.1, 0.2, 0.3, 1.0, -0.5])
        async with armed(at.device) as (blocks, _):
            target = true_place(at.tunnel) + 0.003
            await at.device.move(target, 0.1, 1)
        assert true_place(at.tunnel) == pytest.approx(target, abs=3e-4)
        assert blocks[-1].position[-1] == pytest.approx(target, abs=3e-4)
        assert abs(blocks[-1].orientation[-1] @ at.tunnel.orientation) == pytest.approx(1)


@pytest.mark.parametrize("name", ["traverse-rtu", "traverse-tcp"])
async def test_a_traverse_that_was_cut_off_is_stopped_when_it_returns(name, tmp_path):
    async with trial(name, tmp_path, timeout_s=0.3) as at:
        async with under_way(at) as (_, reader):
            at.emulator.unplug()
            assert "was lost" in await reader
        assert true_speed(at.tunnel) > 0.03  # its drives have no watchdog
        await reconnect(at)
        await standstill(at.tunnel)


@pytest.mark.parametrize("name", ["traverse-rtu", "traverse-tcp"])
async def test_a_late_reply_is_not_taken_for_the_next_one(name, tmp_path):
    async with trial(name, tmp_path, timeout_s=0.3) as at:
        at.emulator.delay_reply(0.35)
        assert "no sound answer within 0.3 s" in await fault_of(at.device)
        await reconnect(at)
        assert (await collect(at.device, 0.05)).position == pytest.approx(0)


async def test_a_stop_overtakes_a_move_that_is_still_in_the_queue(tmp_path):
    async with trial("traverse-rtu", tmp_path) as at, armed(at.device):
        for turns in (1, 2, 4, 8):
            async with running(at.device.move(np.array([0, 0.2, 0.3]), 0.1, 1)):
                for _ in range(turns):
                    await asyncio.sleep(0.0003)
                await at.device.stop()
                await standstill(at.tunnel)
                await asyncio.sleep(0.02)
                assert true_speed(at.tunnel) == 0


@pytest.mark.parametrize("encoders", [True, False])
async def test_homing_and_what_an_alarm_does_to_it(encoders, tmp_path):
    async with trial("traverse-rtu", tmp_path, encoders=encoders, park_m=[0.15, -0.195, 0.004]) as at:
        assert not at.device.homed
        with pytest.raises(Refused, match="not homed"):
            await at.device.move(np.zeros(3), 0.1, 1)
        async with armed(at.device) as (_, reader):
            assert at.device.homed and true_place(at.tunnel) == pytest.approx(0, abs=1e-9)
            with pytest.raises(Refused, match="no axis along its x"):
                await at.device.move(np.array([0.01, 0, 0]), 0.1, 1)
            at.emulator.alarm()
            await reader
        await at.device.close()
        assert "over-current, which arming clears" in await at.device.connect()
        assert at.device.homed == encoders
        async with armed(at.device) as (blocks, _):
            await at.device.move(np.array([0, 0.002, 0]), 0.1, 1)
            await at.device.home(0.1, here=True)
            assert blocks[-1].position[-1] == pytest.approx(0)
            assert true_place(at.tunnel) == pytest.approx([0, 0.002, 0])


async def test_without_encoders_the_position_is_trusted_only_while_power_is_seen(tmp_path):
    async with trial("traverse-rtu", tmp_path, encoders=False) as at:
        async with armed(at.device):
            assert at.device.homed
        await reconnect(at)
        assert not at.device.homed
        async with armed(at.device) as (_, reader):
            at.emulator.emergency_stop()
            assert "not enabled" in await reader
        assert not at.device.homed


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("alarm", "drive 2 has tripped"), ("emergency_stop", "drive 1 has an emergency stop")],
)
async def test_fans_that_fail_all_stop_and_do_not_restart_by_themselves(fault, cause, tmp_path):
    async with trial("abb", tmp_path) as at:
        await at.device.set_speed(12)
        getattr(at.emulator, fault)()
        assert cause in await fault_of(at.device)
        await reconnect(at)
        assert not any(drive.running for drive in at.emulator.drives)
        await at.device.set_speed(12)
        assert all(drive.running for drive in at.emulator.drives)


async def test_fans_that_others_started_are_left_alone(tmp_path):
    async with trial("abb", tmp_path) as at:
        for word in (0x0476, 0x047F):
            at.emulator.drives[0].write(0, [word])
        await reconnect(at)
        assert at.emulator.drives[0].running


async def test_a_jammed_element_is_named(tmp_path):
    async with trial("terrain-modbus", tmp_path) as at:
        at.emulator.jam(40, 2)
        with pytest.raises(DeviceFault, match=r"row 41, column 3 is -80\.0 mm from its target"):
            await at.device.set("one", HEIGHTS, 0 * HEIGHTS)


@pytest.mark.parametrize(
    ("fault", "cause"), [("alarm", "alarm 1"), ("drop", LOST), ("garble", "no sound answer")]
)
async def test_terrain_that_fails_in_mid_move_is_at_rest_when_it_returns(fault, cause, tmp_path):
    async with trial("terrain-modbus", tmp_path, timeout_s=0.2) as at:
        at.emulator.move_time = 60
        async with running(at.device.set("one", HEIGHTS, 0 * HEIGHTS)) as setting:
            await until(lambda: at.emulator.moving)
            getattr(at.emulator, fault)()
            with pytest.raises(DeviceFault, match=cause):
                await setting
        await reconnect(at)
        assert not at.emulator.moving
