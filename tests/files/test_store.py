import sqlite3

import numpy as np
import pytest

from smartair.blocks import Poses, Pressures
from smartair.errors import BadInput, NotFound
from smartair.files.store import FILE, FORMAT, Store, list_runs, run_folder
from smartair.settings import Document


def new_run(data, name="Wake #1"):
    job = Document("job.toml", "kind = 'survey'", {"a.bin": b"\0\1"})
    return data / Store.create(data, {"kind": "survey", "name": name, "state": "queued"}, {"job": job})


def test_what_is_written_comes_back_unchanged(tmp_path):
    folder, time = new_run(tmp_path), 1.7e9 + np.arange(50) / 1000
    pressures = Pressures(time, time + 1, np.random.default_rng(0).random((50, 8), np.float32))
    poses = Poses(time, time, np.ones((50, 3)), np.ones((50, 4)))
    with Store(folder, write=True) as writer, Store(folder) as reader:
        for row in range(50):
            writer.add_blocks(7, [pressures[row : row + 1], poses[row : row + 1]])
        back = Pressures.join([block for block in reader.blocks(7) if isinstance(block, Pressures)])
        assert reader.document("job").files == {"a.bin": b"\0\1"}
    assert back.values.dtype == np.float32
    np.testing.assert_equal(vars(back), vars(pressures))


def test_writes_together_are_all_kept_or_none(tmp_path):
    with Store(new_run(tmp_path), write=True) as store:
        with pytest.raises(ZeroDivisionError), store.together():
            store.add("experiment", {"number": 1})
            store.add_files("experiment 1", {"record": bytes(1 // 0)})
        assert store.entries("experiment") == {}


def test_ids_count_up_and_a_number_names_a_run(tmp_path):
    folders = [new_run(tmp_path, name) for name in ("Wake #1", "", "Wake #1")]
    assert [run["id"] for run in list_runs(tmp_path)] == ["0001-wake-1", "0002-survey", "0003-wake-1"]
    assert run_folder(tmp_path, "2") == run_folder(tmp_path, "0002-survey") == folders[1]
    with pytest.raises(NotFound):
        run_folder(tmp_path, "4")


def test_a_newer_format_and_a_damaged_run_are_refused_by_name(tmp_path):
    newer, damaged = new_run(tmp_path), new_run(tmp_path)
    database = sqlite3.connect(newer / FILE)
    database.execute(f"PRAGMA user_version = {FORMAT + 1}")
    database.close()
    (damaged / FILE).write_bytes(b"not a database" * 99)
    with pytest.raises(BadInput, match=f"{newer.name} has format {FORMAT + 1}"):
        Store(newer, write=True)
    with pytest.raises(BadInput, match=damaged.name):
        Store(damaged)
    assert [run["state"] for run in list_runs(tmp_path)] == ["unreadable"] * 2
