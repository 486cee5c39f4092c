"""A rig file with the calibration and the models that it names, loaded and checked."""

import numpy as np
from scipy.spatial.transform import Rotation

from smartair.blocks import Array
from smartair.errors import BadInput
from smartair.field.base import is_taken
from smartair.files.calibrations import Calibration
from smartair.files.models import parse_stl
from smartair.motion.shapes import Box, Capsule, Cylinder, Mesh, Obstacle
from smartair.motion.space import FreeSpace
from smartair.probe.correction import Correction, Setup
from smartair.rig.conditions import density_of
from smartair.rig.geometry import turn
from smartair.rig.settings import BoxKeepOut, CylinderKeepOut, Rig, StlKeepOut
from smartair.settings import Document

FARTHEST = 10  # m
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "inch": 0.0254}


class LoadedRig:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.settings = rig = document.parse(Rig)
        self.calibration: Calibration | None = None
        try:
            self.obstacles = tuple(self._obstacle(table) for table in rig.keep_out)
            self._require_obstacles_near()
            if taken := [name for name in rig.scalars if is_taken(name)]:
                raise BadInput(f"scalars: the field already uses the name {taken[0]!r}")
            if rig.scanner and (name := rig.probe.calibration):
                self.use(Calibration.parse(document.files[name], name))
        except BadInput as error:
            raise BadInput(f"{document.source}: {error}") from None

    @property
    def simulated(self) -> bool:
        return self.settings.simulation is not None

    def use(self, calibration: Calibration) -> None:
        if (given := len(self.settings.probe.channels)) != calibration.holes:
            raise BadInput(
                f"probe.channels: {given} are given, but the calibration has {calibration.holes} holes"
            )
        self.calibration = calibration
        self.correction(np.zeros(max(self.settings.channels)), None)

    def _obstacle(self, table: BoxKeepOut | CylinderKeepOut | StlKeepOut) -> Obstacle:
        if isinstance(table, BoxKeepOut):
            return Box(table.lower_m, table.upper_m, table.name)
        if isinstance(table, CylinderKeepOut):
            return Cylinder(table.start_m, table.end_m, table.radius_m, table.name)
        model = parse_stl(self.document.files[table.file], table.file, METRES[table.units])
        placed = model.triangles @ turn(table.rotation_deg).as_matrix().T + table.origin_m
        return Mesh(placed, table.name or table.file)

    def _require_obstacles_near(self) -> None:
        """One that was typed in millimetres would protect nothing."""
        if mover := self.settings.mover:
            for number, obstacle in enumerate(self.obstacles, 1):
                low, high = obstacle.triangles.min((0, 1)), obstacle.triangles.max((0, 1))
                if (gap := np.max([low - mover.upper_m, mover.lower_m - high])) > FARTHEST:
                    raise BadInput(
                        f"keep_out[{number}]: it is {gap:.0f} m from the probe's travel; is it in metres?"
                    )

    def element_envelope(self) -> tuple[Box, ...]:
        """All that the roughness elements can fill, which is assumed while their heights are unknown."""
        if not (grid := self.settings.terrain):
            return ()
        lower = np.add(grid.end_m, [-grid.fetch_m, -grid.width_m / 2, 0])
        upper = np.add(grid.end_m, [0, grid.width_m / 2, grid.max_height_mm / 1000])
        return (Box(lower, upper, "roughness elements"),)

    def space(self, attitude: Rotation, elements: tuple[Box, ...] | None = None) -> FreeSpace:
        """The free space while the probe holds this attitude."""
        rig = self.settings
        assert rig.mover
        return FreeSpace(
            np.array(rig.mover.lower_m),
            np.array(rig.mover.upper_m),
            rig.mover.max_speed_m_s,
            rig.mover.max_acceleration_m_s2,
            self.obstacles + (self.element_envelope() if elements is None else elements),
            [
                Capsule(attitude.apply(part.start_m), attitude.apply(part.end_m), part.radius_m, part.name)
                for part in rig.probe.body
            ],
            rig.mover.margin_m,
            rig.mover.reaction_time_s,
            Box(rig.walls.lower_m, rig.walls.upper_m) if rig.walls else None,
        )

    def correction(self, tare: Array, pitot_pressure: float | None, lag: float | None = None) -> Correction:
        rig = self.settings
        assert rig.air and rig.scanner
        pitot = None
        if rig.pitot:
            pitot = rig.pitot.total_channel - 1, rig.pitot.static_channel and rig.pitot.static_channel - 1
        setup = Setup(
            holes=tuple(channel - 1 for channel in rig.probe.channels),
            tare=tare,
            density=density_of(rig.air),
            ambient_pressure=rig.air.pressure_pa,
            lag=rig.probe.lag_s if lag is None else lag,
            full_scale=rig.scanner.full_scale_pa,
            pitot=pitot,
            reference_pressure=pitot_pressure,
            scalars={name: (each.channel - 1, each.scale, each.offset) for name, each in rig.scalars.items()},
            phase_channel=rig.phase.channel - 1 if rig.phase else None,
            phase_trigger=bool(rig.phase and rig.phase.trigger),
        )
        return Correction(self.calibration, setup)
