"""A field's slice, or for a region that is a line, its profile."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import plotly.graph_objects as go
from scipy import ndimage

from smartair.blocks import Array, Mask
from smartair.motion.shapes import Obstacle
from smartair.view import flowlines
from smartair.view.figures import (
    BAND,
    BLANK,
    BLUE,
    DIVERGING,
    GREY,
    INK,
    RED,
    Trace,
    colour_bar,
    figure,
    plain,
    strokes,
    swatch,
)
from smartair.view.quantities import Gridded, Quantity

HATCHES_ACROSS = 40


@dataclass(frozen=True)
class Cut:
    """One quantity on one plane of a field's grid."""

    field: Gridded
    name: str
    axis: int
    index: int

    @classmethod
    def nearest(
        cls, field: Gridded, name: str, along: str | None = None, place: float | None = None
    ) -> "Cut":
        """By default the middle plane of the largest face, which for a plane or a line is all of it."""
        axis = int(np.argmin([np.ptp(each).round(9) for each in field.axes]))
        if along and len(field.free) == 3:
            axis = "xyz".index(along)
        places = field.axes[axis]
        index = len(places) // 2 if place is None else int(np.abs(places - place).argmin())
        return cls(field, name if name in field.quantities else next(iter(field.quantities)), axis, index)

    @property
    def quantity(self) -> Quantity:
        return self.field.quantities[self.name]

    @property
    def place(self) -> float:
        return float(self.field.axes[self.axis][self.index])

    @property
    def sides(self) -> list[int]:
        return [axis for axis in range(3) if axis != self.axis]

    @property
    def title(self) -> str:
        fixed = [axis for axis in range(3) if axis == self.axis or axis not in self.field.free]
        places = (self.place if axis == self.axis else self.field.axes[axis][0] for axis in fixed)
        where = (f"{'xyz'[axis]} = {round(at, 6) + 0:.4g} m" for axis, at in zip(fixed, places, strict=True))
        return f"{self.quantity.title} at {', '.join(where)}"

    def of(self, values: Any) -> Any:
        return values.take(self.index, self.axis)


def axis_title(axis: int) -> str:
    return f"<i>{'xyz'[axis]}</i> (m)"


def slice_figure(cut: Cut, overlay: str, obstacles: Sequence[Obstacle]) -> go.Figure:
    if len(cut.field.free) == 1:
        return _profile(cut)
    quantity, (first, second) = cut.quantity, cut.sides
    across, up = cut.field.axes[first], cut.field.axes[second]
    values = cut.of(quantity.values)
    colours = go.Heatmap(
        x=across,
        y=up,
        z=values.T,
        zmin=quantity.low,
        zmax=quantity.high,
        zsmooth="best",
        colorscale=quantity.scale,
        colorbar=colour_bar(quantity.label),
        hoverongaps=False,
        hovertemplate=f"%{{x:.4g}}, %{{y:.4g}} m<br>{quantity.label}: %{{z:.4g}}<extra></extra>",
    )
    traces = [colours, *_coverage(cut, values), *_flow(cut, overlay, values), *_sections(cut, obstacles)]
    axis = {"constrain": "domain", "showgrid": False}
    return figure(
        traces,
        xaxis=axis | {"title": axis_title(first), "range": across[[0, -1]]},
        yaxis=axis | {"title": axis_title(second), "range": up[[0, -1]], "scaleanchor": "x"},
        plot_bgcolor=BLANK,
        showlegend=True,
        uirevision=cut.axis + 1,
        meta={"aspect": np.ptp(up) / np.ptp(across)},
    )


def probe_mark(cut: Cut, tip: Sequence[float]) -> Trace:
    """The tip, projected onto the slice."""
    across, up = (tip[side] for side in cut.sides)
    mark = {"color": RED, "size": 10, "line": {"color": "white", "width": 1.5}}
    return go.Scatter(x=[across], y=[up], mode="markers", marker=mark, name="probe", uid="tip")


def _coverage(cut: Cut, values: Array) -> Iterator[Trace]:
    """What is only inferred is hatched, which leaves its colours true."""
    across, up = (cut.field.axes[side] for side in cut.sides)
    inferred = np.isfinite(values) & cut.of(cut.field.inferred)
    if inferred.any():
        ink = _ink(cut.quantity, values, 0.32)
        hatching = strokes(_hatching(across, up, inferred))
        yield go.Scatter(
            **hatching, line={"color": ink, "width": 1}, showlegend=False, legendgroup="inferred"
        )
        pattern = {"shape": "/", "size": 5, "fgcolor": GREY, "bgcolor": "white"}
        box = {"pattern": pattern, "line": {"color": GREY, "width": 1}}
        yield go.Bar(x=[None], y=[None], marker=box, name="not visited", legendgroup="inferred")
    if np.isnan(values).any():
        yield swatch("no value", symbol="square", color=BLANK)


