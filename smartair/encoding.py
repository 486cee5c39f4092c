"""JSON for the wire, the log and the store."""

from typing import Any

import pydantic_core


def to_json(value: object) -> bytes:
    """Arrays become lists, and NaN becomes null."""
    return pydantic_core.to_json(value, inf_nan_mode="null", fallback=_plain)


def _plain(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)
