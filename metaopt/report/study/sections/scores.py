"""The winners' scores, and the tests of their differences."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from metaopt._utils.formatting import counted
from metaopt.report.study.blocks import (
    Block,
    Cell,
    Gap,
    Number,
    Table,
    averaged,
    difference,
    probability,
    score,
)
from metaopt.report.study.model import Dataset, Study, System
from metaopt.report.study.paired import LEVEL, Evidence, units_needed
from metaopt.search.trial import KINDS

_QUESTIONS = {"defaults": "At defaults", "optimised": "Optimised", "gain": "Gain"}


def scores(dataset: Dataset) -> Iterator[Block]:
    evidence = Evidence(dataset)
    note = averaged(dataset)
    if any(fold is not None for _, fold in dataset.rounds):
        is_pooled = not dataset.significance or dataset.significance["per_document"]
        note += " Test scores are pooled over the outer folds." if is_pooled else ""
    if crossing := fmean(search.crossing_share for search in dataset.searches):
        note += f" Folds leave out the {crossing:.0%} of pairs that cross them, which flatters."
    if len(dataset.learners) > 1 and dataset.optimised:
        caption = (
            "Each learner at its defaults and after optimisation. Optimised is the strategy with "
            "the best validation score, chosen anew for each seed and outer fold."
        )
        yield Table("learners", caption + note, [_learner(evidence, n) for n in dataset.learners])
    caption = "Each strategy's winner, in percent. Scores compare down a column, never across."
    yield Table("scores", caption + note, [_system(evidence, each) for each in dataset.systems])
    for system in dataset.systems:
        if warnings := [search.overfitting for search in system.searches if search.overfitting]:
            share = f" It did so in {len(warnings)} of {len(system.searches)} searches."
            yield Gap(warnings[0] + (share if len(system.searches) > 1 else ""))


def _learner(evidence: Evidence, learner: str) -> dict[str, Cell]:
    dataset, kind = evidence.dataset, evidence.dataset.validation
    default, best = dataset.defaults.get(learner), dataset.optimised.get(learner)
    chosen = dict.fromkeys(search.strategy for search in best.searches) if best else ()
    return {
        "Learner": learner,
        "Chosen strategy": ", ".join(chosen) or None,
        f"Default, {kind}": score(default.mean(kind) if default else None),
        f"Optimised, {kind}": score(best.mean(kind) if best else None, is_optimistic=True),
        "Default, test": score(evidence.score(default) if default else None),
        "Optimised, test": score(evidence.score(best) if best else None),
    }


def _system(evidence: Evidence, system: System) -> dict[str, Cell]:
    seconds, by_seed = fmean(s.seconds for s in system.searches), evidence.by_seed(system)
    kinds = [kind for kind in KINDS if kind != "holdout"]  # each strategy has its own
    return {
        "Learner": system.learner,
        "Strategy": system.strategy,
        "Trials": round(fmean(len(search.trials) for search in system.searches)),
        "Seconds": Number(round(seconds, 3), f"{seconds:.1f}"),
        **{kind.title(): score(system.mean(kind), system.is_optimistic(kind)) for kind in kinds},
        "Test": score(evidence.score(system)),
        "Test SD over seeds": score(stdev(by_seed)) if len(by_seed) > 1 else None,
    }


def tests(dataset: Dataset) -> Iterator[Block]:
    evidence = Evidence(dataset)
    if evidence.obstacle:
        yield Gap(evidence.obstacle)
    if not evidence.tests:
        return
    caption = (
        f"First minus second on {counted(evidence.units, f'test {dataset.unit}')}, in points. p is "
        f"from a two-sided paired randomisation test, and Holm's p corrects it for the "
        f"{counted(len(evidence.tests), 'test')} here; below {LEVEL} is significant."
    )
    if dataset.unit == "block":
        caption += " A block holds rows that belong together, or independent rows dealt at random."
    if evidence.units >= units_needed(1):
        caption += " Low and high bound an uncorrected 95% bootstrap interval."
    if len({seed for seed, _ in dataset.rounds}) > 1:
        caption += f" The mean over seeds is tested: a {dataset.unit} counts once."
    if any(fold is not None for _, fold in dataset.rounds):
        caption += " Outer folds share training data, which the test does not allow for."
    yield Table("significance", caption, [_test(evidence, test) for test in evidence.tests])


def _test(evidence: Evidence, test: dict[str, Any]) -> dict[str, Cell]:
    first, second = test["first"], test["second"]
    is_gain, has_interval = test["question"] == "gain", evidence.units >= units_needed(1)
    return {
        "Question": _QUESTIONS[test["question"]],
        "First": first["learner"] + (f", {first['strategy'] or 'optimised'}" if is_gain else ""),
        "Second": "its default" if is_gain else second["learner"],
        "Difference": difference(test["difference"]),
        "Low": difference(test["low"]) if has_interval else None,
        "High": difference(test["high"]) if has_interval else None,
        "p": probability(test["p"]),
        "Holm's p": probability(test["p_holm"]),
        "Significant": evidence.verdict(test),
    }


# MERGED: The specialists for the three NP types as one resolver, beside the one for all types.


Entry = Mapping[str, Any]

_CLUSTERS = {"muc": "MUC", "b3": "B³", "ceafe": "CEAF-e", "conll": "CoNLL"}


def combined(study: Study) -> Iterator[Block]:
    ours = _whole(study.results.get("combined"))
    if not ours:
        return
    rivals = [entry for entry in _whole(study.results) if entry["dataset"].split()[-1] == "all"]
    systems = defaultdict(list)
    for entry in (*rivals, *ours):
        systems[entry["learner"], entry["strategy"], entry["dataset"]].append(entry)
    order = list(dict.fromkeys(names[:2] for names in systems))
    caption = (
        "Combined is the three specialists' winners as one resolver, so it took three searches. "
        f"{'All is one model for all NP types. ' if rivals else ''}Validation and test scores are "
        "pairwise. The others are F1 on the test data's clusters, and nothing was optimised for "
        "them. These differences are not tested."
    ) + averaged(study.datasets[0])
    if study.results["pooled"]:
        caption += " Scores on the test data are pooled over the outer folds."
    rows = [_row(systems[names]) for names in sorted(systems, key=lambda n: order.index(n[:2]))]
    yield Table("combined", caption, rows)


def _whole(results: Entry | None) -> Sequence[Entry]:
    """One for each seed: an outer fold counts only once it is pooled."""
    if results is None:
        return []
    return [*results["pooled"], *(entry for entry in results["results"] if entry["fold"] is None)]


def _row(seeds: Sequence[Entry]) -> dict[str, Cell]:
    def mean(figures: list[float | None], is_optimistic: bool = False) -> Cell:
        return None if None in figures else score(fmean(f or 0 for f in figures), is_optimistic)

    first = seeds[0]
    row: dict[str, Cell] = {
        "Learner": first["learner"],
        "Strategy": first["strategy"],
        "Data set": first["dataset"],
    }
    for kind in ("folds", "dev", "test"):
        figures = [entry["scores"].get(kind) for entry in seeds]
        row[kind.title()] = mean(figures, kind in first["chosen_by"])
    for name, heading in _CLUSTERS.items():
        row[heading] = mean([entry["test"] and entry["test"][name]["f1"] for entry in seeds])
    return row
