"""Where the mover stands in the tunnel, and where the probe sits on the mover."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from smartair.blocks import Array


@dataclass(frozen=True)
class Frames:
    """The probe's own frame has its origin at the tip and x along its axis, downstream."""

    origin: Array = field(default_factory=lambda: np.zeros(3))  # of the mover's frame, in the tunnel's
    rotation: Rotation = field(default_factory=Rotation.identity)  # mover's frame to tunnel's
    tool_offset: Array = field(default_factory=lambda: np.zeros(3))  # the tip, in the flange's frame
    mounting: Rotation = field(default_factory=Rotation.identity)  # probe's frame to flange's

    def tip(self, position: Array, orientation: Array) -> tuple[Array, Rotation]:
        """The tip's place and the probe's attitude in the tunnel's frame, from the flange's poses."""
        flange = self.rotation * Rotation.from_quat(orientation)
        place = self.origin + self.rotation.apply(position) + flange.apply(self.tool_offset)
        return place, flange * self.mounting

    def flange(self, tip: Array, orientation: Array) -> Array:
        """Where the flange must be, in the mover's frame, to put the tip at `tip`."""
        offset = Rotation.from_quat(orientation).apply(self.tool_offset)
        return np.asarray(self.rotation.inv().apply(tip - self.origin) - offset)
