"""A run as one HTML file that needs nothing else."""

import hashlib
from collections.abc import Iterable
from html import escape
from importlib import metadata, resources
from pathlib import Path
from string import Template
from typing import Any

import plotly.offline

from smartair.files.atomic import writing
from smartair.files.store import Store, utc_now
from smartair.rig.settings import Rig
from smartair.view.figures import Panel, marked
from smartair.view.kinds import view_of
from smartair.words import Table, event_text, listed, moment, text

MOST_LOG_LINES = 2000
SIMULATED = '<p class="banner simulated">SIMULATED rig: these numbers are not measurements.</p>'


def write_report(folder: Path, path: Path, overwrite: bool) -> None:
    with writing(path, overwrite) as draft:
        draft.write_text(_report(folder), encoding="utf-8")


def _report(folder: Path) -> str:
    with Store(folder) as store:
        meta, events = store.meta, list(store.entries("event").values())
        view = view_of(meta["kind"])(store)
        view.read(store)
        provenance = _provenance(store, events)
    trouble = [event for event in events if event["level"] != "info" and event["event"] != "waiting"]
    parts = [
        *view.report(),
        provenance,
        _log("Faults and warnings", trouble),
        _log("Log", events, folded=True),
    ]
    headline = listed(view.headline(view.progress, under_way=False))
    files = resources.files("smartair.view") / "static"
    return Template((files / "report.html").read_text("utf-8")).substitute(
        title=escape(meta["name"] or folder.name),
        mark=SIMULATED if meta["simulated"] else "",
        outcome=escape(f"The {meta['kind']} {folder.name}: {meta['state']}. {meta.get('reason') or ''}"),
        notes=escape(meta["notes"]),
        headline="".join(
            f"<div><dt>{escape(label)}</dt><dd>{escape(value)}</dd></div>" for label, value in headline
        ),
        body="\n".join(
            _table(part) if isinstance(part, Table) else _figure(part, meta["simulated"])
            for part in sorted(parts, key=lambda part: isinstance(part, Table) and part.folded)
        ),
        job=escape(meta["job"]["text"]),
        rig=escape(meta["rig"]["text"]),
        style=(files / "style.css").read_text("utf-8"),
        drawing=(files / "drawing.js").read_text("utf-8"),
        plotly=plotly.offline.get_plotlyjs(),
    )


def _provenance(store: Store, events: list[dict[str, Any]]) -> Table:
    meta, rig = store.meta, store.document("rig").parse(Rig).name
    facts = {
        "Run": meta["id"],
        "Rig": f"{rig} (SIMULATED)" if meta["simulated"] else rig,
        "Submitted": f"{moment(meta['submitted'])} by {meta.get('submitted_by')}",
        "Started": moment(meta.get("started")),
        "Last event": moment(events[-1]["timestamp"]) if events else None,
        "Seed": str(meta["seed"]),
        "Run by": f"smartair {meta['version']}",
        "Reported by": f"smartair {metadata.version('smartair')}, {moment(utc_now())}",
    }
    for name, data in (store.files("rig") | store.files("job")).items():
        facts[f"SHA-256 of {name}"] = hashlib.sha256(data).hexdigest()
    return Table.of("Provenance", facts)


def _log(title: str, events: list[dict[str, Any]], folded: bool = False) -> Table:
    rows = [(moment(event["timestamp"]), event["level"], event_text(event)) for event in events]
    note = f"These are the last {MOST_LOG_LINES} of {len(rows)}." if len(rows) > MOST_LOG_LINES else ""
    return Table(title, rows[-MOST_LOG_LINES:], ("Time", "Level", "Event"), note if rows else "None.", folded)


def _figure(panel: Panel, simulated: bool) -> str:
    # `to_json` writes <, > and / as escapes, so no text can end the script.
    chart = marked(panel.draw(), simulated).to_json()
    return (
        f'<figure class="{"wide" * panel.wide}" id="{panel.name}"><h2>{escape(panel.title)}</h2>'
        f'<div class="plot"></div><script type="application/json">{chart}</script>'
        f"<figcaption>{escape(panel.caption)}</figcaption></figure>"
    )


def _table(table: Table) -> str:
    def row(cells: Iterable[Any], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(text(cell))}</{tag}>' for cell in cells)}</tr>"

    header = row(table.header, "th") if table.header and table.rows else ""
    rows = "\n".join(row(cells, "td") for cells in table.rows)
    title, body = (
        escape(table.title),
        f'<table>{header}{rows}</table><p class="note">{escape(table.note)}</p>',
    )
    if table.folded:
        return f'<details class="wide"><summary>{title}</summary>{body}</details>'
    return f'<section class="{"wide" if table.header else "facts"}"><h2>{title}</h2>{body}</section>'
