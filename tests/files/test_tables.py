import contextlib
import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smartair.errors import BadInput
from smartair.files import cells, layout, tables
from smartair.files.tables import named_columns, parse_table, read_table, to_csv

SAME_TABLE = {
    "clean": "z,u\n0.5,10.25\n1.5,-11\n",
    "semicolons": "z;u\n0,5;10,25\n1,5;-11\n",
    "tabs, decimal commas": "z\tu\t\r\n0,5\t10,25\t\r\n1,5\t-11\t\r\n",
    "spaces, decimal commas": "z u\n0,5 10,25\n1,5 -11",
    "quoted decimal commas": '"z","u"\n"0,5","10,25"\n"1,5","-11"\n',
    "aligned": "  Z (m)   U (m/s)\n  0.5   10.25  \n  1.5  −11\n",
    "titles": "\ufeffRun 5, Monday\nRate,1000\n\nz, u\n0.5, 10.25\n,\n\n1.5, -11\n,,\n",
    "comments": "# made today\n# z u\n0.5 10.25\n# moved\n1.5 -11\r\0\r\n",
    "comment under the header": "z,u\n# warm\n0.5,10.25\n1.5,-11\n",
    "old Mac": "z,u\r0.5,10.25\r1.5,-11\r",
    "bracketed units": "Z [mm],U (cm s^-1)\n500,1025\n1500,-1100\n",
    "units row": "z,u,note\nmm,(m/s),\n500,10.25,a b\n1500,-11,\n",
    "suffixes": "z_mm,u_m_s\n500,10.25\n1500,-11\n",
    "slashes": "z/mm;u / (m/s)\n500;10,25\n1500;-11\n",
    "ratios": "z/C u/U_in\n0.5 10.25\n1.5 -11\n",
    "other columns": ',note,U,Z\n0,"a, b",10.25,0.5\n1,12" pipe,-11,1.5\n',
    "labels with numbers": "label\tz\tu\nprobe 1\t0.5\t10.25\nprobe 2\t1.5\t-11\n",
    "line breaks in cells": 'z,note,"u\n(m/s)"\n0.5,"first\nsecond",10.25\n1.5,,-11\n',
    "Tecplot": 'TITLE = "a"\nVARIABLES = "z" "u"\nZONE I=2, F=POINT\n0.5 10.25\n1.5 -11\n',
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_every_way_of_saving_gives_the_same_numbers(text):
    table = parse_table(text.encode())
    assert table.column(["z"], "length") == pytest.approx([0.5, 1.5])
    assert table.column(["u"], "speed") == pytest.approx([10.25, -11])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        ("z,u\n", "no rows of numbers"),
        ("title\n\nz,u\n1.5,2\n\n2.5,fast\n", "line 6, column 'u': 'fast' is not a number"),
        ("z,u\n1.5,oops\n2.5,3\n", "line 2, column 'u'"),
        ("u,z\n1.5,2\n#DIV/0!,3\n", "line 3, column 'u': '#DIV/0!'"),
        ("z,u\n1.5,\n2.5,3\n", "line 2, column 'u': the cell is empty"),
        ("z,u\n1.5,inf\n2.5,3\n", "'inf' is not a number"),
        ("z;u\n1,5;1.100,5\n2,5;3,5\n", "'1.100,5' is not a number"),
        ("z u w\n1 2 3\n1 3\n1 2 3\n", "line 3: 2 cells in a table of 3"),
        ("z,u\n1.5,2\n1.5,2,7\n1.5,2\n", "line 3: 3 cells in a table of 2"),
        ("z,u\n0,5,10,25\n1,5,11,5\n", "2 names, but the rows have 4 cells"),
        ("10,5\n11,25\n", "two columns, or one with a decimal comma"),
        ("u,u\n1.5,2\n", "columns 1 and 2 could each be 'u'"),
        ("z,u [V]\n1.5,2\n", "'V' is not a unit of speed"),
        ("z,w\n1.5,2\n", "no column called u; it has z, w"),
        ('u,note\n1.5,"open\n2.5,b\n3.5,c"\n', "line 2: a quote is not closed"),
        ("u\n1.5\n".encode("utf-16"), "save it as CSV in UTF-8"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(text, message):
    with pytest.raises(BadInput, match=message):
        parse_table(text).column(["u"], "speed")


@pytest.mark.parametrize(
    ("heading", "kind", "expected"),
    [
        ("a [inch]", "length", 0.0508),
        ("a (ms)", "time", 0.002),
        ("a[Abs,Torr]", "pressure", 266.645),
        ("a_kPa", "pressure", 2000),
        ("a (°C)", "temperature", 275.15),
        ("a [degF]", "temperature", 256.483),
        ("a (°)", "angle", 0.0349066),
        ("a (kg/m³)", "density", 2),
        ("a in km/h", "speed", 0.555556),
        ("a [%]", "ratio", 0.02),
    ],
)
def test_units_become_si(heading, kind, expected):
    table = parse_table(f"{heading};b\n2;3\n")
    assert table.column(["A"], kind) == pytest.approx([expected], rel=1e-5)
    assert table.notes == []


def grid(table):
    return np.column_stack([table.values(index, None) for index in range(len(table.names))])


def test_assumptions_are_noted():
    table = parse_table("z\tu\n1,250\t2\n")
    assert table.column(["z"], "length") == [1.25]
    assert "decimal comma" in table.notes[0]
    assert table.notes[1] == "column 'z' has no unit, and is taken as m"


def test_one_column_with_decimal_commas_is_told_by_its_header():
    assert grid(parse_table("u\n10,5\n11\n9,25\n")).tolist() == [[10.5], [11], [9.25]]
    assert grid(parse_table("z,u\n10,5\n")).tolist() == [[10, 5]]


def test_case_and_unit_tell_namesakes_apart():
    table = parse_table("T [K],t,U,u,p_s\n1,2,3,4,5\n")
    assert table.find(["T"], "time") == 1
    assert (table.find(["U"]), table.find(["u"])) == (2, 3)
    assert table.find(["p"], "pressure") is None


def test_the_user_names_columns_and_units():
    named = named_columns(["x=2:in, U=1"], ["x", "u"])
    table = parse_table("1.5 2\n")
    assert table.column([], "length", named["x"]) == pytest.approx([0.0508])
    assert parse_table("a,Wind [mph]\n1,10\n").column([], "speed", "wind") == pytest.approx([4.4704])
    with pytest.raises(BadInput, match="from 1 to 2"):
        table.column([], "length", "3")
    with pytest.raises(BadInput, match="role among x, u"):
        named_columns(["q=1"], ["x", "u"])


def test_missing_cells_are_nan_where_allowed():
    values = parse_table("t;u\n0,5;\n1,5;n/a\n2,5;3,5\n").column(["u"], "speed", missing=True)
    np.testing.assert_array_equal(values, [np.nan, np.nan, 3.5])


@pytest.mark.parametrize("day", ["", "2024-03-01 ", "2024-03-01T"])
def test_clock_times_become_seconds(day):
    table = parse_table(f"time,u\n{day}09:59:59.5,1.5\n{day}10:00:01,2.5\n")
    assert table.column(["time"], "time").tolist() == [0, 1.5]


def test_clock_times_run_on_past_midnight():
    assert parse_table("time,u\n23:59:59.5,1\n00:00:01,2\n").column(["time"], "time").tolist() == [0, 1.5]


def test_columns_pass_through_with_their_text_and_their_values():
    table = parse_table('id;note;note;T\n-;;;K\n007;"a, b";NA;2,50\n')
    [(_, columns)] = table.in_blocks()
    assert to_csv(columns) == 'id,note,note column 3,T [K]\r\n007,"a, b",NA,2.5\r\n'


def test_whole_numbers_pass_through_without_their_decimal_commas():
    [(_, columns)] = parse_table("y;p\n10,0;1,5\n20,0;2,5\n").in_blocks()
    assert to_csv(columns) == "y,p\r\n10.0,1.5\r\n20.0,2.5\r\n"


ROWS = "point,z,u\na,1,10.5\nb,2,11.25\nc,4,12.5\nd,8,12.75\ne,16,13.5\n"


@pytest.mark.parametrize(
    "foot",
    [
        "Total,31,60.5",
        "Mean:,,12.1\nStd. dev.,,1.2\nmax,16,13.5",
        "Mittelwert,6.2,12.1",
        ",31,60.5",
        ",,12.1",
        "\nAverage,Average,12.1",
    ],
)
def test_rows_that_sum_up_the_others_are_left_out(foot):
    table = parse_table(ROWS + foot)
    assert table.column(["z"], None).tolist() == [1, 2, 4, 8, 16]
    assert "sum up the others" in table.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        ROWS + "f,32,12.1",
        "x,u,operator\n1,5,Anna\n2,6.5,Anna\n3,7,Max\n4,7.7,Max",
        "z\n10\n20\n30\n40\n100",
        "left,right\n" + "".join(f"{wave}.0,{wave}.0\n" for wave in (9, 5, 1, 5, 9, 5, 1, 5)),
        "kind,u\nmean,1.5\nmean,2.5\nmean,4.5",
        "# terrain\n" + "".join(f"{wave}.0,{wave + 20}.0\n" for wave in (4, 0, -4, 0, 4, 0, -4, 0)),
    ],
)
def test_a_last_row_that_only_resembles_a_summary_is_kept(text):
    assert len(parse_table(text)) == len(text.splitlines()) - 1


