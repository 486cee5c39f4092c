import pickle

import numpy as np
import pytest

from smartair.errors import BadInput
from smartair.motion.shapes import Box, Capsule, Cylinder, Mesh

ORIGIN = [0, 0, 0]


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        (Box, ([0, 0], [1, 1, 1], "sting"), "box 'sting': lower must have shape"),
        (Box, (ORIGIN, [1, -1, 1]), "exceeds upper"),
        (Box, (ORIGIN, [1, np.nan, 1]), "upper must be finite"),
        (Box, (ORIGIN, "wide"), "upper must be numbers"),
        (Cylinder, (ORIGIN, ORIGIN, 1), "must differ"),
        (Cylinder, (ORIGIN, [1, 0, 0], 0), "radius must be above 0"),
        (Capsule, (ORIGIN, ORIGIN, -1), "radius must not be negative"),
        (Capsule, (ORIGIN, ORIGIN, np.inf), "radius must be finite"),
        (Mesh, (np.zeros((0, 3, 3)),), "no triangles"),
        (Mesh, (np.zeros((4, 3)),), r"shape \(n, 3, 3\)"),
        (Mesh, (np.full((1, 3, 3), 1e300),), "within"),
    ],
)
def test_bad_shapes_name_their_field(kind, arguments, message):
    with pytest.raises(BadInput, match=message):
        kind(*arguments)


@pytest.mark.parametrize(
    ("shape", "volume"), [(Box([1, 1, 1], [2, 3, 4]), 6), (Cylinder([1, 1, 1], [4, 1, 5], 2), 20 * np.pi)]
)
def test_drawings_are_closed_and_face_outwards(shape, volume):
    triangles = pickle.loads(pickle.dumps(shape)).triangles
    assert np.linalg.det(triangles).sum() / 6 == pytest.approx(volume, rel=0.01)
