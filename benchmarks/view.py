"""The live page in chromium, on a usual run and on one ten times the size. The memory is the server's."""

import shutil
import tempfile
from pathlib import Path

import xarray
from playwright.sync_api import sync_playwright

from benchmarks.tables import print_columns
from benchmarks.timing import SIZES, timed
from smartair.field.base import LABELS
from smartair.field.region import grid_points
from smartair.files.store import FIELD_FILE
from smartair.sim.flow import Flow
from smartair.sim.vortex import tip_vortex
from tests.view.helpers import QUIET, campaign_run, survey_run, url_of, viewing

# playwright's own waits take several turns of the page's thread, which the 3-D view holds up.
UNTIL_DRAWN = """async ([name, before]) => {
  for (let turn = 0; (document.getElementById(name)?.drawn ?? before) === before; turn++) {
    if (turn > 10000) throw new Error(`${name} was not drawn`);
    await new Promise((resume) => setTimeout(resume, 5));
  }
}"""


def made_up_runs(data, size):
    """A survey whose field is the built-in vortex, under as many names as a real one has; and a campaign."""
    flow, survey = Flow(tip_vortex()), survey_run(data)
    axes = flow.region.axes(0.01 / size ** (1 / 3))
    p, *velocity = flow.mean(grid_points(axes)).T.reshape(4, *map(len, axes))
    names = [*LABELS, *(f"{name}_error" for name in ("u", "v", "w", "p", "p_total", "cp", "cp_total"))]
    columns = dict.fromkeys(names, abs(p)) | dict(zip("uvw", velocity, strict=True)) | {"measured": p < -1}
    xarray.Dataset(
        {name: (tuple("xyz"), values, {"units": "1", "long_name": name}) for name, values in columns.items()},
        {
            name: (name, axis, {"units": "m", "long_name": name})
            for name, axis in zip("xyz", axes, strict=True)
        },
        {"source": "made up", "simulated": 1},
    ).to_netcdf(survey / FIELD_FILE, engine="h5netcdf")
    return survey, campaign_run(data, count=20 * size)


def waits(page, survey, campaign):
    def drawn(name, before=None):
        page.evaluate(UNTIL_DRAWN, [name, before])

    def opening(server, name):
        page.goto(url_of(server), wait_until="commit")
        drawn(name)

    def choosing(control, value):
        before = page.evaluate("document.getElementById('slice').drawn")
        page.select_option(control, value)
        drawn("slice", before)

    no_daemon = f"--endpoint=ipc://{survey.parent}/none"
    with viewing(survey, no_daemon) as server:
        steps = {
            "`smartair view` to the first figure: 52,000 points": lambda: opening(server, "slice"),
            "then to the last, the 3-D view included": lambda: drawn("accuracy"),
            "another quantity": lambda: choosing("#quantity", "w"),
            "another plane": lambda: choosing("#axis", "z"),
        }
        cells = {row: timed(step, server.pid) for row, step in steps.items()}
    with viewing(campaign, no_daemon) as server:
        row = "`smartair view` to the last figure: 20 experiments"
        return cells | {row: timed(lambda: opening(server, "history"), server.pid)}


def main():
    if not (chromium := shutil.which("chromium")):
        return print("chromium is absent, so the page is not timed.")
    with tempfile.TemporaryDirectory() as folder:
        runs = {heading: made_up_runs(Path(folder), size) for heading, size in SIZES.items()}
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page()
            return print_columns("Wait", {heading: waits(page, *pair) for heading, pair in runs.items()})


if __name__ == "__main__":
    main()
