"""Reusing tables: a campaign's own, and those that people type."""

import numpy as np
import pytest

from smartair.cli.options import EXAMPLES
from smartair.errors import BadInput
from smartair.files.campaign_reuse import reused
from smartair.files.campaigns import CampaignRun, Experiment, Purpose
from smartair.files.tables import to_csv
from smartair.rig.settings import Rig
from smartair.settings import Document
from tests.daemon.campaigns import campaign_text

RIG = Document.read(EXAMPLES / "simulated-rig.toml").parse(Rig)
CONDITIONS = {"fan_speed_rpm": 600, "rotation_deg": 0, "probes": 2, "record_s": 10}
REPEATS = CONDITIONS | {"take": "benchmark"}
MODES = {"family": "random", "modes": 3}


def exported(thetas=((0.07, 0.02),), **changes):
    """Four repeats, a check, a spoiled experiment, and one at each theta."""
    job, random = Document("job.toml", campaign_text(**changes)), np.random.default_rng(0)
    terrains, thetas = CampaignRun(job, RIG).terrains, [list(theta) for theta in thetas]
    plan = [(Purpose.BENCHMARK, None)] * 4 + [(Purpose.CHECK, None)]
    plan += [(Purpose.LEARNER, theta) for theta in (thetas[0], *thetas)]
    experiments = [
        Experiment(
            number, purpose, theta, terrains.parameters(theta), random.uniform(0.1, 0.2, 3).tolist(), 2.0
        )
        for number, (purpose, theta) in enumerate(plan, 1)
    ]
    experiments[5].fault = '=a "bad",\nfile; really'
    return to_csv(CampaignRun(job, RIG, experiments).table())


def take(table, *entries, **changes):
    return take_with_notes(table, *entries, **changes)[0]


def take_with_notes(table, *entries, **changes):
    reuse = [{"table": "old.csv"} | entry for entry in entries or [{}]]
    job = Document("job.toml", campaign_text(reuse=reuse, **changes), {"old.csv": table.encode()})
    return reused(CampaignRun(job, RIG), job, EXAMPLES)


def test_a_campaigns_own_table_gives_its_sound_experiments_once():
    found = take(exported(), {}, {})
    assert [each.purpose for each in found] == ["benchmark"] * 4 + ["learner"]
    assert [each.number for each in found] == [1, 2, 3, 4, 5]
    assert found[-1].theta == pytest.approx([0.07, 0.02])
    assert (found[-1].roughness_reynolds, found[-1].source) == (2.0, "old.csv")


def test_repeats_that_were_rounded_to_the_same_values_all_count():
    assert len(take("iu_180mm,iu_340mm,iu_500mm\n" + "0.24,0.19,0.16\n" * 3, REPEATS, REPEATS)) == 3


def test_experiments_enter_a_larger_space():
    wider = {"family": "sine", "mean_mm": [50, 110], "amplitude_mm": [10, 30], "wavenumber": [1, 8]}
    assert take(exported(), terrain=wider)[-1].theta == pytest.approx([0.07, 0.02, 3])
    table = exported([(1, -1, 0.5)], terrain=MODES)
    assert take(table, terrain=MODES | {"modes": 5})[-1].theta == [1, -1, 0.5, 0, 0]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"fan_speed_rpm": 700}, "fan_speed_rpm is 600 there, and 700"),
        ({"rotation_deg": 45}, "rotation_deg is 0 there, and 45"),
        ({"profile": {"probes": 3}}, "probes is 2 there"),
        ({"profile": {"record_s": 30}}, "record_s is 10 there"),
        ({"profile": {"heights_mm": [180, 340]}}, "the heights are 180, 340, 500 mm"),
        ({"benchmark": {"height_mm": 60}}, "the benchmark's height_mm is 80 there"),
        ({"terrain": {"family": "sine", "amplitude_mm": [10, 30]}}, "mean_mm is 70 there, and 80"),
        ({"terrain": {"family": "square", "mean_mm": [50, 110], "amplitude_mm": [10, 30]}}, "family is sine"),
    ],
)
def test_reuse_is_refused_unless_all_matches(changes, cause):
    with pytest.raises(BadInput, match=cause):
        take(exported(), **changes)


