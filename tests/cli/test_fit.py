import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from smartair.cli.fit import fit
from smartair.errors import BadInput, Refused
from smartair.files.fields import load_field
from tests.files.readers import READERS


def swirl(y, z):
    """Turns about +x, where its vorticity at the origin is 2 /s."""
    fade = np.exp(-(y**2) - z**2)
    return {"u": 10 - fade, "v": -z * fade, "w": y * fade}


Y, Z = np.random.default_rng(0).uniform(-1, 1, (2, 80))
PLANE = pd.DataFrame({"x": 0.3, "y": Y, "z": Z} | swirl(Y, Z))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(table, header=True, **options):
        table.to_csv("table.csv", index=False, header=header)
        fit(Path("table.csv"), as_json=True, **{"spacing_m": 0.1, "force": True} | options)
        result = json.loads(capsys.readouterr().out)
        return result, load_field(Path(result["field"])) if result["field"].endswith(".nc") else None

    return run


def test_point_means_give_one_field_whatever_their_order_units_and_handedness(run):
    result, field = run(PLANE)
    assert (result["fitted_as"], result["grid"][0], field.attrs["simulated"]) == ("point means", 1, 0)
    for name, truth in swirl(field.y, field.z).items():
        assert abs(field[name] - truth).where(field.measured).max() < 0.02
    assert field.vorticity_x.sel(y=0, z=0, method="nearest").item() == pytest.approx(2, abs=0.1)
    mirrored = PLANE.assign(y=-100 * Y, v=-PLANE.v / 4)[::-1]
    _, again = run(mirrored, header=False, columns=["x=1,y=-2:cm,z=3,u=4,v=-4*5,w=6"])
    assert abs(again.vorticity_x.values - field.vorticity_x.values).max() < 0.01


def test_blank_rows_are_counted_and_a_gap_is_marked_as_not_measured(run):
    z = np.r_[np.linspace(0, 0.3, 31), np.linspace(0.7, 1, 31)]
    table = pd.DataFrame({"z": z, "T [°C]": 20 + np.sin(3 * z)})
    table.iloc[10, 1] = table.iloc[12, 0] = np.nan
    result, _ = run(table, out=Path("line.vtr"), spacing_m=0.05)
    assert (result["rows_used"], result["rows_with_missing_values"], result["grid"]) == (60, 2, [1, 1, 21])
    found, units, _ = READERS[".vtr"](Path("line.vtr"))
    assert found["temperature"] == pytest.approx(20 + np.sin(3 * found["z"]), abs=0.05)
    assert found["measured"][[1, 10, 19]].tolist() == [1, 0, 1]
    assert found["temperature_error"][10] > 3 * found["temperature_error"][1]
    assert units["temperature_error"] == "°C"


def test_mixed_units_and_a_mirrored_axis_are_remarked_on(run):
    assert "y varies so little" in run(PLANE.assign(z=1000 * Z), spacing_m=100)[0]["notes"][-1]
    uniform = PLANE.assign(v=np.sin(999 * Y), w=np.sin(999 * Z))
    assert "incompressible" not in run(uniform, planar_flow=True)[0]["notes"][-1]
    eddy = PLANE.drop(columns="u")
    assert "incompressible" not in run(eddy, planar_flow=True)[0]["notes"][-1]
    assert "incompressible" in run(eddy.assign(v=-eddy.v), planar_flow=True)[0]["notes"][-1]


def test_a_flow_that_expands_is_fitted_as_it_is_and_remarked_on(run):
    x, y, z = np.random.default_rng(1).random((3, 100))
    nozzle = {"u": 150 + 60 * x**2, "v": -10 * x * y, "w": -10 * x * z}
    result, field = run(pd.DataFrame({"x": x, "y": y, "z": z} | nozzle), spacing_m=0.25)
    assert abs(field.u - 150 - 60 * field.x**2).median() < 0.2
    assert "far from incompressible" in result["notes"][-1]


def test_a_box_of_pressures_alone(run):
    x, y, z = np.random.default_rng(1).random((3, 60))
    _, field = run(pd.DataFrame({"x": x, "y": y, "z": z, "p [kPa]": x + y * z}), spacing_m=0.25)
    assert abs(field.p / 1000 - field.x - field.y * field.z).median() < 0.02
    assert "u" not in field


def test_a_moving_probes_log_gives_the_mean_and_its_fluctuation(run):
    time = np.arange(8000) / 500
    x = abs(time / 4 % 2 - 1)
    u = 10 + np.sin(4 * x) + np.random.default_rng(2).normal(0, 0.5, len(x))
    result, field = run(pd.DataFrame({"time": 1.7e9 + time, "x": x, "u": u}), spacing_m=0.02)
    missed = field.u - 10 - np.sin(4 * field.x)
    assert result["fitted_as"] == "a moving probe's log"
    assert missed.std() < 0.04
    assert (abs(missed) < 3 * field.u_error).mean() > 0.9
    assert field.u_rms.mean() == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize(
    ("table", "options", "error", "message"),
    [
        (PLANE, {"out": Path("field.png")}, BadInput, "must end in"),
        (PLANE, {"out": Path("table.csv")}, Refused, "is the input"),
        (PLANE, {"spacing_m": 1e-5}, BadInput, "--spacing-m.*the limit"),
        (PLANE, {"spacing_m": 5}, BadInput, "is 5 in metres"),
        (PLANE, {"spacing_m": 0}, BadInput, "--spacing-m.*positive"),
        (PLANE.assign(x=Y * Z), {"planar_flow": True}, BadInput, "--planar-flow"),
        (PLANE[:3], {}, BadInput, "4 different places"),
        (PLANE.assign(y=1, z=2), {}, BadInput, "4 different places"),
        (PLANE.assign(u=np.nan, v=np.nan, w=np.nan), {}, BadInput, "0 of the table's 80 rows"),
    ],
)
def test_bad_requests_are_refused_and_leave_nothing(run, table, options, error, message):
    with pytest.raises(error, match=message):
        run(table, **options)
    assert [path.name for path in Path().iterdir()] == ["table.csv"]


def test_an_existing_field_is_refused_before_the_table_is_read(tmp_path):
    (tmp_path / "absent-field.nc").write_text("mine")
    with pytest.raises(Refused, match="--force"):
        fit(tmp_path / "absent.csv")
