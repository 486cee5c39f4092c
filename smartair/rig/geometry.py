"""The rig's settings as frames."""

import numpy as np
from scipy.spatial.transform import Rotation

from smartair.motion.frames import Frames
from smartair.rig.settings import Rig
from smartair.settings import Point


def turn(degrees: Point) -> Rotation:
    """Angles in a rig or job file turn about the fixed x, y and z axes, in that order."""
    return Rotation.from_euler("xyz", degrees, degrees=True)


def frames_of(rig: Rig) -> Frames:
    assert rig.mover
    return Frames(
        np.array(rig.mover.origin_m),
        turn(rig.mover.rotation_deg),
        np.array(rig.probe.tool_offset_m),
        turn(rig.probe.mounting_deg),
    )
