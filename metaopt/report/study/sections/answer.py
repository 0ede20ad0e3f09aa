"""Validation's winner against its rivals, at defaults and after optimisation."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from metaopt._utils.formatting import counted, percent
from metaopt.report.study.blocks import (
    PLACES,
    Block,
    Cell,
    Finding,
    Table,
    averaged,
    difference,
    listed,
    probability,
)
from metaopt.report.study.model import Dataset, System
from metaopt.report.study.paired import Evidence
from metaopt.report.study.sections.spread import spreads


class Contest(NamedTuple):
    stage: str
    winner: System
    rivals: dict[str, System]  # by their names in a sentence, the runner-up first


def contests(dataset: Dataset) -> Iterator[Contest]:
    """A lone learner's rival is its own default."""
    ranking = [system for system, _ in dataset.ranked(dataset.defaults.values())]
    if len(ranking) > 1:
        yield _among("At defaults", ranking)
    ranking = [system for system, _ in dataset.ranked(dataset.optimised.values())]
    if len(ranking) > 1:
        yield _among("After optimisation", ranking)
    elif ranking and (default := dataset.defaults.get(ranking[0].learner)):
        same = (system for system in dataset.systems if system.searches == ranking[0].searches)
        yield Contest("After optimisation", next(same, ranking[0]), {"its defaults": default})


def _among(stage: str, ranking: list[System]) -> Contest:
    return Contest(stage, ranking[0], {rival.learner: rival for rival in ranking[1:]})


# MERGED: The answers of several data sets in one table.


def overview(datasets: Sequence[Dataset]) -> Iterator[Block]:
    rows = [_row(dataset, contest) for dataset in datasets for contest in contests(dataset)]
    if len(datasets) > 1 and rows:
        caption = (
            "The lead of validation's winner over the runner-up, in points. Holm's p is that of "
            "the test score. It corrects the tests within a data set, and not across data sets."
        )
        yield Table("overview", caption + averaged(datasets[0]), rows)


def _row(dataset: Dataset, contest: Contest) -> dict[str, Cell]:
    evidence, kind, winner = Evidence(dataset), dataset.validation, contest.winner
    name, rival = next(iter(contest.rivals.items()))
    test = evidence.between(winner, rival)
    return {
        "Data set": dataset.name,
        "Stage": contest.stage,
        "First": winner.learner,
        "Second": name,
        "Validation": _lead(winner.mean(kind), rival.mean(kind), winner.is_optimistic(kind)),
        "Test": _lead(evidence.score(winner), evidence.score(rival)),
        "Holm's p": probability(test["p_holm"]) if test else None,
        "Significant": evidence.verdict(test) if test else None,
    }


def _lead(ours: float | None, theirs: float | None, is_optimistic: bool = False) -> Cell:
    return None if ours is None or theirs is None else difference(ours - theirs, is_optimistic)


# MERGED: The answer in words. Validation names every winner; the test data only confirms or not.


_NO_VALIDATION = "No winner has a validation score. Add training data, or a dev set."


def answer(dataset: Dataset) -> Iterator[Block]:
    yield Finding("At defaults", *_at_defaults(dataset))
    yield Finding("After optimisation", *_after_optimisation(dataset))
    yield Finding("Is it significant?", *_significance(dataset))
    yield Finding("Within and between learners", *_spread(dataset))


def _at_defaults(dataset: Dataset) -> tuple[str, str]:
    if not dataset.defaults:
        return "Not measured", "No learner ran at its defaults. Add the strategy default."
    if not (ranking := dataset.ranked(dataset.defaults.values())):
        return "Cannot be said", _NO_VALIDATION
    text = _scores(dataset, ranking)
    if len(ranking) > 1:
        return _headline(ranking), text + _left_out(dataset, ranking, "the strategy default")
    mend = "another under [[learners]]" if len(dataset.learners) == 1 else "default for them all"
    return "One learner, so no winner", f"{text} To compare learners, add {mend}."


def _after_optimisation(dataset: Dataset) -> tuple[str, str]:
    if all(len(search.trials) == 1 for search in dataset.searches):
        return "Not measured", "Nothing was searched. Add a strategy such as genetic or optuna."
    if not (ranking := dataset.ranked(dataset.optimised.values())):
        return "Cannot be said", _NO_VALIDATION
    text, winner = _scores(dataset, ranking), ranking[0][0]
    if len(ranking) == 1:
        headline = f"Validation chooses {winner.chosen or 'no single strategy'}"
        default, evidence = dataset.defaults.get(winner.learner), Evidence(dataset)
        ours, theirs = evidence.score(winner), evidence.score(default) if default else None
        if ours is not None and theirs is not None:
            text += f" That is {difference(ours - theirs).text} points against its defaults."
        return headline, text + _left_out(dataset, ranking, "a search")
    efforts = {
        s.learner: sum(len(e.trials) for e in dataset.learners[s.learner]) for s, _ in ranking
    }
    methods = {frozenset(each.strategy for each in dataset.learners[name]) for name in efforts}
    if len(methods) > 1:
        trials = listed(f"{name} {count:,}" for name, count in efforts.items())
        text += f"\nThe learners did not all get the same strategies (trials: {trials})."
    return _headline(ranking), text + _left_out(dataset, ranking, "a search")