def test_no_coordinate_is_dropped_but_the_benchmark_can_still_serve():
    table, fewer = exported([(1, -1, 0.5)], terrain=MODES), MODES | {"modes": 2}
    with pytest.raises(BadInput, match=r"mode_3 is 0\.5 there"):
        take(table, terrain=fewer)
    assert len(take(table, {"take": "benchmark"}, terrain=fewer)) == 4


def test_simulated_experiments_never_enter_a_real_campaign():
    job = Document("job.toml", campaign_text(reuse=[{"table": "old.csv"}]), {"old.csv": exported().encode()})
    with pytest.raises(BadInput, match="simulated is 1 there"):
        reused(CampaignRun(job, RIG.model_copy(update={"simulation": None})), job, EXAMPLES)


def test_a_typed_table_is_read_with_its_units():
    table = "Mean [cm];Amplitude (mm);Iu 500 mm [%];Iu 340 mm [%];Iu 180 mm [%]\n7,5;12;16,1;18,9;24\n"
    (found,) = take(table, CONDITIONS)
    assert found.theta == pytest.approx([0.075, 0.012])
    assert found.intensity == pytest.approx([0.24, 0.189, 0.161])
    table = "mean_mm,amplitude_mm,iu_180mm,iu_340mm,iu_500mm\nmm,mm,%,%,%\n75,12,24,19,16\n"
    assert take(table, CONDITIONS)[0].theta == pytest.approx([0.075, 0.012])
    assert take("iu_180mm,iu_340mm,iu_500mm\n0.24,0.19,0.16\n", REPEATS)[0].purpose == "benchmark"


@pytest.mark.parametrize(
    ("table", "stated", "cause"),
    [
        ("iu_180mm,iu_340mm,iu_500mm\n0.2,0.2,0.1\n", {}, "fan_speed_rpm: missing"),
        ("iu_180mm,iu_340mm,iu_500mm\n0.2,0.2,0.1\n", CONDITIONS | {"probes": 1}, "probes is 1 in old.csv"),
        ("iu_180mm,iu_340mm,iu_500mm\n24,19,16\n", REPEATS, "line 2: .* if that is percent"),
        ("iu_180mm,iu_340mm,iu_500mm\n0.2,,0.1\n", REPEATS, "at 340 mm is missing"),
        ("a,b,c\n0.2,0.2,0.1\n", REPEATS, "no intensities, such as iu_180mm"),
        ("mean,amplitude,iu_180mm,iu_340mm,iu_500mm\n80,10,0.2,0.2,0.1\n", CONDITIONS, "is its unit right"),
        ("mean_mm,amplitude,iu_180mm,iu_340mm,iu_500mm\n80,.1,0.2,0.2,0.1\n", CONDITIONS, "elements' travel"),
        ("Fan speed [rpm],iu_180mm,iu_340mm,iu_500mm\n700,0.2,0.2,0.1\n", REPEATS, "is 700 there, and 600"),
        ("Record length (s),iu_180mm,iu_340mm,iu_500mm\n5,0.2,0.2,0.1\n", REPEATS, "record_s is 5 there"),
        ("mean_mm,amplitude_mm,180,340,500\n80,10,0.2,0.2,0.1\n", CONDITIONS, "no intensities, such as"),
        ("M,A,iu_180mm,iu_340mm,iu_500mm\n80,10,0.2,0.2,0.1\n", CONDITIONS, "no column for mean_mm"),
        ("mean_mm,iu_180mm,iu_340mm,iu_500mm\n80,0.2,0.2,0.1\n", CONDITIONS, "no column for amplitude_mm"),
    ],
)
def test_a_wrong_table_is_refused_with_its_cause(table, stated, cause):
    with pytest.raises(BadInput, match=cause):
        take(table, stated)


def test_what_is_assumed_of_a_table_is_noted():
    table = (
        "Mean height [mm],amplitude,phase_deg,Iu z=180 mm,Iu @ 340mm,I_u at 500 mm\n75,0.012,0,0.2,0.2,0.1\n"
    )
    (found,), notes = take_with_notes(table, CONDITIONS)
    assert found.theta == pytest.approx([0.075, 0.012])
    assert notes == [
        "old.csv: family has no column, and is taken as the job's, sine",
        "old.csv: wavenumber has no column, and is taken as the job's, 3",
        "old.csv: column 'amplitude' has no unit, and is taken as m",
    ]
    assert take_with_notes(exported())[1] == []
