"""Virtual tunnels for judging learners. Each has physics and noise of its own, and none is fitted to data.

A tunnel turns row heights (n, 62) in metres into true profiles (n, 17), and draws relative errors (n, 17).
"""

import numpy as np
from scipy import signal, special

from smartair.campaign.terrain import PAPER_GRID
from smartair.sim.boundary_layer import BoundaryLayer, roughness_length

HEIGHTS = np.linspace(0.18, 0.5, 17)
UPSTREAM = PAPER_GRID.fetch - PAPER_GRID.positions + 0.5  # from the probes to each row


def correlated(random, count, neighbours):
    """Unit normal errors, with the given correlation between one height and the next."""
    steps = np.arange(len(HEIGHTS))
    return random.multivariate_normal(
        0 * steps, neighbours ** abs(steps - steps[:, None]), count, method="cholesky"
    )


class Drifting:
    """The simulator's boundary layer with shorter footprints. Its noise is mostly shared by all heights."""

    def profile(self, rows):
        return BoundaryLayer(memory=5.0, reach=8.0, spread=0.7).intensity(rows, HEIGHTS)

    def noise(self, random, count):
        return 0.012 * random.standard_normal((count, len(HEIGHTS))) + 0.018 * random.standard_normal(
            (count, 1)
        )


class Layered:
    """Each row starts an internal layer, and a probe feels the rows whose layers have grown to reach it.

    Steps up shed extra turbulence near the floor. Noise is correlated between heights and grows with them.
    """

    def profile(self, rows):
        depth = 0.11 * UPSTREAM**0.8
        weight = special.expit(4 * np.log(depth / HEIGHTS[:, None])) * np.exp(
            -depth / (1.5 * HEIGHTS[:, None])
        )
        weight /= weight.sum(axis=1, keepdims=True)
        log_roughness = np.log(roughness_length(rows) + 2e-4) @ weight.T
        steps = np.diff(rows, axis=1, prepend=rows[:, :1]).clip(0)
        shed = (steps @ np.exp(-UPSTREAM / 4))[:, None] * np.exp(-HEIGHTS / 0.25)
        return np.hypot(1 / (np.log(HEIGHTS) - log_roughness), 2.5 * shed)

    def noise(self, random, count):
        return np.linspace(0.015, 0.03, len(HEIGHTS)) * correlated(random, count, 0.6)


class Sheltered:
    """Rows hide in the wakes of taller ones, and what they shed spreads upwards and decays.

    Tall terrain saturates, as the flow skims it. Noise has heavy tails and is largest near the floor.
    """

    def profile(self, rows):
        wakes = signal.lfilter([0, 0.15], [1, -0.85], rows - rows[:, :1], axis=1) + rows[:, :1]
        exposed = np.logaddexp(0, (rows - 0.65 * wakes) / 0.005) * 0.005
        shed = np.tanh(exposed / 0.06) ** 1.5
        width = 0.08 * np.sqrt(UPSTREAM)
        plume = np.exp(-0.5 * ((HEIGHTS[:, None] - rows[:, None]) / width) ** 2 - UPSTREAM / 9) / width
        return np.sqrt(0.008 + 0.0012 * np.einsum("nzr,nr->nz", plume, shed))

    def noise(self, random, count):
        tails = random.standard_t(5, (count, len(HEIGHTS))) * np.sqrt(3 / 5)
        return np.linspace(0.028, 0.014, len(HEIGHTS)) * tails + 0.008 * correlated(random, count, 0.9)


TUNNELS = {"drifting": Drifting(), "layered": Layered(), "sheltered": Sheltered()}
