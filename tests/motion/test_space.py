import pickle
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.guard import FAULTS, PROBE, tally
from smartair.errors import BadInput, Refused
from smartair.motion.distances import lower_gaps, mark_enclosed
from smartair.motion.legs import Leg
from smartair.motion.shapes import Box, Capsule, Cylinder, Mesh
from smartair.motion.space import CRAWL, FreeSpace, warm_up

EMPTY = FreeSpace([0, 0, 0], [1, 1, 1], 0.25, 2.0, margin=0.01, reaction_time=0.1)
FLOOR = Box([-1, -1, -1], [2, 2, 0.2], "floor")
CUBE = Box([0.3, 0.3, 0.3], [0.7, 0.7, 0.7]).triangles


def holding(*obstacles, **changes):
    return replace(EMPTY, obstacles=obstacles, **changes)


def refusal(space, start, target, speed):
    try:
        space.check(np.array(start), Leg(np.array(target), speed))
    except Refused as error:
        return str(error)
    return ""


def test_random_scenes_against_an_independent_oracle():
    counts = tally(2000, routed_every=20)
    assert {fault: counts[fault] for fault in FAULTS} == dict.fromkeys(FAULTS, 0)
    assert min(counts[verdict] for verdict in ("passed", "refused", "backed away", "routes")) > 50


def test_the_gap_is_the_margin_plus_the_stopping_distance():
    height = 0.2 + 0.01 + 0.025 + 0.015625
    assert not refusal(holding(FLOOR), [0, 0, height + 1e-5], [1, 1, height + 1e-5], 0.25)
    assert refusal(holding(FLOOR), [0, 0, height - 1e-5], [1, 1, height - 1e-5], 0.25)


def test_a_short_leg_is_judged_at_the_speed_that_it_reaches():
    assert not refusal(holding(FLOOR), [0, 0, 0.23], [0.005, 0, 0.23], 0.25)
    assert refusal(holding(FLOOR), [0, 0, 0.23], [0.05, 0, 0.23], 0.25)


def test_a_refusal_names_the_part_the_obstacle_the_place_and_a_speed_that_passes():
    space = holding(Cylinder([0.7, 0.5, 0.8], [0.7, 0.5, 2], 0.02, "strut"), body=PROBE)
    move = [0.445, 0, 0.6], [0.445, 1, 0.6]
    message = refusal(space, *move, 0.25)
    assert re.search(r"holder would come within 20.0 mm of strut with the tip at \(0.445, 0.[45]", message)
    assert not refusal(space, *move, float(re.search(r"([\d.]+) m/s would pass", message)[1]))


@pytest.mark.parametrize(
    "sheet",
    [Box([0.5, 0, 0], [0.5, 1, 1]), Mesh([[[0.5, -1, -1], [0.5, 3, -1], [0.5, -1, 3]]])],
)
def test_a_sheet_with_no_thickness_stops_a_point_with_no_margin(sheet):
    assert "hit obstacle 1" in refusal(holding(sheet, margin=0), [0, 0.5, 0.5], [1, 0.5, 0.5], 1e-4)


def test_the_whole_body_stays_inside_the_walls():
    space = holding(body=PROBE, walls=Box([-1, -1, -1], [2, 2, 1]))
    assert space.contains([[0.5, 0.5, 0.67], [0.5, 0.5, 0.68]]).tolist() == [True, False]
    assert "holder would hit the wall at z = 1 m" in refusal(space, [0, 0, 0], [0, 0, 0.9], 0.1)


@pytest.mark.parametrize(
    ("start", "leg", "message"),
    [
        ([0, 0, np.nan], Leg([0, 0, 1], 0.1), "start must be finite"),
        ([0, 0, 1], Leg([0, np.inf, 1], 0.1), "target must be finite"),
        ([0, 0, 1], Leg([0, 1.0001, 1], 0.1), "outside the rig's limits"),
        ([0, 0, 1], Leg([0, 1, 1], np.nan), "m/s is outside"),
        ([0, 0, 1], Leg([0, 1, 1], 0.26), "m/s is outside"),
        ([0, 0, 1], Leg([0, 1, 1], 0.1, np.nan), "dwell"),
    ],
)
@pytest.mark.parametrize("method", [FreeSpace.check, FreeSpace.route])
def test_bad_legs_are_refused(method, start, leg, message):
    with pytest.raises(Refused, match=message):
        method(holding(FLOOR), start, leg)


def test_points_that_are_not_finite_are_not_clear():
    space, bad = holding(FLOOR), np.array([[np.nan, 0, 1], [0, np.inf, 1]])
    assert not space.contains(bad).any()
    assert not space.fastest(np.ones(3), bad).any()
    assert not space.fastest(bad[0], np.ones((1, 3))).any()


@pytest.mark.parametrize(
    "change",
    [{"margin": -1}, {"max_speed": 0}, {"acceleration": np.nan}, {"body": [FLOOR]}, {"obstacles": PROBE}],
)
def test_bad_settings_name_their_field(change):
    with pytest.raises(BadInput, match=next(iter(change))):
        replace(EMPTY, **change)


