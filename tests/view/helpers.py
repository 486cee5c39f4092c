"""Runs written straight to their stores, from known flows; and the page that shows them."""

import json
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import tomli_w
import xarray

from smartair.cli.options import EXAMPLES
from smartair.files.campaigns import CampaignRun, Experiment, Purpose
from smartair.files.rigs import LoadedRig
from smartair.files.store import FIELD_FILE, Store, utc_now
from smartair.settings import Document
from smartair.sim.boundary_layer import BoundaryLayer

MARKUP = "<b>bold</b> </script><img src=x> %{x} $job &amp;"
POD = {"shape": "box", "name": MARKUP[:11] + " %{x}", "lower_m": [0.1, -0.15, 0], "upper_m": [0.2, -0.1, 0.1]}
BOX = [0, -0.2, 0], [0.3, 0.2, 0.4]
SINE = {"family": "sine", "mean_mm": [50, 110], "amplitude_mm": [10, 30]}
SPIN = 10.0  # 1/s
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@contextmanager
def viewing(*arguments):
    """Run `smartair view`, and give its process."""
    command = [sys.executable, "-m", "smartair", "view", "--no-browser", "--json", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield server
        finally:
            server.terminate()
    assert server.returncode == 0


def url_of(server):
    return json.loads(server.stdout.readline())["url"]


def rig_document(**changes):
    table = Document.read(EXAMPLES / "simulated-rig.toml").table() | changes
    return LoadedRig(Document("rig.toml", tomli_w.dumps(table), folder=EXAMPLES)).document


def event(name, level="info", **details):
    return {"event": name, "timestamp": utc_now(), "level": level, **details}


def _store(data, job, **meta):
    about = {"name": MARKUP, "notes": MARKUP, "seed": 0, "simulated": True, "version": "0.1.0"}
    about |= {"kind": job["kind"], "state": "finished", "reason": "It is done."} | meta
    documents = {"rig": rig_document(keep_out=[POD]), "job": Document("job.toml", tomli_w.dumps(job))}
    data.mkdir(exist_ok=True)
    return Store(data / Store.create(data, about, documents), write=True)


def write_field(path, lower=BOX[0], upper=BOX[1], speed=20.0):
    """A solid rotation about y = 0, z = 0.2, measured where y < 0, with a hole at the top."""
    axes = [np.linspace(a, b, 1 + round((b - a) / 0.02)) for a, b in zip(lower, upper, strict=True)]
    x, y, z = np.meshgrid(*axes, indexing="ij")
    hole = np.where((z > 0.35) & (abs(y) < 0.05), np.nan, 0)
    columns = {"u": speed + x, "v": -SPIN * (z - 0.2), "w": SPIN * y, "cp": y - 0.1}
    columns |= {f"{name}_error": 0.1 + 0 * x for name in columns}
    columns = {name: values + hole for name, values in columns.items()}
    columns |= {"measured": (y < 0) & (hole == 0), "vorticity_y": np.nan * x}
    variables = {name: (tuple("xyz"), values) for name, values in columns.items()}
    variables["dye"] = (tuple("xyz"), x, {"units": "<i>%"})
    draft = path.with_suffix(".draft")
    xarray.Dataset(variables, dict(zip("xyz", axes, strict=True))).to_netcdf(draft, engine="h5netcdf")
    draft.replace(path)


def survey_run(data, lower=BOX[0], upper=BOX[1], **meta):
    job = {"kind": "survey", "fan_speed_rpm": 600, "region": {"lower_m": lower, "upper_m": upper}}
    cells = {"lower": [lower], "upper": [upper], "uncertainty": [1.0]}
    with _store(data, job, cells=cells, **meta) as store:
        store.add("leg", {"path": [lower, upper], "seconds": 2})
        store.add("event", event("device failed", "error", reason=MARKUP))
        for seconds, accuracy in (5, 0.1), (10, 0.03):
            counts = {"samples": 1000, "rejected": {"outside_cone": 250}}
            store.add("progress", {"seconds": seconds, "accuracy": accuracy} | counts)
    write_field(store.folder / FIELD_FILE, lower, upper)
    return store.folder


def campaign_run(data, terrain=SINE, repeats=8, count=10, **meta):
    """The first experiment after the benchmark's fails, and is repeated."""
    job = {"kind": "campaign", "fan_speed_rpm": 600, "terrain": terrain, "benchmark": {"repeats": 8}}
    random, flow = np.random.default_rng(0), BoundaryLayer()
    with _store(data, job, **meta) as store, store.together():
        campaign = CampaignRun.of(store)
        thetas = [
            [
                (random.normal() if each.normal else random.uniform(each.low, each.high)) * each.scale
                for each in campaign.inputs
            ]
            for _ in range(count)
        ]
        for number, theta in enumerate([None] * repeats + thetas[:1] + thetas, 1):
            purpose = Purpose.BENCHMARK if theta is None else Purpose.INITIAL
            experiment = Experiment(number, purpose, theta, campaign.terrains.parameters(theta), seconds=700)
            if number == repeats + 1:
                experiment.fault = "the fans did not hold 600 rpm"
            else:
                rows = campaign.terrains.terrain(theta).heights.mean(axis=1)
                exact = flow.intensity(rows[None], campaign.heights)[0]
                experiment.intensity = (exact * random.normal(1, 0.015, exact.shape)).tolist()
            store.add("event", event("experiment", number=number, purpose=purpose, **experiment.parameters))
            store.add("experiment", experiment.entry())
    return store.folder
