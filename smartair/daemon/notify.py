"""systemd's notify protocol."""

import asyncio
import os
import re
import socket
from contextlib import suppress


def notify(message: str, patience: float = 5) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
            sender.settimeout(patience)
            sender.sendto(message.encode(), re.sub("^@", "\0", address))


async def feed_watchdog() -> None:
    """From the loop, so the feeding stops when the loop does."""
    while microseconds := int(os.environ.get("WATCHDOG_USEC", 0)):
        notify("WATCHDOG=1", patience=0)
        await asyncio.sleep(microseconds / 4e6)
