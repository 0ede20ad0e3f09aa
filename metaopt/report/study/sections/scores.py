"""Sections with the winners' scores, their significance tests, and the combined resolver."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from metaopt._utils.formatting import counted
from metaopt.report.study.blocks import (
    Block,
    Cell,
    Note,
    Number,
    Table,
    averaging_note,
    difference,
    probability,
    score,
    seeds_note,
)
from metaopt.report.study.conditions import METRIC_NAMES
from metaopt.report.study.paired import LEVEL, TestSetResults, units_needed
from metaopt.results.study import Dataset, Study, System
from metaopt.search.trial import KINDS

_QUESTIONS = {"defaults": "At defaults", "optimised": "Optimised", "gain": "Gain"}
Entry = Mapping[str, Any]
_MEASURES = {"recall": "R", "precision": "P", "f1": "F1"}


def standard(dataset: Dataset) -> Iterator[Block]:
    """The table that papers print: recall, precision and F1 of the task's usual metrics."""
    tests = defaultdict(list)
    for entry in _entries_by_seed(dataset.results):
        if entry["dataset"] == dataset.name and entry["seed"] in dataset.seeds and entry["test"]:
            tests[entry["learner"], entry["strategy"]].append(entry["test"])
    rows: list[dict[str, Cell]] = [
        {"Learner": learner, "Strategy": strategy, **_standard_cells(own)}
        for (learner, strategy), own in tests.items()
    ]
    if not rows or len(rows[0]) == 2:
        return
    caption = "Recall, precision and F1 of each strategy's model, in percent, on the "
    caption += "pooled outer folds." if dataset.outer_folds else "test data."
    problem = dataset.searches[0].problem
    if "CoNLL" in rows[0]:
        caption += " CoNLL is the mean F1 of MUC, B³ and CEAF-e."
    elif (positive := problem.get("positive")) is not None:
        is_macro = positive == "None"
        caption += (
            " They are macro averages." if is_macro else f" They are of the class {positive}."
        )
    caption += seeds_note(dataset)
    yield Table("standard", caption, rows, groups=list(METRIC_NAMES.values()))


def _standard_cells(seeds: Sequence[Entry]) -> dict[str, Cell]:
    if "conll" in seeds[0]:
        groups = {name: f"{METRIC_NAMES[name]} " for name in ("muc", "b3", "ceafe", "lea")}
    else:
        groups = {"fbeta": "", "pairwise": "pairwise "}
    columns = {g + h: (name, key) for name, g in groups.items() for key, h in _MEASURES.items()}
    columns |= {"CoNLL": ("conll", "f1"), "Accuracy": ("accuracy", "score")}
    return {
        heading: score(fmean(test[name][key] for test in seeds))
        for heading, (name, key) in columns.items()
        if all(key in test.get(name, ()) for test in seeds)
    }


def scores(dataset: Dataset) -> Iterator[Block]:
    test_set = TestSetResults(dataset)
    note = averaging_note(dataset)
    if any(fold is not None for _, fold in dataset.repetitions):
        is_pooled = not dataset.significance or dataset.significance["per_document"]
        note += " Test scores are pooled over the outer folds." if is_pooled else ""
    if crossing := fmean(search.crossing_share for search in dataset.searches):
        note += (
            f" The folds omit the {crossing:.0%} of pairs whose items are in different folds, so "
            "validation scores are overestimated."
        )
    if len(dataset.learners) > 1 and dataset.optimised:
        caption = (
            "Each learner at its defaults and after optimisation. Optimised is the strategy with "
            "the best validation score, chosen separately for each seed and outer fold."
        )
        yield Table(
            "learners", caption + note, [_learner_row(test_set, n) for n in dataset.learners]
        )
    caption = "Each strategy's winner, in percent. Compare scores only within a column."
    if any(search.expected for search in dataset.searches):
        caption += " Expected is the validation score, corrected for the search."
    if any(search.ended_by_budget for search in dataset.searches):
        caption += " Cut short counts the searches that the budget ended."
    yield Table("scores", caption + note, [_system_row(test_set, each) for each in dataset.systems])
    for system in dataset.systems:
        if warnings := [search.overfitting for search in system.searches if search.overfitting]:
            share = f" It did so in {len(warnings)} of {len(system.searches)} searches."
            yield Note(warnings[0] + (share if len(system.searches) > 1 else ""))


def _learner_row(test_set: TestSetResults, learner: str) -> dict[str, Cell]:
    dataset, kind = test_set.dataset, test_set.dataset.validation
    default, best = dataset.defaults.get(learner), dataset.optimised.get(learner)
    chosen = dict.fromkeys(search.strategy for search in best.searches) if best else ()
    return {
        "Learner": learner,
        "Chosen strategy": ", ".join(chosen) or None,
        f"Default, {kind}": score(default.mean(kind) if default else None),
        f"Optimised, {kind}": score(best.mean(kind) if best else None, is_optimistic=True),
        "Default, test": score(test_set.score(default) if default else None),
        "Optimised, test": score(test_set.score(best) if best else None),
    }


