"""Sections that state which learner wins, by how much, and whether that is significant.

Winners are always chosen on validation. Test scores only confirm or contradict the choice.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from metaopt._utils.formatting import counted, percent
from metaopt.report.study.blocks import (
    DATA_NAMES,
    Block,
    Cell,
    Finding,
    Table,
    averaging_note,
    difference,
    listed,
    probability,
)
from metaopt.report.study.model import Dataset, System
from metaopt.report.study.paired import TestSetResults
from metaopt.report.study.sections.spread import spreads

_NO_VALIDATION = "No winner has a validation score. Add training data, or a dev set."


class _Standing(NamedTuple):
    stage: str
    winner: System
    others: dict[str, System]  # by display name, the runner-up first


def overview(datasets: Sequence[Dataset]) -> Iterator[Block]:
    rows = [
        _overview_row(dataset, standing) for dataset in datasets for standing in _standings(dataset)
    ]
    if len(datasets) > 1 and rows:
        caption = (
            "The lead of the best learner on validation over the runner-up, in points. Holm's p "
            "refers to the test score, and is corrected within each data set, not across them."
        )
        yield Table("overview", caption + averaging_note(datasets[0]), rows)


def answer(dataset: Dataset) -> Iterator[Block]:
    yield Finding("At defaults", *_at_defaults(dataset))
    yield Finding("After optimisation", *_after_optimisation(dataset))
    yield Finding("Is it significant?", *_significance(dataset))
    yield Finding("Within and between learners", *_spread(dataset))


def _standings(dataset: Dataset) -> Iterator[_Standing]:
    """Compare the learners at each stage. A single learner is compared with its own defaults."""
    ranking = [system for system, _ in dataset.ranked(dataset.defaults.values())]
    if len(ranking) > 1:
        yield _standing("At defaults", ranking)
    ranking = [system for system, _ in dataset.ranked(dataset.optimised.values())]
    if len(ranking) > 1:
        yield _standing("After optimisation", ranking)
    elif ranking and (default := dataset.defaults.get(ranking[0].learner)):
        same = (system for system in dataset.systems if system.searches == ranking[0].searches)
        yield _Standing("After optimisation", next(same, ranking[0]), {"its defaults": default})


def _standing(stage: str, ranking: list[System]) -> _Standing:
    return _Standing(stage, ranking[0], {other.learner: other for other in ranking[1:]})


def _overview_row(dataset: Dataset, standing: _Standing) -> dict[str, Cell]:
    test_set, kind, winner = TestSetResults(dataset), dataset.validation, standing.winner
    name, other = next(iter(standing.others.items()))
    test = test_set.comparison(winner, other)
    return {
        "Data set": dataset.name,
        "Stage": standing.stage,
        "First": winner.learner,
        "Second": name,
        "Validation": _lead(winner.mean(kind), other.mean(kind), winner.is_optimistic(kind)),
        "Test": _lead(test_set.score(winner), test_set.score(other)),
        "Holm's p": probability(test["p_holm"]) if test else None,
        "Significant": test_set.significance_label(test) if test else None,
    }


def _lead(ours: float | None, theirs: float | None, is_optimistic: bool = False) -> Cell:
    return None if ours is None or theirs is None else difference(ours - theirs, is_optimistic)


def _at_defaults(dataset: Dataset) -> tuple[str, str]:
    if not dataset.defaults:
        return "Not measured", "No learner ran at its defaults. Add the strategy default."
    if not (ranking := dataset.ranked(dataset.defaults.values())):
        return "Unknown", _NO_VALIDATION
    text = _scores(dataset, ranking)
    if len(ranking) > 1:
        return _headline(ranking), text + _left_out(dataset, ranking, "the strategy default")
    is_only = len(dataset.learners) == 1
    fix = "another under [[learners]]" if is_only else "the strategy default for all of them"
    return "One learner, so no winner", f"{text} To compare learners, add {fix}."


def _after_optimisation(dataset: Dataset) -> tuple[str, str]:
    if all(len(search.trials) == 1 for search in dataset.searches):
        return "Not measured", "Nothing was searched. Add a strategy such as genetic or optuna."
    if not (ranking := dataset.ranked(dataset.optimised.values())):
        return "Unknown", _NO_VALIDATION
    text, winner = _scores(dataset, ranking), ranking[0][0]
    if len(ranking) == 1:
        headline = f"Best strategy on validation: {winner.chosen or 'varies by seed or fold'}"
        default, test_set = dataset.defaults.get(winner.learner), TestSetResults(dataset)
        ours, theirs = test_set.score(winner), test_set.score(default) if default else None
        if ours is not None and theirs is not None:
            text += f" The change from its defaults is {difference(ours - theirs).text} points."
        return headline, text + _left_out(dataset, ranking, "a search")
    trial_counts = {
        s.learner: sum(len(e.trials) for e in dataset.learners[s.learner]) for s, _ in ranking
    }
    methods = {frozenset(each.strategy for each in dataset.learners[name]) for name in trial_counts}
    if len(methods) > 1:
        trials = listed(f"{name} {count:,}" for name, count in trial_counts.items())
        text += f"\nThe learners did not all get the same strategies (trials: {trials})."
    return _headline(ranking), text + _left_out(dataset, ranking, "a search")


def _headline(ranking: list[tuple[System, float]]) -> str:
    """Name the winner with its margin, so that a tiny lead is not mistaken for a clear one."""
    (winner, best), (_, second) = ranking[:2]
    tied = [system.learner for system, score in ranking if percent(best - score) == percent(0)]
    if len(tied) > 1:
        return f"{listed(tied)} tie on validation"
    return f"{winner.learner} leads on validation by {percent(best - second)} points"


def _scores(dataset: Dataset, ranking: list[tuple[System, float]]) -> str:
    def sentence(scores: list[tuple[System, float]]) -> str:
        (first, score), *others = scores
        rest = (f"{system.learner} {percent(score)}" for system, score in others)
        return listed([f"{first.learner} scores {percent(score)}", *rest])

    test_set, winner = TestSetResults(dataset), ranking[0][0]
    text = f"On {DATA_NAMES[dataset.validation]}, {sentence(ranking)}"
    is_optimistic = winner.is_optimistic(dataset.validation)
    text += " (optimistic: the settings were chosen on this data)." if is_optimistic else "."
    tested = [(s, score) for s, _ in ranking if (score := test_set.score(s)) is not None]
    if tested:
        text += f"\nOn the test data, {sentence(tested)}."
        if any(score > tested[0][1] for _, score in tested) and ranking[0][1] > ranking[1][1]:
            text += " So the test data does not confirm the winner."
    return text


def _left_out(dataset: Dataset, ranking: list[tuple[System, float]], missing: str) -> str:
    ranked = {system.learner for system, _ in ranking}
    others = [learner for learner in dataset.learners if learner not in ranked]
    return f" Left out (no validation score from {missing}): {listed(others)}." if others else ""


def _significance(dataset: Dataset) -> tuple[str, str]:
    test_set = TestSetResults(dataset)
    if test_set.why_untestable:
        return "Unknown", test_set.why_untestable
    summaries, lines = [], []
    for stage, winner, others in _standings(dataset):
        tests = {
            name: test for name, r in others.items() if (test := test_set.comparison(winner, r))
        }
        if tests:
            summaries.append(f"{stage}: {_significance_summary(test_set, list(tests.values()))}")
            margins = listed(_margin(test_set, *each) for each in tests.items())
            lines.append(f"{stage}, {winner.learner} is {margins}.")
    if not lines:
        return "No lead to test", "No two learners can be ranked. See the section Significance."
    basis = f"Tests use {counted(test_set.units, f'test {dataset.unit}')} and Holm's correction."
    return ". ".join(summaries), "\n".join([*lines, basis])


def _margin(test_set: TestSetResults, other: str, test: dict[str, Any]) -> str:
    if test["difference"] == 0:
        return f"tied with {other}"
    side = "ahead of" if test["difference"] > 0 else "behind"
    label = "significant" if test_set.is_significant(test) else "not significant"
    p = probability(test["p_holm"]).text
    return f"{percent(abs(test['difference']))} points {side} {other} ({label}, p = {p})"


def _significance_summary(test_set: TestSetResults, tests: list[dict[str, Any]]) -> str:
    leads = [test["difference"] for test in tests if test_set.is_significant(test)]
    if any(lead < 0 for lead in leads):
        return "the winner on validation is significantly behind"
    if len(leads) == len(tests):
        return "yes"
    return f"against {len(leads)} of {len(tests)} other learners" if leads else "no"


def _spread(dataset: Dataset) -> tuple[str, str]:
    found = spreads(dataset)
    if not found:
        fix = "Add a strategy such as random or genetic."
        return "Not measured", f"No learner has several trials on validation. {fix}"
    ranges = listed(
        f"{percent(each.best - each.worst)} points for {name} (SD {percent(each.deviation)})"
        for name, each in found.items()
    )
    text = f"On {DATA_NAMES[dataset.validation]}, the trials span {ranges}."
    ranking = dataset.ranked(dataset.defaults.values())
    if len(ranking) < 2:
        fix = "a second learner" if len(dataset.learners) == 1 else "the strategy default for all"
        return "No gap to compare with", f"{text} For the gap between learners, add {fix}."
    gap = ranking[0][1] - ranking[-1][1]
    text += f" The learners' default scores span {percent(gap)}.{_gains(dataset)}"
    wider = sum(each.best - each.worst > gap for each in found.values())
    if wider == len(dataset.learners):
        return "The spread within a learner exceeds the gap between them", text
    if wider == 0:
        return "The spread within a learner does not exceed the gap between them", text
    return f"The spread exceeds the gap for {wider} of {len(dataset.learners)} learners", text


def _gains(dataset: Dataset) -> str:
    """Compare the gains from optimisation with the gap, since one bad trial can widen a range."""
    test_set = TestSetResults(dataset)
    before, after = (
        {name: score for name, s in systems.items() if (score := test_set.score(s)) is not None}
        for systems in (dataset.defaults, dataset.optimised)
    )
    gains = [f"{n} by {difference(after[n] - before[n]).text}" for n in after if n in before]
    if not gains:
        return ""
    return (
        "\nOne bad trial can widen these ranges. On the test data, optimisation changes the score "
        f"of {listed(gains)}, while the default scores span "
        f"{percent(max(before.values()) - min(before.values()))}."
    )
