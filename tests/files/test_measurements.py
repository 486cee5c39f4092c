import numpy as np
import pytest

from smartair.blocks import Flag
from smartair.errors import BadInput
from smartair.files.measurements import measurements_in
from smartair.files.reconstruction import Reconstruction
from smartair.files.sheets import about_of
from smartair.files.tables import parse_table, read_table, to_csv


def found_in(text, *options):
    return measurements_in(parse_table(text), options)


def first_row(found):
    return found.position[0].tolist(), {name: values[0] for name, values in found.values.items()}


@pytest.mark.parametrize(
    ("text", "options", "position", "values"),
    [
        ("X [mm];Z [mm];W;p [kPa]\n1000;2000;3,5;4", [], [1, 0, 2], {"w": 3.5, "p": 4000}),
        ("x,y,U,Ux,Uy\n1,2,5,3,4", [], [1, 2, 0], {"u": 3, "v": 4}),
        ("y_R,mean_u,mean_cp\n1,2,3", [], [0, 1, 0], {"u": 2}),
        ("Points:0,Points:1,U:0,U:1\n1,2,3,4", [], [1, 2, 0], {"u": 3, "v": 4}),
        ("1 2 3 4", ["x=1:cm,y=-2", "v=-2.5*3,CO2=4"], [0.01, -2, 0], {"v": -7.5, "co2": 4}),
        ("x,y,z,u,p\n1,2,3,4,5", ["z=none,p=none"], [1, 2, 0], {"u": 4}),
        ("x,y,z,u\n1,2,3,4", ["y=z,z=-y"], [1, 3, -2], {"u": 4}),
        ("x,T,Oil film,note\n1,2,3,a\n2,3,4,b", [], [1, 0, 0], {"temperature": 2, "oil_film": 3}),
        ("x,u,p\n1,2,\n2,3,\n3,4,1", [], [1, 0, 0], {"u": 2}),
        ("height [cm],velocity\n1,2", [], [0, 0, 0.01], {"speed": 2}),
        ("x,u [mm/s]\n1,999", [], [1, 0, 0], {"u": 0.999}),
    ],
)
def test_columns_are_found_or_named(text, options, position, values):
    assert first_row(found_in(text, *options)) == (position, values)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("1 2 3", [], "no header.*--columns"),
        ("1 2 3", ["x=1"], "no values to fit"),
        ("1 2 3", ["x=1,u=1"], "both x and u"),
        ("1 2 3", ["x=1,u_error=2"], "cannot be called"),
        ("1 2 3", ["x=1,measured=2"], "cannot be called"),
        ("1 2 3", ["x=1,u=2:Pa"], "not a unit of speed"),
        ("1 2 3", ["x=1,u=2,flag=3"], "the word 'valid'"),
        ("x,u\n1,2\n2,fast\n3,4\n4,5", [], "line 3, column 'u'"),
    ],
)
def test_what_is_unclear_is_refused(text, options, message):
    with pytest.raises(BadInput, match=message):
        found_in(text, *options)


def test_each_row_says_why_it_is_not_used():
    found = found_in("x,u,flag\n1,1,valid\n,1,valid\n2,,valid\n3,-9999,valid\n4,,outside_cone")
    missing = [Flag.NO_POSE, Flag.NOT_MEASURED, Flag.NOT_MEASURED]
    assert found.flag.tolist() == [Flag.VALID, *missing, Flag.OUTSIDE_CONE]


def test_the_mark_of_a_simulated_run_survives_a_spreadsheet():
    table = parse_table("# source;smartair, SIMULATED;\n# simulated;1;\nx;y;u\n1,5;2;3")
    assert about_of(table) == {"source": "smartair, SIMULATED", "simulated": "1"}
    assert about_of(parse_table("# simulated,1\nx,y,u\n1,2,3")) == {}


STEP = np.arange(2000)
SWEEP = {"x": np.sin(STEP / 300), "y": STEP / 2000, "u": STEP / 100}
GRID = {"x": STEP % 10, "y": STEP // 10 % 10, "u": STEP / 100}


@pytest.mark.parametrize(
    ("columns", "is_log"),
    [
        (SWEEP | {"t": STEP / 100}, True),
        ({name: column[::-1] for name, column in (SWEEP | {"t": STEP / 100}).items()}, True),
        ({"t": STEP / 100, "x": STEP // 100 % 5, "y": STEP // 500, "u": STEP}, True),
        (SWEEP, False),
        (SWEEP | {"t": 0 * STEP}, False),
        (SWEEP | {"t": STEP * 30}, False),
        (GRID | {"t": STEP / 100}, False),
    ],
)
def test_only_rows_close_in_time_and_place_are_a_log(columns, is_log):
    assert Reconstruction(found_in(to_csv(columns)), {}, False).is_log == is_log


def test_a_log_keeps_to_its_plane_despite_jitter_and_the_way_in():
    z = 0.5 + np.random.default_rng(0).normal(0, 1e-4, 2000) + 0.3 * (STEP < 10)
    work = Reconstruction(found_in(to_csv(SWEEP | {"t": STEP / 100, "z": z})), {}, True)
    assert (work.region.free.tolist(), work.used.sum()) == ([True, True, False], 1990)


def test_the_public_sets_are_understood(shared):
    def read(name, *options):
        return measurements_in(read_table(shared / "data" / "fields" / name), options)

    assert read("TAKALL.DAT", "x=1:in,y=-2:in,z=3:in,u=4").values["u"].max() == 1.772
    assert list(read("rvat-wake.csv").columns.values()) == ["y_R", "z_H", "mean_u", "mean_v", "mean_w"]
    assert list(read("LES_meanfield_nasahump2009.dat").columns) == ["x", "y", "u", "v", "w"]
