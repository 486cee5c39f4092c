import numpy as np
import pytest

from benchmarks.guard import PROBE
from smartair.errors import Refused
from smartair.motion.legs import Leg
from smartair.motion.shapes import Box, Cylinder, Mesh
from smartair.motion.space import CRAWL, FreeSpace

POST = Cylinder([0.5, 0.5, -1], [0.5, 0.5, 2], 0.1, "post")


def space_with(*obstacles, upper=(1, 1, 1), body=()):
    return FreeSpace([0, 0, 0], upper, 0.25, 2.0, obstacles, body, margin=0.01, reaction_time=0.1)


def flown(space, start, target, speed=0.2):
    """A route and its seconds, once each leg has passed the guard from starts that are out by 0.3 mm."""
    here, seconds = np.array(start, float), 0.0
    legs = space.route(here, Leg(np.array(target, float), speed, dwell=2.0))
    for leg in legs:
        for error in 0.0003 * np.vstack([np.eye(3), -np.eye(3)]):
            space.check(here + error, leg)
        assert leg.speed <= speed
        here, seconds = leg.target, seconds + leg.duration(here, space.acceleration)
    assert here.tolist() == target
    assert [leg.dwell for leg in legs] == [0] * (len(legs) - 1) + [2]
    return legs, seconds - 2


def wall_with_hole(width, z):
    y, half = 0.37, width / 2
    spans = [(-1, -1, y - half, 2), (y + half, -1, 2, 2), (-1, -1, 2, z - half), (-1, z + half, 2, 2)]
    return [Box([0.5, y0, z0], [0.51, y1, z1], "wall") for y0, z0, y1, z1 in spans]


def test_a_leg_that_is_only_a_little_slower_stays_straight():
    (leg,), _ = flown(space_with(POST), [0, 0.365, 0], [1, 0.365, 0])
    assert 0.15 < leg.speed < 0.2


@pytest.mark.parametrize("y", [0.5, 0.389])
@pytest.mark.parametrize("height", [0, 1])
def test_a_blocked_or_slow_leg_goes_round(y, height):
    space = space_with(POST, upper=(1, 1, height))
    legs, seconds = flown(space, [0, y, 0], [1, y, 0])
    again, _ = flown(space, [0, y, 0], [1, y, 0])
    assert seconds < 7
    assert [leg.target.tolist() for leg in legs] == [leg.target.tolist() for leg in again]


def test_the_way_in_from_outside_the_limits_goes_round():
    assert len(flown(space_with(POST, upper=(1, 1, 0)), [-0.2, 0.5, 0.1], [1, 0.5, 0])[0]) > 1


def test_the_holder_goes_round_too():
    space = space_with(Mesh(Box([0.3, 0.3, 0.4], [0.7, 0.7, 0.5]).triangles), body=PROBE)
    assert len(flown(space, [0.4, 0.5, 0.6], [0.4, 0.5, 0.0])[0]) > 2


@pytest.mark.parametrize("height", [0, 1])
def test_a_gap_with_two_millimetres_to_spare_on_each_side_is_found(height):
    space = space_with(*wall_with_hole(0.024, 0.61 * height), upper=(1, 1, height))
    assert flown(space, [0.1, 0.8, 0], [0.9, 0.9, 0])[1] < 30


@pytest.mark.parametrize("upper", [(1, 0, 0), (1, 1, 0)])
def test_a_gap_narrower_than_the_margins_is_refused(upper):
    with pytest.raises(Refused, match=r"no way round .* would hit wall"):
        flown(space_with(*wall_with_hole(0.019, 0), upper=upper), [0.1, 0, 0], [0.9, 0, 0])


def test_a_target_in_an_obstacle_is_refused():
    with pytest.raises(Refused, match="would hit post"):
        flown(space_with(POST), [0, 0, 0], [0.5, 0.5, 0.5])


def test_a_route_from_inside_the_margin_crawls_only_until_it_is_out():
    legs, seconds = flown(space_with(POST), [0.395, 0.5, 0.5], [1, 0.5, 0.5])
    assert legs[0].speed == CRAWL
    assert seconds < 10


def test_a_traverse_comes_down_between_roughness_elements_and_not_onto_one():
    elements = [
        Box([0.3 * i, 0.3 * j, 0], [0.3 * i + 0.05, 0.3 * j + 0.1, 0.16]) for i, j in np.ndindex(62, 18)
    ]
    space = space_with(*elements, upper=(18, 5, 1))
    assert len(flown(space, [9.15, 3.05, 0.05], [9.45, 3.05, 0.05])[0]) > 1
    assert not space.contains([9.02, 3.05, 0.165])


def test_a_pocket_is_clear_but_not_reachable():
    duct = Cylinder([0.5, 0.5, -1], [0.5, 0.5, 1], 0.2).triangles[:64]
    space = space_with(Mesh(duct), upper=(1, 1, 0))
    points = np.random.default_rng(0).random((2000, 3)) * [1, 1, 0]
    inside = np.linalg.norm(points[:, :2] - 0.5, axis=1) < 0.2
    clear = space.contains(points)
    assert clear[inside].any()
    assert (space.reachable(np.zeros(3), points) == clear & ~inside).all()
