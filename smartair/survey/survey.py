"""A survey for scripts and benchmarks: the daemon's model, fit and planner, behind `ask` and `tell`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from smartair.arguments import finite, numbers
from smartair.blas import one_thread
from smartair.blocks import VELOCITY, Flag, Samples
from smartair.errors import BadInput, Refused
from smartair.field.base import Field, is_taken
from smartair.field.comtree.cells import Cells
from smartair.field.region import Region
from smartair.motion.legs import Leg
from smartair.motion.shapes import Obstacle
from smartair.motion.space import FreeSpace
from smartair.survey.classic import GridPlanner, PaperPlanner, RasterPlanner
from smartair.survey.information import InformationPlanner
from smartair.survey.model import Model, fit
from smartair.survey.planner import Brief, Method, Planner, PlannerName, Progress, Situation

FARTHEST = 100  # times the region's longest side, beyond which positions are taken for a slip of units
PLANNERS: dict[str, Callable[[Brief], Planner]] = {
    "information": InformationPlanner,
    "paper": PaperPlanner,
    "raster": RasterPlanner,
    "grid": GridPlanner,
}


def make_planner(brief: Brief) -> Planner:
    """The default planner needs the smooth field, so COMTree's methods fall to the paper's."""
    if brief.planner == "information" and brief.method != "smooth":
        return PaperPlanner(brief)
    return PLANNERS[brief.planner](brief)


class Survey:
    """Ask for a leg, fly it, tell what the probe read; and read the field at any time."""

    def __init__(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        max_speed: float = 0.25,
        max_acceleration: float = 2.0,
        planar_flow: bool = False,
        seed: int = 0,
        *,
        method: Method = "smooth",
        planner: PlannerName = "information",
        obstacles: Sequence[Obstacle] = (),
        margin: float = 0.0,
        compressible: bool = False,
        accuracy: float = Brief.accuracy,
        reference_speed: float | None = None,
        uncertainty: float = Brief.uncertainty,
        spacing: float | None = None,
        dwell: float = Brief.dwell,
    ) -> None:
        region = Region.between(numbers("lower", lower), numbers("upper", upper), planar_flow, compressible)
        _require_positive(max_speed=max_speed, max_acceleration=max_acceleration, accuracy=accuracy)
        _require_positive(
            reference_speed=reference_speed, uncertainty=uncertainty, spacing=spacing, dwell=dwell
        )
        if accuracy >= 1:
            raise BadInput(f"accuracy is a fraction: for {accuracy:g} %, give {accuracy / 100:g}")
        if not isinstance(obstacles, Iterable):
            raise BadInput("obstacles must be a list, even of one")
        if not 0 <= margin < np.inf:
            raise BadInput(f"margin must be zero or more metres, not {margin}")
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise BadInput(f"seed must be a whole number from 0 up, not {seed!r}")
        for name, choice, choices in (("method", method, get_args(Method)), ("planner", planner, PLANNERS)):
            if choice not in choices:
                raise BadInput(f"{name} must be one of {', '.join(choices)}, not {choice!r}")
        self._space = FreeSpace(
            region.lower, region.upper, max_speed, max_acceleration, obstacles=tuple(obstacles), margin=margin
        )
        brief = Brief(
            region,
            self._space,
            max_speed,
            method,
            planner,
            seed,
            accuracy,
            reference_speed,
            uncertainty,
            spacing,
            dwell,
        )
        self._model, self._planner = Model(brief), make_planner(brief)
        self._field: Field | None = None
        self._final = False  # whether that field is a final fit of all that was told
        self._position, self._planned = region.lower, 0
        self._route: list[Leg] = []  # the leg last handed out, then the rest of its detour

    def ask(self, position: ArrayLike) -> Leg:
        """The next straight move from `position`. The way round an obstacle comes as several."""
        here = finite("position", position, (3,))
        self._position, rest = here, self._route[1:]
        with one_thread():
            if not rest:
                rest = self._space.route(here, self._planner.next_leg(self._situation(self._planned)))
                self._planned += 1
            elif not np.allclose(here, self._route[0].target, 0, 1e-9):
                rest = self._space.route(here, rest[0]) + rest[1:]
        self._route = rest
        return rest[0]

    def tell(
        self,
        time: ArrayLike,
        position: ArrayLike,
        pressure: ArrayLike | None,
        velocity: ArrayLike | None,
        *,
        valid: ArrayLike | None = None,
        total_pressure: ArrayLike | None = None,
        scalars: Mapping[str, ArrayLike] | None = None,
        phase: ArrayLike | None = None,
    ) -> None:
        """Take samples in. A row that is not `valid`, or holds a NaN, is rejected. `phase` is in radians."""
        times = finite("time", time, (-1,))
        n, values = len(times), {}
        places = numbers("position", position, (n, 3))
        lower, upper = self._space.lower, self._space.upper
        if 2 * (abs(places - lower) > FARTHEST * (upper - lower).max()).any(1).sum() > n:
            raise BadInput("position: most samples are far outside the region; are they in metres?")
        if pressure is not None:
            values["p"] = numbers("pressure", pressure, (n,))
        if velocity is not None:
            values |= dict(zip(VELOCITY, numbers("velocity", velocity, (n, 3)).T, strict=True))
        if total_pressure is not None:
            values["p_total"] = numbers("total_pressure", total_pressure, (n,))
        for name, column in (scalars or {}).items():
            if is_taken(name):
                raise BadInput(f"scalars: the field already uses the name {name!r}")
            values[name] = numbers(name, column, (n,))
        if not values:
            raise BadInput("there is nothing to tell: give pressure, velocity, total_pressure or scalars")
        good = np.isfinite(list(values.values())).all(0)
        if valid is not None:
            good &= numbers("valid", valid, (n,)) > 0
        flag = np.where(good, np.uint8(Flag.VALID), np.uint8(Flag.NOT_MEASURED))
        flag[~np.isfinite(places).all(1)] = Flag.NO_POSE
        phases = None if phase is None else numbers("phase", phase, (n,))
        self._model.add(Samples(times, places, values, flag, phases))
        self._final &= not n

    def cells(self) -> Cells:
        return self._model.cells()

    def field(self) -> Field:
        """Raises `Refused` while there is too little to fit."""
        if self._field is None or not self._final:
            with one_thread():
                self._field, self._final = fit(self._model.snapshot(), self._field, final=True), True
        return self._field

    def progress(self) -> Progress:
        """The accuracy so far, the time still needed and, once there is one, the reason to end."""
        with one_thread():
            return self._planner.progress(self._situation(self._planned - (len(self._route) > 1)))

    def _situation(self, flown: int) -> Situation:
        snapshot = self._model.snapshot()
        if self._model.fit_due(self._field):
            with suppress(Refused):
                self._field, self._final = fit(snapshot, self._field), False
        return Situation(snapshot, self._field, self._position, (), flown)


def _require_positive(**settings: float | None) -> None:
    for name, value in settings.items():
        if value is not None and not 0 < numbers(name, value, ()) < np.inf:
            raise BadInput(f"{name} must be a positive number, not {value}")
