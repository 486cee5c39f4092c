"""Runs that released versions stored must open, whole, for ever. Never regenerate them: add new ones."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray

from smartair.files.campaigns import CampaignRun
from smartair.files.store import Store
from tests.cli.test_commands import smartair  # noqa: F401

STORED = Path(__file__).parent / "stored"


@pytest.fixture(params=sorted(path.name for path in STORED.iterdir()))
def runs(request, tmp_path):
    return shutil.copytree(STORED / request.param, tmp_path / "runs")


def test_a_stored_survey_gives_its_field_again(smartair, runs):  # noqa: F811
    original = xarray.load_dataset(runs / "0001-survey" / "field.nc")
    again = xarray.load_dataset(smartair("reprocess", 1, "--json")["field"])
    assert again.attrs["samples"] == original.attrs["samples"]
    for name in "puvw":
        assert (np.abs(again[name] - original[name]) < 3 * original[f"{name}_error"]).all()
    assert smartair("export", 1, "samples.csv", "--samples", "--json")["rows"] == original.attrs["samples"]
    assert smartair("export", 1, "field.vtk") and smartair("report", 1)


def test_a_stored_campaign_gives_its_table_and_its_records_again(smartair, runs):  # noqa: F811
    smartair("export", 2, "table.csv")
    original, again = (
        list(csv.DictReader(path.read_text().splitlines()))
        for path in (runs / "0002-campaign" / "experiments.csv", Path("table.csv"))
    )
    for before, after in zip(original, again, strict=True):
        assert before["verdict"] == after["verdict"]
        assert float(before["distance"]) == pytest.approx(float(after["distance"]))
    with Store(runs / "0002-campaign") as store:
        campaign = CampaignRun.of(store)
        assert all(len(store.files(each.name)) == 3 for each in campaign.experiments)
    assert campaign.amendments
    assert campaign.study().experiments == len(campaign.learned) > 0
    assert smartair("report", 2)
