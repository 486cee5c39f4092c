"""What a campaign does next, and what it refuses at submission, with no daemon."""

import numpy as np
import pytest

from smartair.cli.options import EXAMPLES
from smartair.daemon.campaign_steps import Finished, next_step
from smartair.daemon.works import examine
from smartair.errors import BadInput
from smartair.files.campaigns import Amendment, CampaignRun, Pause
from smartair.files.rigs import LoadedRig
from smartair.rig.campaign_job import Changes
from smartair.settings import Document
from smartair.sim.boundary_layer import BoundaryLayer
from tests.daemon.campaigns import campaign_text, purposes
from tests.daemon.labs import rig_text


def light_rig(**changes):
    return LoadedRig(Document("rig.toml", rig_text(scanner=None, pitot=None, **changes), folder=EXAMPLES))


class Bench:
    """Plays the daemon, with profiles that come straight from the virtual boundary layer."""

    def __init__(self, **changes):
        self._job, self._rig = Document("job.toml", campaign_text(**changes)), light_rig().settings
        self.experiments, self.amendments, self.pauses = [], [], []
        self._random = np.random.default_rng(0)

    @property
    def campaign(self):
        return CampaignRun(self._job, self._rig, self.experiments, self.amendments, self.pauses)

    def amend(self, **changes):
        self.amendments.append(Amendment(Changes(**changes), "a test", "", len(self.experiments)))

    def go(self, fails=lambda experiment: False):
        """Until it finishes or pauses."""
        while not isinstance(step := next_step(campaign := self.campaign), Finished | Pause):
            rows = campaign.terrains.terrain(step.theta).heights.mean(axis=1)
            noise = 1 + 0.02 * self._random.standard_normal(len(campaign.heights))
            step.intensity = (BoundaryLayer().intensity(rows, campaign.heights) * noise).tolist()
            step.fault = "spoiled" if fails(step) else None
            self.experiments.append(step)
        self.pauses += [step] * isinstance(step, Pause)
        return step


def test_it_stops_when_the_region_is_known_and_then_validates_what_it_predicted():
    bench = Bench(
        benchmark={"repeats": 25}, study={"budget": 60, "misclassified_percent": 30, "validations": None}
    )
    ending = bench.go()
    campaign = bench.campaign
    assert "misclassified share" in ending.reason and ending.misclassified_share <= 0.3
    assert purposes(campaign)[-6:] == ["learner", *["validation"] * 5]
    assert len(campaign.learned) < 60
    before = campaign.study(campaign.learned[:-5])
    for each in campaign.learned[-5:]:
        assert each.prediction.distance == pytest.approx(before.predict([each.theta]).distance[0])


def test_the_last_message_says_when_no_terrain_is_equivalent():
    bench = Bench(
        terrain={"family": "uniform", "height_mm": [140, 160]},
        benchmark={"repeats": 25},
        study={"budget": 20},
    )
    assert "About 0.0 % of the terrains are equivalent" in bench.go().reason


def test_the_last_message_says_why_there_are_no_indices():
    bench = Bench(study={"goal": "sensitivity", "budget": 1})
    assert "no Sobol' indices, which need 2 experiments" in bench.go().reason


def test_a_larger_budget_during_validation_learns_on_and_validates_afresh():
    bench = Bench(study={"validations": 2})
    bench.go()
    bench.experiments.pop()
    bench.amend(budget=4)
    assert "of 2 validation" in bench.go().reason
    assert purposes(bench.campaign)[7:] == ["validation", "learner", "validation", "validation"]


def test_an_added_experiment_that_keeps_failing_is_given_up():
    bench = Bench(study={"budget": 1})
    bench.amend(add=[{"mean_mm": 110, "amplitude_mm": 30}, {"mean_mm": 60, "amplitude_mm": 10}])

    def fails(experiment):
        return experiment.parameters.get("mean_mm") == 110

    assert isinstance(bench.go(fails), Pause)
    assert isinstance(bench.go(fails), Finished)
    assert [each.parameters["mean_mm"] for each in bench.experiments[4:]] == [110, 110, 110, 60]


def test_a_flow_that_is_not_fully_rough_is_never_equivalent():
    bench = Bench(study={"budget": 0})
    bench.go()
    for each, reynolds in zip(bench.experiments, [2.4, 2.6, None], strict=False):
        each.roughness_reynolds = reynolds
    assert bench.campaign.table()["verdict"][:3] == ["not fully rough", "equivalent", "equivalent"]