def test_no_move_starts_from_a_place_that_only_wrong_frames_can_explain():
    assert "in metres?" in refusal(EMPTY, [-300, 0, 1], [0, 0, 1], 0.1)


@pytest.mark.parametrize("start", [[0.001, 0, -0.001], [0, 0, -0.2]])
def test_a_tip_outside_the_limits_can_only_come_back(start):
    line = replace(EMPTY, upper=[0, 0, 1])
    assert line.fastest(start, [[0, 0, 1], [0, 0, -0.0005]]).tolist() == [0.25, 0]
    assert not refusal(line, start, [0, 0, 1], 0.25)


@pytest.mark.parametrize(
    "space", [holding(FLOOR), holding(Mesh(FLOOR.triangles)), holding(walls=Box([-1, -1, 0.2], [2, 2, 2]))]
)
def test_inside_the_margin_the_probe_may_only_back_away_slowly(space):
    start = [0.5, 0.5, 0.204]
    assert not refusal(space, start, [0.5, 0.5, 0.205], CRAWL)
    assert not refusal(space, start, [0.9, 0.5, 0.5], CRAWL)
    assert "0.005 m/s would pass" in refusal(space, start, [0.5, 0.5, 0.5], 0.05)
    assert "only back away" in refusal(space, start, [0.5, 0.5, 0.2039], CRAWL)
    assert "only back away" in refusal(space, start, [0.6, 0.5, 0.204], CRAWL)


def test_backing_away_from_one_obstacle_keeps_the_margin_of_another():
    space = holding(FLOOR, Box([0.508, 0, 0.3], [0.6, 1, 0.4]))
    assert refusal(space, [0.5, 0.5, 0.202], [0.5, 0.5, 0.9], CRAWL)
    assert not refusal(space, [0.5, 0.5, 0.202], [0.4, 0.5, 0.9], CRAWL)


def test_a_part_that_overlaps_an_obstacle_backs_out_unless_its_axis_is_in_it():
    space = holding(FLOOR, body=[Capsule([0, 0, 0], [0, 0, 0.1], 0.01)])
    assert not refusal(space, [0.5, 0.5, 0.205], [0.5, 0.5, 0.5], CRAWL)
    assert refusal(space, [0.5, 0.5, 0.195], [0.5, 0.5, 0.5], CRAWL)


@pytest.mark.parametrize(
    ("triangles", "solid"),
    [
        (CUBE, True),
        (np.concatenate([CUBE[:5, ::-1], CUBE[5:]]), True),
        (np.concatenate([CUBE, CUBE + 0.05]), True),
        (np.concatenate([CUBE, CUBE + np.array([0, 0, 0.4])]), True),
        (np.concatenate([CUBE, [[CUBE[0, 0], CUBE[0, 1], [0.6, 0.4, 2]]]]), True),
        (np.concatenate([CUBE, [[CUBE[0, 0], CUBE[0, 0], CUBE[0, 1]]]]), True),
        (CUBE[CUBE[..., 2].max(1) > 0.5], False),
    ],
    ids=["plain", "mixed winding", "overlapping", "stacked", "with a fin", "with a sliver", "no bottom"],
)
def test_a_mesh_is_solid_where_it_is_closed(triangles, solid):
    space = holding(Mesh(triangles))
    assert space.contains([[0.5, 0.5, 0.5], [0.5, 0.5, 0.1]]).tolist() == [not solid, True]
    assert bool(refusal(space, [0.5, 0.5, 0.5], [0.5, 0.5, 0.55], CRAWL)) == solid


def test_a_space_pickles_and_takes_new_obstacles():
    space, points = holding(Mesh(CUBE), FLOOR, body=PROBE), np.random.default_rng(0).random((200, 3))
    clear = space.contains(points)
    assert 0 < clear.sum() < len(points)
    assert (pickle.loads(pickle.dumps(space)).contains(points) == clear).all()
    assert replace(space, obstacles=()).contains(points).all()


def test_nothing_is_left_to_compile_after_warming_up():
    warm_up()
    space = holding(Mesh(np.asfortranarray(CUBE, np.float32)), FLOOR, body=PROBE, margin=0)
    space.route([0, 0, 1], Leg(np.array([0.7, 1, 0.3], np.float32), 0.25))
    space.contains(np.ones((3, 5), int).T)
    assert len(lower_gaps.signatures) == len(mark_enclosed.signatures) == 1


def test_an_empty_tunnel_needs_no_numba():
    script = """
import sys
from smartair.motion.space import Box, FreeSpace, Leg
space = FreeSpace([0, 0, 0], [1, 1, 1], 1, 1, walls=Box([-1, -1, -1], [2, 2, 2]))
space.route([0, 0, 0], Leg([1, 1, 1], 1))
print("numba" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
