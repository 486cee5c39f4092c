from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from smartair.blocks import Samples
from smartair.errors import BadInput
from smartair.field.comtree.tree import COMTree
from smartair.field.region import Region, grid_points
from smartair.motion.legs import Leg
from smartair.motion.shapes import Box
from smartair.motion.space import FreeSpace
from smartair.sim.flow import Flow
from smartair.sim.vortex import SPEED, tip_vortex
from smartair.survey.classic import GridPlanner, PaperPlanner, RasterPlanner
from smartair.survey.planner import Brief, Situation

BOX = Region.between([0, -0.2, 0], [0.3, 0.2, 0.4])
PLANE = Region.between([0.15, -0.2, 0], [0.15, 0.2, 0.4])
LINE = Region.between([0.15, -0.2, 0.25], [0.15, 0.2, 0.25])
RATE = 200

vortex = cache(tip_vortex)


def brief_for(region, obstacles=(), **settings):
    return Brief(
        region, FreeSpace(region.lower, region.upper, 0.25, 2.0, obstacles), 0.25, "comtree", **settings
    )


class Flight:
    """Flies a planner's legs through the built-in vortex, as the daemon would."""

    def __init__(self, kind, brief, rejects=lambda points: np.zeros(len(points), bool)):
        self.planner, self.space, self.rejects = kind(brief), brief.space, rejects
        self.flow, self.tree = Flow(vortex(), brief.seed), COMTree(brief.region)
        self.position, self.seconds, self.targets = brief.region.lower, 0.0, []

    @property
    def situation(self):
        cells = self.tree.cells()
        snapshot = SimpleNamespace(cells=cells, valid_samples=cells.count.sum())
        return Situation(snapshot, None, self.position, (), len(self.targets))

    def fly(self, seconds=np.inf):
        """For that long; by default, until the planner says to end."""
        while self.seconds < seconds:
            situation = self.situation
            if seconds == np.inf and self.planner.progress(situation).ending:
                break
            planned = self.planner.next_leg(situation)
            self.targets.append(planned.target)
            for leg in self.space.route(self.position, planned):
                self._sample(leg)
        return self

    def _sample(self, leg):
        duration = leg.duration(self.position, 2.0)
        if len(time := np.arange(0, duration - 1e-6, 1 / RATE)):
            way = np.interp(time, [0, duration - leg.dwell], [0, 1])[:, None]
            points = self.position + way * (leg.target - self.position)
            values = dict(zip("puvw", self.flow.sample(self.seconds + time, points).T, strict=True))
            self.tree.add(Samples(self.seconds + time, points, values, self.rejects(points).astype(np.uint8)))
        self.position, self.seconds = leg.target, self.seconds + duration


def test_the_steered_field_matches_the_rasters_and_the_grids():
    flights = [
        Flight(PaperPlanner, brief_for(PLANE)).fly(120),
        Flight(RasterPlanner, brief_for(PLANE, spacing=0.005)).fly(),
        Flight(GridPlanner, brief_for(PLANE, spacing=0.0125, dwell=0.3)).fly(),
    ]
    points = grid_points(PLANE.axes(0.01))
    steered, raster, grid = (flight.tree.field().at(points).velocity for flight in flights)
    for other in (raster, grid, flights[0].flow.mean(points)[:, 1:]):
        assert np.sqrt(((steered - other) ** 2).sum(1).mean()) < 0.025 * SPEED


@pytest.mark.parametrize("seed", range(3))
def test_the_least_pressure_is_in_the_vortexs_core(seed):
    flight = Flight(PaperPlanner, brief_for(BOX, seed=seed)).fly(264)
    points = grid_points(PLANE.axes(0.004))
    found, true = flight.tree.field().at(points).pressure, flight.flow.mean(points)[:, 0]
    assert np.linalg.norm(points[found.argmin()] - points[true.argmin()]) < 0.0175  # half the core's radius


@pytest.mark.parametrize("region", [BOX, PLANE, LINE])
@pytest.mark.parametrize("kind", [GridPlanner, RasterPlanner])
def test_a_traverse_takes_the_time_that_it_foretold_and_then_goes_back(kind, region):
    flight = Flight(kind, brief_for(region, spacing=0.1, dwell=0.1))
    foretold = flight.planner.progress(flight.situation).seconds_left
    targets, axes = np.array(flight.fly().targets), region.axes(0.1)
    if kind is RasterPlanner:
        longest = 2 - np.argmax(region.span[::-1])
        axes[longest] = axes[longest][[0, -1]]
    assert sorted(targets.tolist()) == sorted(grid_points(axes).tolist())
    assert (np.count_nonzero(np.diff(targets, axis=0), axis=1) == 1).all()
    assert flight.seconds == pytest.approx(foretold)
    progress = flight.planner.progress(flight.situation)
    assert progress.seconds_left == 0 and progress.largest_uncertainty > 0
    assert np.array_equal(flight.planner.next_leg(flight.situation).target, targets[-2])


@pytest.mark.parametrize("kind", [GridPlanner, RasterPlanner, PaperPlanner])
def test_a_new_planner_takes_over_and_counts_pending_legs(kind):
    flight = Flight(kind, brief_for(PLANE)).fly(10)
    situation = flight.situation
    earlier = replace(situation, flown=situation.flown - 1, pending=(Leg(flight.position, 0.25),))
    expected = flight.planner.next_leg(situation).target
    assert np.array_equal(kind(brief_for(PLANE)).next_leg(earlier).target, expected)


@pytest.mark.parametrize("kind", [GridPlanner, RasterPlanner, PaperPlanner])
def test_a_wall_leaves_the_far_side_out_and_the_survey_still_ends(kind):
    wall = Box([0, 0.09, -1], [1, 0.11, 1])
    flight = Flight(kind, brief_for(PLANE, (wall,), spacing=0.08, dwell=0.1, uncertainty=1)).fly()
    assert 0 < np.array(flight.targets)[:, 1].max() < 0.09


def test_the_papers_planner_is_not_trapped_where_samples_are_rejected():
    def in_core(points):
        return np.hypot(points[:, 1] - 0.03, points[:, 2] - 0.25) < 0.08

    flight = Flight(PaperPlanner, brief_for(PLANE), in_core).fly(150)
    assert in_core(np.array(flight.targets[-100:])).mean() < 0.4
    assert flight.planner.progress(flight.situation).ending


@pytest.mark.parametrize("region", [BOX, PLANE, LINE])
def test_no_threshold_ends_a_survey_before_the_region_is_seen(region):
    targets = np.array(Flight(PaperPlanner, brief_for(region, uncertainty=1e9)).fly().targets)
    upper_half = (targets > region.lower + region.span / 2)[:, region.free]
    assert len(np.unique(upper_half, axis=0)) == 2 ** region.free.sum()
    assert (np.ptp(targets, axis=0) >= 0.75 * region.span).all()


def test_the_papers_planner_does_not_end_without_a_valid_sample():
    flight = Flight(PaperPlanner, brief_for(LINE, uncertainty=2), lambda points: points[:, 0] > 0).fly(30)
    assert len(flight.targets) > 12 and flight.planner.progress(flight.situation).ending is None


def test_too_fine_a_traverse_is_refused():
    with pytest.raises(BadInput, match="spacing"):
        GridPlanner(brief_for(BOX, spacing=0.002))
