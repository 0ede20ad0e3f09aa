"""The beam search over instance weights that both forms of MMST share."""

from collections.abc import Callable, Sequence

from metaopt import Candidate, Step, Trial


def beam_search(
    start: Candidate,
    steps: Sequence[Step],
    evaluate: Callable[[list[Candidate]], list[Trial]],
    size: int,
    max_depth: int | None,
) -> Trial:
    """The best state. Each has a child for each step, and only the best `size` are kept.

    The search ends when the whole beam has been expanded, or `max_depth` steps from the start.
    """
    beam, depth = evaluate([start]), 0
    expanded: set[Trial] = set()
    while depth != max_depth and (leaves := [s for s in beam if s not in expanded and not s.error]):
        children = iter(evaluate([leaf.candidate.then(step) for leaf in leaves for step in steps]))
        born = {leaf: [next(children) for _ in steps] for leaf in leaves}
        expanded.update(leaves)
        # A parent stays ahead of a child that only equals it, so a plateau ends the search.
        states = [each for state in beam for each in (state, *born.get(state, ()))]
        beam, depth = sorted(states, key=lambda state: -state.score)[:size], depth + 1
    return beam[0]
