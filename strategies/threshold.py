"""Tune the decoder and its threshold: the baseline for any method that reweights instances."""

from collections.abc import Sequence

from metaopt import Candidate, Choice, Search, SearchStrategy, Trial, UserError, Value
from strategies.settings import validated
from strategies.trials import best_trial


@validated
class Threshold(SearchStrategy):
    """Choose the decoder and the decision threshold with the best validation score.

    It tries the decoders at the thresholds 0.05, 0.1, ... 0.95, or at those that the space
    allows. "average-link" is tried only if the space names it. The learner is fitted only once
    for each fold. It has no settings.

    Examples
    --------
    >>> import metaopt
    >>> train, _ = metaopt.sample_corpus()
    >>> problem = metaopt.Problem(metaopt.Coreference(train[:3]))
    >>> result = metaopt.optimize(problem, Threshold(), tracking=False, progress=False)
    >>> len(result.trials)  # 3 decoders at 19 thresholds
    57
    """

    def search(self, run: Search) -> Trial:
        if "decoding.threshold" not in run.space:
            raise UserError(
                "threshold needs two classes, and this table has more. Name one of them with "
                'positive = "...", or use mmst.'
            )
        decoder = run.space.get("decoding.decoder")
        decoders = decoder.options if isinstance(decoder, Choice) else [None]
        candidates = [run.start, *with_each_threshold(run, run.start, decoders)]
        return best_trial(run.evaluate(candidates))


def with_each_threshold(
    run: Search, candidate: Candidate, decoders: Sequence[Value] = (None,)
) -> list[Candidate]:
    """The candidate at each threshold and decoder. A decoder of None keeps the candidate's own.

    Thresholds nearer to 0.5 come first, so they win ties.
    """
    allowed = run.space["decoding.threshold"]
    steps = sorted(range(1, 20), key=lambda step: abs(step - 10))
    thresholds: Sequence[Value] = [step / 20 for step in steps if step / 20 in allowed]
    if isinstance(allowed, Choice) or not thresholds:
        thresholds = allowed.extremes()
    return [
        candidate.replace({"decoding.threshold": threshold} | _decoder_value(decoder))
        for threshold in thresholds
        for decoder in decoders
    ]


def _decoder_value(decoder: Value) -> dict[str, Value]:
    return {} if decoder is None else {"decoding.decoder": decoder}
