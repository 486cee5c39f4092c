"""Checking the numbers that a script passes in. In a shape, -1 stands for any length."""

from typing import Any

import numpy as np

from smartair.blocks import Array
from smartair.errors import BadInput

Shape = tuple[int, ...] | None


def numbers(name: str, given: Any, shape: Shape = None) -> Array:
    """A copy as floats, which the caller can no longer change. It may hold NaN."""
    if getattr(getattr(given, "dtype", None), "kind", "") in ("m", "M"):  # which numpy would count in ns
        raise BadInput(f"{name} must be plain numbers, such as seconds, and not dates or durations")
    try:
        array = np.array(given, float, order="C")
    except (TypeError, ValueError):
        raise BadInput(f"{name} must be numbers, in rows of equal length") from None
    if shape is not None and (
        array.ndim != len(shape) or any(n not in (-1, m) for n, m in zip(shape, array.shape, strict=True))
    ):
        wanted = f"have shape {shape}".replace("-1", "n") if shape else "be one number"
        raise BadInput(f"{name} must {wanted}, not {array.shape}")
    return array


def finite(name: str, given: Any, shape: Shape = None, largest: float = np.inf) -> Array:
    """As `numbers`, with nothing missing, infinite or beyond ±`largest`."""
    array = numbers(name, given, shape)
    if not np.isfinite(array).all():
        raise BadInput(f"{name} must be finite, with no value missing")
    if (np.abs(array) > largest).any():
        raise BadInput(f"{name} must be within ±{largest:g}")
    return array
