import pickle
from itertools import pairwise

import numpy as np
import pytest
from scipy import signal

from smartair.blocks import Flag, Samples
from smartair.errors import BadInput
from smartair.field.comtree import growth, nodes
from smartair.field.comtree.tree import COMTree
from smartair.field.region import Region, grid_points

BOX = Region.between([0, 0, 0], [1, 1, 1])
PLANE = Region.between([0, 0, 0.5], [1, 1, 0.5])
LINE = Region.between([0.5, 0, 0.5], [0.5, 1, 0.5])
both_methods = pytest.mark.parametrize("independent", [False, True])


def samples(points, rate=1000, **values):
    return Samples(np.arange(len(points)) / rate, points, values, np.zeros(len(points), np.uint8))


def grown(region, block, independent=False):
    tree = COMTree(region, independent)
    tree.add(block)
    return tree


def scattered(region, n):
    return np.random.default_rng(0).uniform(region.lower, region.upper, (n, 3))


def wandering(region, n, rate=1000):
    angles = np.arange(n)[:, None] / rate * [0.61, 0.83, 1.07]
    return region.lower + region.span * (0.5 + np.arcsin(np.sin(angles)) / np.pi)


def noise(n, seed=0, samples_per_eddy=1e-3):
    memory = np.exp(-1 / samples_per_eddy)
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], np.random.default_rng(seed).normal(size=n))


def ridge(points):
    return np.exp(-(((points[:, 1] - 0.3) / 0.08) ** 2))


def gradient(field, points):
    """(n, axis, component)"""
    here = field.at(points).velocity
    return np.stack([field.at(points + 1e-7 * step).velocity - here for step in np.eye(3)], 1) / 1e-7


@both_methods
@pytest.mark.parametrize("region", [BOX, PLANE, LINE])
def test_a_linear_field_is_one_exact_cell(region, independent):
    points, slope = wandering(region, 20_000), np.array([3.0, -2.0, 1.0])
    tree = grown(
        region, samples(points, p=101_325 + points @ slope, heat=0 * points[:, 0] + 0.1), independent
    )
    grid = grid_points(region.axes(0.5))
    found = tree.field().at(grid)
    assert len(tree.cells()) == 1
    assert found.pressure == pytest.approx(101_325 + grid @ slope, abs=1e-6)
    assert found.values["heat"] == pytest.approx(0.1, abs=1e-15)


@both_methods
@pytest.mark.parametrize("region", [BOX, PLANE, LINE])
def test_cells_gather_at_a_feature_and_keep_to_the_guards(region, independent):
    points = wandering(region, 60_000) if not independent else scattered(region, 20_000)
    tree = grown(region, samples(points, p=ridge(points) + 0.02 * noise(len(points))), independent)
    cells, grid = tree.cells(), grid_points(region.axes(0.05))
    sides = (cells.upper - cells.lower)[:, region.free]
    found = tree.field().at(grid)
    # The paper never splits along a ridge, so its aspect ratio stops it at eight cells across.
    assert np.std(found.pressure - ridge(grid)) < (0.1 if independent else 0.04)
    assert (abs(found.pressure - ridge(grid)) < 2 * found.pressure_error).mean() > 0.85
    assert sides.prod(1).sum() == pytest.approx(1)
    assert cells.count.sum() == len(points) and cells.count.min() > 0
    assert sides.min() >= 1 / 128 and (sides.max(1) / sides.min(1)).max() <= (8 if independent else 16)
    assert (abs(cells.lower[:, 1] - 0.3) < 0.25).mean() > 0.7


@both_methods
@pytest.mark.parametrize(
    ("region", "divergence"),
    [
        (BOX, 0),
        (Region.between(PLANE.lower, PLANE.upper, planar_flow=True), 0),
        (PLANE, 2),
        (Region.between(BOX.lower, BOX.upper, compressible=True), 2),
    ],
)
def test_continuity_holds_only_where_it_should(region, divergence, independent):
    points = scattered(region, 4000)
    block = samples(points, u=points[:, 0] + ridge(points), v=points[:, 1], w=0.01 * noise(4000))
    tree = grown(region, block, independent)
    assert len(tree.cells()) > 1
    found = np.trace(gradient(tree.field(), points[:200]), axis1=1, axis2=2)
    assert found.mean() == pytest.approx(divergence, abs=0.1)
    assert divergence or abs(found).max() < 1e-5


@both_methods
@pytest.mark.parametrize("direction", [(1, 0, 0), (0.8, 0.5, 0.3)])
def test_one_straight_pass_invents_no_slope_across_it(direction, independent):
    along = np.linspace(0, 0.9, 4000)
    jitter = np.random.default_rng(1).normal(0, 2e-4, (4000, 3))
    points = 0.05 + along[:, None] * direction + jitter
    field = grown(BOX, samples(points, p=along + 0.05 * noise(4000)), independent).field()
    across = np.cross(direction, [0, 1, 0])
    found = field.at([points[2000], points[2000] + 0.4 * across])
    assert found.pressure == pytest.approx([0.45, 0.45], abs=0.01)
    assert found.measured.tolist() == [True, False]
    assert found.pressure_error[1] > 20 * found.pressure_error[0]


def block_seconds(tree):
    return tree._learner.averager.seconds


def test_turbulence_splits_the_papers_tree_but_not_the_default():
    points = wandering(BOX, 60_000)
    block = samples(points, u=10 + noise(60_000, samples_per_eddy=15))
    tree = grown(BOX, block)
    assert 0.015 < block_seconds(tree) < 0.09
    assert len(tree.cells()) <= 3 and len(grown(BOX, block, independent=True).cells()) > 30


