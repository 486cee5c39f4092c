"""A survey's run as panels and tables."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from smartair.files.fields import field_file
from smartair.files.rigs import LoadedRig
from smartair.files.store import FIELD_FILE, LIVE_FILE, Store
from smartair.rig.jobs import SurveyJob
from smartair.view import scene
from smartair.view.figures import Choice, Panel
from smartair.view.progress import ACCURACY, Progress, progress_panel, seconds_left
from smartair.view.quantities import Gridded
from smartair.view.slices import Cut, probe_mark, slice_figure
from smartair.words import Facts, Table, amount, duration, percent, spaced

REPORTED = ("cp", "cp_total", "u_rms", "velocity_error")


class SurveyView:
    def __init__(self, store: Store) -> None:
        self._job, self._rig = store.document("job").parse(SurveyJob), LoadedRig(store.document("rig"))
        self._stage = scene.Stage(self._job, self._rig)
        self._field: Gridded | None = None
        self._loaded: tuple[int, Path] | None = None

    def read(self, store: Store) -> None:
        self._meta, self._history = store.meta, list(store.entries("progress").values())
        # After a crash, the last entry is newer than the meta.
        reports = store.meta.get("progress", {}), *self._history[-1:]
        self.progress: Progress = max(reports, key=lambda each: each.get("seconds", 0))
        corners = [corner for leg in store.entries("leg").values() for corner in leg["path"]]
        self._path = np.reshape(corners, (-1, 3))
        self._segments = len(store.entries("segment"))
        # A resumed run has both files.
        paths = filter(None, [*store.folder.glob(LIVE_FILE), field_file(store.folder)])
        newest = max(((path.stat().st_mtime_ns, path) for path in paths), default=None)
        if newest and newest != self._loaded:
            field = Gridded.load(newest[1])
            self._field, self._loaded = field if field.quantities else None, newest

    @staticmethod
    def headline(progress: Progress, under_way: bool) -> Facts:
        rejected = sum(progress.get("rejected", {}).values())
        samples = progress.get("samples")
        return {
            "Measured for": duration(progress.get("seconds")),
            "Time left": duration(seconds_left(progress)) if under_way else None,
            "Accuracy": percent(progress.get("accuracy")),
            "Wanted": percent(progress.get("wanted_accuracy") or None),
            "Samples": samples,
            "Rejected": None if samples is None else rejected,
        }

    def controls(self, choice: Choice) -> dict[str, Any]:
        if not (cut := self._cut(choice)):
            return {}
        field, overlays = cut.field, ("streamlines", "vectors", "none")
        titles = {name: quantity.title for name, quantity in field.quantities.items()}
        controls: dict[str, Any] = {"quantity": {"options": titles, "value": cut.name}}
        if len(field.free) > 1:
            controls["overlay"] = {"options": {name: name for name in overlays}, "value": choice.overlay}
        if len(field.free) > 2:
            controls["axis"] = {"options": {name: name for name in "xyz"}, "value": "xyz"[cut.axis]}
            controls["place"] = {"places": field.axes[cut.axis], "value": cut.index}
        return controls

    def panels(self, choice: Choice, run: dict[str, Any], status: dict[str, Any] | None) -> list[Panel]:
        cut, tip = self._cut(choice), status["position_m"] if status else None
        slices = [self._slice("slice", cut, choice.overlay, tip)] if cut else []
        return [*slices, self._scene(cut, tip), self._accuracy(run["progress"], under_way=bool(status))]

    def report(self) -> list[Panel | Table]:
        cut = self._cut(Choice())
        return [
            *(self._reported_slices(cut) if cut else ()),
            self._scene(cut, None),
            self._accuracy(self.progress, under_way=False),
            self._errors(),
            self._conditions(),
            self._calibration(),
            self._rejections(),
        ]

    def _reported_slices(self, cut: Cut) -> list[Panel]:
        field = cut.field
        names = [cut.name, f"vorticity_{'xyz'[cut.axis]}", *REPORTED]
        names += ["valid_share"] if self.progress.get("rejected") else []
        cuts = [Cut.nearest(field, name) for name in dict.fromkeys(names) if name in field.quantities]
        if len(field.free) == 3:  # the other two planes, through the most disturbed place
            values = cut.quantity.values
            peak = np.unravel_index(np.nanargmax(np.abs(values - np.nanmedian(values))), values.shape)
            cuts[2:2] = [Cut(field, cut.name, axis, int(peak[axis])) for axis in cut.sides]
        overlays = ["streamlines", "vectors", *["none"] * len(cuts)]
        return [self._slice(f"slice-{n}", each, overlays[n]) for n, each in enumerate(cuts)]

    def _cut(self, choice: Choice) -> Cut | None:
        field = self._field
        return Cut.nearest(field, choice.quantity, choice.axis, choice.place) if field else None

    def _slice(self, name: str, cut: Cut, overlay: str, tip: list[float] | None = None) -> Panel:
        assert self._loaded
        origins = {FIELD_FILE: "", LIVE_FILE: "An interim fit, on a coarse grid. "}
        caption = origins.get(self._loaded[1].name, f"Reprocessed as {self._loaded[1].name}. ")
        caption += "Where the probe has not been, values are inferred."
        if overlay != "none" and len(cut.field.free) > 1:
            caption += f" The {overlay} are those of the velocity in this plane."
        draw = partial(slice_figure, cut, overlay, self._rig.obstacles)
        probe = [probe_mark(cut, tip)] if tip and len(cut.field.free) > 1 else []
        return Panel(name, cut.title, caption, draw, (cut, overlay), probe)

    def _scene(self, cut: Cut | None, tip: list[float] | None) -> Panel:
        cells = self._meta.get("cells")
        draw = partial(scene.scene_figure, self._stage, cut, self._path, cells)
        probe = scene.probe_traces(self._rig.settings.probe, self._job.attitude_deg, tip) if tip else []
        caption = "Drag to turn it. Click the legend to hide a part."
        return Panel(
            "scene",
            "The probe's path and the tree's cells",
            caption,
            draw,
            (cut, len(self._path), cells),
            probe,
        )

    def _accuracy(self, progress: Progress, under_way: bool) -> Panel:
        return progress_panel([*self._history, progress], self._job, under_way)

    def _conditions(self) -> Table:
        job, rig, reference = self._job, self._rig.settings, self._meta.get("reference", {})
        assert rig.air
        bounds = zip("xyz", job.region.lower_m, job.region.upper_m, strict=True)
        region = (f"{x} = {a:g} m" if a == b else f"{x} from {a:g} to {b:g} m" for x, a, b in bounds)
        facts = {
            "Region": ", ".join(region),
            "Reference speed": amount(
                reference.get("speed"), f"m/s, from the {'Pitot' if rig.pitot else 'job'}"
            ),
            "Reference static pressure": amount(reference.get("static_pressure"), "Pa"),
            "Density": amount(reference.get("density"), "kg/m³"),
            "Ambient pressure": amount(rig.air.pressure_pa, "Pa"),
            "Temperature": amount(rig.air.temperature_c, "°C"),
            "Fan speed": amount(job.fan_speed_rpm, "rpm"),
            "Probe's attitude": amount(job.attitude_deg, "°"),
            "Method and planner": (job.method, job.planner),
            "Stretches of measuring": self._segments,
        }
        return Table.of("Conditions", facts)

    def _calibration(self) -> Table:
        assert self._rig.calibration
        about, probe = self._rig.calibration.describe(), self._rig.settings.probe
        held_out = about["held_out"] or {}
        facts = {
            "File": probe.calibration,
            "Serial number": about["serial"],
            "Date": about["date"],
            "Holes": about["holes"],
            "Points": about["points"],
            "Calibrated at": amount(about["speed_m_s"], "m/s"),
            "Cone": f"± {about['cone_deg']}°",
            "Angle error": amount(held_out.get("angle_deg"), "°"),
            "Speed error": amount(held_out.get("speed_percent"), "%"),
            "Static pressure error": amount(held_out.get("static_percent_of_q"), "% of the dynamic pressure"),
            "Lag of the tubing": amount(probe.lag_s, "s"),
            "Zero drift": amount(self.progress.get("zero_drift_pa"), "Pa") or "no closing tare",
        }
        note = f"Errors are rms, on {held_out['points']} points left out of the fit." if held_out else ""
        return Table.of("Calibration", facts, note)

    def _errors(self) -> Table:
        if not (field := self._field):
            return Table("Accuracy", [], note="This run has no field. `smartair reprocess` makes one.")
        progress, known = self.progress, np.isfinite(field.velocity[..., 0])
        facts = {
            "Reached": percent(progress.get("accuracy")),
            "Wanted": percent(self._job.accuracy_percent / 100 or None),
            "Worst place": amount(progress.get("worst_place_m"), "m"),
            "Region measured": percent(float(field.measured.mean())),
            "Region only inferred": percent(float(field.inferred.mean())),
            "Region with no value": percent(float(np.mean(~known))),
        }
        for name, unit in ("velocity_error", " m/s"), ("cp_error", ""):
            if quantity := field.quantities.get(name):
                median, high = np.nanpercentile(quantity.values, [50, 95])
                facts[quantity.title] = f"median {median:.2g}{unit}, 95th percentile {high:.2g}{unit}"
        note = f"{ACCURACY} Errors of the calibration and the zeros come on top."
        return Table.of("Accuracy", facts, note)

    def _rejections(self) -> Table:
        progress = self.progress
        rejected = progress.get("rejected", {})
        total = progress.get("samples", 0)
        rows = [(spaced(cause), count, percent(count / total)) for cause, count in rejected.items()]
        note = f"{sum(rejected.values()):,} of {total:,} samples were rejected."
        return Table("Rejected samples", rows, ("Cause", "Samples", "Share"), note)
