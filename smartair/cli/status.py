"""A status, and an event, in words."""

from typing import Any

from smartair.words import duration, event_text, spaced, text

Result = dict[str, Any]


def share_done(run: Result) -> float:
    progress = run["progress"]
    if "time_limit_s" in progress:
        left = progress["time_limit_s"] - progress["seconds"]
        left = left if progress["seconds_left"] is None else min(left, progress["seconds_left"])
        return float(progress["seconds"] / max(progress["seconds"] + left, 1e-9))
    return float(progress.get("share_done", 0))


def run_line(run: Result) -> str:
    progress, parts = run["progress"], [run["step"] or run["state"]]
    if "seconds" in progress:
        parts.append(f"{progress['seconds']:.0f} s measured")
    if progress.get("accuracy") is not None:
        parts.append(f"accuracy {100 * progress['accuracy']:.2g} %")
    if progress.get("summary"):
        parts.append(progress["summary"])
    if run["step"] and (progress.get("seconds_left") or 0) >= 1:
        parts.append(f"about {duration(progress['seconds_left'])} still needed")
    return ", ".join(parts)


def describe(status: Result) -> str:
    lines = [f"{status['rig']}{' (SIMULATED)' * status['simulated']}: {status['state']}"]
    if status["armed"] is not None:
        place = f"tip at {text(status['position_m'])} m" if status["position_m"] else "position unknown"
        lines.append(f"mover: {'armed' if status['armed'] else 'disarmed'}, {place}")
    if status["fans_rpm"]:
        lines.append(f"fans: {text([round(rpm) for rpm in status['fans_rpm']])} rpm")
    lines += [f"FAULT {device['fault']}" for device in status["devices"].values() if device["fault"]]
    if run := status["run"]:
        lines.append(f"run {run['id']}: {run_line(run)}")
        progress = run["progress"]
        details = {
            "reason": run["reason"],
            "waiting": run["waiting_for"],
            "worst place": progress.get("worst_place_m") and f"{text(progress['worst_place_m'])} m",
            "samples": progress.get("samples"),
            "rejected": ", ".join(
                f"{n} {spaced(cause)}" for cause, n in progress.get("rejected", {}).items()
            ),
            "folder": run["folder"],
        }
        lines += [f"  {name}: {said}" for name, said in details.items() if said]
    if status["queue"]:
        lines.append(
            f"queue: {text(status['queue'])}"
            + " (held; `smartair resume` releases it)" * status["queue_held"]
        )
        if status["state"] == "idle" and status["unready"]:
            lines.append(f"  waiting: {status['unready']}")
    if status["resumable"]:
        lines.append(
            f"{status['resumable']} was cut short: `smartair resume` goes on, `smartair cancel` gives it up"
        )
    return "\n".join(lines)


def event_line(event: Result) -> str:
    return " ".join(filter(None, [event.get("timestamp", "")[11:19], event.get("run"), event_text(event)]))
