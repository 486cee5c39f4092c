"""The manual's examples run. Each function lays out what its page assumes, and checks the outcome."""

import re
import shutil
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

from smartair.campaign.record import Record
from smartair.files.records import encode_th
from smartair.files.tables import to_csv
from smartair.settings import Document
from smartair.sim.probe import ModelProbe
from tests.cli.test_commands import smartair  # noqa: F401
from tests.daemon.campaigns import NO_SCANNER, attend, campaign_of
from tests.daemon.test_faults import brisk  # noqa: F401
from tests.reader import PAGES, SHELL, SHORT_CAMPAIGN, Reader, blocks, change, commands, page, short_examples
from tests.test_stored_runs import STORED


@pytest.fixture
def reader(smartair, lab, monkeypatch):  # noqa: F811
    examples = short_examples(lab.folder / "config")
    for module in "setup", "demo_survey", "demo_campaign":
        monkeypatch.setattr(f"smartair.cli.{module}.EXAMPLES", examples)
    monkeypatch.setattr("smartair.cli.demo_survey.LONGEST", 3)
    monkeypatch.setattr("smartair.cli.demo_campaign.BUDGET", 2)
    monkeypatch.setenv("SMARTAIR_ENDPOINT", lab.endpoint)
    monkeypatch.setenv("BROWSER", "true")

    def daemon_in_a_thread(rig, *_):  # which spares each demo seconds; other tests start its process
        lab.shut_down()
        return nullcontext(lab.start(Document.read(rig)))

    monkeypatch.setattr("smartair.cli.demo._daemon", daemon_in_a_thread)
    with Reader(smartair, lab) as reader:
        yield reader


def write_tables():
    y, z = np.random.default_rng(0).uniform(0, 0.05, (2, 30))
    strip = {"x": 0 * y, "y": y, "z": z / 5, "u": 10 + y, "v": -z, "w": y}
    for name, table in {"table": strip, "traverse": strip, "piv": strip | {"T": 20 + z}}.items():
        Path(f"{name}.csv").write_text(to_csv(table))
    np.savetxt("vortex.dat", np.column_stack(list(strip.values())))


def copy_runs():
    for name, kind in {
        "0003-wake": "0001-survey",
        "0004-a": "0002-campaign",
        "0012-b": "0001-survey",
    }.items():
        shutil.copytree(STORED / "format-1" / kind, Path("runs", name))
    shutil.copy("runs/0003-wake/field.nc", "runs/0003-wake/field-2.nc")


def readme(reader, name):
    write_tables()
    reader.smartair("demo")  # as `make demo` does
    reader.follow(name)
    assert all(map(Path.is_file, map(Path, ["demo-1/field.nc", "demo-2/experiments.csv", "field.vtk"])))


def surveys(reader, name):
    reader.follow(name)
    assert reader.variables["agreeing"] > 0.5
    assert Path("runs/0001-tip-vortex/field-2.nc").is_file()


def rigs(reader, name):
    reader.smartair("init", "lab")
    rehearsal = re.sub(r'# port = .*to rehearse: (".*")', r"port = \1", Path("lab/rig.toml").read_text())
    Path("lab/rig.toml").write_text(rehearsal.replace("# [simulation]", "[simulation]"))
    change("lab/rig.toml", {"mover": {"timeout_s": 1}})  # a busy machine answers late
    reader.follow(name)
    assert "Bring the fans up" in reader.lab.run_when(lambda run: run["gate"])["gate"]


def drivers(reader, name):
    reader.follow(name)
    assert float(re.search(r"velocity over reference speed: (.*)", reader.printed["demo"][0])[1]) < 0.03


def protocol(reader, name):
    reader.smartair("init", "lab")
    reader.lab.start(clock="real")
    reader.follow(name)
    assert "cancelled" in reader.smartair("runs")


def service(reader, name):
    reader.follow(name)
    assert Path("keys/for-alice").is_dir()


