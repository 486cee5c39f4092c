"""A survey in three dimensions: the slice, the probe and its path, the tree's cells and the keep-outs."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from smartair.blocks import Array
from smartair.field.region import Region, grid_points
from smartair.motion.shapes import Obstacle
from smartair.rig.geometry import turn
from smartair.rig.settings import Probe
from smartair.settings import Point
from smartair.view.figures import BLUE, GREY, INK, ORANGE, RED, Trace, figure, strokes
from smartair.view.slices import Cut, keep_out_label

MOST_CELLS, DOUBTFUL_CELLS = 300, 5
MOST_CORNERS, RECENT_CORNERS = 2000, 6
MOST_TRIANGLES, MOST_NODES_ACROSS = 30_000, 80
EYE = 1.6, -1.0, 0.65  # from this side, each slice lies as it does in its own figure
MARGIN = 0.08  # of the region's longest side
# One stroke over all twelve edges of a box, as corners numbered by their bits.
ROUND_A_BOX = np.array(list(np.ndindex(2, 2, 2)), bool)[[0, 1, 3, 2, 0, 4, 5, 1, 5, 7, 3, 7, 6, 2, 6, 4]]


def scene_figure(
    region: Region, cut: Cut | None, path: Array, cells: dict[str, Any] | None, solids: Sequence[Trace]
) -> go.Figure:
    margin = MARGIN * region.span.max()
    lower, upper = region.lower - margin, region.upper + margin
    outline = _boxes(region.lower[None], region.upper[None])
    traces = [go.Scatter3d(**outline, line={"color": INK, "width": 2}, showlegend=False), *solids]
    if cut and len(cut.field.free) > 1:
        traces += _sheets(cut)
    if cells:
        traces += _cells(cells)
    if len(path):
        whole, recent = strokes([path[-MOST_CORNERS:]], "xyz"), strokes([path[-RECENT_CORNERS:]], "xyz")
        trail = {"name": "path", "legendgroup": "path", "line_color": BLUE}
        traces.append(go.Scatter3d(**whole, **trail, line_width=2, opacity=0.45, showlegend=False))
        traces.append(go.Scatter3d(**recent, **trail, line_width=4))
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
    return figure(traces, scene=scene, margin={"l": 0, "r": 0, "b": 0, "t": 30}, meta={"height": 510})


def probe_traces(probe: Probe, attitude_deg: Point, tip: Sequence[float]) -> list[Trace]:
    rods = [turn(attitude_deg).apply([rod.start_m, rod.end_m]) + tip for rod in probe.body]
    x, y, z = np.array([tip]).T
    both = {"name": "probe", "legendgroup": "probe"}
    return [
        go.Scatter3d(**strokes(rods, "xyz"), **both, line={"color": INK, "width": 8}, showlegend=False),
        go.Scatter3d(x=x, y=y, z=z, **both, mode="markers", marker={"color": RED, "size": 5}),
    ]


def solid(obstacle: Obstacle, listed: bool) -> Trace:
    """A fine model is drawn with its corners merged on an ever coarser lattice."""
    corners = obstacle.triangles.reshape(-1, 3)
    step = max(np.ptp(corners, axis=0).max(), 1e-9) / (1e5 if len(corners) <= 3 * MOST_TRIANGLES else 256)
    while True:
        keys = ((corners - corners.min(0)) // step).astype(np.int64) @ [1, 2**20, 2**40]
        _, kept, merged = np.unique(keys, return_index=True, return_inverse=True)
        faces = merged.reshape(-1, 3)
        faces = faces[(faces != np.roll(faces, 1, axis=1)).all(1)]
        if len(faces) <= MOST_TRIANGLES:
            shading = {"color": "#9aa3ae", "flatshading": True, "opacity": 0.85}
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
    name = f"{len(order)} cells" if len(order) <= MOST_CELLS else f"{MOST_CELLS} of {len(order):,} cells"
    yield go.Scatter3d(**_boxes(lower, upper), line={"color": GREY, "width": 1}, opacity=0.35, name=name)
    worst = _boxes(lower[:DOUBTFUL_CELLS], upper[:DOUBTFUL_CELLS])
    yield go.Scatter3d(**worst, line={"color": ORANGE, "width": 3}, name="least certain")


def _sheets(cut: Cut) -> Iterator[Trace]:
    """The slice: solid where it is measured, and faint where it is inferred."""
    axes, quantity = cut.field.axes, cut.quantity
    rows = [np.unique(np.linspace(0, len(each) - 1, MOST_NODES_ACROSS, dtype=int)) for each in axes]
    rows[cut.axis] = np.array([cut.index])
    points = grid_points([each[kept] for each, kept in zip(axes, rows, strict=True)])
    values, measured = quantity.values[np.ix_(*rows)].ravel(), cut.field.measured[np.ix_(*rows)].ravel()
    # A hair behind its plane, or it would hide the path and the cells that lie in it.
    points[:, cut.axis] -= np.sign(EYE[cut.axis]) * 0.004 * np.ptp(points, axis=0).max()
    node = np.arange(len(points)).reshape([len(rows[side]) for side in cut.sides])
    quads = np.stack([node[:-1, :-1], node[1:, :-1], node[1:, 1:], node[:-1, 1:]], -1).reshape(-1, 4)
    faces = np.concatenate([quads[:, :3], quads[:, [0, 2, 3]]])
    faces = faces[np.isfinite(values[faces]).all(1)]
    visited = measured[faces].sum(1) >= 2
    colours = {"colorscale": quantity.scale, "cmin": quantity.low, "cmax": quantity.high, "showscale": False}
    colours |= {"intensity": np.nan_to_num(values), "lighting": {"ambient": 1, "diffuse": 0, "specular": 0}}
    for part, opacity in (faces[visited], 1), (faces[~visited], 0.35):
        if len(part):
            yield _mesh(points, part, opacity=opacity, hoverinfo="skip", **colours)
