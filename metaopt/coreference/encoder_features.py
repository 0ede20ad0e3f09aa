"""The pair features that a task with an encoder adds. They are predictions of its networks."""

from typing import NoReturn

import numpy as np
from scipy.special import logit

from metaopt.coreference.features import Feature, Pairs
from metaopt.coreference.mentions.columns import Array

_DESCRIPTIONS = {
    "ranker_link": "The ranker's probability of this antecedent",
    "ranker_margin": "That probability, relative to the anaphor's likeliest antecedent",
    "ranker_anaphor_is_new": "The ranker's probability that the anaphor has no antecedent",
    "ranker_antecedent_is_new": "The same for the antecedent",
    "detected_anaphor": "The span detector's probability that the anaphor is a mention",
    "detected_antecedent": "The same for the antecedent",
}


def _not_of_pairs(_: Pairs) -> NoReturn:
    raise TypeError("the encoder's features need trained networks")


ENCODER_FEATURES = tuple(
    Feature(name, "semantic", _not_of_pairs, description=f"{description}.")
    for name, description in _DESCRIPTIONS.items()
)


def encoder_codes(anaphor: Array, antecedent: Array, links: Array, detected: Array) -> Array:
    """Code the features of one document, from each pair's probability and each mention's logit."""
    size = len(detected)
    new = 1 - np.bincount(anaphor, links, size)
    best = np.zeros(size)
    np.maximum.at(best, anaphor, links)
    columns = (
        code_of(links),
        code_of(links / best[anaphor]),
        code_of(new)[anaphor],
        code_of(new)[antecedent],
        _code_of_logit(detected)[anaphor],
        _code_of_logit(detected)[antecedent],
    )
    return np.column_stack(columns)


def code_of(probabilities: Array) -> Array:
    return _code_of_logit(logit(probabilities.clip(0, 1)))


def _code_of_logit(logits: Array) -> Array:
    """Steps of a quarter in log odds, from 0 for -8 or less to 64 for 8 or more."""
    return np.asarray((4 * logits.clip(-8, 8) + 32).round().astype(np.uint8))
