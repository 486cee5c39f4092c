"""How a survey's accuracy has improved, and the time that it still needs."""

from functools import partial
from typing import Any

import plotly.graph_objects as go

from smartair.rig.jobs import SurveyJob
from smartair.view.figures import BLUE, GREEN, GREY, LOG_AXIS, Panel, figure
from smartair.words import duration

Progress = dict[str, Any]
ACCURACY = (
    "Accuracy is the velocity's standard error, as a share of the reference speed, "
    "that 95 % of the region stays below."
)


def seconds_left(progress: Progress) -> float | None:
    if "time_limit_s" not in progress:
        return None
    allowed = max(0.0, progress["time_limit_s"] - progress["seconds"])
    needed = progress["seconds_left"] if progress["wanted_accuracy"] else None
    return float(allowed if needed is None else min(allowed, needed))


def progress_panel(history: list[Progress], job: SurveyJob, under_way: bool) -> Panel:
    """Only the default method and planner tell an accuracy as they go. The others tell COMTree's U."""
    if (job.method, job.planner) == ("smooth", "information"):
        key, factor, goal = "accuracy", 100, job.accuracy_percent
        title, label, caption = "Accuracy against time", "accuracy (%)", ACCURACY
    else:
        key, factor, goal = "largest_uncertainty", 1, job.uncertainty if job.planner == "paper" else 0
        title, label, caption = "Uncertainty against time", "largest <i>U</i>", "Of COMTree's cells."
    points = [(each["seconds"], factor * each[key]) for each in history if each.get(key)]
    left = seconds_left(history[-1]) if under_way and points else None
    draw = partial(_figure, points, label, goal, left, job.time_limit_s)
    return Panel("accuracy", title, caption, draw, (points[-1:], left))


def _figure(
    points: list[tuple[float, float]], label: str, goal: float, left: float | None, limit: float
) -> go.Figure:
    seconds, values = [at for at, _ in points], [value for _, value in points]
    end = seconds[-1] + (left or 0) if points else limit
    traces = [
        go.Scatter(x=seconds, y=values, mode="lines", line={"color": BLUE, "shape": "hv"}, name="reached"),
        go.Scatter(x=seconds[-1:], y=values[-1:], marker_color=BLUE, name="latest", showlegend=False),
    ]
    if goal:
        line = {"color": GREEN, "dash": "dash", "width": 1.5}
        traces.append(go.Scatter(x=[0, end], y=[goal, goal], mode="lines", line=line, name="wanted"))
    chart = figure(
        traces,
        xaxis={"title": "time spent measuring (s)", "rangemode": "tozero"},
        yaxis={"title": label, "nticks": 3, **LOG_AXIS},
        showlegend=True,
        meta={"height": 260},
    )
    if left:
        span = {"x0": seconds[-1], "x1": end, "y0": 0, "y1": 1, "yref": "paper"}
        look = {"fillcolor": GREY, "opacity": 0.15, "line_width": 0, "showlegend": True}
        chart.add_shape(type="rect", **span, **look, name=f"about {duration(left)} left")
    return chart
