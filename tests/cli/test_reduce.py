import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from smartair.cli.reduce import reduce
from smartair.errors import BadInput, Refused
from smartair.sim.probe import ModelProbe

FLOW = np.array([[10, 1, -2], [5, 0, 10], [0, 0, 0], [10, 0, 0]])
HOLES = pd.DataFrame(
    ModelProbe(5).pressures(FLOW, np.full(4, -20), 1.2), columns=[f"p{i}" for i in range(1, 6)]
)
HOLES.loc[3, "p2"] = np.nan


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("probe.csv").write_text(ModelProbe(5).calibration_table(30))

    def run(log, header=True, **options):
        log.to_csv("log.csv", index=False, header=header)
        reduce(Path("log.csv"), Path("probe.csv"), as_json=True, **options)
        result = json.loads(capsys.readouterr().out)
        return result, pd.read_csv(result["out"])

    return run


def first_velocity(table):
    return table.loc[0, ["u [m/s]", "v [m/s]", "w [m/s]"]].tolist()


def test_rows_are_reduced_counted_and_keep_their_columns(run):
    result, table = run(HOLES.iloc[:, ::-1].assign(note=["=1+1", "b", "c", "d"], u=3))
    assert first_velocity(table) == pytest.approx(FLOW[0], abs=0.01)
    assert table.loc[0, ["p [Pa]", "p_total [Pa]"]].tolist() == pytest.approx([-20, 43], abs=0.1)
    assert table["flag"].tolist() == ["valid", "outside_cone", "no_signal", "not_measured"]
    assert table["u [m/s]"][1:].isna().all()
    assert (table["note"][0], table["logged u"][0]) == ("'=1+1", 3)
    assert (result["valid"], result["rejected"]) == (1, dict.fromkeys(table["flag"][1:], 1))


def test_density_comes_from_the_option_or_else_from_each_row(run):
    log = HOLES.assign(rho=[4.8, 1, 1, 1])
    assert first_velocity(run(log)[1]) == pytest.approx(FLOW[0] / 2, abs=0.01)
    assert first_velocity(run(log, density=0.3, force=True)[1]) == pytest.approx(FLOW[0] * 2, abs=0.02)


@pytest.mark.parametrize(
    ("columns", "density", "note"),
    [
        ({}, 1.2, "taken as 1.2 kg/m³"),
        ({"T": [0.0, 0.1, 0.2, 0.3]}, 1.2, "taken as 1.2 kg/m³"),
        (
            {"T [°C]": 35, "baro [hPa]": [850, None, None, 850]},
            0.961,
            "'T' is taken as the air's temperature",
        ),
        ({"temp [V]": 2.5}, 1.2, "taken as 1.2 kg/m³"),
        ({"temp": 35}, 1.1455, "at 101,325 Pa"),
        ({"P_atm (kPa)": 85}, 1.0101, "at 20 °C"),
    ],
)
def test_density_is_that_of_the_logged_air_and_what_is_assumed_is_said(run, columns, density, note):
    result, table = run(HOLES.assign(**columns))
    assert first_velocity(table) == pytest.approx(FLOW[0] * (1.2 / density) ** 0.5, abs=0.01)
    assert note in " ".join(result["notes"])


@pytest.mark.parametrize(
    "columns",
    [
        {"baro": 1013},
        {"temperature": 70},
        {"temp": [0, 293, 293, 293]},
        {"temp": 2950},
        {"rho": 0},
        {"rho": np.nan},
    ],
)
def test_air_that_cannot_be_is_refused(run, columns):
    with pytest.raises(BadInput, match=r"line 2: column .* is no likely"):
        run(HOLES.assign(**columns))


@pytest.mark.parametrize("density", [None, 1.2])
def test_an_ambient_pressure_in_hectopascals_is_refused(run, density):
    with pytest.raises(BadInput, match=r"in Pa\?"):
        run(HOLES, ambient_pressure_pa=1013.0, density=density)


def test_pressures_in_an_unstated_unit_get_advice(run):
    assert "check the pressures' unit" in run(HOLES / 1000)[0]["notes"][-1]


def test_holes_are_named_when_the_table_leaves_doubt(run):
    log = (HOLES / 1000).assign(p6=0)
    with pytest.raises(BadInput, match="--holes"):
        run(log)
    with pytest.raises(BadInput, match="5 different columns"):
        run(log, holes="1,1,2,3,4")
    _, table = run(log, holes="p1:kPa,p2:kPa,3:kPa,4:kPa,5:kPa")
    assert first_velocity(table) == pytest.approx(FLOW[0], abs=0.01)


def test_a_bare_table_is_in_the_calibrations_order(run):
    assert first_velocity(run(HOLES, header=False)[1]) == pytest.approx(FLOW[0], abs=0.01)


def test_nothing_is_overwritten_unasked_and_no_input_ever(run):
    Path("log-reduced.csv").write_text("mine")
    with pytest.raises(Refused, match="--force"):
        run(HOLES)
    with pytest.raises(Refused, match="is the input"):
        run(HOLES, out=Path("probe.csv"), force=True)
    assert Path("log-reduced.csv").read_text() == "mine"
