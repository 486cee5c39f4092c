"""A field's slice, or for a region that is a line, its profile."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import plotly.graph_objects as go

from smartair.blocks import Array
from smartair.motion.shapes import Obstacle
from smartair.view import flowlines
from smartair.view.figures import (
    BAND,
    BLANK,
    BLUE,
    DIVERGING,
    INK,
    Trace,
    colour_bar,
    figure,
    plain,
    strokes,
    swatch,
)
from smartair.view.quantities import Gridded, Quantity

VEIL = "rgba(255,255,255,0.5)"
DOTS_ACROSS = 60


@dataclass(frozen=True)
class Cut:
    """One quantity on one plane of a field's grid."""

    field: Gridded
    name: str
    axis: int
    index: int

    @classmethod
    def nearest(cls, field: Gridded, name: str, axis: int | None = None, place: float | None = None) -> "Cut":
        """By default the middle plane of the largest face, which for a plane or a line is all of it."""
        if axis is None or len(field.free) < 3:
            axis = int(np.argmin([np.ptp(each).round(9) for each in field.axes]))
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


def _coverage(cut: Cut, values: Array) -> Iterator[Trace]:
    """A veil and dots over what is only inferred. The dots show where the colours are pale already."""
    across, up = (cut.field.axes[side] for side in cut.sides)
    inferred = np.isfinite(values) & ~cut.of(cut.field.measured)
    if inferred.any():
        yield go.Contour(
            x=across,
            y=up,
            z=inferred.T.astype(np.uint8),
            contours={"start": 0.5, "end": 0.5, "size": 1},
            colorscale=[(0, "rgba(255,255,255,0)"), (1, VEIL)],
            line_width=0,
            showscale=False,
            hoverinfo="skip",
        )
        gap = max(np.ptp(across), np.ptp(up)) / DOTS_ACROSS
        x, y = np.meshgrid(*(np.arange(a[0] + gap / 2, a[-1], gap, np.float32) for a in (across, up)))
        rows = (np.abs(axis - dots[..., None]).argmin(-1) for axis, dots in ((across, x), (up, y)))
        under = inferred[tuple(rows)]
        dots = {"size": 2, "color": "#555"}
        yield go.Scatter(
            x=x[under], y=y[under], mode="markers", marker=dots, hoverinfo="skip", showlegend=False
        )
        yield swatch("inferred, not visited", symbol="square-open-dot", color="#555")
    if np.isnan(values).any():
        yield swatch("no value", symbol="square", color=BLANK)


def _flow(cut: Cut, overlay: str, values: Array) -> Iterator[Trace]:
    quantity, (across, up) = cut.quantity, (cut.field.axes[side] for side in cut.sides)
    velocity = cut.of(cut.field.velocity)[..., cut.sides] @ np.array([1, 1j])
    if not np.isfinite(velocity + values).any():
        return
    dark = quantity.scale != DIVERGING and np.nanmedian(values) < 0.6 * quantity.low + 0.4 * quantity.high
    ink = "rgba(235,238,242,0.85)" if dark else "rgba(20,26,36,0.75)"
    pen = {"line": {"color": ink, "width": 1}}
    if overlay == "vectors":
        arrows, fastest = flowlines.arrows(across, up, velocity)
        yield go.Scatter(**strokes(arrows), **pen, name=f"in-plane velocity, up to {fastest:.3g} m/s")
    elif overlay == "streamlines" and (lines := flowlines.streamlines(across, up, velocity)):
        yield go.Scatter(**strokes(lines), **pen, name="in-plane streamlines", legendgroup="flow")
        tails, tips = np.array([line[len(line) // 2 :][:2] for line in lines]).transpose(1, 2, 0)
        heads = {"symbol": "arrow", "size": 7, "color": ink, "angle": np.degrees(np.arctan2(*tips - tails))}
        unlisted = {"legendgroup": "flow", "showlegend": False, "hoverinfo": "skip"}
        yield go.Scatter(x=tips[0], y=tips[1], mode="markers", marker=heads, **unlisted)


def _sections(cut: Cut, obstacles: Sequence[Obstacle]) -> Iterator[Trace]:
    """Where the plane cuts each keep-out shape."""
    for obstacle in obstacles:
        start = obstacle.triangles
        end = np.roll(start, 1, axis=1)
        before, after = start[..., cut.axis] - cut.place, end[..., cut.axis] - cut.place
        if (crosses := (before > 0) != (after > 0)).any():
            share = before[crosses] / (before - after)[crosses]
            points = start[crosses] + share[:, None] * (end - start)[crosses]
            outline = strokes(points[:, cut.sides].reshape(-1, 2, 2))
            yield go.Scatter(**outline, line={"color": INK, "width": 2.5}, name=keep_out_label(obstacle))


def keep_out_label(obstacle: Obstacle) -> str:
    return f"keep-out: {plain(obstacle.name[:40])}" if obstacle.name else "keep-out"


def _profile(cut: Cut) -> go.Figure:
    quantity, (axis,) = cut.quantity, cut.field.free
    places, values = cut.field.axes[axis], quantity.values.ravel()
    measured, traces = cut.field.measured.ravel(), []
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
    if (np.isfinite(values) & ~measured).any():
        traces.append(go.Scatter(**line, y=values, line_dash="dot", name="inferred, not visited"))
    traces.append(go.Scatter(**line, y=np.where(measured, values, np.nan), name="measured"))
    return figure(
        traces,
        xaxis={"title": axis_title(axis), "range": places[[0, -1]]},
        yaxis={"title": quantity.label, "uirevision": cut.name},
        showlegend=True,
        uirevision=1,
    )