def test_a_clipped_tail_is_on_record():
    bench = Bench(terrain={"family": "random", "modes": 1, "deviation_mm": 39}, study={"budget": 1})
    bench.amend(add=[{"mode_1": 5}])
    bench.go()
    assert bench.campaign.table()["clipped_elements"][-1] > 0


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("phase-*.toml")), ids=lambda path: path.stem)
def test_the_example_jobs_suit_the_simulated_rig(path, tmp_path):
    rig = LoadedRig(Document.read(EXAMPLES / "simulated-rig.toml"))
    assert 8 < examine(Document.read(path), rig, tmp_path)["estimated_s"] / 3600 < 30


@pytest.mark.parametrize(
    ("job", "rig", "cause"),
    [
        ({"fan_speed_rpm": None}, {}, "fan_speed_rpm: missing"),
        ({"fan_speed_rpm": 5000}, {}, "above the rig's limit"),
        ({}, {"records": None}, "needs a rig with"),
        ({"terrain": {"family": "sine", "amplitude_mm": [0, 81]}}, {}, "from -1 to 161 mm"),
        (
            {"terrain": {"family": "square", "amplitude_mm": [30, 10]}},
            {},
            "amplitude_mm: a range goes from low",
        ),
        ({"terrain": {"family": "sine", "amplitude": 3}}, {}, "did you mean amplitude_mm"),
        ({"terrain": {"family": "wavy"}}, {}, "'triangle'"),
        ({"terrain": {"family": "random", "modes": 63}}, {}, "terrain: modes"),
        ({"terrain": {"family": "table", "heights_mm": "/etc/hostname"}}, {}, "was not sent with the job"),
        (
            {"terrain": {"family": "uniform", "height_mm": 70}, "study": {"goal": "sensitivity"}},
            {},
            "an input",
        ),
        ({"benchmark": {"height_mm": 200}}, {}, "benchmark.height_mm"),
        ({"benchmark": {"height_mm": 0.08}}, {}, "benchmark.height_mm: .* write 80"),
        ({"terrain": {"family": "sine", "amplitude_mm": [0, 0.08]}}, {}, "amplitude_mm: .* write 80"),
        ({"terrain": {"family": "random", "modes": 3, "deviation_mm": 0.01}}, {}, "write 10"),
        ({"profile": {"heights_mm": [0.18, 0.5]}}, {}, "heights_mm: .* write 180"),
        ({"benchmark": {"repeats": 2}}, {}, "benchmark.repeats"),
        ({"profile": {"heights_mm": [200, 180]}}, {}, "must rise"),
        ({"profile": {"heights_mm": None, "step_mm": 30}}, {}, "whole steps"),
        ({"profile": {"heights_mm": None, "highest_mm": 1e9}}, {}, "whole steps"),
        ({"profile": {"heights_mm": [180, 700]}}, {}, r"cannot stand at \[0.0, 0.0, 0.7\]"),
        ({"profile": {"files": "../{height}.th{probe}"}}, {}, "plain name"),
        ({"profile": {"files": "{height}.thA"}}, {}, "tell the probes apart"),
        ({"profile": {"files": "{experiment}.th{probe}"}}, {}, "tell the heights apart"),
        ({"profile": {"files": "{z}.th{probe}"}}, {}, "may hold only"),
        ({"profile": {"heights_mm": [110]}}, {"terrain": {"end_m": [0.3, 0, 0]}}, "the elements of this job"),
        ({}, {"terrain": {"end_m": [0.3, 0, 0]}, "mover": {"park_m": [0, 0, 0.1]}}, "mover.park_m"),
    ],
)
def test_a_wrong_job_is_refused_with_its_cause(job, rig, cause, tmp_path):
    with pytest.raises(BadInput, match=cause):
        examine(Document("job.toml", campaign_text(**job)), light_rig(**rig), tmp_path)


def test_a_profile_may_begin_within_a_millimetre_of_the_floor(tmp_path):
    job = campaign_text(profile={"heights_mm": [0.5, 5, 50, 500]})
    assert examine(Document("job.toml", job), light_rig(), tmp_path)
