"""A campaign in words: what finished, what was repeated and why, and what is known now."""

from smartair.files.campaigns import CampaignRun, Experiment, Purpose
from smartair.view.findings import Findings
from smartair.words import Facts, Table, amount, duration, moment, percent, spaced

DONE = {
    Purpose.BENCHMARK: "Benchmark repeats",
    Purpose.INITIAL: "Laid out beforehand",
    Purpose.LEARNER: "Chosen by the learner",
    Purpose.BY_HAND: "Added by hand",
    Purpose.VALIDATION: "Validation experiments",
    Purpose.CHECK: "Checks for drift",
}


def finished(campaign: CampaignRun) -> Table:
    own = [each for each in campaign.experiments if not each.source]
    facts: Facts = {label: len(campaign.sound(purpose)) or None for purpose, label in DONE.items()}
    facts["Of these, reused"] = sum(bool(each.source) for each in campaign.sound(*Purpose)) or None
    facts["Failed or excluded"] = sum(bool(each.kept_out) for each in campaign.experiments)
    facts["Tunnel time"] = duration(sum(each.seconds or 0 for each in own))
    return Table.of("What finished", facts)


def known(campaign: CampaignRun, findings: Findings | None, misclassified: float | None) -> Table:
    title = "What is known now"
    if campaign.threshold is None:
        return Table(title, [], note="Nothing yet: the benchmark's repeats are not complete.")
    checks = campaign.sound(Purpose.CHECK)
    validations = [bool(each.as_predicted) for each in campaign.sound(Purpose.VALIDATION) if each.prediction]
    facts: Facts = {
        "Threshold of equivalence": f"{campaign.threshold:.3g}, as a distance from the benchmark",
        "Equivalent experiments": _share([each.verdict == "equivalent" for each in campaign.learned]),
        "Validations as predicted": _share(validations),
        "Checks with no drift": _share([(each.distance or 0) <= campaign.threshold for each in checks]),
        "Misclassified, as estimated": amount(percent(misclassified), "of the region's volume"),
    }
    if findings:
        closest, total = findings.closest, findings.sensitivity.total
        facts["Closest to the benchmark"] = (
            f"experiment {closest.number}, at {closest.distance:.3g}: {inputs_text(campaign, closest.theta)}"
        )
        if len(total) > 1:
            name = spaced(campaign.inputs[total.argmax()].name)
            facts["Most influential input"] = f"{name}, with a total index of {total.max():.2f}"
    note = "The region is drawn once the experiments laid out beforehand are done."
    return Table.of(title, facts, note if campaign.inputs and not findings else "")


def repeated(campaign: CampaignRun) -> Table:
    rows = [
        (each.number, each.kept_out, _sequel(campaign, each))
        for each in campaign.experiments
        if each.kept_out
    ]
    rows += [(pause.after, pause.reason, "the campaign paused") for pause in campaign.pauses]
    rows.sort(key=lambda row: row[0])
    note = "" if rows else "Nothing: no experiment failed, and the campaign never had to pause."
    return Table("What was repeated, and why", rows, ("Experiment", "Cause", "Then"), note)


def details(campaign: CampaignRun, findings: Findings | None) -> list[Table]:
    amendments = [
        (moment(each.utc), each.by, each.after, each.changes.model_dump(exclude_defaults=True))
        for each in campaign.amendments
    ]
    return [
        _conditions(campaign),
        *([_indices(findings)] if findings and len(campaign.inputs) > 1 else []),
        Table("Amendments", amendments, ("Time", "By", "After experiment", "Changes")),
        _experiments(campaign),
    ]


def _share(outcomes: list[bool]) -> str | None:
    return f"{sum(outcomes)} of {len(outcomes)}" if outcomes else None


def inputs_text(campaign: CampaignRun, theta: list[float] | None) -> str:
    values = zip(campaign.inputs, theta or (), strict=False)
    return ", ".join(
        f"{spaced(each.name)} = {value / each.scale:.3g} {each.unit}".strip() for each, value in values
    )


def _sequel(campaign: CampaignRun, failed: Experiment) -> str:
    later = (each for each in campaign.experiments[failed.number :] if not each.kept_out)
    again = next((each for each in later if each.theta == failed.theta), None)
    return f"repeated as experiment {again.number}" if again else "not repeated"


def _conditions(campaign: CampaignRun) -> Table:
    job, levels = campaign.job, campaign.job.profile.levels_mm
    bounded = [each for each in campaign.inputs if not each.normal]
    ranges = [f"{spaced(each.name)} {each.low:g} to {each.high:g} {each.unit}".strip() for each in bounded]
    dropouts = [each.dropout_share for each in campaign.sound(*Purpose) if each.dropout_share is not None]
    facts = {
        "Terrain": campaign.terrains.fixed,
        "Inputs": ranges or (f"{len(campaign.inputs)} standard normal modes" if campaign.inputs else None),
        "Benchmark": f"every element at {job.benchmark.height_mm:g} mm",
        "Elements' rotation": amount(job.rotation_deg, "°"),
        "Fan speed": amount(job.fan_speed_rpm, "rpm"),
        "Heights": f"{len(levels)}, from {levels[0]:g} to {levels[-1]:g} mm",
        "Records": f"{job.profile.record_s:g} s from each of {job.profile.probes} probes",
        "Dropouts in the worst record kept": percent(max(dropouts, default=None)),
        "Learner and goal": (campaign.learner, job.study.goal),
        "Budget": campaign.budget,
    }
    return Table.of(
        "Conditions", facts, "Records come as velocities, calibrated by the probes' own software."
    )


def _indices(findings: Findings) -> Table:
    found, facts = findings.sensitivity, {}
    for index, each in enumerate(findings.inputs):
        main = _with_interval(found.main[index], *found.main_interval[index])
        total = _with_interval(found.total[index], *found.total_interval[index])
        facts[spaced(each.name)] = f"main {main}, total {total}"
    return Table.of("Sobol' indices", facts, "In brackets are 95 % intervals.")


def _with_interval(value: float, low: float, high: float) -> str:
    return f"{value:.2f} ({low:.2f}–{high:.2f})"


def _experiments(campaign: CampaignRun) -> Table:
    rows = [
        (
            each.number,
            each.purpose + (f", from {each.source}" if each.source else ""),
            *(each.parameters.get(one.key) for one in campaign.inputs),
            each.distance and f"{each.distance:.4f}",
            each.prediction and f"{each.prediction.low:.4f}–{each.prediction.high:.4f}",
            each.roughness_reynolds and round(each.roughness_reynolds, 1),
            "kept out" if each.kept_out else each.verdict,
        )
        for each in campaign.experiments
    ]
    header = (
        "Experiment",
        "Purpose",
        *(each.key for each in campaign.inputs),
        "Distance",
        "Predicted, 95 %",
        "Re*",
        "Verdict",
    )
    return Table("Every experiment", rows, header, folded=True)
