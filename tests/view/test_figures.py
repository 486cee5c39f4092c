import re
from html import escape

import numpy as np
import pytest
import trimesh
from typer.testing import CliRunner

from smartair.cli.main import app
from smartair.errors import Refused
from smartair.files.store import FIELD_FILE, Store
from smartair.motion.shapes import Box, Mesh
from smartair.view import flowlines, scene
from smartair.view.campaign import CampaignView
from smartair.view.figures import Choice
from smartair.view.quantities import Gridded
from smartair.view.report import write_report
from smartair.view.slices import Cut, slice_figure
from tests.view.helpers import MARKUP, campaign_run, survey_run, write_field

ACROSS, UP = np.linspace(-1, 1, 41), np.linspace(-0.5, 0.5, 21)
PLACES = ACROSS[:, None] + 1j * UP


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    write_field(path := tmp_path_factory.mktemp("field") / FIELD_FILE)
    return Gridded.load(path)


def report_of(folder):
    write_report(folder, path := folder / "report.html", overwrite=False)
    return path.read_text("utf-8").partition("<script>")[0]


def figures_in(report):
    return re.findall(r'<figure class="\w*" id="([\w-]+)"', report)


def campaign_panels(folder, **choice):
    with Store(folder) as store:
        view = CampaignView(store)
        view.read(store)
    return {panel.name: panel for panel in view.panels(Choice(**choice), {}, None)}


def test_streamlines_of_a_rotation_are_circles_that_run_with_the_flow():
    lines = [line @ [1, 1j] for line in flowlines.streamlines(ACROSS, UP, 1j * PLACES)]
    assert len(lines) > 10
    for line in lines:
        assert np.ptp(abs(line)) < 0.005
        assert (np.angle(line[1:] / line[:-1]) > 0).all()


def test_streamlines_and_arrows_keep_out_of_holes_and_still_air():
    velocity = np.where(abs(PLACES) < 0.3, np.nan, 2 + 0j)
    assert abs(np.concatenate(flowlines.streamlines(ACROSS, UP, velocity)) @ [1, 1j]).min() > 0.25
    arrows, fastest = flowlines.arrows(ACROSS, UP, velocity)
    assert fastest == pytest.approx(2)
    assert (arrows[:, 1, 0] > arrows[:, 0, 0]).all()
    assert flowlines.streamlines(ACROSS, UP, 0 * PLACES) == []


def test_signed_quantities_are_centred_on_zero_and_unknown_ones_are_not_offered(field):
    cp = field.quantities["cp"]
    assert (cp.low, cp.high) == pytest.approx((-0.3, 0.3))
    assert "vorticity_y" not in field.quantities
    assert np.nanmax(field.quantities["velocity_error"].values) == pytest.approx(0.1 * np.sqrt(3))


def test_a_scalar_is_labelled_with_its_unit_as_text(field):
    assert field.quantities["dye"].label == "dye (&lt;i&gt;&#37;)"


def test_a_slice_has_its_true_shape_and_hatches_only_what_was_not_visited(field):
    chart = slice_figure(Cut.nearest(field, "w", "x", 0.141), "none", [Box([0.1, -0.1, 0], [0.2, 0, 0.1])])
    colours, hatching, *_, outline = chart.data
    assert chart.layout.yaxis.scaleanchor == "x"
    assert colours.z[0] == pytest.approx(10 * colours.x)
    assert -0.011 < np.nanmin(hatching.x) < 0.011
    assert np.nanmax(hatching.x) == pytest.approx(0.2, abs=0.005)
    assert [np.nanmin(outline.x), np.nanmax(outline.x), np.nanmax(outline.y)] == pytest.approx([-0.1, 0, 0.1])
    assert "no value" in [trace.name for trace in chart.data]


