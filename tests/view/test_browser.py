"""The live page and the report in a real browser."""

import subprocess
import sys

import numpy as np
import pytest
import tomli_w
from playwright.sync_api import expect

from smartair.cli.options import EXAMPLES
from smartair.client import Client
from smartair.files.store import LIVE_FILE, Store
from smartair.settings import Document
from smartair.view.report import write_report
from tests.view.helpers import MARKUP, campaign_run, survey_run, url_of, viewing, write_field

expect.set_options(timeout=60_000)


def drawn(page, panel, expression):
    return page.locator(f"#{panel} .plot").evaluate(f"plot => {expression}")


def drag(page, panel):
    plot = page.locator(f"#{panel} .plot")
    plot.hover()
    box = plot.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 + 60, box["y"] + box["height"] / 2 + 30, steps=2)
    page.mouse.up()


def test_past_runs_can_be_explored_and_updates_keep_the_zoom(tmp_path, visit):
    folder, campaign = survey_run(tmp_path), campaign_run(tmp_path, name="waves")
    with viewing(folder, "--endpoint", f"ipc://{tmp_path}/none") as server:
        page = visit(url_of(server))
        expect(page.locator("#accuracy .scatterlayer .trace").first).to_be_attached()
        expect(page.locator("#state")).to_have_text("no daemon")
        expect(page.locator("#simulated-run")).to_be_visible()
        expect(page.locator("#name")).to_have_text(MARKUP)
        expect(page.locator("#log")).to_contain_text(MARKUP)

        page.select_option("#quantity", "w")
        page.select_option("#axis", "z")
        expect(page.locator("#slice h2")).to_have_text("Velocity w, along z at z = 0.2 m")
        page.locator("#place").fill("2")
        expect(page.locator("#slice h2")).to_have_text("Velocity w, along z at z = 0.04 m")

        def viewpoints():
            ranges = (drawn(page, name, "plot._fullLayout.xaxis.range") for name in ("slice", "accuracy"))
            return [
                *ranges,
                list(drawn(page, "scene", "plot._fullLayout.scene._scene.getCamera().eye").values()),
            ]

        def at_rest():
            """The camera glides."""
            seen = []
            while len(seen) < 3 or not seen[-1] == seen[-2] == seen[-3]:
                page.evaluate("new Promise(done => setTimeout(() => requestAnimationFrame(done), 150))")
                seen.append(np.round(np.concatenate(viewpoints()), 5).tolist())
            return viewpoints()

        whole = viewpoints()
        for index, panel in enumerate(("slice", "accuracy", "scene")):
            for _ in range(10):  # a busy browser drops a gesture that comes while it redraws
                drag(page, panel)
                if panel == "scene":
                    page.mouse.wheel(0, -200)
                if (zoomed := at_rest())[index] != pytest.approx(whole[index]):
                    break
        for before, after in zip(whole, zoomed, strict=True):
            assert before != pytest.approx(after)
        with Store(folder, write=True) as store:
            store.add("progress", {"seconds": 30, "accuracy": 0.01})
        write_field(folder / LIVE_FILE, speed=30)
        expect(page.locator("#slice figcaption")).to_contain_text("An interim fit")
        page.wait_for_function("() => document.querySelector('#accuracy .plot').data[0].x.at(-1) === 30")
        assert viewpoints() == [pytest.approx(each, abs=1e-3) for each in zoomed]

        page.click("#stop")
        expect(page.locator("#stopped")).to_contain_text("THE STOP WAS NOT CONFIRMED")

        page.select_option("#runs", campaign.name)
        expect(page.locator("#history .scatterlayer .trace").first).to_be_attached()
        names = page.locator("figure").evaluate_all("frames => frames.map(frame => frame.id)")
        assert names == ["terrain", "profile", "region", "sobol", "history"]


def test_the_page_follows_a_daemon_to_its_gate_and_stops_it(tmp_path, visit):
    rig, job = (
        Document.read(EXAMPLES / name).table() for name in ("simulated-rig.toml", "phase-2-sine.toml")
    )
    del rig["scanner"], rig["pitot"], rig["probe"]["calibration"]
    (tmp_path / "rig.toml").write_text(tomli_w.dumps(rig | {"name": MARKUP, "clock": "fast"}))
    (tmp_path / "job.toml").write_text(tomli_w.dumps(job | {"confirm_fans": True}))
    client = Client(f"ipc://{tmp_path}/c")
    serve = [sys.executable, "-m", "smartair", "serve", "rig.toml", "--endpoint", client.endpoint]
    with subprocess.Popen(serve, cwd=tmp_path) as daemon:
        try:
            with viewing("--endpoint", client.endpoint) as server:
                page = visit(url_of(server))
                expect(page.locator("#state")).to_have_text("idle")
                expect(page.locator("#rig")).to_have_text(MARKUP)
                expect(page.locator("#simulated")).to_be_visible()
                expect(page.locator("#devices")).to_contain_text("simulated mover")

                run = client.submit(tmp_path / "job.toml")["run"]
                expect(page.locator("#waiting")).to_contain_text("check that the tunnel is clear")
                expect(page.locator("#terrain h2")).to_have_text("Terrain of experiment 1 (benchmark)")
                page.click("#stop")
                expect(page.locator("#stopped")).to_contain_text("The daemon took the stop")
                assert client.wait(run)["reason"].startswith("stopped by the live page")
                expect(page.locator("#log")).to_contain_text("run stopped")

                daemon.terminate()
                expect(page.locator("#unreachable")).to_contain_text("The daemon is out of reach")
                expect(page.locator("#outcome")).to_contain_text(run)
        finally:
            daemon.terminate()


def test_a_report_draws_with_no_network_and_keeps_text_as_text(tmp_path, visit):
    write_report(survey_run(tmp_path, [0.15, -0.2, 0], [0.15, 0.2, 0.4]), path := tmp_path / "r.html", False)
    page = visit(path.as_uri())
    expect(page.locator("figure .js-plotly-plot")).to_have_count(page.locator("figure").count())
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator(".notes")).to_have_text(MARKUP)
    expect(page.locator(".banner")).to_contain_text("SIMULATED")
    assert page.locator("img").count() == 0
    page.locator("#slice-0 .plot").evaluate(
        "plot => Plotly.Fx.hover(plot, [{curveNumber: plot.data.length - 1, pointNumber: 1}])"
    )
    expect(page.locator("#slice-0 .hovertext")).to_have_text("<b>bold</b> %{x}")
