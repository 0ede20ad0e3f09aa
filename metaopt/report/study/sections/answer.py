"""The answer in words. Validation names every winner; the test data only confirms or not."""

from collections.abc import Iterator

from metaopt.report.study.blocks import Block, Finding, difference, probability
from metaopt.report.study.evidence import Evidence
from metaopt.report.study.model import Dataset, System
from metaopt.report.study.sections.spread import spreads
from metaopt.report.study.wording import PLACES, counted, listed
from metaopt.tabular import percent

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
    mend = "Add another under [[learners]]" if len(dataset.learners) == 1 else "Run default for all"
    return "One learner, so no winner", f"{text} {mend} to compare them."


def _after_optimisation(dataset: Dataset) -> tuple[str, str]:
    if all(len(search.trials) == 1 for search in dataset.searches):
        return "Not measured", "Nothing was searched. Add a strategy such as genetic or optuna."
    if not (ranking := dataset.ranked(dataset.optimised.values())):
        return "Cannot be said", _NO_VALIDATION
    text, winner = _scores(dataset, ranking), ranking[0][0]
    if len(ranking) == 1:
        headline = f"Validation chooses {winner.chosen or 'no single strategy'}"
        default, evidence = dataset.defaults.get(winner.learner), Evidence(dataset)
        ours, theirs = evidence.score(winner), default and evidence.score(default)
        if ours is not None and theirs is not None:
            text += f" That is {difference(ours - theirs).text} points against its defaults."
        return headline, text + _left_out(dataset, ranking, "a search")
    efforts = {
        s.learner: sum(len(e.trials) for e in dataset.learners[s.learner]) for s, _ in ranking
    }
    methods = {frozenset(each.strategy for each in dataset.learners[name]) for name in efforts}
    if len(methods) > 1:
        trials = listed(f"{name} {count:,}" for name, count in efforts.items())
        text += f" The learners did not all get the same strategies (trials: {trials})."
    return _headline(ranking), text + _left_out(dataset, ranking, "a search")


def _headline(ranking: list[tuple[System, float]]) -> str:
    leaders = [system.learner for system, score in ranking if score == ranking[0][1]]
    return f"{listed(leaders)} {'wins' if len(leaders) == 1 else 'tie'} on validation"


def _scores(dataset: Dataset, ranking: list[tuple[System, float]]) -> str:
    def recited(scores: list[tuple[System, float]]) -> str:
        (first, score), *others = scores
        rest = (f"{system.learner} {percent(score)}" for system, score in others)
        return listed([f"{first.learner} scores {percent(score)}", *rest])

    evidence, winner = Evidence(dataset), ranking[0][0]
    text = f"On {PLACES[dataset.validation]}, {recited(ranking)}"
    is_optimistic = winner.is_optimistic(dataset.validation)
    text += "; that is optimistic, since the winners were chosen there." if is_optimistic else "."
    tested = [(s, score) for s, _ in ranking if (score := evidence.score(s)) is not None]
    if tested:
        text += f" On the test data, {recited(tested)}."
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
    stages = {"At defaults": dataset.defaults, "After optimisation": dataset.optimised}
    pairs = []
    for stage, systems in stages.items():
        if ranking := [system for system, _ in dataset.ranked(systems.values())]:
            winner = ranking[0]
            pairs += [(f"{stage}, {winner.learner}", r.learner, winner, r) for r in ranking[1:]]
    if len(dataset.optimised) == 1:
        (best,) = dataset.optimised.values()
        if default := dataset.defaults.get(best.learner):
            same = (s for s in dataset.systems if s.searches == best.searches)
            pairs.append((f"Optimised, {best.learner}", "its defaults", next(same, best), default))
    sentences, verdicts = [], []
    for subject, rival, first, second in pairs:
        if test := evidence.between(first, second):
            verdicts.append(evidence.is_significant(test) and (1 if test["difference"] > 0 else -1))
            side = "ahead of" if test["difference"] >= 0 else "behind"
            sentences.append(
                f"{subject} is {percent(abs(test['difference']))} points {side} {rival}: "
                f"{'' if verdicts[-1] else 'not '}significant (p = "
                f"{probability(test['p_holm']).text})."
            )
    if not sentences:
        return "No lead to test", "Validation names no winner over a rival. See the table of tests."
    basis = f"On {counted(evidence.units, f'test {dataset.unit}')}, with Holm's correction."
    return _verdict(verdicts), " ".join([*sentences, basis])


def _verdict(verdicts: list[int]) -> str:
    """Each is 1 for a significant lead of validation's winner, -1 for a significant loss, or 0."""
    if -1 in verdicts:
        return "The test data contradicts validation"
    if all(verdicts):
        return "Yes"
    return f"For {sum(verdicts)} of {len(verdicts)} leads" if any(verdicts) else "No"


def _spread(dataset: Dataset) -> tuple[str, str]:
    found = spreads(dataset)
    if not found:
        return "Not measured", (
            "No learner has several trials on validation. Add a strategy such as random or genetic."
        )
    widths = [spread.best - spread.worst for spread in found.values()]
    ranges = (
        f"{percent(spread.best - spread.worst)} points for {name} (deviation "
        f"{percent(spread.deviation)})"
        for name, spread in found.items()
    )
    text = f"From the worst trial to the best on {PLACES[dataset.validation]} is {listed(ranges)}."
    ranking = dataset.ranked(dataset.defaults.values())
    if len(ranking) < 2:
        mend = "a second learner" if len(dataset.learners) == 1 else "the strategy default for all"
        return "No gap to compare with", f"{text} For the gap between learners, add {mend}."
    gap = ranking[0][1] - ranking[-1][1]
    text += f" At defaults, the best learner is {percent(gap)} points from the worst."
    wider = sum(width > gap for width in widths)
    if wider == len(dataset.learners):
        return "The spread within a learner exceeds the gap", text
    if wider == 0:
        return "The spread within a learner does not exceed the gap", text
    return f"The spread exceeds the gap for {wider} of {len(dataset.learners)} learners", text
