"""One suite per role, for the simulated device and for each driver with its emulator."""

import asyncio

import numpy as np
import pytest

from smartair.blocks import Poses
from smartair.errors import DeviceFault
from smartair.files.records import parse_record
from smartair.rig.roles import Request, Wanted
from smartair.sim.boundary_layer import BoundaryLayer
from tests.drivers import helpers
from tests.drivers.contracts import check_scanner
from tests.drivers.helpers import (
    armed,
    named,
    now,
    standstill,
    trial,
    true_place,
    true_speed,
    under_way,
    until,
)
from tests.drivers.rigs import FULL_WIND_RPM, example_rig


def blow(tunnel):
    tunnel.set_fans(now() - 1, FULL_WIND_RPM)


@pytest.mark.parametrize("name", named("scanner"))
async def test_scanner(name, tmp_path):
    async with trial(name, tmp_path) as at:
        still = await check_scanner(at.device, channels=7)
        assert np.abs(still.values).max() < 5
        blow(at.tunnel)
        windy = (await helpers.collect(at.device, 0.2)).values[-10:, :7].mean(0)
        truth = at.tunnel.pressures(now() + np.arange(100) / 100)[:, :7].mean(0)
        assert truth.max() > 200
        assert windy == pytest.approx(truth, abs=15)


@pytest.mark.parametrize("name", named("mover"))
async def test_mover_goes_straight_from_rest_to_rest(name, tmp_path):
    async with trial(name, tmp_path) as at, armed(at.device) as (blocks, _):
        start, began = true_place(at.tunnel), now()
        way = np.array([0 if name == "traverse-rtu" else -0.007, 0.04, 0.013])
        await at.device.move(start + way, 0.1, 1)
        assert blocks[-1].position[-1] == pytest.approx(start + way, abs=3e-4)
        assert true_speed(at.tunnel) < 0.003
        path, velocity = at.tunnel.path(np.linspace(began, now(), 200))
        assert 0.05 < np.linalg.norm(velocity, axis=1).max() < 0.103
        poses = Poses.join(blocks)
        for places in (path, poses.position):
            assert np.linalg.norm(np.cross(places - start, way / np.linalg.norm(way)), axis=1).max() < 0.0025
        assert (np.diff(poses.time) > 0).all()
        assert np.abs(poses.orientation @ at.tunnel.orientation) == pytest.approx(1)
        await at.device.move(start + way, 0.1, 1)  # being there already
        assert true_place(at.tunnel) == pytest.approx(start + way, abs=3e-4)


@pytest.mark.parametrize("name", named("mover"))
async def test_mover_stops_and_a_reconnect_moves_nothing(name, tmp_path):
    async with trial(name, tmp_path) as at:
        async with under_way(at) as (move, _):
            await at.device.stop()
            await standstill(at.tunnel)
            await asyncio.sleep(0.1)
            assert not move.done()
        place = true_place(at.tunnel)
        await at.device.close()
        await at.device.connect()
        async with armed(at.device) as (blocks, _):
            await asyncio.sleep(0.1)
            assert true_place(at.tunnel) == pytest.approx(place, abs=1e-6)
            assert blocks[-1].position[-1] == pytest.approx(place, abs=2e-4)


@pytest.mark.parametrize("name", named("fans"))
async def test_fans(name, tmp_path):
    async with trial(name, tmp_path) as at:
        assert set(await at.device.read()) == {0}
        for rpm in (12, 18, 0, 6):
            await at.device.set_speed(rpm)
            await until(lambda: at.tunnel.fan_speed(now()) == pytest.approx(rpm, abs=1e-6))  # noqa: B023
            assert np.array(await at.device.read()) == pytest.approx(rpm, abs=0.1)


@pytest.mark.parametrize("name", named("terrain"))
async def test_terrain(name, tmp_path):
    random = np.random.default_rng(0)
    heights, rotations = random.uniform(0, 0.16, (62, 18)), random.uniform(-np.pi, np.pi, (62, 18))
    async with trial(name, tmp_path) as at:
        await at.device.set("experiment-1", heights, rotations)
        if at.device.by_operator:
            assert await at.device.read() is None
            await until(lambda: at.tunnel.heights is not None)
        else:
            found = await at.device.read()
            assert found[0] == pytest.approx(heights, abs=1e-5)
            assert found[1] == pytest.approx(rotations, abs=1e-3)
        assert at.tunnel.heights == pytest.approx(heights, abs=1e-5)


@pytest.mark.parametrize("name", named("records"))
async def test_records(name, tmp_path):
    files = Wanted("run_500*.th?", 0, 0.5), Wanted("run_100*.thA", 0, 0.1), Wanted("RUN_100*.thB", 1, 0.1)
    request = Request("run", files, seconds=0.1, patience=10)
    async with trial(name, tmp_path) as at:
        blow(at.tunnel)
        at.tunnel.heights = np.full((62, 18), 0.08)
        rounds = []
        for _ in range(2):  # the second overwrites the first
            await at.device.request(request)
            rounds.append(await at.device.collect(request))
    assert [name[:7].lower() for name, _ in rounds[0]] == ["run_500", "run_100", "run_100"]
    assert len({content for found in rounds for _, content in found}) == 6
    records = [parse_record(content, name) for name, content in rounds[1]]
    assert [record.duration for record in records] == [0.1] * 3
    truth = BoundaryLayer().mean_speed(np.full(62, 0.08), [0.5])[0]
    assert records[0].u.mean() == pytest.approx(truth, rel=0.4)


@pytest.mark.parametrize("name", [name for name in helpers.DEVICES if not name.startswith("simulated")])
async def test_an_absent_device_is_named_by_its_address(name, tmp_path):
    role, rig, table = helpers.DEVICES[name]
    device, _ = helpers.device_of(example_rig(rig, tmp_path, **{role: table}), role)
    await device.close()
    with pytest.raises(DeviceFault, match=device.claims[0]):
        await device.connect()
    await device.close()
