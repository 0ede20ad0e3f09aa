from types import SimpleNamespace

import pytest

from metaopt import Candidate, Choice, Space
from strategies import Backward, Bidirectional

# Dropping a gains most at first, yet the peak needs it back.
SCORES = {"abcd": 1, "bcd": 3, "cd": 4, "d": 5, "ad": 6, "a": 2}


def climb(strategy):
    def evaluate(candidates):
        candidates = list(candidates)
        names = [
            "".join(k for k, on in c.values.group("features").items() if on) for c in candidates
        ]
        assert all(names), "a candidate has no features"
        return [
            SimpleNamespace(candidate=c, name=n, score=SCORES.get(n, 0), fitness=SCORES.get(n, 0))
            for c, n in zip(candidates, names, strict=True)
        ]

    space = Space({f"features.{name}": Choice([True, False], default=True) for name in "abcd"})
    moves = []
    run = SimpleNamespace(
        space=space,
        start=Candidate(space.complete({})),
        evaluate=evaluate,
        record=lambda table, move, feature, score: moves.append(f"{move} {feature}"),
    )
    return strategy.search(run).name, moves


@pytest.mark.parametrize(
    ("strategy", "winner", "moves"),
    [
        (Backward(), "d", ["drop a", "drop b", "drop c"]),
        (Bidirectional(), "ad", ["drop a", "drop b", "drop c", "add a"]),
        (Bidirectional(from_empty=True), "ad", ["add a"]),
    ],
)
def test_the_climb_on_a_known_landscape(strategy, winner, moves):
    assert climb(strategy) == (winner, moves)
