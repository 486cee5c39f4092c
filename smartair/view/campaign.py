"""A campaign's run as panels and tables."""

import time
from functools import partial
from itertools import combinations
from typing import Any

from smartair.client import ENDED
from smartair.files.campaigns import CampaignRun
from smartair.files.store import Store
from smartair.rig.settings import Rig
from smartair.view import campaign_tables as tables
from smartair.view.figures import Choice, Panel
from smartair.view.findings import MOST_PAIRED, Findings
from smartair.view.terrains import history_figure, profile_figure, terrain_figure
from smartair.words import Facts, Table, duration, percent, spaced

REFIT_EVERY = 8.0  # s at least, while a run is under way: a simulated rig's experiments take about one


class CampaignView:
    def __init__(self, store: Store) -> None:
        self._grid = store.document("rig").parse(Rig).terrain
        self._counts: list[int] = []
        self._findings: Findings | None = None
        self._fitted_to: object = None
        self._next_fit = 0.0

    def read(self, store: Store) -> None:
        self.progress: dict[str, Any] = store.meta.get("progress", {})
        self._begun = [event for event in store.entries("event").values() if event["event"] == "experiment"]
        counts = [len(store.entries(kind)) for kind in ("experiment", "amendment", "pause")]
        if counts != self._counts:
            self._campaign, self._counts = CampaignRun.of(store), counts
        due = store.meta["state"] in ENDED or time.monotonic() > self._next_fit
        if due and self._fitted_to is not self._campaign:
            self._findings, self._fitted_to = Findings.of(self._campaign), self._campaign
            self._next_fit = time.monotonic() + REFIT_EVERY * bool(self._findings)

    @staticmethod
    def headline(progress: dict[str, Any], under_way: bool) -> Facts:
        return {
            "Benchmark repeats": progress.get("benchmark_repeats"),
            "Experiments": f"{progress['spent']} of {progress['budget']}" if "spent" in progress else None,
            "Equivalent": progress.get("equivalent"),
            "Failed": progress.get("failed"),
            "Misclassified": percent(progress.get("misclassified_share")),
            "Time left": duration(progress.get("seconds_left")) if under_way else None,
        }

    def controls(self, choice: Choice) -> dict[str, Any]:
        names = [spaced(each.name) for each in self._campaign.inputs]
        if not self._findings or len(names) < 3:
            return {}
        pairs = {f"{i},{j}": f"{names[i]} and {names[j]}" for i, j in combinations(range(len(names)), 2)}
        options = {"": "all" if len(names) <= MOST_PAIRED else "the most influential"} | pairs
        return {"pair": {"options": options, "value": choice.pair if choice.pair in pairs else ""}}

    def panels(self, choice: Choice, run: dict[str, Any], status: dict[str, Any] | None) -> list[Panel]:
        return self._panels(self.controls(choice).get("pair", {}).get("value", ""))

    def report(self) -> list[Panel | Table]:
        campaign, findings = self._campaign, self._findings
        return [
            tables.finished(campaign),
            tables.known(campaign, findings, self.progress.get("misclassified_share")),
            tables.repeated(campaign),
            *self._panels(""),
            *(table for table in tables.details(campaign, findings) if table.rows),
        ]

    def _panels(self, pair: str) -> list[Panel]:
        campaign, findings = self._campaign, self._findings
        panels = [panel for panel in (self._terrain(), self._profile()) if panel]
        if findings:
            panels.append(_region(findings, pair))
        if findings and len(campaign.inputs) > 1:
            caption = "Main: the input alone. Total: with its interactions. Whiskers are 95 % intervals."
            panels.append(Panel("sobol", "Sobol' indices", caption, findings.sobol_figure, findings))
        if campaign.threshold is not None:
            caption = "The distance is the root of the summed squares of the differences in intensity."
            draw = partial(history_figure, campaign)
            alone = sum(not panel.wide for panel in panels) % 2 == 0
            panels.append(
                Panel("history", "Distance of each experiment", caption, draw, campaign, wide=alone)
            )
        return panels

    def _terrain(self) -> Panel | None:
        if not self._begun:
            return None
        assert self._grid
        event, campaign = self._begun[-1], self._campaign
        theta = None if event["purpose"] in ("benchmark", "check") else campaign.terrains.theta(event)
        heights = campaign.terrains.terrain(theta).heights
        draw = partial(terrain_figure, heights, self._grid, campaign.job.benchmark.height_mm)
        family = "the benchmark" if theta is None else campaign.job.terrain.family
        caption = f"As commanded: {', '.join(filter(None, [family, tables.inputs_text(campaign, theta)]))}."
        title = f"Terrain of experiment {event['number']} ({event['purpose']})"
        return Panel("terrain", title, caption, draw, str(theta))

    def _profile(self) -> Panel | None:
        campaign = self._campaign
        if not (measured := [each for each in campaign.experiments if each.intensity]):
            return None
        latest, caption = measured[-1], "The benchmark is still being repeated, so there is no threshold yet."
        if latest.distance is not None:
            caption = f"Its distance is {latest.distance:.3g}, and the threshold is {campaign.threshold:.3g}."
        verdict = f"kept out, {latest.kept_out}" if latest.kept_out else latest.verdict or latest.purpose
        title = f"Profile of experiment {latest.number}: {verdict}"
        return Panel("profile", title, caption, partial(profile_figure, campaign, latest), campaign)


def _region(findings: Findings, pair: str) -> Panel:
    title, count = "Equivalence region", len(findings.inputs)
    caption = f"From {len(findings.campaign.learned)} experiments."
    if count == 1:
        return Panel("region", title, caption, findings.curve_figure, findings)
    pairs = findings.usual_pairs()
    if pair:
        first, second = map(int, pair.split(","))
        pairs = [(first, second)]
    elif count > MOST_PAIRED:
        title += f", for the {MOST_PAIRED} most influential of {count} inputs"
    if count > 2:
        caption += (
            f" Each map holds the other inputs at those of experiment {findings.closest.number}, the closest"
            " to the benchmark. The marks are projected onto it, and so need not match its colours."
        )
    draw = partial(findings.region_figure, pairs)
    return Panel("region", title, caption, draw, (findings, pairs), wide=len(pairs) > 1)
