"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(*, fastmath: bool = False) -> Callable[[F], F]:
    """Compile with numba, releasing the GIL.

    numba's cache misses changes in other files, so a kernel calls only kernels of its own module.
    """

    def decorate(function: F) -> F:
        options: dict[str, Any] = {"nogil": True, "fastmath": fastmath, "error_model": "numpy"}
        try:
            return cast(F, numba.njit(cache=True, **options)(function))
        except RuntimeError:  # no folder for the cache is writable
            return cast(F, numba.njit(**options)(function))

    return decorate
