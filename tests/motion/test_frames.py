import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from smartair.motion.frames import Frames


def test_a_turned_mover_with_a_turned_flange_and_a_tilted_probe():
    about_z, about_x = (Rotation.from_euler(axis, 90, degrees=True) for axis in "zx")
    frames = Frames(np.array([1.0, 0, 0]), about_z, np.array([0, 0.2, 0]), mounting=about_z)
    place, attitude = frames.tip(np.array([[0.5, 0, 0]]), about_x.as_quat()[None])
    assert place[0] == pytest.approx([1, 0.5, 0.2])
    assert attitude.apply([1, 0, 0])[0] == pytest.approx([0, 0, 1])


@given(st.integers(0, 2**32))
def test_flange_is_the_inverse_of_tip(seed):
    rng = np.random.default_rng(seed)
    origin, offset, position = rng.normal(size=(3, 3))
    mover, mounting, flange = Rotation.from_quat(rng.normal(size=(3, 4)))
    frames = Frames(origin, mover, offset, mounting)
    assert frames.flange(frames.tip(position, flange.as_quat())[0], -flange.as_quat()) == pytest.approx(
        position
    )
