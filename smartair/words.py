"""Numbers and events in words, and the tables that hold them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Facts = dict[str, Any]  # label: value; None leaves the line out


@dataclass(frozen=True)
class Table:
    """Without a header, the first column holds labels. `note` follows the rows, or stands for them."""

    title: str
    rows: Sequence[Sequence[Any]]
    header: Sequence[str] = ()
    note: str = ""
    folded: bool = False  # a long one opens on a click

    @classmethod
    def of(cls, title: str, facts: Facts, note: str = "") -> "Table":
        return cls(title, listed(facts), note=note)


def listed(facts: Facts) -> list[tuple[str, str]]:
    return [(label, text(value)) for label, value in facts.items() if value not in (None, "")]


def text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(text, value))
    if isinstance(value, dict):
        return ", ".join(f"{key} = {text(each)}" for key, each in value.items())
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value + 0:.4g}" if abs(value) < 1e4 else f"{value:,.0f}"
    return "–" if value is None else str(value)


def spaced(name: str) -> str:
    return name.replace("_", " ")


def amount(value: Any, unit: str) -> str | None:
    return None if value is None else f"{text(value)} {unit}"


def percent(share: float | None) -> str | None:
    return None if share is None else f"{float(f'{100 * share:.3g}'):g} %"


def duration(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def moment(stamp: str | None) -> str | None:
    return stamp and f"{stamp[:10]} {stamp[11:19]} UTC"


def event_text(event: dict[str, Any]) -> str:
    usual = ("event", "timestamp", "level", "run", "sequence", "reason", "exception")
    details = text({key: value for key, value in event.items() if key not in usual and value is not None})
    said = "; ".join(filter(None, [event.get("reason"), details]))
    return f"{event['event']}: {said}" if said else str(event["event"])
