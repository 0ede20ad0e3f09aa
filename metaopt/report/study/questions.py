"""Which systems are tested against which, and how the tests are corrected for their number."""

import math
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

from metaopt.metrics.significance import holm
from metaopt.results.study import Dataset, System, baseline_names

LEVEL = 0.05

Score = Callable[[System], float | None]  # on unseen data
Test = dict[str, Any]  # as in results.json

_PLAIN = ("default", "soon", "threshold")  # the strategies that are baselines


def contenders(dataset: Dataset) -> tuple[str, list[System]]:
    """Return the main question, and the systems among which it names a winner."""
    for question, systems in (("optimised", dataset.optimised), ("defaults", dataset.defaults)):
        if len(systems) > 1:
            return question, list(systems.values())
    learned = [system for system in dataset.systems if system != dataset.floor]
    return "strategies" if len(dataset.learners) == 1 else "systems", learned or dataset.systems


def baseline(dataset: Dataset, score: Score) -> System | None:
    """The strongest of the systems that the user named, or else of all baselines."""
    if chosen := dataset.results["settings"].get("baseline"):
        among = [s for s in dataset.systems if chosen in baseline_names(s.learner, str(s.strategy))]
        # All learners share one system for the strategy `rules`.
        among = among or [s for s in dataset.systems if chosen.endswith(f", {s.title}")]
        among = [dataset.defaults[chosen]] if chosen in dataset.defaults else among
    else:
        among = [system for system in dataset.systems if system.method in _PLAIN]
        others = [s for s in dataset.systems if s not in among and s != dataset.floor]
        among = ([dataset.floor] if dataset.floor else []) + (among if others else [])
    known = {system: own for system in among if (own := score(system)) is not None}
    return max(known, key=known.__getitem__, default=None)


def pairs(dataset: Dataset, score: Score) -> list[tuple[str, System, System]]:
    """Each pair once, with the question that it answers."""
    defaults, learned = dataset.defaults, [s for s in dataset.all_systems if s != dataset.floor]
    found = [("gain", each, defaults[each.learner]) for each in learned if each.learner in defaults]
    asked = [contenders(dataset), ("defaults", list(defaults.values()))]
    for learner in dataset.learners:
        asked.append(("strategies", [s for s in learned if s.learner == learner and s.strategy]))
    for question, systems in asked:
        order = sorted(systems, key=lambda each: -(each.mean(dataset.validation) or 0))
        found += [(question, first, second) for first, second in combinations(order, 2)]
    if reference := baseline(dataset, score):
        found += [("baseline", system, reference) for system in learned]
    distinct: dict[frozenset[System], tuple[str, System, System]] = {}
    for question, first, second in found:
        if first != second and score(first) is not None and score(second) is not None:
            distinct.setdefault(frozenset((first, second)), (question, first, second))
    return list(distinct.values())


def corrected(dataset: Dataset, score: Score, tests: Sequence[Test]) -> list[Test]:
    """Add `p_holm`. The main question is corrected on its own, and the others for all tests.

    To be the best, a system must beat every rival. That is one claim, which needs no correction.
    """
    rivals = [system for system in contenders(dataset)[1] if score(system) is not None]
    names = [system.names for system in rivals]
    main = [test for test in tests if test["first"] in names and test["second"] in names]
    found = [test | {"p_holm": p} for test, p in zip(tests, _holm(tests), strict=True)]
    if not main:
        return found
    leader = max(rivals, key=lambda system: score(system) or 0).names
    leads = [test for test in main if leader in (test["first"], test["second"])]
    for test, p in zip(main, _holm(main), strict=True):
        is_best = max(each["p"] for each in leads) if test in leads else math.inf
        found[tests.index(test)]["p_holm"] = min(p, is_best)
    return found


def units_needed(tests: int) -> int:
    """Return the fewest documents or data sets with which a difference can be significant.

    With n of them, p is at least 2 / 2ⁿ, and Holm's correction multiplies it by `tests`.
    """
    return math.floor(math.log2(2 * tests / LEVEL)) + 1


def _holm(tests: Sequence[Test]) -> list[float]:
    """A search that kept the defaults repeats their tests. Those count once."""
    keys = [(test["p"], abs(test["difference"])) for test in tests]
    distinct = [key for key in dict.fromkeys(keys) if key != (1, 0)]
    adjusted = dict(zip(distinct, holm([p for p, _ in distinct]), strict=True))
    return [adjusted.get(key, 1.0) for key in keys]
