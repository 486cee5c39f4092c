"""The examples in the pages on exports, viewing and methods run as they are printed."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from smartair.files.tables import to_csv
from smartair.sim.probe import ModelProbe
from tests.cli.test_commands import smartair  # noqa: F401
from tests.test_docs import blocks, commands, page
from tests.test_stored_runs import STORED


def commands_of(name, verb):
    found = [command for command in commands(page(name)) if command[0] == verb]
    assert found
    return found


def test_the_examples_of_export_and_report_run(smartair):  # noqa: F811
    for name, kind in {
        "0003-wake": "0001-survey",
        "0004-a": "0002-campaign",
        "0012-b": "0001-survey",
    }.items():
        shutil.copytree(STORED / "format-1" / kind, Path("runs", name))
    shutil.copy("runs/0003-wake/field.nc", "runs/0003-wake/field-2.nc")
    for command in commands_of("exports.md", "export"):
        assert Path(smartair(*command, "--json")["file"]).is_file()
    for command in commands_of("viewing.md", "report"):
        assert Path(smartair(*command, "--json")["report"]).is_file()


def test_the_examples_of_fit_run(smartair):  # noqa: F811
    y, z = np.random.default_rng(0).uniform(0, 0.05, (2, 30))
    strip = {"x": 0 * y, "y": y, "z": z / 5, "u": 10 + y, "v": -z, "w": y}
    Path("traverse.csv").write_text(to_csv(strip))
    Path("piv.csv").write_text(to_csv(strip | {"T": 20 + z}))
    np.savetxt("vortex.dat", np.column_stack(list(strip.values())))
    for command in commands_of("exports.md", "fit"):
        assert smartair(*command, "--json")["rows_used"] == len(y)


def test_the_examples_of_the_probe_run(smartair):  # noqa: F811
    probe = ModelProbe(5)
    Path("probe.pcf").write_text(probe.calibration_table(30))
    holes = probe.pressures(np.array([[10.0, 1, -2]] * 3), np.zeros(3), 1.19)
    Path("log.csv").write_text(to_csv({f"p{number}": column for number, column in enumerate(holes.T, 1)}))
    for command in commands_of("methods/probe.md", "reduce"):
        assert smartair(*command, "--json")["mean_velocity_m_s"] == pytest.approx([10, 1, -2], abs=0.02)
    exec(blocks(page("methods/probe.md"), "python")[0], names := {})
    assert names["flow"].valid.all()


def test_the_guards_example_goes_round_the_post():
    exec(blocks(page("methods/guard.md"), "python")[0], names := {})
    assert len(names["legs"]) > 1


def test_comtrees_example_starts_with_one_cell():
    exec(blocks(page("methods/comtree.md"), "python")[0], names := {})
    assert len(names["cells"]) == 1