def _ink(quantity: Quantity, values: Array, opacity: float) -> str:
    """White where most of the slice is dark."""
    dark = quantity.scale != DIVERGING and np.nanmedian(values) < 0.6 * quantity.low + 0.4 * quantity.high
    return f"rgba({'255,255,255' if dark else '20,26,36'},{opacity})"


def _hatching(across: Array, up: Array, where: Mask) -> Array:
    """Diagonal strokes (n, 2, 2) over the marked nodes of a grid."""
    width, height = np.ptp(across), np.ptp(up)
    gap = max(width, height) / HATCHES_ACROSS
    rise = np.linspace(0, height, 2 + int(8 * height / gap))
    run = np.arange(-height, width, gap)[:, None] + rise
    index = [run / width * (len(across) - 1), np.broadcast_to(rise / height * (len(up) - 1), run.shape)]
    on = ndimage.map_coordinates(where.astype(float), index, order=1) > 0.5
    edges = np.diff(on.astype(int), prepend=0, append=0)
    line, first = np.nonzero(edges > 0)
    ends = np.c_[first, np.nonzero(edges < 0)[1] - 1]
    return np.stack([across[0] + run[line[:, None], ends], up[0] + rise[ends]], -1)


def _flow(cut: Cut, overlay: str, values: Array) -> Iterator[Trace]:
    quantity, (across, up) = cut.quantity, (cut.field.axes[side] for side in cut.sides)
    velocity = cut.of(cut.field.velocity)[..., cut.sides] @ np.array([1, 1j])
    if not np.isfinite(velocity + values).any():
        return
    ink = _ink(quantity, values, 0.85)
    pen = {"line": {"color": ink, "width": 1}}
    if overlay == "vectors":
        arrows, fastest = flowlines.arrows(across, up, velocity)
        yield go.Scatter(**strokes(arrows), **pen, name=f"longest arrow {fastest:.2g} m/s")
    elif overlay == "streamlines" and (lines := flowlines.streamlines(across, up, velocity)):
        yield go.Scatter(**strokes(lines), **pen, name="streamlines", legendgroup="flow")
        tails, tips = np.array([line[len(line) // 2 :][:2] for line in lines]).transpose(1, 2, 0)
        heads = {"symbol": "arrow", "size": 7, "color": ink, "angle": np.degrees(np.arctan2(*tips - tails))}
        unlisted = {"legendgroup": "flow", "showlegend": False, "hoverinfo": "skip"}
        yield go.Scatter(x=tips[0], y=tips[1], mode="markers", marker=heads, **unlisted)


def _sections(cut: Cut, obstacles: Sequence[Obstacle]) -> Iterator[Trace]:
    """Where the plane cuts each keep-out shape."""
    listed = False
    for obstacle in obstacles:
        start = obstacle.triangles
        end = np.roll(start, 1, axis=1)
        before, after = start[..., cut.axis] - cut.place, end[..., cut.axis] - cut.place
        if (crosses := (before > 0) != (after > 0)).any():
            share = before[crosses] / (before - after)[crosses]
            points = start[crosses] + share[:, None] * (end - start)[crosses]
            outline = strokes(points[:, cut.sides].reshape(-1, 2, 2)) | keep_out_label(obstacle, not listed)
            yield go.Scatter(**outline, line={"color": INK, "width": 2.5})
            listed = True


def keep_out_label(obstacle: Obstacle, listed: bool) -> dict[str, Any]:
    """The shapes share one entry of the legend, and each gives its name under the pointer."""
    hover = {"hovertext": plain(obstacle.name[:60]) or "keep-out", "hoverinfo": "text"}
    return {"name": "keep-out", "legendgroup": "keep-out", "showlegend": listed} | hover


def _profile(cut: Cut) -> go.Figure:
    quantity, (axis,) = cut.quantity, cut.field.free
    places, values = cut.field.axes[axis], quantity.values.ravel()
    inferred, traces = cut.field.inferred.ravel(), []
    if quantity.errors is not None:
        reach = 2 * quantity.errors.ravel()
        known = np.isfinite(values + reach)
        stretches = np.split(np.arange(len(places)), np.flatnonzero(np.diff(known)) + 1)
        low, high = np.c_[places, values - reach], np.c_[places, values + reach]
        band = strokes(np.r_[low[rows], high[rows[::-1]]] for rows in stretches if known[rows[0]])
        traces.append(
            go.Scatter(**band, fill="toself", fillcolor=BAND, line_width=0, name="± 2 standard errors")
        )
    line = {"x": places, "mode": "lines", "line_color": BLUE}
    if inferred.any():
        traces.append(go.Scatter(**line, y=values, line_dash="dot", name="not visited"))
    traces.append(go.Scatter(**line, y=np.where(inferred, np.nan, values), name="measured"))
    return figure(
        traces,
        xaxis={"title": axis_title(axis), "range": places[[0, -1]]},
        yaxis={"title": quantity.label, "uirevision": cut.name},
        showlegend=True,
    )
