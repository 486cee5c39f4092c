"""The one process in which fits run. In a thread, a large Cholesky factorisation would stall the loop."""

import asyncio
import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import partial
from multiprocessing.context import ForkProcess
from typing import ParamSpec, TypeVar

from smartair.daemon.memory import be_frugal, give_back
from smartair.errors import SmartairError

P = ParamSpec("P")
T = TypeVar("T")


class Worker:
    """A fork shares the libraries and kernels that are loaded, but is safe only before any thread starts."""

    def __init__(self, fork: bool = False) -> None:
        self._method = "fork" if fork else "spawn"
        self._pool: ProcessPoolExecutor | None = None

    def start(self, warm_ups: list[Callable[[], None]]) -> None:
        """Load the kernels that these use. Compiling leaves 125 MB behind, so other processes do that."""
        if self._method == "fork":
            compilers = [ForkProcess(target=_begin, args=[warm_up]) for warm_up in warm_ups]
            for compiler in compilers:
                compiler.start()
            for compiler in compilers:
                compiler.join()
        for warm_up in warm_ups:
            warm_up()
        give_back()
        self._running()

    def _running(self) -> ProcessPoolExecutor:
        if self._pool and self._pool._broken:  # it died between two calls, so no work is lost
            self.close()
        if self._pool is None:
            self._pool = ProcessPoolExecutor(1, multiprocessing.get_context(self._method), _begin)
            self._pool.submit(int)
            self._method = "spawn"  # should this one die
        return self._pool

    async def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return await asyncio.wrap_future(
                self._running().submit(_call, partial(function, *args, **kwargs))
            )
        except BrokenExecutor:
            self.close()
            raise SmartairError("the process that fits the model died; is memory short?") from None

    def close(self) -> None:
        """Without waiting for a fit to end."""
        if pool := self._pool:
            self._pool = None
            for process in pool._processes.values():
                process.kill()
            pool.shutdown(cancel_futures=True)


def _call(function: Callable[[], T]) -> T:
    try:
        return function()
    finally:
        give_back()


def _begin(work: Callable[[], object] = int) -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    be_frugal()
    gc.freeze()  # a collection would copy the pages that a fork shares
    os.nice(5)  # the daemon's loop comes first
    for stop in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:  # sent to the whole group; the daemon decides
        signal.signal(stop, signal.SIG_IGN)
    threading.Thread(target=_follow_parent, daemon=True).start()
    work()


def _follow_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