def test_regular_and_irregular_blocks_join_up(monkeypatch):
    monkeypatch.setattr(cells, "BLOCK", 6)
    table = parse_table("a,b,c\n1.5,2,x\n2.5,3,y\n3.5,,z\n4.5\n5.5,6,7\n6.5,1_0,8\n")
    assert table.values(0, None).tolist() == [1.5, 2.5, 3.5, 4.5, 5.5, 6.5]
    assert table.text(2) == ["x", "y", "z", "", "7", "8"]
    with pytest.raises(BadInput, match="line 7, column 'b': '1_0'"):
        table.values(1, None, missing=True)


def test_an_array_is_written_in_full():
    numbers = np.array([0.1 + 0.2, -1e-300, np.nan, 1e22])
    table = parse_table(to_csv({"n": range(4), "x": numbers}))
    np.testing.assert_array_equal(table.values(1, None, missing=True), numbers)


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(BadInput, match="a line of more than"):
        parse_table("1 " * layout.MAX_LINE_LENGTH)
    with pytest.raises(BadInput, match="more than 5000 columns"):
        parse_table("1," * 6000)
    with pytest.raises(BadInput, match="lines; split it"):
        parse_table("\n" * layout.MAX_LINES + "1")
    with pytest.raises(BadInput, match="in its first 1000 lines"):
        parse_table("title\n" * 2000 + "1.5\n" * 100)
    with pytest.raises(BadInput, match="No such file"):
        read_table(tmp_path / "a.csv")
    (tmp_path / "a.csv").write_text("1.5\n" * 10)
    monkeypatch.setattr(tables, "MAX_BYTES", 20)
    with pytest.raises(BadInput, match="larger than"):
        read_table(tmp_path / "a.csv")


