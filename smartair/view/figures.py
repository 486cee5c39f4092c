"""What all figures share: their look, and the panel that carries one to the page or the report."""

import html
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import plotly.graph_objects as go
from plotly.basedatatypes import BaseTraceType

from smartair.blocks import Array
from smartair.settings import Number, Settings

Trace: TypeAlias = BaseTraceType

# Okabe and Ito's colours, which people with any kind of colour vision can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
INK, GREY, BLANK, BAND = "#1c2430", "#7b8594", "#c9cdd3", "rgba(0,114,178,0.18)"
SEQUENTIAL, DIVERGING = "Viridis", "RdBu_r"

LOG_AXIS = {"type": "log", "minorloglabels": "complete", "exponentformat": "none"}
_AXIS = {
    "showline": True,
    "mirror": True,
    "ticks": "outside",
    "ticklen": 4,
    "linecolor": INK,
    "gridcolor": "#e9ecf0",
    "zeroline": False,
    "automargin": True,
    "title": {"standoff": 8, "font": {"size": 13}},
    "exponentformat": "power",
}
_LOOK = {
    "font": {"family": "Helvetica, Arial, sans-serif", "size": 13, "color": INK},
    "margin": {"l": 60, "r": 16, "t": 36, "b": 54},
    "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "bgcolor": "rgba(0,0,0,0)"}
    | {"font": {"size": 12}, "tracegroupgap": 0, "traceorder": "normal"},
    "hoverlabel": {"bgcolor": "white", "namelength": -1},
    "xaxis": _AXIS,
    "yaxis": _AXIS,
}


class Choice(Settings):
    """What the viewer has chosen to see. It may date from another run, so the nearest thing is shown."""

    quantity: str = "speed"
    overlay: Literal["streamlines", "vectors", "none"] = "streamlines"
    axis: Literal["x", "y", "z"] | None = None
    place: Number | None = None
    pair: str = ""  # of a campaign's inputs, such as 0,2


@dataclass(frozen=True)
class Panel:
    """`draw` is called again only when `key` changes. `moving` is added to its figure every time."""

    name: str
    title: str
    caption: str
    draw: Callable[[], go.Figure]
    key: object
    moving: Sequence[Trace] = ()
    wide: bool = False


def figure(traces: Iterable[Trace], **layout: Any) -> go.Figure:
    """The viewer's zoom lasts for as long as `uirevision` stays the same, and so does any stated range."""
    return go.Figure(list(traces), go.Layout({"uirevision": 1, "template": {"layout": _LOOK}}, **layout))


def plain(text: str) -> str:
    """People's text, which plotly must take for neither markup nor a template."""
    return html.escape(text, quote=False).replace("%", "&#37;")


def colour_bar(title: str) -> dict[str, Any]:
    label = {"text": title, "side": "right", "font": {"size": 13}}
    return {"title": label, "thickness": 14, "outlinewidth": 0, "ticks": "outside", "ticklen": 3, "ypad": 0}


def strokes(lines: Iterable[Array], axes: str = "xy") -> dict[str, Any]:
    """The coordinates of one trace that draws all these lines, each of shape (points, axes)."""
    gap = np.full((1, len(axes)), np.nan)
    points = np.concatenate([gap, *(part for line in lines for part in (line, gap))]).astype(np.float32)
    return dict(zip(axes, points.T, strict=True)) | {"mode": "lines", "hoverinfo": "skip"}


def swatch(name: str, **marker: Any) -> go.Scatter:
    """An entry of the legend alone."""
    return go.Scatter(x=[None], y=[None], name=name, mode="markers", marker={"size": 12} | marker)


def marked(chart: go.Figure, simulated: bool) -> go.Figure:
    """The mark is in the figure itself, so that a saved picture keeps it."""
    if simulated:
        corner = {"x": 0, "y": 0, "xref": "container", "yref": "container", "yanchor": "bottom"}
        chart.update_layout(
            title={"text": "SIMULATED", "font": {"size": 10, "color": GREY}, "pad": {"b": 3}} | corner
        )
    return chart
