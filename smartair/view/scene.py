"""A survey in three dimensions: the slice, the probe and its path, the tree's cells and the keep-outs."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly import colors

from smartair.blocks import Array
from smartair.field.region import grid_points
from smartair.files.rigs import LoadedRig
from smartair.motion.shapes import Obstacle
from smartair.rig.geometry import turn
from smartair.rig.jobs import SurveyJob
from smartair.rig.settings import Probe
from smartair.settings import Point
from smartair.view.figures import BLUE, GREY, INK, ORANGE, RED, Trace, figure, strokes
from smartair.view.slices import Cut, keep_out_label

MOST_CELLS, DOUBTFUL_CELLS = 300, 3
MOST_CORNERS, RECENT_CORNERS = 2000, 6
MOST_TRIANGLES, MOST_NODES_ACROSS = 30_000, 80
PALER = 0.25
EYE = 1.8, -0.95, 0.65  # from this side, each slice lies as it does in its own figure
REACH, MARGIN = 0.5, 0.06  # of the region's longest side
# One stroke over all twelve edges of a box, as corners numbered by their bits.
ROUND_A_BOX = np.array(list(np.ndindex(2, 2, 2)), bool)[[0, 1, 3, 2, 0, 4, 5, 1, 5, 7, 3, 7, 6, 2, 6, 4]]


class Stage:
    """What stands still: the region and the keep-outs."""

    def __init__(self, job: SurveyJob, rig: LoadedRig) -> None:
        assert rig.settings.mover
        lower, upper = np.array(job.region.lower_m), np.array(job.region.upper_m)
        self.traces = [go.Scatter3d(**_boxes(lower[None], upper[None]), line_color=INK, showlegend=False)]
        self.traces += [_solid(each, listed=not number) for number, each in enumerate(rig.obstacles)]
        corners = (part(each.triangles, (0, 1)) for each in rig.obstacles for part in (np.min, np.max))
        self._places = np.vstack([lower, upper, rig.settings.mover.park_m or lower, *corners])
        self._lower, self._upper = lower, upper

    def frame(self, path: Array) -> tuple[Array, Array]:
        """The region, with as much of the rest as is near it."""
        longest = (self._upper - self._lower).max()
        places = np.vstack([self._places, path]).clip(
            self._lower - REACH * longest, self._upper + REACH * longest
        )
        return places.min(0) - MARGIN * longest, places.max(0) + MARGIN * longest


def scene_figure(stage: Stage, cut: Cut | None, path: Array, cells: dict[str, Any] | None) -> go.Figure:
    traces, (lower, upper) = list(stage.traces), stage.frame(path)
    if cut and len(cut.field.free) > 1:
        traces.append(_sheet(cut))
    if cells:
        traces += _cells(cells)
    if len(path):
        whole, recent = strokes([path[-MOST_CORNERS:]], "xyz"), strokes([path[-RECENT_CORNERS:]], "xyz")
        trail = {"name": "path", "legendgroup": "path", "line_color": BLUE}
        traces.append(
            go.Scatter3d(**whole, **trail, uid="path", line_width=2, opacity=0.45, showlegend=False)
        )
        traces.append(go.Scatter3d(**recent, **trail, uid="recent", line_width=4))
    size = (upper - lower) / np.linalg.norm(upper - lower) * 1.7
    look = {"gridcolor": "#dde1e6", "zeroline": False, "showspikes": False, "tickfont": {"size": 11}}
    scene = {
        f"{name}axis": look
        | {
            "title": {"text": f"{name} (m)", "font": {"size": 13}},
            "range": [low, high],
            "nticks": 2 + int(5 * length),
        }
        for name, low, high, length in zip("xyz", lower, upper, size, strict=True)
    }
    scene["aspectratio"] = dict(zip("xyz", size, strict=True))
    scene["camera"] = {"eye": dict(zip("xyz", EYE, strict=True)), "center": {"z": -0.14}}
    return figure(traces, scene=scene, margin={"l": 0, "r": 0, "b": 0, "t": 30}, meta={"height": 480})


def probe_traces(probe: Probe, attitude_deg: Point, tip: Sequence[float]) -> list[Trace]:
    rods = [turn(attitude_deg).apply([rod.start_m, rod.end_m]) + tip for rod in probe.body]
    x, y, z = np.array([tip]).T
    both = {"name": "probe", "legendgroup": "probe"}
    return [
        go.Scatter3d(
            **strokes(rods, "xyz"), **both, uid="body", line={"color": INK, "width": 8}, showlegend=False
        ),
        go.Scatter3d(x=x, y=y, z=z, **both, uid="tip", mode="markers", marker={"color": RED, "size": 5}),
    ]


def _solid(obstacle: Obstacle, listed: bool) -> Trace:
    """A fine model is drawn with its corners merged on an ever coarser lattice."""
    corners = obstacle.triangles.reshape(-1, 3)
    step = max(np.ptp(corners, axis=0).max(), 1e-9) / (1e5 if len(corners) <= 3 * MOST_TRIANGLES else 256)
    while True:
        keys = ((corners - corners.min(0)) // step).astype(np.int64) @ [1, 2**20, 2**40]
        _, kept, merged = np.unique(keys, return_index=True, return_inverse=True)
        faces = merged.reshape(-1, 3)
        faces = faces[(faces != np.roll(faces, 1, axis=1)).all(1)]
        if len(faces) <= MOST_TRIANGLES:
            shading = {"color": "#9aa3ae", "flatshading": True}
            return _mesh(corners[kept], faces, **keep_out_label(obstacle, listed), **shading)
        step *= 1.5


def _mesh(points: Array, faces: Any, **look: Any) -> Trace:
    columns = *points.T.astype(np.float32), *faces.T.astype(np.uint32)
    return go.Mesh3d(**dict(zip("xyzijk", columns, strict=True)), **look)


def _boxes(lower: Array, upper: Array) -> dict[str, Any]:
    return strokes(np.where(ROUND_A_BOX, upper[:, None], lower[:, None]), "xyz")


def _cells(cells: dict[str, Any]) -> Iterator[Trace]:
    order = np.argsort(np.nan_to_num(np.array(cells["uncertainty"], float), nan=np.inf))[::-1]
    lower, upper = (np.array(cells[key])[order[:MOST_CELLS]] for key in ("lower", "upper"))
    name = f"cells ({len(order)})" if len(order) <= MOST_CELLS else f"cells ({MOST_CELLS} of {len(order):,})"
    yield go.Scatter3d(
        **_boxes(lower, upper), line={"color": GREY, "width": 1}, opacity=0.35, name=name, uid="cells"
    )
    worst = _boxes(lower[:DOUBTFUL_CELLS], upper[:DOUBTFUL_CELLS])
    yield go.Scatter3d(**worst, line={"color": ORANGE, "width": 2}, name="least certain", uid="worst")


def _sheet(cut: Cut) -> Trace:
    """The slice: paler where it is only inferred."""
    axes, quantity = cut.field.axes, cut.quantity
    rows = [np.unique(np.linspace(0, len(each) - 1, MOST_NODES_ACROSS, dtype=int)) for each in axes]
    rows[cut.axis] = np.array([cut.index])
    points = grid_points([each[kept] for each, kept in zip(axes, rows, strict=True)])
    values, inferred = quantity.values[np.ix_(*rows)].ravel(), cut.field.inferred[np.ix_(*rows)].ravel()
    # A hair behind its plane, or it would hide the path and the cells that lie in it.
    points[:, cut.axis] -= np.sign(EYE[cut.axis]) * 0.004 * np.ptp(points, axis=0).max()
    node = np.arange(len(points)).reshape([len(rows[side]) for side in cut.sides])
    quads = np.stack([node[:-1, :-1], node[1:, :-1], node[1:, 1:], node[:-1, 1:]], -1).reshape(-1, 4)
    faces = np.concatenate([quads[:, :3], quads[:, [0, 2, 3]]])
    faces = faces[np.isfinite(values[faces]).all(1)]
    stops, names = zip(*colors.get_colorscale(quantity.scale), strict=True)
    palette = np.array(colors.convert_colors_to_same_type(list(names), "tuple")[0])
    share = np.nan_to_num((values - quantity.low) / (quantity.high - quantity.low))
    colours = np.column_stack([np.interp(share, stops, channel) for channel in palette.T])
    colours[inferred] += PALER * (1 - colours[inferred])
    unlit = {"ambient": 1, "diffuse": 0, "specular": 0}
    shades = [f"#{bytes(rgb).hex()}" for rgb in (255 * colours).astype(np.uint8)]
    return _mesh(points, faces, vertexcolor=shades, lighting=unlit, opacity=0.82, hoverinfo="skip")
