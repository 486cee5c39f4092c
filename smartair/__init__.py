"""Wind-tunnel surveys and terrain campaigns that steer themselves."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from smartair.errors import SmartairError

if TYPE_CHECKING:
    from smartair.campaign.study import Study
    from smartair.client import Client
    from smartair.files.calibrations import Calibration
    from smartair.motion.shapes import Box, Cylinder
    from smartair.survey.survey import Survey

__all__ = ["Box", "Calibration", "Client", "Cylinder", "SmartairError", "Study", "Survey"]

# Loaded on first use, so that `smartair stop` never waits for numba.
_HOMES = {
    "Box": "motion.shapes",
    "Calibration": "files.calibrations",
    "Client": "client",
    "Cylinder": "motion.shapes",
    "Study": "campaign.study",
    "Survey": "survey.survey",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("smartair")
    if name not in _HOMES:
        raise AttributeError(f"module 'smartair' has no attribute {name!r}")
    return getattr(import_module(f"smartair.{_HOMES[name]}"), name)
