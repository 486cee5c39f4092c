"""Checking a change to a campaign that is under way."""

from typing import Any

from smartair.campaign.inputs import Inputs
from smartair.errors import BadInput
from smartair.files.campaign_terrain import Input, require_millimetres
from smartair.files.campaigns import AMENDABLE, Amendment, CampaignRun
from smartair.files.store import Store, utc_now
from smartair.rig.campaign_job import Changes

NORMAL_LIMIT = 6  # standard deviations


def amend(store: Store, changes: Changes, by: str) -> dict[str, Any]:
    """Put the changes on record, all or none, and give the settings that are now in force."""
    campaign = CampaignRun.of(store)
    _check(campaign, changes)
    amendment = Amendment(changes, by, utc_now(), len(campaign.experiments))
    store.add("amendment", vars(amendment) | {"changes": changes.model_dump(exclude_defaults=True)})
    amended = CampaignRun.of(store)
    return {key: getattr(amended, key) for key in (*AMENDABLE, "ranges")} | {
        "added": len(changes.add),
        "excluded": list(changes.exclude),
    }


def _check(campaign: CampaignRun, changes: Changes) -> None:
    if changes == Changes():
        raise BadInput(f"changes: there are none; give one of {', '.join(Changes.model_fields)}")
    inputs = {each.key: each for each in campaign.inputs}
    if not inputs and (changes.add or changes.ranges or changes.learner):
        raise BadInput("this campaign has one terrain and no inputs; a larger budget measures it again")
    for values in changes.add:
        if values.keys() != inputs.keys():
            raise BadInput(f"add: give one value for each of {', '.join(inputs)}")
        for key, value in values.items():
            _require_within("add", inputs[key], value)
    for key, (low, high) in changes.ranges.items():
        if key not in inputs:
            raise BadInput(f"ranges: {key!r:.40} is not one of the inputs, {', '.join(inputs)}")
        _require_within("ranges", inputs[key], low)
        _require_within("ranges", inputs[key], high)
        require_millimetres(f"ranges.{key}", max(-low, high))
        try:
            Inputs(campaign.family.laws).narrow(campaign.in_si({key: (low, high)}))
        except BadInput:
            raise BadInput(f"ranges: {key} from {low:g} to {high:g} leaves nothing to explore") from None
    learned = {each.number for each in campaign.learned}
    if unknown := [number for number in changes.exclude if number not in learned]:
        raise BadInput(f"exclude: {unknown[0]} is not an experiment that the learner sees")


def _require_within(field: str, each: Input, value: float) -> None:
    """The job's own range, which was checked against the elements' travel and the probe's way."""
    low, high = (-NORMAL_LIMIT, NORMAL_LIMIT) if each.normal else (each.low, each.high)
    if not low <= value <= high:
        raise BadInput(f"{field}: {each.key} = {value:g} is outside the job's range, {low:g} to {high:g}")
