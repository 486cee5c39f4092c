"""Keeping a second daemon away. The system frees these locks however the process ends."""

import fcntl
import hashlib
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from smartair.errors import Refused


@contextmanager
def locked(path: Path, what: str) -> Iterator[None]:
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refused(f"another daemon is using {what}") from None
        yield


@contextmanager
def claimed(address: str) -> Iterator[None]:
    """A device. Users and services share no writable folder, but all see an abstract socket's name."""
    with socket.socket(socket.AF_UNIX) as holder:
        try:
            holder.bind(f"\0smartair-{hashlib.sha256(address.encode()).hexdigest()}")
        except OSError:
            raise Refused(f"another daemon is using the device at {address}") from None
        yield
