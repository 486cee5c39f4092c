import asyncio
import os
import signal
from contextlib import closing
from pathlib import Path

import pytest

from smartair.daemon.worker import Worker
from smartair.errors import SmartairError
from tests.daemon.labs import until


def test_a_worker_that_dies_fails_only_the_call_that_it_was_in():
    with closing(Worker()) as worker:
        first = asyncio.run(worker.call(os.getpid))
        os.kill(first, signal.SIGKILL)
        until(lambda: not Path(f"/proc/{first}").exists())
        assert asyncio.run(worker.call(os.getpid)) != first
        with pytest.raises(SmartairError, match="died"):
            asyncio.run(worker.call(os._exit, 1))