def test_text_cannot_become_a_formula():
    text = to_csv(
        {"=name": ["=1+1", " @SUM(A1)", "-1.5", "-1+2", "a\r=b"], "x": [-0.1, None, np.nan, 2, np.float64(3)]}
    )
    assert list(csv.reader(io.StringIO(text, newline=""))) == [
        ["'=name", "x"],
        ["'=1+1", "-0.1"],
        ["' @SUM(A1)", ""],
        ["-1.5", ""],
        ["'-1+2", "2"],
        ["a\r=b", "3.0"],
    ]


@given(
    numbers=st.integers(1, 4).flatmap(
        lambda width: st.lists(st.lists(st.floats(-1e9, 1e9), min_size=width, max_size=width), min_size=1)
    ),
    dialect=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,"]),
    title=st.sampled_from(["", "Tunnel A\n\n", "# 3 probes; 20 s, each\nRate=1000\n"]),
    end=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_any_numbers_survive_any_dialect(numbers, dialect, title, end):
    separator, decimal = dialect
    names = ["x", "y", "z", "u"][: len(numbers[0])]
    rows = [names, *([repr(number).replace(".", decimal) for number in row] for row in numbers)]
    table = parse_table(title + end.join(separator.join(row) for row in rows))
    assert table.names == names
    assert grid(table).tolist() == numbers


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from([*',;\t "#()[]:-.\n\n\n\x0c', "1", "2.5", "u", "mm", "nan", "1e999", "é"]),
        max_size=25,
    )
)
def test_any_text_is_read_or_refused_cleanly(pieces):
    with contextlib.suppress(BadInput):
        table = parse_table("".join(pieces))
        assert len(table.text(0)) == len(table)
        assert np.isfinite(table.values(0, "time")).all()


@pytest.mark.parametrize(
    ("name", "rows", "columns", "first"),
    [
        ("boundary-layer/3.txt", 92480, 3, ""),
        ("calibrations/16328-1_M050.pcf", 585, 11, "Theta"),
        ("calibrations/seven-hole.csv", 1681, 11, "yaw"),
        ("fields/LES_meanfield_nasahump2009.dat", 4761, 11, "x/C"),
        ("fields/RETAKALL.DAT", 7279, 10, ""),
        ("fields/TAKALL.DAT", 7279, 10, ""),
        ("fields/rvat-wake.csv", 270, 49, "run"),
        ("poses/hand-held.txt", 3000, 8, "timestamp"),
        ("poses/ur-standing.csv", 256, 119, "timestamp"),
        ("profiles/open-terrain.txt", 200, 8, ""),
    ],
)
def test_public_files(shared, name, rows, columns, first):
    table = read_table(shared / "data" / name)
    assert (len(table), len(table.names), table.names[0]) == (rows, columns, first)
    assert np.isfinite(table.values(0, None)).all()