@pytest.mark.parametrize(("rate", "frequency"), [(100, 9), (1000, 23), (10_000, 60)])
def test_a_block_lasts_one_shedding_period(rate, frequency):
    points = wandering(PLANE, 30_000, 2 * rate)
    shed = np.sin(2 * np.pi * frequency * np.arange(30_000) / rate) + 0.05 * noise(30_000)
    tree = grown(PLANE, samples(points, rate, v=shed + points[:, 0]))
    assert block_seconds(tree) * frequency == pytest.approx(1, abs=0.08)


def test_a_quiet_feature_is_not_mistaken_for_an_eddy():
    points = wandering(LINE, 30_000)
    assert block_seconds(grown(LINE, samples(points, p=ridge(points) + 1e-3 * noise(30_000)))) <= 0.01


@pytest.mark.parametrize("seed", range(4))
def test_one_noisy_pass_along_a_line_shows_its_wake(seed):
    points = np.linspace(LINE.lower, LINE.upper, 3000)
    wake = np.exp(-(((points[:, 1] - 0.5) / 0.2) ** 2))
    tree = grown(LINE, samples(points, 100, p=wake + 0.07 * noise(3000, seed)))
    assert np.std(tree.field().at(points).pressure - wake) < 0.1


@both_methods
def test_the_result_does_not_depend_on_how_samples_are_batched(independent):
    points = wandering(PLANE, 70_000)
    block = samples(points, p=ridge(points) + 0.05 * noise(70_000, samples_per_eddy=3))
    block.time[30_000:] += 100
    block.flag[points[:, 0] > 0.9] = Flag.OUTSIDE_CONE
    whole, pieces = grown(PLANE, block, independent), COMTree(PLANE, independent)
    cuts = np.sort(np.r_[0, np.random.default_rng(0).integers(0, 70_000, 400), 70_000, 70_000])
    for start, stop in pairwise(cuts):
        pieces.add(block[start:stop])
        assert pieces.cells().count.sum() == block.valid[:stop].sum()
    assert np.array_equal(whole.cells().uncertainty, pieces.cells().uncertainty)
    assert np.array_equal(whole.field().at(points[::99]).pressure, pieces.field().at(points[::99]).pressure)


def test_only_valid_samples_in_or_near_the_region_count():
    points = np.array([[0.5, 0.5, 0.5], [1.001, 0.5, 0.501], [1.2, 0.5, 0.5], [0.5, 0.5, 0.7], [np.nan] * 3])
    block = samples(np.r_[points, points[[0, 0]]], p=np.array([1, 1, 9, 9, 9, 9, np.nan]))
    block.flag[4:6] = Flag.NO_POSE, Flag.SATURATED
    tree = grown(PLANE, block)
    assert tree.cells().count.tolist() == [2]
    assert tree.field().at(points[:4]).pressure == pytest.approx([1, 1, np.nan, np.nan], nan_ok=True)


def test_an_empty_tree_has_one_cell_and_no_values():
    tree = grown(BOX, samples(np.zeros((0, 3)), p=np.zeros(0)))
    found = tree.field().at([0.5, 0.5, 0.5])
    assert tree.cells().count.tolist() == [0]
    assert np.isnan(found.pressure).all() and not found.measured.any()


def test_other_targets_and_phases_are_refused():
    tree = grown(BOX, samples(scattered(BOX, 5), p=np.ones(5)))
    with pytest.raises(BadInput, match="earlier ones held"):
        tree.add(samples(scattered(BOX, 5), u=np.ones(5)))
    with pytest.raises(BadInput, match="phase"):
        tree.field().at([0, 0, 0], phase=1.0)


def test_cells_and_fields_are_snapshots_that_pickle():
    points = scattered(PLANE, 4000)
    block = samples(points, p=ridge(points))
    tree = grown(PLANE, block[:2000])
    cells, field = tree.cells(), tree.field()
    stored = pickle.dumps((cells, field))
    tree.add(block[2000:])
    assert np.array_equal(pickle.loads(stored)[0].count, cells.count)
    assert np.array_equal(pickle.loads(stored)[1].at(points).pressure, field.at(points).pressure)
    assert len(stored) < 600 * len(cells)
    with pytest.raises(ValueError, match="read-only"):
        cells.count[0] = 0


def test_the_tree_still_learns_after_its_ring_has_wrapped():
    points = scattered(LINE, nodes.RING + 3 * growth.LONGEST_WAIT)
    late = np.arange(len(points)) >= nodes.RING
    points[:, 1] = points[:, 1] / 2 + late / 2
    tree = grown(LINE, samples(points, p=late * (points[:, 1] - 0.5) + 0.01 * noise(len(points))), True)
    assert tree.cells().count.sum() == len(points)
    assert tree.field().at([[0.5, 0.2, 0.5], [0.5, 0.9, 0.5]]).pressure == pytest.approx([0, 0.4], abs=0.005)


def test_a_full_tree_stops_splitting(monkeypatch):
    monkeypatch.setattr(nodes, "MOST_LEAVES", 8)
    points = scattered(PLANE, 5000)
    cells = grown(PLANE, samples(points, p=ridge(points))).cells()
    assert len(cells) == 8 and cells.count.sum() == 5000


def test_a_raster_is_not_cut_into_slivers_before_it_reaches_the_other_half():
    along = np.linspace(0, 60, 60_000)
    points = np.c_[abs(along % 2 - 1), along / 60, 0 * along + 0.5]
    wave = np.sin(9 * points[:, 0]) * np.sin(9 * points[:, 1])
    cells = grown(PLANE, samples(points, p=wave + 0.02 * noise(60_000))[:25_000]).cells()
    assert len(cells) == 2
