"""The matrices here are small, so further BLAS threads only wait for each other: threads take whole parts."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401 (the controller sees only the libraries that are loaded already)
from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    with _libraries().limit(limits=1, user_api="blas"):
        yield


def in_parallel(work: Callable[[Any], None], parts: Sequence[Any]) -> None:
    """For work that releases the GIL. Each thread takes memory, so there are at most four."""
    with one_thread(), ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as threads:
        list((threads.map if len(parts) > 1 else map)(work, parts))
