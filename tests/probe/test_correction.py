import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from smartair.blocks import Flag, Poses, Pressures, Samples
from smartair.errors import BadInput
from smartair.motion.frames import Frames
from smartair.probe.correction import PATIENCE, Correction, warm_up
from smartair.probe.pose import PoseFilter
from smartair.sim.probe import ModelProbe
from tests.probe import helpers
from tests.probe.helpers import correct, on_time, rms, setup, swaying_poses, swaying_pressures, velocity

TIME = np.arange(0.0005, 3.9, 0.001)
POSES = swaying_poses(4)
WIND = np.array([10.0, 0, 0])


def shear(position):
    return WIND * (1 + position[:, 1:2])


def test_motion_tare_channel_order_and_density_are_undone():
    warm_up()
    tare, holes = np.arange(9.0), (8, 2, 3, 4, 5, 6, 0)
    values = np.tile(tare, (len(TIME), 1))
    values[:, holes] += swaying_pressures(TIME, lambda _: [1, 0, 0], static=-40, density=998)
    samples = correct(POSES, on_time(TIME, values), setup(holes=holes, tare=tare, density=998))
    assert (samples.flag[:30] == Flag.NO_POSE).all()
    assert samples.valid[30:].all()
    assert np.abs(velocity(samples)[30:] - [1, 0, 0]).max() < 0.002
    assert samples.values["p"][30:] == pytest.approx(-40, abs=1)
    assert samples.values["p_total"][30:] == pytest.approx(459, abs=1)  # the probe felt up to 31 Pa more


def test_lag_and_a_drifting_clock_do_not_smear_a_gradient():
    pressures = Pressures(
        np.arange(len(TIME)) / 990, helpers.bursts(TIME + 0.04), swaying_pressures(TIME, shear)
    )
    samples = correct(POSES, pressures, setup(lag=0.04))[1500:]
    assert np.abs(velocity(samples) - shear(samples.position)).max() < 0.01  # 1 mm; the lag is 10 mm


@pytest.mark.parametrize("spelling", [1, -1])
def test_frames_turn_the_flow_into_the_tunnels(spelling):
    flange = Rotation.from_rotvec([0.1, 0.5, -0.2])
    frames = Frames(np.ones(3), Rotation.from_rotvec([2, 0, 0]), np.array([0, 0.1, 0]), flange.inv() ** 0.5)
    poses = replace(
        POSES, position=0 * POSES.position, orientation=np.tile(spelling * flange.as_quat(), (2000, 1))
    )
    relative = (frames.rotation * flange * frames.mounting).inv().apply([10, 1, -2])
    values = helpers.PROBE.pressures(np.tile(relative, (100, 1)), np.zeros(100), 1.2)
    samples = correct(poses, on_time(TIME[:100], values), setup(), frames)
    assert velocity(samples)[-1] == pytest.approx([10, 1, -2], abs=0.01)


def test_a_probe_waved_by_hand_reads_the_uniform_flow(shared):
    path = shared / "data/poses/hand-held.txt"
    frames = helpers.facing_the_flow(path)
    poses, pressures, tip = helpers.waved(path, frames, WIND, rate=200)
    samples = correct(poses, pressures, setup(), frames)[30:]
    assert samples.valid.all()
    assert rms(velocity(samples) - WIND) < 0.04
    assert velocity(samples).mean(axis=0) == pytest.approx(WIND, abs=0.002)
    assert rms(samples.position - tip[30:]) < 0.0003


def with_pitot(share):
    """The tunnel's dynamic pressure is that share of 60 Pa, and its static pressure goes with it."""
    values = swaying_pressures(TIME, lambda _: np.outer(np.sqrt(share), WIND), static=(-50 - 12) * share)
    total = 10 * share + np.random.default_rng(0).normal(0, 1, len(TIME))
    pressures = on_time(TIME, np.column_stack([values, total, -50 * share]))
    return correct(POSES, pressures, setup(9, pitot=(7, 8), reference_pressure=60.0))


def test_the_pitot_takes_out_the_tunnels_drift():
    samples = with_pitot(0.9 + 0.02 * TIME)[500:]
    assert np.abs(velocity(samples) - WIND).max() < 0.04
    assert samples.values["p"] == pytest.approx(-12, abs=0.2)
    assert samples.values["p_total"] == pytest.approx(48, abs=0.4)


def test_lost_wind_is_flagged_and_forgotten():
    samples = with_pitot(np.where((TIME > 1) & (TIME < 2), 0.0, 1.0))
    assert (samples.flag[1020:2000] == Flag.NO_WIND).all()
    assert np.abs(velocity(samples)[2100:] - WIND).max() < 0.04


