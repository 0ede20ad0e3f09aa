"""The beam search over instance weights that both forms of MMST share."""

from collections.abc import Callable, Sequence

from metaopt import Candidate, Step, Trial


def beam_search(
    start: Candidate,
    steps: Callable[[Candidate], Sequence[Step]],
    evaluate: Callable[[list[Candidate]], list[Trial]],
    size: int,
    max_depth: int | None,
) -> Trial:
    """The best state. Each has a child for each of its steps, and only the best `size` are kept.

    The search ends when the whole beam has been expanded, or `max_depth` steps from the start.
    """
    beam, depth = evaluate([start]), 0
    expanded: set[Trial] = set()
    while depth != max_depth and (leaves := [s for s in beam if s not in expanded and not s.error]):
        broods = {leaf: list(map(leaf.candidate.then, steps(leaf.candidate))) for leaf in leaves}
        trials = iter(evaluate([child for brood in broods.values() for child in brood]))
        born = {leaf: [next(trials) for _ in brood] for leaf, brood in broods.items()}
        expanded.update(leaves)
        # A parent stays ahead of a child that only equals it, so a plateau ends the search.
        states = [each for state in beam for each in (state, *born.get(state, ()))]
        beam, depth = sorted(states, key=lambda state: -state.score)[:size], depth + 1
    return beam[0]
