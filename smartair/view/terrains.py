"""The figures of a campaign's experiments: the terrain, the profile, and each one's distance."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from smartair.blocks import Array
from smartair.files.campaigns import CampaignRun, Experiment
from smartair.rig.settings import TerrainTable
from smartair.view.figures import (
    BAND,
    BLUE,
    GREY,
    INK,
    LOG_AXIS,
    ORANGE,
    RED,
    SEQUENTIAL,
    Trace,
    colour_bar,
    figure,
)

DISTANCE = "distance from the benchmark, ‖Δ<i>I<sub>u</sub></i>‖"
MARKS = {
    "benchmark": {"symbol": "circle", "color": "white"},
    "kept out": {"symbol": "x", "color": GREY},
    "not fully rough": {"symbol": "square", "color": RED},
    "different": {"symbol": "diamond", "color": ORANGE},
    "equivalent": {"symbol": "circle", "color": BLUE},
}


def terrain_figure(heights: Array, grid: TerrainTable, benchmark_mm: float) -> go.Figure:
    """From above at its true shape, and from the side."""
    along = (np.arange(grid.rows) + 0.5) * grid.fetch_m / grid.rows
    across = ((np.arange(grid.columns) + 0.5) / grid.columns - 0.5) * grid.width_m
    millimetres = 1000 * heights
    plan = go.Heatmap(
        x=along,
        y=across,
        z=millimetres.T,
        zmin=0,
        zmax=grid.max_height_mm,
        colorscale=SEQUENTIAL,
        colorbar=colour_bar("element height (mm)"),
        xgap=1,
        ygap=1,
        yaxis="y2",
        hovertemplate="%{z:.1f} mm<extra></extra>",
    )
    side = go.Bar(x=along, y=millimetres.mean(1), marker_color=GREY, name="mean of the row")
    line = {"color": INK, "dash": "dash", "width": 1}
    level = go.Scatter(x=[0, grid.fetch_m], y=[benchmark_mm] * 2, mode="lines", line=line, name="benchmark")
    fixed = {"constrain": "domain", "showgrid": False}
    return figure(
        [plan, side, level],
        xaxis=fixed | {"title": "distance from the upstream end (m)", "range": [0, grid.fetch_m]},
        yaxis={"title": "height (mm)", "range": [0, grid.max_height_mm], "domain": [0, 0.44]},
        yaxis2=fixed | {"title": "across (m)", "domain": [0.5, 1], "scaleanchor": "x", "showline": False},
    )


def profile_figure(campaign: CampaignRun, latest: Experiment) -> go.Figure:
    """On the right the benchmark's mean is taken away, since its band is narrow."""
    heights, repeats = 1000 * campaign.heights, campaign.benchmark
    intensity = np.array(latest.intensity)
    mean = repeats.mean(0) if len(repeats) else intensity
    traces = []
    for side, origin in ("", 0), ("2", mean):
        shared = {"xaxis": f"x{side}", "yaxis": f"y{side}", "showlegend": not side}
        if len(repeats) > 1:
            centre, reach = mean - origin, 2 * repeats.std(0, ddof=1)
            outline = {"x": np.r_[centre - reach, (centre + reach)[::-1]], "y": np.r_[heights, heights[::-1]]}
            band = {"fill": "toself", "fillcolor": BAND, "mode": "none", "hoverinfo": "skip"}
            name = f"benchmark ± 2σ, {len(repeats)} repeats"
            traces.append(go.Scatter(**outline, **band, **shared, name=name))
            line = {"color": BLUE, "width": 1}
            traces.append(go.Scatter(x=centre, y=heights, mode="lines", line=line, name="mean", **shared))
        look = {"mode": "lines+markers", "line": {"color": INK, "width": 1}, "marker_size": 5}
        name = f"experiment {latest.number}"
        traces.append(go.Scatter(x=intensity - origin, y=heights, name=name, **look, **shared))
    return figure(
        traces,
        xaxis={"title": "turbulence intensity <i>I<sub>u</sub></i>", "domain": [0, 0.48]},
        xaxis2={"title": "Δ<i>I<sub>u</sub></i>, from the mean", "anchor": "y2", "domain": [0.52, 1]},
        yaxis={"title": "height (mm)"},
        yaxis2={"matches": "y", "anchor": "x2", "showticklabels": False, "ticks": ""},
    )


def history_figure(campaign: CampaignRun) -> go.Figure:
    judged = [each for each in campaign.experiments if each.distance]
    places = np.array([(each.number, each.distance) for each in judged])
    return figure(
        [threshold_line(campaign, 0, len(campaign.experiments) + 1), *marks(judged, places)],
        xaxis={"title": "experiment"},
        yaxis={"title": DISTANCE, "dtick": "D2", **LOG_AXIS},
    )


def threshold_line(campaign: CampaignRun, start: float, end: float) -> Trace:
    level, line = campaign.threshold, {"color": INK, "dash": "dash", "width": 1}
    return go.Scatter(x=[start, end], y=[level, level], mode="lines", line=line, name="threshold")


def marks(experiments: Sequence[Experiment], places: Array, **placing: Any) -> Iterator[Trace]:
    """Each experiment at its place (n, 2), marked by its verdict."""
    kinds = np.array([_kind(each) for each in experiments])
    labels = np.array([f"experiment {each.number}, {each.purpose}" for each in experiments])
    for kind, mark in MARKS.items():
        if (chosen := kinds == kind).any():
            yield go.Scatter(
                x=places[chosen, 0],
                y=places[chosen, 1],
                text=labels[chosen].tolist(),
                name=kind,
                legendgroup=kind,
                mode="markers",
                marker=mark | {"size": 8, "line": {"color": INK, "width": 0.8}},
                cliponaxis=False,
                **placing,
            )


def _kind(experiment: Experiment) -> str:
    if experiment.kept_out or not experiment.verdict:
        return "kept out"
    return "benchmark" if experiment.theta is None else experiment.verdict
