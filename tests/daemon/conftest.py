import pytest

from smartair.daemon.worker import Worker
from tests.daemon.labs import Lab


@pytest.fixture(scope="session")
def worker():
    """One process for the fits of every daemon in the suite, since starting it takes seconds."""
    worker = Worker()
    yield worker
    worker.close()


@pytest.fixture
def lab(tmp_path, worker):
    with Lab(tmp_path, worker) as lab:
        yield lab