def test_a_fine_model_is_drawn_coarser_at_its_own_size():
    drawn = scene._solid(Mesh(trimesh.creation.icosphere(6).triangles), listed=True)
    assert 5000 < len(drawn.i) <= scene.MOST_TRIANGLES
    assert np.linalg.norm([drawn.x, drawn.y, drawn.z], axis=0) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("lower", "upper", "slices"),
    [
        ([0, -0.2, 0], [0.3, 0.2, 0.4], 5),
        ([0, -0.2, 0.1], [0.3, 0.2, 0.1], 3),
        ([0, -0.2, 0.4], [0, 0.2, 0.4], 3),
    ],
    ids=["box", "plane", "line"],
)
def test_a_surveys_report(tmp_path, lower, upper, slices):
    report = report_of(survey_run(tmp_path, lower, upper))
    assert figures_in(report) == [*(f"slice-{n}" for n in range(slices)), "scene", "accuracy"]
    assert "<td>outside cone</td><td>250</td><td>25 %</td>" in report
    assert f"device failed: {escape(MARKUP)}" in report
    assert "simulated 7-hole probe" in report
    assert "<img" not in report


def test_a_run_without_a_field_has_a_report_and_a_real_rig_no_mark(tmp_path):
    folder = survey_run(tmp_path, state="failed", simulated=False)
    (folder / FIELD_FILE).unlink()
    report = report_of(folder)
    assert "This run has no field." in report
    assert "SIMULATED" not in report


def test_a_run_that_was_cut_short_shows_its_reprocessed_field(tmp_path):
    folder = survey_run(tmp_path, state="interrupted")
    (folder / FIELD_FILE).rename(folder / "field-2.nc")
    assert "Reprocessed as field-2.nc." in report_of(folder)


def test_the_report_command_overwrites_only_when_forced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder, command = campaign_run(tmp_path, repeats=0, count=0), ["report", "1", "--data", "."]
    assert CliRunner().invoke(app, command).exit_code == 0
    assert "Nothing yet" in (tmp_path / f"{folder.name}.html").read_text("utf-8")
    assert isinstance(CliRunner().invoke(app, command).exception, Refused)
    assert CliRunner().invoke(app, [*command, "--force"]).exit_code == 0
    assert "must end in .html" in str(CliRunner().invoke(app, [*command, "--out", "r.pdf"]).exception)


def test_a_campaigns_report_says_what_was_repeated_and_why(tmp_path):
    report = report_of(campaign_run(tmp_path))
    assert "<td>9</td><td>the fans did not hold 600 rpm</td><td>repeated as experiment 10</td>" in report
    assert "<td>Most influential input</td><td>mean" in report
    assert figures_in(report) == ["terrain", "profile", "region", "sobol", "history"]


@pytest.mark.parametrize(
    ("terrain", "repeats", "count", "names"),
    [
        ({"family": "uniform", "height_mm": [40, 120]}, 1, 0, "terrain profile"),
        ({"family": "uniform", "height_mm": [40, 120]}, 8, 2, "terrain profile history"),
        ({"family": "uniform", "height_mm": [40, 120]}, 8, 6, "terrain profile region history"),
        ({"family": "uniform", "height_mm": 60}, 8, 1, "terrain profile history"),
    ],
    ids=["one repeat", "starting design", "one input", "no input"],
)
def test_a_campaign_shows_only_what_is_known(tmp_path, terrain, repeats, count, names):
    assert figures_in(report_of(campaign_run(tmp_path, terrain, repeats, count))) == names.split()


def test_many_inputs_are_shown_by_pairs(tmp_path):
    folder = campaign_run(tmp_path, {"family": "random", "modes": 6}, count=12)
    assert [trace.type for trace in campaign_panels(folder)["region"].draw().data].count("heatmap") == 6
    layout = campaign_panels(folder, pair="1,5")["region"].draw().layout
    assert [layout.xaxis.title.text[:6], layout.yaxis.title.text[:6]] == ["mode 2", "mode 6"]
