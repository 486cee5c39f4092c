import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from smartair.blocks import Poses
from smartair.motion.frames import Frames
from smartair.probe.pose import PoseFilter
from tests.probe.helpers import rms, sway, swaying_poses


@pytest.mark.parametrize(("rate", "noise"), [(500, 2e-5), (100, 1e-4), (20, 1e-5), (8, 1e-5)])
def test_every_kind_of_mover_is_tracked_between_its_poses(rate, noise):
    poses = swaying_poses(3, rate)
    poses.position[:] += np.random.default_rng(0).normal(0, noise, poses.position.shape)
    time = np.arange(0.5, 2.8, 0.001)
    tip = PoseFilter(Frames()).add(poses).at(time)
    assert np.abs(tip.position - sway(time)[0]).max() < 5e-4
    assert rms(tip.velocity - sway(time)[1]) < 0.01


def test_rotation_about_the_tool_offset_moves_the_tip_whatever_the_quaternions_sign():
    time = np.arange(0, 4, 0.004)
    turns = Rotation.from_rotvec(np.outer(2 * time, [0, 0, 1])).as_quat()
    turns *= np.random.default_rng(0).choice([-1, 1], (len(time), 1))
    poses = Poses(time, time, np.zeros((len(time), 3)), turns)
    tip = PoseFilter(Frames(tool_offset=np.array([0.3, 0, 0]))).add(poses).at(time[50:-1] + 0.001)
    assert tip.angular_velocity == pytest.approx(np.tile([0, 0, 2], (len(tip), 1)), abs=0.005)
    assert tip.velocity == pytest.approx(np.cross([0, 0, 2], tip.position), abs=0.005)


def test_short_gaps_are_bridged_and_long_ones_are_not():
    poses = swaying_poses(3, 100)
    poses.position[100:111] = np.nan
    poses.orientation[200:250] = 0
    time = np.array([-1, 1.05, 2.2, 2.7, 9])
    tip = PoseFilter(Frames()).add(poses).at(time)
    assert tip.tracked.tolist() == [False, True, False, True, False]
    assert tip.position[tip.tracked] == pytest.approx(sway(time)[0][tip.tracked], abs=1e-4)


def test_a_probe_first_seen_under_way_is_not_tracked_until_its_speed_is_known():
    states = PoseFilter(Frames()).add(swaying_poses(1)[400:])
    assert np.abs(states.velocity - sway(states.time)[1])[states.tracked].max() < 0.01
    assert states.tracked[15:].all()


@pytest.mark.parametrize("name", ["ur-standing.csv", "ur-sign-flip.csv"])
def test_a_robot_at_rest_does_not_move(shared, name):
    log = pd.read_csv(shared / "data/poses" / name, sep=" ")
    time, pose = log["timestamp"].to_numpy(), log.filter(like="actual_TCP_pose").to_numpy(copy=True)
    poses = Poses(time, time, pose[:, :3], Rotation.from_rotvec(pose[:, 3:]).as_quat())
    states = PoseFilter(Frames()).add(poses)
    assert np.abs(states.velocity).max() < 0.005
    assert np.abs(states.angular_velocity).max() < 0.02


def test_a_glimpse_before_a_gap_leaves_no_trace_in_the_gain():
    poses = swaying_poses(2, 100)
    poses.position[:] += np.random.default_rng(0).normal(0, 1e-4, poses.position.shape)
    glimpsed, fresh = (PoseFilter(Frames()).add(poses[rows]) for rows in (np.r_[:2, 50:200], np.r_[50:200]))
    assert glimpsed.velocity[2:] == pytest.approx(fresh.velocity, abs=1e-6)
