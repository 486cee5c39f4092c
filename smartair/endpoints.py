"""Where the daemon's sockets and keys are. Both ends use this, and `smartair stop` imports it."""

import ipaddress
import os
import re
import socket
from pathlib import Path

from smartair.errors import BadInput

MOST_MESSAGE_BYTES = 100_000_000
SERVICES = Path("/run/smartair")
_TCP = re.compile(r"tcp://(.+):(\d{1,5})")


def own_endpoint() -> str:
    """Where a daemon started by hand listens: in a folder that only this user can enter."""
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    return f"ipc://{runtime}/smartair/control" if runtime else f"ipc://{Path.home()}/.smartair/control"


def find_endpoint() -> str:
    """SMARTAIR_ENDPOINT; else the one daemon that runs, this user's own or a system service."""
    if named := os.environ.get("SMARTAIR_ENDPOINT"):
        return named
    own = own_endpoint()
    found = [f"ipc://{folder}/control" for folder in sorted(SERVICES.glob("*/"))]
    if found and _listens(own):
        found.append(own)
    if len(found) > 1:
        raise BadInput(f"several daemons run here; choose with --endpoint: {', '.join(found)}")
    return found[0] if found else own


def _listens(endpoint: str) -> bool:
    """A daemon that was killed leaves its socket's file behind."""
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(endpoint.removeprefix("ipc://")) == 0


def socket_path(endpoint: str) -> Path | None:
    """The file of a local endpoint, and None for TCP."""
    if re.fullmatch(r"ipc://[^@*].*", endpoint):
        if len(endpoint.encode()) > 100:
            raise BadInput(f"endpoint: {endpoint} is too long for a local socket; the limit is 100 bytes")
        return Path(endpoint.removeprefix("ipc://"))
    if (match := _TCP.fullmatch(endpoint)) and 0 < int(match[2]) < 65535:
        return None
    raise BadInput(f"endpoint: {endpoint!r} is neither ipc://PATH nor tcp://HOST:PORT")


def events_endpoint(endpoint: str) -> str:
    if socket_path(endpoint):
        return f"{endpoint}-events"
    host, _, port = endpoint.rpartition(":")
    return f"{host}:{int(port) + 1}"


def is_local(endpoint: str) -> bool:
    if socket_path(endpoint):
        return True
    try:
        return ipaddress.IPv4Address(endpoint.removeprefix("tcp://").rpartition(":")[0]).is_loopback
    except ValueError:
        return False


def require_within_limit(message: bytes) -> None:
    if len(message) > MOST_MESSAGE_BYTES:
        raise BadInput(f"the message is larger than the limit of {MOST_MESSAGE_BYTES // 10**6} MB")


def load_keys(path: Path) -> tuple[bytes, bytes | None]:
    """The public key in a ZeroMQ certificate, and the secret one if it is there."""
    from zmq.auth import load_certificate

    try:
        return load_certificate(path)
    except (OSError, ValueError) as error:
        raise BadInput(f"keys: cannot read {path}; `smartair keys` makes it") from error
