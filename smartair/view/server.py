"""The live page's web server."""

import asyncio
import ipaddress
import secrets
import signal
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from aiohttp import web
from aiohttp.typedefs import Handler

from smartair.client import Client
from smartair.encoding import to_json
from smartair.errors import BadInput, SmartairError
from smartair.settings import validate
from smartair.view.live import Daemon, Look, Runs

STATIC = Path(__file__).parent / "static"
FILES = {
    "/": STATIC / "page.html",
    "/plotly.js": Path(str(resources.files("plotly") / "package_data" / "plotly.min.js")),
    **{f"/{name}": STATIC / name for name in ("page.js", "drawing.js", "style.css")},
}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src data: blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def application(client: Client, data: Path | None, host: str) -> web.Application:
    daemon = Daemon(client)
    runs, token = Runs(daemon, data), secrets.token_urlsafe()
    # Stop waits behind neither: it alone uses the loop's own threads.
    polling, drawing = ThreadPoolExecutor(1, "polling"), ThreadPoolExecutor(1, "drawing")

    async def answer(thread: ThreadPoolExecutor | None, work: Callable[[], Any]) -> web.Response:
        result = await asyncio.get_running_loop().run_in_executor(thread, work)
        return web.Response(body=to_json(result), content_type="application/json")

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not _is_ours(request, host):
            raise web.HTTPForbidden(text="This page answers only to this computer's own name or address.")
        # Browsers let no other site read /status, which holds the token.
        if request.method == "POST" and request.headers.get("X-Token") != token:
            raise web.HTTPForbidden(text="The page's token is missing or out of date.")
        try:
            return await handler(request)
        except SmartairError as error:
            return web.Response(text=str(error), status=400 if isinstance(error, BadInput) else 503)

    async def file(request: web.Request) -> web.FileResponse:
        return web.FileResponse(FILES[request.path])

    async def status(request: web.Request) -> web.Response:
        return await answer(polling, lambda: daemon.poll("live" in request.query) | {"token": token})

    async def listing(request: web.Request) -> web.Response:
        return await answer(drawing, runs.listing)

    async def look(request: web.Request) -> web.Response:
        try:
            wanted = validate(Look, await request.json())
        except ValueError as error:
            raise BadInput(str(error)) from None
        return await answer(drawing, lambda: runs.look(wanted))

    async def stop(request: web.Request) -> web.Response:
        return await answer(None, lambda: client.call("stop", by=f"the live page, from {request.remote}"))

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    app = web.Application(middlewares=[guard])
    app.on_response_prepare.append(add_headers)
    app.add_routes(web.get(path, file) for path in FILES)
    app.add_routes([web.get("/status", status), web.get("/runs", listing)])
    app.add_routes([web.post("/look", look), web.post("/stop", stop)])
    return app


def _is_ours(request: web.Request, host: str) -> bool:
    """Another site can point a name of its own at this computer, and would then be the page's origin."""
    try:
        name = request.url.host or ""
        return name in ("localhost", host.lower(), socket.gethostname().lower()) or bool(
            ipaddress.ip_address(name)
        )
    except ValueError:
        return False


async def serve(
    app: web.Application, host: str, port: int, run: str | None, announce: Callable[[str], None]
) -> None:
    """Until SIGINT or SIGTERM."""
    ended, runner = asyncio.Event(), web.AppRunner(app, access_log=None, shutdown_timeout=1)
    for number in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(number, ended.set)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise BadInput(
                f"--host and --port: cannot listen on {host}, port {port}: {error.strerror}"
            ) from None
        address, port = runner.addresses[0][:2]
        if ipaddress.ip_address(address).is_unspecified:
            address = socket.gethostname()
        query = f"?{urlencode({'run': run})}" if run else ""
        announce(f"http://{f'[{address}]' if ':' in address else address}:{port}/{query}")
        await ended.wait()
    finally:
        await runner.cleanup()
