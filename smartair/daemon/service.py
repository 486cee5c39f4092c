"""Starting the daemon, and shutting it down."""

import asyncio
import gc
import signal
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from pathlib import Path

import threadpoolctl
import zmq.asyncio

from smartair.daemon import sockets
from smartair.daemon.commands import Commands
from smartair.daemon.locks import claimed, locked
from smartair.daemon.log import Log
from smartair.daemon.memory import be_frugal
from smartair.daemon.notify import feed_watchdog, notify
from smartair.daemon.queue import Queue
from smartair.daemon.station import Station
from smartair.daemon.supervisor import Supervisor
from smartair.daemon.worker import Worker
from smartair.files.rigs import LoadedRig
from smartair.motion import space
from smartair.probe import correction
from smartair.settings import Document
from smartair.survey import model


async def serve(rig: Document, endpoint: str, data: Path, keys: Path | None = None) -> None:
    """Until SIGTERM, SIGINT or SIGHUP."""
    loop, over = asyncio.get_running_loop(), asyncio.Event()
    threadpoolctl.threadpool_limits(1)
    be_frugal()
    sys.setswitchinterval(0.001)  # a busy thread hands the loop the GIL this soon
    with closing(Worker(fork=True)) as worker:
        async with running(rig, endpoint, data, worker, keys) as supervisor:
            for stop in signal.SIGTERM, signal.SIGINT:
                loop.add_signal_handler(stop, over.set)
            if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # a closed terminal must stop the fans too
                loop.add_signal_handler(signal.SIGHUP, over.set)
            gc.freeze()  # a full collection of the libraries' objects would stall the loop
            notify("READY=1")
            await over.wait()
            supervisor.close()  # first, as the message may have to wait
            await asyncio.to_thread(notify, "STOPPING=1")


@asynccontextmanager
async def running(
    document: Document, endpoint: str, data: Path, worker: Worker, keys: Path | None = None
) -> AsyncIterator[Supervisor]:
    """A daemon that is ready inside the block. If one of its tasks dies, the block is cancelled."""
    rig, log = LoadedRig(document), Log()
    with ExitStack() as stack:
        stack.enter_context(sockets.reserved(endpoint, keys))
        data = stack.enter_context(_own_folder(data))
        context = stack.enter_context(zmq.asyncio.Context())
        station = Station(rig, context, log, worker)
        for address in {address for link in station.links.values() for address in link.device.claims}:
            stack.enter_context(claimed(address))
        log("starting", rig=rig.settings.name, simulated=rig.simulated)
        worker.start(_warm_ups(station))
        supervisor = Supervisor(station, Queue(data, log))
        listening = stack.enter_context(sockets.bound(context, endpoint, keys))
        log.listeners.append(listening.publish)
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(station.keep()), group.create_task(feed_watchdog())]
            await station.tried()
            supervising = group.create_task(supervisor.serve())
            tasks.append(group.create_task(listening.serve(Commands(supervisor))))
            log("ready", endpoint=endpoint, data=data, simulated=rig.simulated)
            try:
                yield supervisor
            finally:
                supervisor.close()
                await asyncio.wait([supervising])
                for task in tasks:
                    task.cancel()
        log("shut down")


@contextmanager
def _own_folder(data: Path) -> Iterator[Path]:
    data.mkdir(parents=True, exist_ok=True)
    with locked(data / ".lock", f"the data folder {data}"):
        yield data.resolve()


def _warm_ups(station: Station) -> list[Callable[[], None]]:
    """No first call may stall a run. None may leave a thread running, as the worker is forked next."""
    surveying = [model.warm_up, correction.warm_up] if station.rig.settings.scanner else []
    simulating = [link.device.warm_up for link in station.links.values() if hasattr(link.device, "warm_up")]
    return (
        surveying
        + simulating
        + ([space.warm_up] if station.motion and station.motion.space.scene.pairs else [])
    )
