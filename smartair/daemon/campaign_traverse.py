"""Where a campaign's probes stand, and the roughness elements as obstacles for them."""

import numpy as np

from smartair.blocks import Array
from smartair.errors import BadInput
from smartair.files.campaigns import CampaignRun
from smartair.files.rigs import LoadedRig
from smartair.motion.shapes import Box
from smartair.rig.geometry import turn
from smartair.rig.settings import TerrainTable

TRIED = 256  # terrains of the family, to find how high each row can stand


def element_boxes(grid: TerrainTable, heights: Array) -> tuple[Box, ...]:
    """Each row as one box across the tunnel, as tall as its tallest element."""
    end, side, floor = grid.end_m
    edges = np.linspace(end - grid.fetch_m, end, grid.rows + 1)
    return tuple(
        Box(
            (edges[row], side - grid.width_m / 2, floor),
            (edges[row + 1], side + grid.width_m / 2, floor + max(top, 0)),
            f"row {row + 1} of the roughness elements",
        )
        for row, top in enumerate(heights.max(axis=1))
    )


class Traverse:
    """The tip's place for each height, and its refuge while the terrain moves. Making one checks them."""

    def __init__(self, campaign: CampaignRun, rig: LoadedRig) -> None:
        mover, grid, job = rig.settings.mover, rig.settings.terrain, campaign.job
        assert mover and grid
        x, y = job.profile.place_m or (mover.park_m or np.mean([mover.lower_m, mover.upper_m], axis=0))[:2]
        self.places: Array = np.array([[x, y, grid.end_m[2] + height] for height in campaign.heights])
        self.refuge: Array = np.array(mover.park_m or self.places[-1])
        self._raised = rig.space(turn(job.attitude_deg))

        clear = rig.space(turn(job.attitude_deg), element_boxes(grid, _tallest(campaign))).contains(
            self.places
        )
        if not clear.all():
            place = self.places[np.argmin(clear)].round(4).tolist()
            raise BadInput(
                f"profile: the probe cannot stand at {place} m, which is outside the rig's limits, "
                "or too near a keep-out or the elements of this job's terrains"
            )
        if not self._raised.contains(self.refuge[None])[0]:
            raise BadInput(
                f"profile: at {self.refuge.tolist()} m the probe would be in the way of the elements as they "
                "move; give the rig a mover.park_m that is clear of their whole travel"
            )

    def is_out_of_the_way(self, tip: Array) -> bool:
        """Of the elements, however far they rise."""
        return bool(self._raised.scene.keeps(tip, tip[None], self._raised.margin)[0])


def _tallest(campaign: CampaignRun) -> Array:
    """Only an early warning: the guard checks each move against the elements as they really stand."""
    terrains, random = campaign.terrains, np.random.default_rng(0)
    thetas = np.array([random.uniform(each.low, each.high, TRIED) * each.scale for each in campaign.inputs]).T
    tried = [terrains.terrain(theta).heights for theta in (None, *(thetas.tolist() or [[]]))]
    tallest: Array = np.max(tried, axis=0)
    return tallest
