from smartair.cli import demo_campaign
from smartair.settings import Document
from tests.daemon.campaigns import attend


def test_the_demo_learns_the_true_region_from_velocity_records(lab, tmp_path):
    truth = demo_campaign.prepare(tmp_path, seed=0)
    lab.start(Document.read(tmp_path / "rig.toml")).submit(tmp_path / "job.toml")
    run, _ = attend(lab)
    results = demo_campaign.results(run, truth, tmp_path)
    assert results["experiments"]["benchmark"] == 25
    assert results["experiments"]["validation"] == 5
    assert results["misclassified_share"]["against_the_truth"] < 0.35
    lines = (tmp_path / "experiments.csv").read_text().splitlines()
    assert len(lines) == 1 + sum(results["experiments"].values())
