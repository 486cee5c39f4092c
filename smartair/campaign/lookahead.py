"""The default learner's choice: the experiment that is expected to remove the most doubt elsewhere."""

import numpy as np
from scipy import special

from smartair.blocks import Array
from smartair.campaign.inputs import Inputs
from smartair.campaign.response import ProfileModel

SAMPLE, TARGETS = 1024, 192  # points of the space, and those of them at which the doubt is summed
ROUNDS, PARENTS, CHILDREN = 2, 8, 8  # of the random search around the best candidates


def look_ahead(model: ProfileModel, inputs: Inputs, goal: str, random: np.random.Generator) -> Array:
    """For equivalence, lower ∫P(1 − P) the most; for sensitivity, the variance of the distance."""

    # The search is in normal scores, where a step or a stretch cannot leave the inputs' ranges.
    def at(scores: Array) -> Array:
        return inputs.at(special.ndtr(scores))

    sample = random.standard_normal((SAMPLE, len(inputs)))
    chance = np.ones(SAMPLE)
    if goal == "equivalence":
        chance = special.softmax(-(model.belief(at(sample)).margin ** 2) / 2)
    picked = random.choice(SAMPLE, TARGETS, p=chance / chance.sum())
    targets = model.outlook(at(sample[picked]))

    def worth(candidates: Array) -> Array:
        share = model.resolved(targets, at(candidates))
        if goal == "sensitivity":
            return targets.belief.error**2 @ share
        # The expected fall of P(1 − P) at each target, over its chance of being picked.
        square = targets.belief.margin[:, None] ** 2
        weight = special.softmax(square / 2 - square / (1 + share / 2))
        gain: Array = np.sum(np.arcsin(share) * weight, axis=0)
        return gain

    # Experiments beyond the boundary often tell more about it, as their signal stands clear of the noise.
    usual = np.vstack([sample[picked[:48]], sample[:48]])
    candidates = np.vstack([usual, 1.6 * usual])
    for _ in range(ROUNDS):
        best = candidates[np.argsort(-worth(candidates))[:PARENTS]]
        steps = 0.4 * random.standard_normal((PARENTS * CHILDREN, len(inputs)))
        candidates = np.vstack([best, np.repeat(best, CHILDREN, axis=0) + steps])
    chosen: Array = at(candidates)[worth(candidates).argmax()]
    return chosen
