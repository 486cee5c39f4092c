"""The page's server, with a stand-in for the daemon's client."""

import asyncio
import threading
from contextlib import asynccontextmanager

import pytest
from aiohttp.test_utils import TestClient, TestServer

from smartair.files.store import Store
from smartair.view import live
from smartair.view.server import application
from tests.view.helpers import event, survey_run, write_field


class StandIn:
    def __init__(self, run=None):
        self.stops, self.events, self.watches = 0, [], []
        self.status = {"boot": "a", "run": run, "armed": True, "position_m": [0, 0, 0.1], "fans_rpm": None}
        self.status |= {"queue": [], "queue_held": False}

    def call(self, command, **arguments):
        if command == "stop":
            self.stops += 1
            return {}
        self.watches.append(arguments)
        status = self.status | {"sequence": len(self.events)}
        return {"status": status, "events": self.events[arguments["after"] :]}


def under_way(folder, /, **changes):
    with Store(folder) as store:
        return (
            store.summary
            | {"state": "running", "step": "measuring", "progress": {}, "folder": str(folder)}
            | changes
        )


@asynccontextmanager
async def served(client, data=None):
    async with TestClient(TestServer(application(client, data, "127.0.0.1"))) as web:
        web.session.headers["X-Token"] = (await get(web, "/status"))["token"]
        yield web


async def get(web, path):
    return await (await web.get(path)).json()


async def look(web, **wanted):
    return await (await web.post("/look", json=wanted)).json()


async def test_stop_needs_the_token_and_this_computers_name():
    async with served(client := StandIn()) as web:
        assert (await web.post("/stop", headers={"X-Token": "guess"})).status == 403
        assert (await web.get("/stop")).status == 405
        for path in "/", "/status":
            assert (await web.get(path, headers={"Host": "elsewhere.example"})).status == 403
        assert (await web.post("/stop", headers={"Host": "elsewhere.example"})).status == 403
        assert client.stops == 0
        assert (await web.post("/stop", headers={"Host": "localhost:8000"})).status == 200
        assert client.stops == 1


async def test_other_sites_may_neither_frame_nor_read_the_page():
    async with served(StandIn()) as web:
        for path in "/", "/status":
            async with web.get(path, headers={"Origin": "http://elsewhere.example"}) as response:
                assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
                assert "Access-Control-Allow-Origin" not in response.headers


async def test_stop_does_not_wait_for_figures(monkeypatch):
    began, release = threading.Event(), threading.Event()
    monkeypatch.setattr(live.Runs, "look", lambda *_: (began.set(), release.wait(60)))
    async with served(client := StandIn()) as web:
        drawing = asyncio.create_task(look(web))
        await asyncio.to_thread(began.wait, 60)
        await web.post("/stop")
        assert (client.stops, drawing.done()) == (1, False)
        release.set()
        await drawing


async def test_only_what_changed_is_sent(tmp_path):
    folder = survey_run(tmp_path)
    async with served(client := StandIn(under_way(folder))) as web:
        held = list((await look(web))["parts"])
        assert (await look(web, held=held))["parts"] == {}

        client.status["position_m"] = [0.1, 0, 0.1]
        await get(web, "/status?live")
        assert client.watches[-1]["live"]
        assert {part["name"] for part in (await look(web, held=held))["parts"].values()} == {"probe"}

        write_field(folder / "live.nc", speed=25)
        assert "heatmap" in [part.get("type") for part in (await look(web, held=held))["parts"].values()]


async def test_the_log_goes_on_after_the_daemon_restarts():
    async with served(client := StandIn()) as web:
        client.events = [event("one"), event("two")]
        await get(web, "/status")
        client.events, client.status["boot"] = [event("three")], "b"
        assert [line["text"] for line in (await get(web, "/status"))["log"]] == ["three", "two", "one"]


async def test_a_folder_on_another_pc_is_said_to_be_so_or_found_through_data(tmp_path):
    run = under_way(survey_run(tmp_path), folder=str(tmp_path / "far"), progress={"seconds": 7})
    async with served(StandIn(run)) as web:
        answer = await look(web)
        assert "cannot be read from here" in answer["problem"]
        assert ["Measured for", "7 s"] in answer["headline"]
    async with served(StandIn(run), tmp_path) as web:
        assert len((await look(web))["panels"]) == 3


async def test_another_daemons_run_of_the_same_name_is_not_taken_for_ours(tmp_path):
    run = under_way(survey_run(tmp_path), submitted="another day")
    async with served(StandIn(run), tmp_path) as web:
        assert "holds another run" in (await look(web))["problem"]
        assert (await look(web, run=run["id"]))["run"]["state"] == "finished"


async def test_a_run_is_an_id_and_never_a_path(tmp_path):
    outside = survey_run(tmp_path)
    async with served(StandIn(), tmp_path / "empty") as web:
        for name in str(outside), f"../{outside.name}":
            assert "there is no run" in (await look(web, run=name))["problem"]


@pytest.mark.parametrize(
    ("body", "cause"), [("{", "Expecting"), ('{"choice": {"axis": "t"}}', "choice.axis")]
)
async def test_a_bad_request_is_told_why(body, cause):
    async with served(StandIn()) as web:
        response = await web.post("/look", data=body)
        assert (response.status, cause in await response.text()) == (400, True)