def _headline(ranking: list[tuple[System, float]]) -> str:
    """With the margin, since a bare name would make a hair's breadth look like a result."""
    (winner, best), (_, second) = ranking[:2]
    level = [system.learner for system, score in ranking if percent(best - score) == percent(0)]
    if len(level) > 1:
        return f"{listed(level)} tie on validation"
    return f"{winner.learner} leads on validation by {percent(best - second)} points"


def _scores(dataset: Dataset, ranking: list[tuple[System, float]]) -> str:
    def recited(scores: list[tuple[System, float]]) -> str:
        (first, score), *others = scores
        rest = (f"{system.learner} {percent(score)}" for system, score in others)
        return listed([f"{first.learner} scores {percent(score)}", *rest])

    evidence, winner = Evidence(dataset), ranking[0][0]
    text = f"On {PLACES[dataset.validation]}, {recited(ranking)}"
    is_optimistic = winner.is_optimistic(dataset.validation)
    text += " (optimistic: the settings were chosen there)." if is_optimistic else "."
    tested = [(s, score) for s, _ in ranking if (score := evidence.score(s)) is not None]
    if tested:
        text += f"\nOn the test data, {recited(tested)}."
        if any(score > tested[0][1] for _, score in tested) and ranking[0][1] > ranking[1][1]:
            text += " So the test data does not confirm the winner."
    return text


def _left_out(dataset: Dataset, ranking: list[tuple[System, float]], lack: str) -> str:
    ranked = {system.learner for system, _ in ranking}
    others = [learner for learner in dataset.learners if learner not in ranked]
    return f" Left out, for lack of {lack}: {listed(others)}." if others else ""


def _significance(dataset: Dataset) -> tuple[str, str]:
    evidence = Evidence(dataset)
    if evidence.obstacle:
        return "Cannot be said", evidence.obstacle
    verdicts, lines = [], []
    for stage, winner, rivals in contests(dataset):
        tests = {name: test for name, r in rivals.items() if (test := evidence.between(winner, r))}
        if tests:
            verdicts.append(f"{stage}: {_verdict(evidence, list(tests.values()))}")
            margins = listed(_margin(evidence, *each) for each in tests.items())
            lines.append(f"{stage}, {winner.learner} is {margins}.")
    if not lines:
        return "No lead to test", "Validation names no winner over a rival. See the table of tests."
    basis = f"On {counted(evidence.units, f'test {dataset.unit}')}, with Holm's correction."
    return ". ".join(verdicts), "\n".join([*lines, basis])


def _margin(evidence: Evidence, rival: str, test: dict[str, Any]) -> str:
    if test["difference"] == 0:
        return f"level with {rival}"
    side = "ahead of" if test["difference"] > 0 else "behind"
    verdict = "significant" if evidence.is_significant(test) else "not significant"
    p = probability(test["p_holm"]).text
    return f"{percent(abs(test['difference']))} points {side} {rival} ({verdict}, p = {p})"


def _verdict(evidence: Evidence, tests: list[dict[str, Any]]) -> str:
    leads = [test["difference"] for test in tests if evidence.is_significant(test)]
    if any(lead < 0 for lead in leads):
        return "validation's winner is significantly behind"
    if len(leads) == len(tests):
        return "yes"
    return f"against {len(leads)} of {len(tests)} rivals" if leads else "no"


def _spread(dataset: Dataset) -> tuple[str, str]:
    found = spreads(dataset)
    if not found:
        mend = "Add a strategy such as random or genetic."
        return "Not measured", f"No learner has several trials on validation. {mend}"
    ranges = listed(
        f"{percent(each.best - each.worst)} points for {name} (deviation {percent(each.deviation)})"
        for name, each in found.items()
    )
    text = f"On {PLACES[dataset.validation]}, the trials span {ranges}."
    ranking = dataset.ranked(dataset.defaults.values())
    if len(ranking) < 2:
        mend = "a second learner" if len(dataset.learners) == 1 else "the strategy default for all"
        return "No gap to compare with", f"{text} For the gap between learners, add {mend}."
    gap = ranking[0][1] - ranking[-1][1]
    text += f" The learners' defaults span {percent(gap)}.{_gains(dataset)}"
    wider = sum(each.best - each.worst > gap for each in found.values())
    if wider == len(dataset.learners):
        return "The spread within a learner exceeds the gap between them", text
    if wider == 0:
        return "The spread within a learner does not exceed the gap between them", text
    return f"The spread exceeds the gap for {wider} of {len(dataset.learners)} learners", text


def _gains(dataset: Dataset) -> str:
    """One bad setting makes a wide span. This is the stricter form of the comparison."""
    evidence = Evidence(dataset)
    before, after = (
        {name: score for name, s in systems.items() if (score := evidence.score(s)) is not None}
        for systems in (dataset.defaults, dataset.optimised)
    )
    gains = [f"{n} by {difference(after[n] - before[n]).text}" for n in after if n in before]
    if not gains:
        return ""
    return (
        f"\nOne bad trial can widen a span. On the test data, optimisation moves {listed(gains)}, "
        f"where the defaults span {percent(max(before.values()) - min(before.values()))}."
    )