@pytest.mark.parametrize("pitot", [True, False])
@pytest.mark.parametrize(("holes", "cone"), [(7, 60), (5, 40), (4, 35)])
def test_reversed_flow_is_rejected_and_slow_forward_flow_is_not(holes, cone, pitot):
    """The stream, a slow wake, a reversed flow and a quicker wake, all far below the scanner's reference."""
    stretches = [(30, 0, 5, 0), (4, 0, 25, -200), (30, 90, 180, -100), (9, 0, 25, -100)]
    flow = np.vstack([speed * helpers.directions(least, most) for speed, least, most, _ in stretches])
    static = np.repeat([suction - 4000 for *_, suction in stretches], 500)
    values = np.c_[ModelProbe(holes).pressures(flow, static, 1.2), np.tile([-3460, -4000], (2000, 1))]
    chosen = setup(holes + 2, holes=tuple(range(holes)), pitot=(holes, holes + 1) if pitot else None)
    correction = Correction(helpers.calibration(holes, cone), chosen)
    correction.add_states(PoseFilter(Frames()).add(helpers.swaying_poses(2.2, 100)))
    pressures = on_time(np.arange(100, 2100) / 1000, values)
    valid = Samples.join([correction.add_pressures(pressures[i : i + 77]) for i in range(0, 2000, 77)]).valid
    assert valid[100:1000].all()
    assert not valid[1100:1500].any()
    assert valid[1500:].all()


def test_saturation_is_judged_before_the_tare():
    values = swaying_pressures(TIME[:100]) + 50
    samples = correct(POSES, on_time(TIME[:100], values), setup(tare=np.full(7, 50.0), full_scale=100))
    assert (samples.flag[30:] == Flag.SATURATED).all()


def test_a_scalar_needs_no_probe_and_no_tare():
    correction = Correction(None, setup(holes=(), tare=np.ones(2), scalars={"T": (1, 10.0, 273.0)}))
    correction.add_states(PoseFilter(Frames()).add(POSES))
    samples = correction.add_pressures(on_time(TIME[50:52], np.array([[0, 2], [0, np.nan]])))
    assert (list(samples.values), samples.values["T"][0]) == (["T"], 293)
    assert samples.flag.tolist() == [Flag.VALID, Flag.NOT_MEASURED]


@cache
def awkward_run(trigger):
    time, rng = TIME[:2000], np.random.default_rng(0)
    extra = np.column_stack([60 + 0 * time, 5 * np.sin(150 * time)])
    values = np.hstack([swaying_pressures(time), extra]) + rng.normal(0, 0.3, (len(time), 9))
    pressures = Pressures(time * 1.003, helpers.bursts(time), values)
    poses = swaying_poses(2.1, 100)[np.r_[10:80, 120:210]]
    poses = replace(poses, arrived=helpers.bursts(poses.arrived, seed=1))
    sensors = {"pitot": (7, None), "scalars": {"c": (8, 1, 0)}, "phase_channel": 8, "phase_trigger": trigger}
    chosen = setup(9, lag=0.01, reference_pressure=60.0, **sensors)
    return poses, pressures, chosen, correct(poses, pressures, chosen)


@settings(max_examples=20)
@given(st.booleans(), st.lists(st.tuples(st.integers(0, 25), st.integers(0, 300)), max_size=25))
def test_neither_block_size_nor_interleaving_matters(trigger, sizes):
    poses, pressures, chosen, whole = awkward_run(trigger)
    correction, pose_filter, parts = Correction(helpers.calibration(), chosen), PoseFilter(Frames()), []
    for some_poses, some_pressures in [*sizes, (10**6, 10**6)]:
        parts.append(correction.add_states(pose_filter.add(poses[:some_poses])))
        parts.append(correction.add_pressures(pressures[:some_pressures]))
        poses, pressures = poses[some_poses:], pressures[some_pressures:]
    samples = Samples.join(parts)
    assert np.array_equal(samples.time, whole.time)
    assert np.array_equal(samples.flag, whole.flag)
    assert (np.diff(samples.time) > 0).all()
    assert (samples.flag[850:1150] == Flag.NO_POSE).all()
    for part, expected in zip(
        *((s.position, s.phase, *s.values.values()) for s in (samples, whole)), strict=True
    ):
        np.testing.assert_allclose(part, expected, atol=1e-9)


def test_a_sample_is_complete_as_soon_as_a_later_pose_is_known():
    correction = Correction(helpers.calibration(), setup())
    assert len(correction.add_pressures(on_time(TIME[:100], swaying_pressures(TIME[:100])))) == 0
    assert len(correction.add_states(PoseFilter(Frames()).add(POSES[:26]))) == 50


@pytest.mark.parametrize("silent", ["mover", "scanner"])
def test_memory_is_bounded_when_one_stream_falls_silent(silent):
    correction, pose_filter, sizes = Correction(helpers.calibration(), setup()), PoseFilter(Frames()), []
    for start in np.arange(0, 6 * PATIENCE, PATIENCE / 2):
        time = start + np.arange(0, PATIENCE / 2, 0.5)
        if silent == "mover":
            samples = correction.add_pressures(on_time(time, swaying_pressures(time)))
            assert (samples.flag == Flag.NO_POSE).all()
        else:
            correction.add_states(
                pose_filter.add(Poses(time, time, POSES.position[:60], POSES.orientation[:60]))
            )
        sizes.append(len(pickle.dumps(correction)))
    assert sizes[-1] < sizes[5] + 1000


@pytest.mark.parametrize(
    ("wrong", "field"),
    [
        ({"holes": (0, 1, 2)}, "holes"),
        ({"pitot": (7, None)}, "pitot"),
        ({"scalars": {"u": (0, 1, 0)}}, "scalars"),
        ({"phase_channel": -1}, "phase_channel"),
    ],
)
def test_a_wrong_setup_names_its_field(wrong, field):
    with pytest.raises(BadInput, match=f"^{field}:"):
        Correction(helpers.calibration(), setup(**wrong))
