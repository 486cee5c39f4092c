"""What a campaign does next. It follows from the record alone, so resuming is no special case."""

import math
from dataclasses import dataclass
from itertools import takewhile

from smartair.campaign.study import Prediction, Study
from smartair.files.campaigns import CampaignRun, Experiment, Forecast, Pause, Purpose

CHOSEN = Purpose.INITIAL, Purpose.LEARNER


@dataclass(frozen=True)
class Finished:
    reason: str
    misclassified_share: float | None = None


def next_step(campaign: CampaignRun) -> Experiment | Pause | Finished:
    """Fits the study, so the daemon calls it in its worker."""
    if trouble := _failing(campaign) or _drift(campaign):
        return Pause(trouble, len(campaign.experiments))
    if campaign.threshold is None:
        return _experiment(campaign, Purpose.BENCHMARK, None)
    step = _towards_the_goal(campaign)
    if _check_is_due(campaign) and isinstance(step, Experiment):
        return _experiment(campaign, Purpose.CHECK, None)
    return step


def own(campaign: CampaignRun, *purposes: Purpose) -> list[Experiment]:
    """The experiments that this run has measured without a fault."""
    return [
        each for each in campaign.experiments if each.purpose in purposes and not (each.fault or each.source)
    ]


def spent(campaign: CampaignRun) -> int:
    """Of the budget."""
    return len(own(campaign, *CHOSEN, Purpose.BY_HAND))


def added_and_waiting(campaign: CampaignRun) -> list[list[float]]:
    """One whose repeats all failed is given up, or it would hold the campaign for ever."""
    before_pauses = (campaign.experiments[pause.after - 1] for pause in campaign.pauses)
    given_up = sum(each.purpose == Purpose.BY_HAND for each in before_pauses)
    return campaign.added[len(own(campaign, Purpose.BY_HAND)) + given_up :]


def validations(campaign: CampaignRun) -> list[Experiment]:
    """Those of the present round. A larger budget sets the learner going again, and starts a new round."""
    latest = max((each.number for each in own(campaign, *CHOSEN)), default=0)
    return [each for each in own(campaign, Purpose.VALIDATION) if each.number > latest]


def experiments_left(campaign: CampaignRun) -> int:
    """If the whole budget is used, and nothing fails."""
    job = campaign.job
    left = max(campaign.budget - spent(campaign), len(added_and_waiting(campaign)))
    if campaign.inputs:
        left += job.study.validations - (0 if left else len(validations(campaign)))
    checks = left // campaign.check_every if campaign.check_every else 0
    return left + checks + max(job.benchmark.repeats - len(campaign.benchmark), 0)


def _since_the_last_pause(campaign: CampaignRun) -> list[Experiment]:
    """The latest first."""
    return campaign.experiments[campaign.pauses[-1].after if campaign.pauses else 0 :][::-1]


def _failing(campaign: CampaignRun) -> str | None:
    failed = list(takewhile(lambda each: each.fault, _since_the_last_pause(campaign)))
    if len(failed) <= campaign.job.quality.max_repeats:
        return None
    times = f", the last of {len(failed)} in a row" * (len(failed) > 1)
    return (
        f"experiment {failed[0].number} failed{times}: {failed[0].fault}. Mend that, then `smartair resume`"
    )


def _is_astray(experiment: Experiment, campaign: CampaignRun) -> bool:
    return experiment.purpose == Purpose.CHECK and (experiment.distance or 0) > (
        campaign.threshold or math.inf
    )


def _drift(campaign: CampaignRun) -> str | None:
    latest = [each for each in _since_the_last_pause(campaign) if not each.fault][:2]
    if not (campaign.check_every and len(latest) == 2 and all(_is_astray(each, campaign) for each in latest)):
        return None
    good = [
        each for each in own(campaign, Purpose.BENCHMARK, Purpose.CHECK) if not _is_astray(each, campaign)
    ]
    since = f"since experiment {good[-1].number}" if good else "from the reused benchmark"
    return (
        f"the tunnel has drifted {since}: the benchmark came out {latest[1].distance:.3g} and "
        f"{latest[0].distance:.3g} from its mean, and the threshold is {campaign.threshold:.3g}. "
        "Find the cause; `smartair resume` then checks again"
    )


def _check_is_due(campaign: CampaignRun) -> bool:
    """Also at once after a check that was astray, and to open a run whose benchmark is all reused."""
    if not campaign.check_every:
        return False
    measured = own(campaign, Purpose.BENCHMARK, Purpose.CHECK)
    if not measured or _is_astray(measured[-1], campaign):
        return True
    return sum(each.number > measured[-1].number for each in own(campaign, *Purpose)) >= campaign.check_every


def _towards_the_goal(campaign: CampaignRun) -> Experiment | Finished:
    if not campaign.inputs:
        if spent(campaign) < campaign.budget:
            return _experiment(campaign, Purpose.INITIAL, [])
        verdicts = [each.verdict for each in campaign.learned]
        return Finished(
            f"The terrain was equivalent in {verdicts.count('equivalent')} of {len(verdicts)} experiments."
        )
    if waiting := added_and_waiting(campaign):
        return _foreseen(campaign, campaign.study(), Purpose.BY_HAND, waiting[0])

    # Throughout its validation, the study stays as it was when it stopped.
    done, settings = validations(campaign), campaign.job.study
    study = campaign.study([each for each in campaign.learned if not done or each.number < done[0].number])
    assert study
    share = study.misclassified_share() if settings.goal == "equivalence" else math.inf
    known = share if math.isfinite(share) else None
    if campaign.misclassified_percent and 100 * share <= campaign.misclassified_percent:
        reason = f"The estimated misclassified share is down to {100 * share:.2g} %."
    elif spent(campaign) >= campaign.budget:
        reason = f"The budget of {campaign.budget} experiments is spent."
    else:
        purpose = Purpose.INITIAL if study.experiments < study.initial else Purpose.LEARNER
        experiment = _foreseen(campaign, study, purpose, study.ask().tolist())
        experiment.misclassified_share = known
        return experiment
    if study.experiments and len(done) < settings.validations:
        points = study.validation_points(settings.validations)
        experiment = _experiment(campaign, Purpose.VALIDATION, points.thetas[len(done)].tolist())
        experiment.prediction, experiment.misclassified_share = _forecast(points, len(done)), known
        return experiment
    if known is not None:  # a region that is empty, or too small to see, also has a small share
        reason += f" About {100 * study.equivalent_share():.1f} % of the terrains are equivalent."
    if settings.goal == "sensitivity" and study.experiments < study.initial:
        reason += f" There are no Sobol' indices, which need {study.initial} experiments."
    if done:
        right = sum(bool(each.as_predicted) for each in done)
        reason += f" {right} of {len(done)} validation experiments fell in their predicted 95 % intervals."
    return Finished(reason, known)


def _experiment(campaign: CampaignRun, purpose: Purpose, theta: list[float] | None) -> Experiment:
    terrains, number = campaign.terrains, len(campaign.experiments) + 1
    return Experiment(
        number, purpose, theta, terrains.parameters(theta), clipped=terrains.terrain(theta).clipped
    )


def _foreseen(campaign: CampaignRun, study: Study | None, purpose: Purpose, theta: list[float]) -> Experiment:
    experiment = _experiment(campaign, purpose, theta)
    if study and study.experiments >= study.initial:
        experiment.prediction = _forecast(study.predict([theta]), 0)
    return experiment


def _forecast(prediction: Prediction, index: int) -> Forecast:
    low, high = prediction.interval[index].tolist()
    return Forecast(float(prediction.probability[index]), float(prediction.distance[index]), low, high)
