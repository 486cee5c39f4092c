import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from smartair.cli.export import export
from smartair.cli.fit import fit
from smartair.daemon.worker import Worker
from smartair.errors import BadInput, NotFound, Refused
from smartair.files.campaigns import Experiment, Purpose
from smartair.files.fields import load_field
from smartair.files.store import Store
from smartair.settings import Document
from tests.daemon.labs import Lab, rig_text
from tests.files.readers import READERS, sheet

CAMPAIGN = """
kind = "campaign"
fan_speed_rpm = 600
rotation_deg = 90
terrain = { family = "sine", mean_mm = [50, 110], amplitude_mm = 20 }
profile = { heights_mm = [200, 300, 400] }
benchmark = { repeats = 10 }
"""


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """Along a line through the wake, with a scanner whose range the free stream can exceed."""
    worker = Worker()
    with Lab(tmp_path_factory.mktemp("survey"), worker) as lab:
        lab.start(scanner={"full_scale_pa": 236}, pitot=None)
        region = {"lower_m": [0.15, -0.15, 0.1], "upper_m": [0.15, 0.1, 0.1]}
        run = lab.ended(
            lab.submit(
                name="=1+1", region=region, method="smooth", reference_speed_m_s=20, field_spacing_m=0.01
            )
        )
    worker.close()
    return Path(run["folder"])


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    """Its intensity follows the mean height, and its operator takes semicolons with the last row first."""
    data, rng = tmp_path_factory.mktemp("campaign"), np.random.default_rng(0)
    layout = {"driver": "terrain-file", "folder": "share", "separator": ";", "downstream_first": True}
    documents = {
        "job": Document("job.toml", CAMPAIGN),
        "rig": Document("rig.toml", rig_text(terrain=layout), folder=data),
    }
    documents["rig"].attach(documents["rig"].table()["probe"]["calibration"])
    folder = data / Store.create(data, {"kind": "campaign", "name": "", "simulated": True}, documents)
    with Store(folder, write=True) as store:
        for number, mean in enumerate([None] * 10 + [*np.linspace(0.05, 0.11, 9)], 1):
            intensity = (mean or 0.08) + rng.normal(0.05, 0.001, 3)
            purpose = Purpose.INITIAL if mean else Purpose.BENCHMARK
            fault = "@fans" if number == 12 else None
            store.add(
                "experiment", Experiment(number, purpose, mean and [mean], {}, intensity, fault=fault).entry()
            )
    return folder


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(source, file, **options):
        export(str(source), Path(file), as_json=True, **options)
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("suffix", READERS)
def test_a_runs_field_keeps_its_values_and_its_origin(run, survey, suffix):
    assert run("1", f"out{suffix}", data=survey.parent)["simulated"]
    found, _, about = READERS[suffix](Path(f"out{suffix}"))
    own = load_field(survey / "field.nc").u.values.ravel()
    assert found["u"] == pytest.approx(own[~np.isnan(own)] if suffix == ".dat" else own, nan_ok=True)
    assert (about["run_id"], about["simulated"]) == (survey.name, "1")


def test_samples_are_flagged_and_go_through_fit_again(run, survey):
    rows = run(survey, "samples.csv", samples=True)["rows"]
    (cells, about), own = sheet(Path("samples.csv")), load_field(survey / "field.nc")
    assert rows == len(cells["flag"]) == own.attrs["samples"]
    assert cells["flag"].count("saturated") == cells["u [m/s]"].count("") == own.attrs["rejected_saturated"]
    assert about["run_name"] == "'=1+1"
    fit(Path("samples.csv"), spacing_m=0.01)
    again = load_field(Path("samples-field.nc"))
    assert again.y.values == pytest.approx(own.y.values)
    assert abs(again.cp_total - own.cp_total).median() < 0.01
    assert (again.attrs["simulated"], again.attrs["rows_rejected"]) == (1, own.attrs["rejected_saturated"])


def test_a_run_without_a_field_is_sent_to_reprocess(run, survey):
    folder = Path(shutil.copytree(survey, "copy"))
    (folder / "field.nc").rename("kept.nc")
    with pytest.raises(NotFound, match="smartair reprocess copy"):
        run(folder, "out.vtk")
    assert run("kept.nc", folder / "field-2.nc")["from"] == "kept.nc"
    assert run(folder, "out.vtk")["from"] == "copy/field-2.nc"


def test_a_campaign_gives_its_experiments(run, campaign):
    assert run(campaign, "all.csv")["rows"] == 19
    cells, _ = sheet(Path("all.csv"))
    assert (cells["kept_out"][11], cells["verdict"][-1], set(cells["simulated"])) == (
        "'@fans",
        "different",
        {"1"},
    )


def test_a_terrain_comes_in_the_rigs_layout_with_its_probability(run, campaign):
    assert run(campaign, "near.csv", terrain="mean_mm=80")["probability_of_equivalence"] > 0.5
    assert run(campaign, "far.csv", terrain="mean_mm=105")["probability_of_equivalence"] < 0.05
    rows = 105 + 20 * np.sin(2 * np.pi * 3 * (np.arange(62) + 0.5) / 62)
    assert np.loadtxt("far.csv", delimiter=";") == pytest.approx(np.tile(rows[::-1, None], 18), abs=0.006)
    assert (np.loadtxt("far.rotations.csv", delimiter=";") == 90).all()
    run(campaign, "flat.csv", terrain="benchmark")
    assert (np.loadtxt("flat.csv", delimiter=";") == 80).all()


def test_no_probability_is_given_outside_what_was_studied(run, campaign):
    result = run(campaign, "high.csv", terrain="mean_mm=130")
    assert result["probability_of_equivalence"] is None
    assert "mean_mm from 50 to 110" in result["note"]


@pytest.mark.parametrize(
    ("kind", "file", "options", "error", "message"),
    [
        ("survey", "out.xlsx", {}, BadInput, "must end in .nc"),
        ("survey", "out.vtk", {"samples": True}, BadInput, "must end in .csv"),
        ("survey", "out.csv", {"terrain": "a=1"}, BadInput, "is a survey"),
        ("survey", "mine.rotations.csv", {}, Refused, "--force"),
        ("campaign", "mine.csv", {"terrain": "mean_mm=80"}, Refused, "--force"),
        ("campaign", "out.csv", {"samples": True}, BadInput, "is a campaign"),
        ("campaign", "out.csv", {"terrain": "mean=80"}, BadInput, "mean_mm=80"),
        ("campaign", "out.csv", {"terrain": "mean_mm=nan"}, BadInput, "one number"),
        ("campaign", "out.csv", {"terrain": "mean_mm=80,mean_mm=90"}, BadInput, "one number"),
        ("campaign", "out.csv", {"terrain": "mean_mm=150"}, BadInput, "leave their travel"),
    ],
)
def test_bad_requests_are_refused_and_leave_nothing(run, request, kind, file, options, error, message):
    Path("mine.rotations.csv").write_text("mine")
    with pytest.raises(error, match=message):
        run(request.getfixturevalue(kind), file, **options)
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


def test_a_runs_field_is_never_written_over_itself(run, survey):
    with pytest.raises(Refused, match="is the input"):
        run(survey, survey / "field.nc", force=True)
