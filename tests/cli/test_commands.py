"""The command line, as people type it."""

import json
import sys

import numpy as np
import pytest
import xarray

from smartair.cli.main import main
from smartair.cli.options import EXAMPLES
from smartair.daemon.works import examine
from smartair.files.rigs import LoadedRig
from smartair.settings import Document
from tests.daemon.labs import rig_text
from tests.drivers.rigs import example_rig


@pytest.fixture
def smartair(monkeypatch, capsys, tmp_path):
    """Runs a command, and gives what it printed. A failure must be expected, and gives its message."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SMARTAIR_ENDPOINT", "ipc://nobody")

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["smartair", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        out = capsys.readouterr().out
        assert bool(ended.value.code) == fails, (ended.value.code, out)
        if "--json" in arguments:
            return json.loads(out)
        return ended.value.code if isinstance(ended.value.code, str) else out

    return run


def test_a_survey_from_the_command_line(smartair, lab, monkeypatch):
    assert "no daemon is running" in smartair("status", fails=True)
    assert smartair("stop", "--json", fails=True)["error"]["code"] == "unreachable"
    lab.start(simulation={"lag_s": 0.1})
    monkeypatch.setenv("SMARTAIR_ENDPOINT", lab.endpoint)
    assert smartair("jog", "--step-m", 0, -0.01, 0, "--json")["position_m"] == pytest.approx(
        [0, -0.01, 0.45], abs=1e-3
    )
    (lab.folder / "tare.json").write_text(json.dumps(smartair("tare", "--json")))

    run_id = smartair("submit", lab.job(time_limit_s=600, accuracy_percent=0, confirm_fans=True), "--json")[
        "run"
    ]
    lab.run_when(lambda run: run["gate"])
    assert "smartair confirm" in smartair("status")
    smartair("confirm", "--by", "the operator")
    lab.measuring(1)
    assert "paus" in smartair("pause")
    smartair("resume")
    lab.measuring(20)
    assert "SIMULATED" in smartair("stop")
    lab.ended(run_id)
    assert f"{run_id} " in smartair("runs")

    original = (lab.data / run_id / "field.nc").read_bytes()
    live = xarray.load_dataset(lab.data / run_id / "field.nc")
    same = xarray.load_dataset(smartair("reprocess", 1, "--json")["field"])
    assert same.attrs["samples"] == live.attrs["samples"]
    np.testing.assert_allclose(same["u"], live["u"], atol=1e-6)
    for option in ("--lag-s", 0.1), ("--tare", "tare.json"):
        other = xarray.load_dataset(smartair("reprocess", run_id, *option, "--json")["field"])
        assert not other["v"].equals(live["v"])
    five_holes = EXAMPLES / "five-hole-example.csv"
    assert "5 holes" in smartair("reprocess", run_id, "--calibration", five_holes, fails=True)
    assert "exists" in smartair("reprocess", run_id, "--out", lab.data / run_id / "field.nc", fails=True)
    assert (lab.data / run_id / "field.nc").read_bytes() == original
    assert smartair("submit", lab.job(time_limit_s=1), "--wait", "--json")["state"] == "finished"
    lab.shut_down()  # while its log is still captured


def test_init_writes_files_that_check_and_overwrites_nothing(smartair, tmp_path):
    smartair("init", "lab")
    assert "exists" in smartair("init", "lab", fails=True)
    assert "[scanner] port: missing" in smartair("check", "lab/rig.toml", fails=True)
    rig = tmp_path / "lab" / "rig.toml"
    for name in "scanner", "traverse":
        rig.write_text(rig.read_text().replace('# port = "/dev/serial/by-id/..."', f'port = "{name}"', 1))
    assert "is an example" in smartair("check", rig, "lab/wake-plane.toml", fails=True)
    rig.write_text(rig.read_text().replace("# [simulation]", "[simulation]"))
    checked = smartair("check", rig, "lab/wake-plane.toml", "lab/grid-survey.toml", "--no-devices", "--json")
    assert checked["jobs"]["wake-plane.toml"]["estimated_s"] > 300
    calibration = checked["calibrations"]["five-hole-example.csv"]
    assert (calibration["holes"], round(calibration["cone_deg"])) == (5, 40)
    assert calibration["held_out"]["angle_deg"] < 0.1


def test_check_reports_every_unreachable_device_at_once(smartair, tmp_path):
    example_rig("robot", tmp_path)
    devices = smartair("check", "rig.toml", "--json", fails=True)["devices"]
    assert {role for role, device in devices.items() if "fault" in device} == {"scanner", "mover", "fans"}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            {"probe": {"channels": [1, 2, 3, 4, 5]}},
            "probe.channels: 5 are given, but the calibration has 7 holes",
        ),
        ({"probe": {"channels": [1, 2, 3, 4, 5, 6, 8]}}, "channel 8 is used twice"),
        ({"probe": {"calibration": "absent.csv"}}, "probe.calibration: cannot read"),
        ({"mover": {"max_speed_m_s": 250}}, "mover.max_speed_m_s: should be less than or equal to 5"),
        ({"mover": {"rate": 250}}, "[mover] rate: unknown key (did you mean rate_hz?)"),
        ({"mover": {"driver": "simulated-fans"}}, "belongs under [fans]"),
        ({"mover": {"driver": "kuka"}}, "mover.driver: there is no 'kuka'"),
        ({"keep_out": [{"shape": "ball"}]}, "keep_out[1].shape: should be one of 'box', 'cylinder', 'stl'"),
        ({"mover": {"park_m": [0, 0, 9]}}, "mover: park_m is outside"),
        ({"mover": {"upper_m": [600, 500, 600]}}, "are they in metres?"),
        ({"keep_out": [{"shape": "box", "lower_m": [99, -9, 99], "upper_m": [200, 9, 260]}]}, "in metres?"),
        ({"walls": {"lower_m": [-900, -400, -100], "upper_m": [900, 400, 700]}}, "walls: they are over"),
        ({"probe": {"body": [{"start_m": [0, 0, 0], "end_m": [0.1, 0, 0], "radius_m": 3}]}}, "in metres?"),
        ({"scalars": {"cp": {"channel": 9}}}, "scalars: the field already uses the name 'cp'"),
        ({"air": {"pressure_pa": 1013}}, "air.pressure_pa"),
        ({"simulation": None}, "needs a [simulation] table"),
        ({"fans": {"driver": "abb"}}, "only simulated devices can run fast"),
    ],
)
def test_a_bad_rig_gets_one_message_that_names_the_field(smartair, tmp_path, changes, words):
    (tmp_path / "rig.toml").write_text(rig_text(**changes))
    assert words in smartair("check", "rig.toml", fails=True)


def test_every_example_loads(tmp_path):
    documents = [Document.read(path) for path in EXAMPLES.rglob("*.toml")]
    rigs = {each.source: LoadedRig(each) for each in documents if "kind" not in each.table()}
    for job in (each for each in documents if "kind" in each.table()):
        assert examine(job, rigs["simulated-rig.toml"], tmp_path)["estimated_s"] > 0


def test_the_demo_surveys_a_flow_for_exactly_the_time_given(smartair, tmp_path):
    from benchmarks.flows import built_in

    built_in().isel(x=[6]).to_netcdf("plane.nc", engine="h5netcdf")
    probe = EXAMPLES / "simulated-probe.csv"
    result = smartair(
        "demo", "--flow", "plane.nc", "--calibration", probe, "--seconds", 12, "--out", "out", "--json"
    )
    assert (result["simulated"], result["tunnel_seconds"]) == (True, pytest.approx(12))
    assert result["rms_error_against_the_truth"]["velocity_over_reference_speed"] < 0.03
    assert xarray.load_dataset(tmp_path / "out" / "field.nc").attrs["simulated"] == 1
    assert "SIMULATED" in (tmp_path / "out" / "report.html").read_text().upper()
    assert "exists" in smartair("demo", "--out", "out", fails=True)