def campaigns(reader, name):
    lab, (shortest, reuse) = reader.lab, blocks(page(name), "toml")
    lab.start(**NO_SCANNER)
    Path("phase-1.toml").write_text(shortest)
    change("phase-1.toml", SHORT_CAMPAIGN | {"name": "phase 1"})
    reader.smartair("submit", "phase-1.toml")
    assert attend(lab)[0]["state"] == "finished"

    random = np.random.default_rng(0)
    past = {"amplitude_mm": random.uniform(0, 80, 40), "wavenumber": random.uniform(1, 8, 40)}
    past |= {name: random.uniform(15, 25, 40) for name in ("Iu 180 mm [%]", "Iu 500 mm [%]")}
    Path("last-year.csv").write_text(to_csv(past))
    Path("phase-1.toml").write_text(shortest + reuse)
    change("phase-1.toml", SHORT_CAMPAIGN | {"name": "again", "confirm_each_experiment": True})
    change("phase-1.toml", {"study": {"budget": 5}})
    reader.follow(name, but=commands(page("README.md")))
    exec(re.search(r"`(client\.amend.*?)`", page(name))[1], {"client": lab.client})
    campaign = campaign_of(lab, "0002-again")
    assert len(campaign.learned) >= 38
    assert (len(campaign.added), campaign.budget) == (2, 80)
    assert any("mean_mm has no column" in str(event) for event in lab.events("0002-again"))


def viewing(reader, name):
    copy_runs()
    reader.follow(name)
    assert all("http://127.0.0.1" in line for line in reader.printed["view"])
    assert Path("0012-b.html").is_file()


def exports(reader, name):
    copy_runs()
    write_tables()
    reader.follow(name, "--json")
    assert all(Path(each["file"]).is_file() for each in reader.printed["export"])
    assert all(each["rows_used"] == 30 for each in reader.printed["fit"])


def profiles(reader, name):
    u = np.random.default_rng(0).normal(10, 1, 200)
    for file in ("probe.thA", "low.thA", "low.thB", "high.thA", "high.thB"):
        Path(file).write_bytes(encode_th(Record(u, rate=100)))
    for file in ("10.txt", "50.txt", "200.txt"):
        np.savetxt(file, u)
    Path("log.csv").write_text(to_csv({"clock": range(200), "Channel A": u}))
    Path("inflow.txt").write_text("0.1 9 0.2\n0.2 10 0.18\n0.4 11 0.16\n")
    reader.follow(name, "--json")
    for each in reader.printed["profile"]:
        assert np.mean([point["mean_speed"] for point in each["points"]]) == pytest.approx(10, abs=0.1)


def probe(reader, name):
    model = ModelProbe(5)
    Path("probe.pcf").write_text(model.calibration_table(30))
    holes = model.pressures(np.array([[10.0, 1, -2]] * 3), np.zeros(3), 1.19)
    Path("log.csv").write_text(to_csv({f"p{number}": column for number, column in enumerate(holes.T, 1)}))
    reader.follow(name, "--json")
    assert reader.variables["flow"].valid.all()
    assert reader.printed["reduce"][0]["mean_velocity_m_s"] == pytest.approx([10, 1, -2], abs=0.02)


def guard(reader, name):
    reader.follow(name)
    assert len(reader.variables["legs"]) > 1


def comtree(reader, name):
    reader.follow(name)
    assert len(reader.variables["cells"]) == 1


TRIALS = {
    "README.md": readme,
    "surveys.md": surveys,
    "rigs.md": rigs,
    "drivers.md": drivers,
    "protocol.md": protocol,
    "service.md": service,
    "campaigns.md": campaigns,
    "viewing.md": viewing,
    "exports.md": exports,
    "tables.md": profiles,
    "methods/profiles.md": profiles,
    "methods/probe.md": probe,
    "methods/guard.md": guard,
    "methods/comtree.md": comtree,
}


@pytest.mark.parametrize("name", TRIALS)
def test_the_examples_run(reader, name):
    TRIALS[name](reader, name)
    reader.lab.shut_down()  # while its log is still captured


def test_no_page_with_examples_is_left_out():
    examples = {
        name: blocks(page(name), "python") + commands("".join(blocks(page(name), SHELL))) for name in PAGES
    }
    # tests/campaign/test_study.py runs the study's example, and compares what it prints.
    assert {name for name in PAGES if examples[name]} == {*TRIALS, "methods/study.md"}
