import json
from pathlib import Path

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from smartair.cli.profile import profile
from smartair.errors import BadInput
from smartair.files.points import heights_in_names

app = typer.Typer()
app.command()(profile)


def printed(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def run(*arguments):
    return json.loads(printed(*arguments, "--json"))


@pytest.fixture
def write(tmp_path):
    def to_file(text, name="table.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return to_file


def test_a_record_alone_has_no_height_and_no_profile(write):
    result = run(write("u\n8\n12\n", "200.csv"))
    (point,) = result["points"]
    assert (point["mean_speed"], point["turbulence_intensity"], point["height"]) == (10, 0.2, None)
    assert point["notes"] == ["column 'u' has no unit, and is taken as m/s"]
    assert result["profile"] is None
    assert "--heights-mm" in result["reasons"]["profile"]


def test_probes_at_one_height_are_averaged(write):
    files = write("u\n8\n12\n", "a.csv"), write("u\n18\n22\n", "[b].csv")
    assert run(*files, "--heights-mm", "200,200")["profile"]["turbulence_intensity"] == pytest.approx([0.15])
    text = printed(*files, "--heights-mm", "200,200")
    assert "[b].csv" in text
    assert "Averaged over the probes" in text
    assert "the log law does not fit" in text


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Z [mm];U;Iu [%]\n400;12;10\n100;8;20\n200;10;15\n", []),
        ("y,mean_u,u_rms\n0.1,8,1.6\n0.2,10,1.5\n0.4,12,1.2\n", []),
        ("10 8 20\n20 10 15\n40 12 10\n", ["--columns", "z=1:cm,u=2,iu=3:%"]),
    ],
)
def test_a_table_that_already_is_a_profile(write, text, options):
    found = run(write(text), *options)["profile"]
    assert found["heights"] == [0.1, 0.2, 0.4]
    assert found["turbulence_intensity"] == pytest.approx([0.2, 0.15, 0.1])
    assert found["log_law"]["roughness_length"] == pytest.approx(0.1 / 16)
    assert "Re* 480.9, fully rough" in printed(write(text), *options)


def test_one_table_with_records_at_several_heights(write):
    jitter = iter(np.random.default_rng(0).uniform(-2e-5, 2e-5, 60))
    rows = [f"{t},{z + next(jitter)},{u + (-1) ** t}" for z, u in ((0.2, 10), (0.1, 5)) for t in range(30)]
    points = run(write("\n".join(["t,z,u", *rows])))["points"]
    assert [point["height"] for point in points] == pytest.approx([0.1, 0.2], abs=2e-5)
    assert [(point["turbulence_intensity"], point["duration"]) for point in points] == [(0.2, 30), (0.1, 30)]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("z,U,Iu\n0.1,8,20\n0.2,10,15\n", [], "look like per cent"),
        ("0.1 8\n0.2 10\n0.4 12\n", [], "no header; say what they hold"),
        ("z,U\n0.1,8\n0.2,10\n", ["--heights-mm", "5"], "of its own"),
        ("a,b\n0.1,8\n", [], "--columns u="),
        ("u\n8\n", ["--heights-mm", "5,6"], "each of the 1 files"),
        ("u\n8\n", ["--heights-from-names", "mm"], "exactly one height"),
        ("u\n8\n", ["--rate", "-1"], "not a sampling rate"),
    ],
)
def test_nothing_is_guessed(write, text, options, message):
    with pytest.raises(BadInput, match=message):
        run(write(text), *options)


@pytest.mark.parametrize(
    "names",
    [("2.5.txt", "40.txt"), ("run7_z2p5.thA", "run7_z40.thB"), ("p1_2,5mm_v3.csv", "p2_40 mm_v4.csv")],
)
def test_heights_in_names(names):
    assert heights_in_names([Path(name) for name in names], "mm") == pytest.approx([0.0025, 0.04])


def test_a_name_in_another_unit_is_refused():
    with pytest.raises(BadInput, match="in cm, not mm"):
        heights_in_names([Path("z10cm.txt")], "mm")


def test_the_public_boundary_layer(shared):
    files = sorted((shared / "data/boundary-layer").glob("*.txt"))
    found = run(*files, "--heights-from-names", "mm", "--rate-hz", 1000, "--fit-from-mm", 10)["profile"]
    at = [found["heights"].index(height) for height in (0.003, 0.05, 0.2, 0.45)]
    assert np.take(found["mean_speed"], at) == pytest.approx([3.2165, 7.2053, 9.6086, 11.6125], abs=1e-4)
    assert np.take(found["turbulence_intensity"], at) == pytest.approx(
        [0.3398, 0.2258, 0.1585, 0.1283], abs=1e-4
    )
    assert found["power_law"]["exponent"] == pytest.approx(0.202, abs=5e-4)


def test_the_public_cobra_records(shared):
    points = run(*sorted((shared / "data/cobra").glob("*_2.thA")))["points"]
    assert [point["mean_speed"] for point in points] == pytest.approx([9.7954, 11.4877], abs=1e-4)
    assert [point["turbulence_intensity"] for point in points] == pytest.approx([0.1012, 0.0096], abs=1e-4)


def test_the_public_inflow_table_is_fitted_below_its_free_stream(shared):
    found = run(shared / "data/profiles/open-terrain.txt", "--columns", "z=1,u=2,iu=3")["profile"]
    assert len(found["heights"]) == 200
    assert found["fitted_heights"][-1] == pytest.approx(0.97, abs=0.05)
    assert found["log_law"]["heights"][-1] < 0.35
