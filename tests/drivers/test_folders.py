import asyncio
import json

import numpy as np
import pytest

from smartair.campaign.record import Record
from smartair.errors import BadInput, DeviceFault
from smartair.files.records import encode_th
from smartair.rig.roles import Request, Wanted
from tests.drivers.helpers import device_of, running, trial, until
from tests.drivers.rigs import example_rig


def th(speed):
    return encode_th(Record(np.full(64, float(speed)), rate=100))


def wanting(*patterns, patience=0.05):
    return Request("e1", tuple(Wanted(pattern, 0, 0.18) for pattern in patterns), 30, patience)


@pytest.fixture
def records(tmp_path):
    (tmp_path / "in").mkdir()
    rig = example_rig("operator-campaign", tmp_path, records={"folder": "in", "settle_s": 0.01})
    return device_of(rig, "records")[0]


async def test_the_request_file(records):
    await records.request(wanting("e1_*.thA"))
    assert [file.name for file in records.folder.iterdir()] == ["request.json"]
    order = json.loads((records.folder / "request.json").read_text())
    assert order.pop("id")
    files = [{"pattern": "e1_*.thA", "probe": 1, "height_mm": 180}]
    assert order == {"experiment": "e1", "seconds": 30, "files": files}


async def test_a_file_is_taken_only_when_complete(records):
    (records.folder / "old[1].thA").write_bytes(th(1))
    await records.request(request := wanting("*[1].tha", patience=10))
    (records.folder / "NEW[1].thA").write_bytes(th(2)[:500])
    async with running(records.collect(request)) as collecting:
        await asyncio.sleep(0.08)
        assert not collecting.done()
        (records.folder / "NEW[1].thA").write_bytes(th(2))
        assert await collecting == [("NEW[1].thA", th(2))]


@pytest.mark.parametrize(
    ("patterns", "files", "cause"),
    [
        (["a*"], {}, r"a\* is missing"),
        (["*.json"], {}, "is missing"),
        (["old*"], {}, "old.thA is stale"),
        (["a*"], {"a.thA": th(2)[:100]}, "a.thA is unfinished"),
        (["a*"], {"a1.thA": th(2), "a2.thA": th(3)}, "a1.thA and a2.thA are duplicates"),
        (["a*", "*1.thA"], {"a1.thA": th(2)}, "two patterns match it"),
        (["a*", "b*"], {"a.thA": th(2), "b.thA": th(2)}, "b.thA is a duplicate: it is a copy of a.thA"),
        (["a*"], {"a.thA": th(1)}, "a.thA is stale: it is a copy of old.thA"),
    ],
    ids=range(8),
)
async def test_a_wrong_file_fails_the_request(records, patterns, files, cause):
    await records.request(first := wanting("old*", patience=10))
    (records.folder / "old.thA").write_bytes(th(1))
    await records.collect(first)
    await records.request(request := wanting(*patterns))
    for name, content in files.items():
        (records.folder / name).write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        await records.collect(request)


async def test_patterns_match_only_files_in_the_folder(records, tmp_path):
    for pattern in ("../*.thA", "/*", "sub/*", "..\\x"):
        with pytest.raises(BadInput, match="plain name"):
            await records.request(wanting(pattern))
    await records.request(request := wanting("*.thA"))
    (tmp_path / "outside.thA").write_bytes(th(1))
    (records.folder / "link.thA").symlink_to(tmp_path / "outside.thA")
    (records.folder / "sub.thA").mkdir()
    with pytest.raises(BadInput, match="missing"):
        await records.collect(request)


async def test_a_lost_folder_is_a_fault_and_may_return(tmp_path):
    async with trial("records-folder", tmp_path) as at:
        await at.device.request(request := wanting("a.thA", patience=10))
        at.emulator.unplug()
        with pytest.raises(DeviceFault, match="cannot use the folder"):
            await at.device.collect(request)
        at.emulator.plug()
        await at.device.connect()
        at.tunnel.set_fans(0, 30)
        assert [name for name, _ in await at.device.collect(request)] == ["a.thA"]


async def test_the_terrain_files_layout(tmp_path):
    heights = np.array([[1, 2, 3], [4, 5, 6.5]]) / 1000
    layout = {"separator": ";", "downstream_first": True, "mirror_columns": True, "line_per_column": True}
    for keys, text in (
        ({}, "1.00,2.00,3.00\n4.00,5.00,6.50\n"),
        (layout, "6.50;3.00\n5.00;2.00\n4.00;1.00\n"),
    ):
        async with trial("terrain-file", tmp_path, rows=2, columns=3, **keys) as at:
            await at.device.set("e1", heights, np.full((2, 3), np.pi / 2))
            await until(lambda: at.tunnel.heights is not None)
            assert at.tunnel.heights == pytest.approx(heights)
            assert (at.device.folder / "e1.csv").read_text() == text
            assert (at.device.folder / "e1.rotations.csv").read_text().count("90.00") == 6
            assert len(list(at.device.folder.iterdir())) == 2
            with pytest.raises(BadInput, match="plain name"):
                await at.device.set("../e1", heights, heights)
