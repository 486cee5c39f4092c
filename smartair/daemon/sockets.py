"""The control socket (ROUTER) and the event socket (PUB)."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import zmq
import zmq.asyncio
from zmq.auth.thread import ThreadAuthenticator

from smartair import endpoints
from smartair.daemon.commands import Commands
from smartair.daemon.locks import locked
from smartair.daemon.log import Event
from smartair.encoding import to_json
from smartair.errors import BadInput, Refused

HEARTBEAT = 0.5  # s between statuses on the event socket


class Sockets:
    def __init__(self, control: zmq.asyncio.Socket, events: "zmq.Socket[bytes]") -> None:
        self._control, self._events = control, events

    def publish(self, event: Event) -> None:
        """PUB drops what a slow subscriber cannot take, so this never waits."""
        self._events.send(to_json(event))

    async def serve(self, commands: Commands) -> None:
        async def reply(frames: list[bytes]) -> None:
            envelope = frames.index(b"") + 1 if b"" in frames[:-1] else 1  # a DEALER may leave out the blank
            answer = await commands.answer(b"".join(frames[envelope:]))
            await self._control.send_multipart([*frames[:envelope], answer])

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._beat(commands))
            while True:
                tasks.create_task(reply(await self._control.recv_multipart()))
                await asyncio.sleep(0)  # a flood of commands must not freeze the loop

    async def _beat(self, commands: Commands) -> None:
        while True:
            self.publish({"event": "status"} | commands.status())
            await asyncio.sleep(HEARTBEAT)


@contextmanager
def reserved(endpoint: str, keys: Path | None) -> Iterator[None]:
    """ZeroMQ would take a local socket away from the daemon that has it, so a lock guards it."""
    if not keys and not endpoints.is_local(endpoint):
        raise Refused(f"{endpoint} is beyond loopback, so it needs --keys; `smartair keys` makes them")
    with ExitStack() as stack:
        if path := endpoints.socket_path(endpoint):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(locked(path.with_name(f"{path.name}.lock"), endpoint))
            if path.exists() and not path.is_socket():
                raise BadInput(f"endpoint: {path} is not a socket, and would be destroyed")
        yield


@contextmanager
def bound(context: zmq.asyncio.Context, endpoint: str, keys: Path | None) -> Iterator[Sockets]:
    with ExitStack() as stack:
        plain: zmq.Context[zmq.Socket[bytes]] = zmq.Context.shadow(context)
        control, events = (
            stack.enter_context(context.socket(zmq.ROUTER)),
            stack.enter_context(plain.socket(zmq.PUB)),
        )
        if keys := None if endpoints.socket_path(endpoint) else keys:
            if not any((keys / "clients").glob("*.key")):
                raise BadInput(f"keys: {keys / 'clients'} allows no client; `smartair keys` adds one")
            doorkeeper = ThreadAuthenticator(plain)
            doorkeeper.start()
            stack.callback(doorkeeper.stop)
            doorkeeper.configure_curve(location=keys / "clients")
        for socket, address in (control, endpoint), (events, endpoints.events_endpoint(endpoint)):
            socket.linger = 200
            # A message somewhat past the limit gets an error; one far past it is never read.
            socket.maxmsgsize = 2 * endpoints.MOST_MESSAGE_BYTES if socket is control else 10_000
            if keys:
                socket.curve_publickey, socket.curve_secretkey = endpoints.load_keys(
                    keys / "server.key_secret"
                )
                socket.curve_server = True
            try:
                socket.bind(address)
            except zmq.ZMQError as error:
                raise Refused(f"cannot listen at {address}: {zmq.strerror(error.errno or 0)}") from None
            if path := endpoints.socket_path(address):
                # The folder's group may enter only where a service has set that up.
                path.chmod(0o660 if path.parent.stat().st_mode & 0o077 == 0o050 else 0o600)
                stack.callback(path.unlink, missing_ok=True)
        yield Sockets(control, events)
