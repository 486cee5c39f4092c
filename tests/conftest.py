import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

# The suite's matrices are small, and idle BLAS threads only take cores from the daemons under test.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Other people's measurements, which live beside the checkout and are never committed."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the public data in ../shared is absent")
    return folder


@pytest.fixture(scope="session")
def program():
    """Find a system program, or skip by its name. CI allows no such skip."""

    def find(name):
        if path := shutil.which(name):
            return path
        give_up = pytest.fail if os.environ.get("SMARTAIR_REQUIRE_PROGRAMS") else pytest.skip
        return give_up(f"{name} is not installed")

    return find


@pytest.fixture(scope="session")
def worker():
    """One process for the fits of every daemon in the suite, since starting it takes seconds."""
    from smartair.daemon.worker import Worker

    worker = Worker()
    yield worker
    worker.close()


@pytest.fixture
def lab(tmp_path, worker):
    from tests.daemon.labs import Lab

    with Lab(tmp_path, worker) as lab:
        yield lab
