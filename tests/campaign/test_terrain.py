import subprocess
import sys

import numpy as np
import pytest

from smartair.campaign.terrain import Grid, RandomTerrain, Table, Uniform, Wave
from smartair.errors import BadInput


def test_importing_it_loads_neither_scipy_nor_numba():
    code = "import sys, smartair.campaign.terrain; print({'scipy', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_ranges_become_inputs_and_numbers_stay_fixed():
    family = Wave(mean=0.07, amplitude=(0.01, 0.03), phase=(0, np.pi), rotation=0.5)
    assert (family.names, family.laws) == (("amplitude", "phase"), [(0.01, 0.03), (0, np.pi)])
    terrain, x = family.terrain([0.02, np.pi / 2]), (np.arange(62) + 0.5) / 62
    assert terrain.heights == pytest.approx(np.outer(0.07 + 0.02 * np.cos(6 * np.pi * x), np.ones(18)))
    assert np.array_equal(terrain.rotations, np.full((62, 18), 0.5))
    assert terrain.clipped == 0


@pytest.mark.parametrize(
    ("shape", "wave"),
    [
        ("sine", [0, 0.5**0.5, 1, 0.5**0.5, 0]),
        ("triangle", [0, 0.5, 1, 0.5, 0]),
        ("square", [1] * 5 + [-1] * 3),
    ],
)
def test_wave_shapes(shape, wave):
    family = Wave(shape, amplitude=0.08, wavenumber=1, phase=-np.pi / 8, grid=Grid(rows=8))
    assert family.row_heights(())[0, : len(wave)] == pytest.approx(0.08 + 0.08 * np.array(wave))


def test_random_modes_have_the_worked_variances_and_raise_the_last_row():
    modes = 1000 * (RandomTerrain(4).row_heights(np.eye(4)) - 0.08)
    assert modes @ modes.T == pytest.approx(np.diag([2159.3, 1657.7, 847.4, 432.9]), abs=0.06)
    assert (modes[:, -1] > 0).all()


def test_a_clipped_tail_is_counted_and_is_what_the_learner_sees():
    family = RandomTerrain(3, mean=0.14)
    terrain = family.terrain([3, 3, 0])
    assert terrain.heights.max() == 0.16
    assert terrain.clipped == np.sum(terrain.heights == 0.16)
    assert np.array_equal(family.row_heights([3, 3, 0])[0], terrain.heights[:, 0])


def test_a_table_holds_each_element_or_each_row():
    table = Table([[0.01, 0.03], [0.05, 0.07]], rotation=[0.1, 0.2], grid=Grid(rows=2, columns=2))
    assert table.terrain().heights.tolist() == [[0.01, 0.03], [0.05, 0.07]]
    assert table.terrain().rotations.tolist() == [[0.1, 0.1], [0.2, 0.2]]
    assert table.row_heights(())[0] == pytest.approx([0.02, 0.06])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Uniform((0.1, 0.17)), "100 to 170 mm"),
        (lambda: Uniform(np.nan), "height"),
        (lambda: Uniform(rotation=np.inf), "rotation"),
        (lambda: Wave(mean=(0.05, 0.11), amplitude=(0, 0.06)), "-10 to 170 mm"),
        (lambda: Wave(amplitude=(0.03, 0.01)), "amplitude"),
        (lambda: Wave(amplitude=0.01, wavenumber=(1, 40)), "wavenumber"),
        (lambda: Wave("saw", amplitude=0.01), "shape"),
        (lambda: RandomTerrain(63), "modes"),
        (lambda: RandomTerrain(3, deviation=0), "deviation"),
        (lambda: RandomTerrain(3, deviation=0.05), "travel"),
        (lambda: RandomTerrain(3).terrain([0, 0]), "mode_3"),
        (lambda: Table(np.zeros((18, 62))), "62 × 18"),
        (lambda: Table(np.full(62, 80)), "travel"),
        (lambda: Grid(rows=0), "rows"),
    ],
)
def test_what_cannot_be_built_is_refused(make, message):
    with pytest.raises(BadInput, match=message):
        make()
