"""The control for any method that moves the balance of recall and precision."""

from collections.abc import Sequence

from metaopt import Candidate, Choice, Search, SearchStrategy, Trial, UserError, Value
from strategies.settings import checked


@checked
class Threshold(SearchStrategy):
    """The best decoder and threshold on validation. One fit a fold serves them all."""

    def search(self, run: Search) -> Trial:
        if "decoding.threshold" not in run.space:
            raise UserError(
                "threshold needs two classes, and this table has more. Name one of them with "
                'positive = "...", or use mmst.'
            )
        decoder = run.space.get("decoding.decoder")
        decoders = decoder.options if isinstance(decoder, Choice) else [None]
        trials = run.evaluate([run.start, *decodings(run, run.start, decoders)])
        return max(trials, key=lambda trial: trial.score)


def decodings(run: Search, candidate: Candidate, decoders: Sequence[Value]) -> list[Candidate]:
    """The candidate at each threshold, from the middle outwards: of equals the plainest wins."""
    allowed = run.space["decoding.threshold"]
    steps = sorted(range(1, 20), key=lambda step: abs(step - 10))
    thresholds: Sequence[Value] = [step / 20 for step in steps if step / 20 in allowed]
    if isinstance(allowed, Choice) or not thresholds:
        thresholds = allowed.extremes()
    return [
        candidate.replace({"decoding.threshold": threshold} | _decoder(decoder))
        for threshold in thresholds
        for decoder in decoders
    ]


def _decoder(decoder: Value) -> dict[str, Value]:
    return {} if decoder is None else {"decoding.decoder": decoder}
