"""What a campaign's study has learned, and its figures: the equivalence region and Sobol' indices."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import plotly.graph_objects as go

from smartair.blocks import Array
from smartair.campaign.sensitivity import Sensitivity
from smartair.campaign.study import Study
from smartair.files.campaign_terrain import Input
from smartair.files.campaigns import CampaignRun
from smartair.view.figures import BAND, BLUE, INK, ORANGE, Trace, colour_bar, figure
from smartair.view.terrains import DISTANCE, marks, threshold_line
from smartair.words import spaced

Pair = tuple[int, int]
MOST_PAIRED = 4  # inputs, whose pairs make six maps
NODES_ALONE, NODES_AMONG_MANY = 81, 45  # along a map's side
PALE_TO_BLUE = [(0, "#ffffff"), (0.5, "#b3d5ea"), (1, "#4f9fd0")]  # light enough for the marks to show


class Findings:
    def __init__(self, campaign: CampaignRun, study: Study) -> None:
        self.campaign, self.inputs, self._study = campaign, campaign.inputs, study
        self.closest = min(campaign.learned, key=lambda each: each.distance or 0)
        self._tried = [each for each in campaign.experiments if each.theta and each.distance is not None]
        self._places = np.array([each.theta for each in self._tried]) / [each.scale for each in self.inputs]

    @classmethod
    def of(cls, campaign: CampaignRun) -> "Findings | None":
        """None until the starting design is done: a model of less would only mislead."""
        study = campaign.study()
        return cls(campaign, study) if study and study.experiments >= study.initial else None

    @cached_property
    def sensitivity(self) -> Sensitivity:
        return self._study.sensitivity()

    def usual_pairs(self) -> list[Pair]:
        strongest = np.argsort(-self.sensitivity.total)[:MOST_PAIRED]
        return list(combinations(sorted(strongest.tolist()), 2))

    def sobol_figure(self) -> go.Figure:
        found, names = self.sensitivity, [spaced(each.name) for each in self.inputs]
        bars = [
            go.Bar(x=names, y=index, name=name, marker_color=colour, error_y=_whiskers(index, interval))
            for name, colour, index, interval in (
                ("main", BLUE, found.main, found.main_interval),
                ("total", ORANGE, found.total, found.total_interval),
            )
        ]
        return figure(
            bars, yaxis={"title": "share of the distance's variance", "range": [0, 1.02]}, bargap=0.35
        )

    def curve_figure(self) -> go.Figure:
        """For a single input."""
        (only,), places = self.inputs, self._span(0, NODES_ALONE)
        expected = self._study.predict(places * only.scale)
        low, high = expected.interval.T
        band = {"fill": "toself", "fillcolor": BAND, "mode": "none", "name": "95 % of measurements"}
        traces = [
            go.Scatter(x=np.r_[places, places[::-1]], y=np.r_[low, high[::-1]], **band),
            go.Scatter(x=places, y=expected.distance, mode="lines", line_color=BLUE, name="expected"),
            threshold_line(self.campaign, places[0], places[-1]),
            *marks(self._tried, np.c_[self._places, np.array([each.distance for each in self._tried])]),
        ]
        return figure(traces, xaxis_title=label(only), yaxis={"title": DISTANCE, "rangemode": "tozero"})

    def region_figure(self, pairs: Sequence[Pair]) -> go.Figure:
        columns = min(len(pairs), 3)
        rows, traces = len(pairs) // columns, list[Trace]()
        layout: dict[str, Any] = {}
        for number, pair in enumerate(pairs):
            suffix = str(number + 1) if number else ""
            placing = {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}", "showlegend": not number}
            spans = [self._span(index, NODES_ALONE if columns == 1 else NODES_AMONG_MANY) for index in pair]
            traces += self._map(pair, spans, placing)
            traces += marks(self._tried, self._places[:, pair], **placing)
            for axis, index, span in zip("xy", pair, spans, strict=True):
                layout[f"{axis}axis{suffix}"] = {"title": label(self.inputs[index]), "range": span[[0, -1]]}
        bar = colour_bar("probability of equivalence")
        return figure(
            traces,
            grid={"rows": rows, "columns": columns, "pattern": "independent", "xgap": 0.2, "ygap": 0.2},
            coloraxis={"colorscale": PALE_TO_BLUE, "cmin": 0, "cmax": 1, "colorbar": bar},
            meta={"height": (90 + 270 * rows if columns > 1 else 400)},
            uirevision=str(pairs),
            **layout,
        )

    def _span(self, index: int, nodes: int) -> Array:
        each, tried = self.inputs[index], self._places[:, index]
        return np.linspace(min(each.low, tried.min()), max(each.high, tried.max()), nodes)

    def _map(self, pair: Pair, spans: list[Array], placing: dict[str, Any]) -> list[Trace]:
        across, up = spans
        thetas = np.tile(np.array(self.closest.theta), (len(up), len(across), 1))
        thetas[..., pair] = np.stack(np.meshgrid(across, up), -1) * [self.inputs[i].scale for i in pair]
        chance = self._study.probability(thetas.reshape(-1, len(self.inputs))).reshape(thetas.shape[:2])
        shared = placing | {"x": across, "y": up, "z": chance.astype(np.float32)}
        hover = "%{x:.3g}, %{y:.3g}: %{z:.2f}<extra></extra>"
        even = {"start": 0.5, "end": 0.5, "size": 1, "coloring": "none"}
        return [
            go.Heatmap(
                **shared | {"showlegend": False}, coloraxis="coloraxis", zsmooth="best", hovertemplate=hover
            ),
            go.Contour(
                **shared,
                contours=even,
                line={"color": INK, "width": 1.2},
                name="probability 0.5",
                hoverinfo="skip",
                legendgroup="even",
            ),
        ]


def label(each: Input) -> str:
    unit = "standard deviations" if each.normal else each.unit or "waves per fetch"
    return f"{spaced(each.name)} ({unit})"


def _whiskers(index: Array, interval: Array) -> dict[str, Any]:
    low, high = interval.T
    return {"array": high - index, "arrayminus": index - low, "color": INK, "thickness": 1, "width": 3}