def _system_row(test_set: TestSetResults, system: System) -> dict[str, Cell]:
    seconds, by_seed = fmean(s.seconds for s in system.searches), test_set.by_seed(system)
    expected = [search.expected["score"] for search in system.searches if search.expected]
    models = fmean(len(search.models) for search in system.searches)
    kinds = [kind for kind in KINDS if kind != "holdout"]  # holdouts differ between strategies
    return {
        "Learner": system.learner,
        "Strategy": system.strategy,
        "Trials": round(fmean(len(search.trials) for search in system.searches)),
        "Cut short": sum(search.ended_by_budget for search in system.searches) or None,
        "Blend of": Number(round(models, 1), f"{round(models, 1):g}") if models > 1 else None,
        "Seconds": Number(round(seconds, 3), f"{seconds:.1f}"),
        **{kind.title(): score(system.mean(kind), system.is_optimistic(kind)) for kind in kinds},
        "Expected": score(fmean(expected)) if len(expected) == len(system.searches) else None,
        "Test": score(test_set.score(system)),
        "Test SD over seeds": score(stdev(by_seed)) if len(by_seed) > 1 else None,
    }


def significance(dataset: Dataset) -> Iterator[Block]:
    test_set = TestSetResults(dataset)
    if test_set.why_untestable:
        yield Note(test_set.why_untestable)
    if not test_set.tests:
        return
    caption = (
        f"First minus second on {counted(test_set.units, f'test {dataset.unit}')}, in points. p is "
        f"from a two-sided paired randomisation test, and Holm's p corrects it for the "
        f"{counted(len(test_set.tests), 'test')} here; below {LEVEL} is significant."
    )
    if dataset.unit == "block":
        caption += " A block is a group of related rows, or a random set of independent rows."
    if test_set.units >= units_needed(1):
        caption += " Low and high bound a 95% bootstrap interval, without Holm's correction."
    if len(dataset.seeds) > 1:
        caption += f" The mean over seeds is tested, and each {dataset.unit} counts once."
    if factor := test_set.variance_factor:
        caption += (
            f" Outer folds share training data, so the variance is multiplied by {factor:.3g}: the "
            "interval is widened, and p is at least that of a t test with this variance."
        )
    elif dataset.outer_folds:
        caption += " Outer folds share training data, which the test does not account for."
    yield Table("significance", caption, [_test_row(test_set, test) for test in test_set.tests])


def _test_row(test_set: TestSetResults, test: dict[str, Any]) -> dict[str, Cell]:
    first, second = test["first"], test["second"]
    is_gain, has_interval = test["question"] == "gain", test_set.units >= units_needed(1)
    return {
        "Question": _QUESTIONS[test["question"]],
        "First": first["learner"] + (f", {first['strategy'] or 'optimised'}" if is_gain else ""),
        "Second": "its default" if is_gain else second["learner"],
        "Difference": difference(test["difference"]),
        "Low": difference(test["low"]) if has_interval else None,
        "High": difference(test["high"]) if has_interval else None,
        "p": probability(test["p"]),
        "Holm's p": probability(test["p_holm"]),
        "Significant": test_set.significance_label(test),
    }


def combined(study: Study) -> Iterator[Block]:
    joined = _entries_by_seed(study.results.get("combined"))
    if not joined:
        return
    single = [
        entry for entry in _entries_by_seed(study.results) if entry["dataset"].split()[-1] == "all"
    ]
    systems = defaultdict(list)
    for entry in (*single, *joined):
        systems[entry["learner"], entry["strategy"], entry["dataset"]].append(entry)
    order = list(dict.fromkeys(names[:2] for names in systems))
    caption = (
        "Combined joins the winners of three searches, one for each NP type, into one resolver. "
        f"{'All is one model for all NP types. ' if single else ''}Validation and test scores are "
        "pairwise. The other columns are F1 scores of the test data's clusters, which no search "
        "optimised. These differences are not tested for significance."
    ) + averaging_note(study.datasets[0])
    if study.results["pooled"]:
        caption += " Scores on the test data are pooled over the outer folds."
    rows = [
        _combined_row(systems[names]) for names in sorted(systems, key=lambda n: order.index(n[:2]))
    ]
    yield Table("combined", caption, rows)


def _entries_by_seed(results: Entry | None) -> Sequence[Entry]:
    """Return one entry for each seed, with outer folds pooled."""
    if results is None:
        return []
    return [*results["pooled"], *(entry for entry in results["results"] if entry["fold"] is None)]


def _combined_row(seeds: Sequence[Entry]) -> dict[str, Cell]:
    def mean(values: list[float | None], is_optimistic: bool = False) -> Cell:
        return None if None in values else score(fmean(f or 0 for f in values), is_optimistic)

    first = seeds[0]
    row: dict[str, Cell] = {
        "Learner": first["learner"],
        "Strategy": first["strategy"],
        "Data set": first["dataset"],
    }
    for kind in ("folds", "dev", "test"):
        values = [entry["scores"].get(kind) for entry in seeds]
        row[kind.title()] = mean(values, kind in first["chosen_by"])
    for name in ("muc", "b3", "ceafe", "conll"):
        row[METRIC_NAMES[name]] = mean([e["test"] and e["test"][name]["f1"] for e in seeds])
    return row
