"""Sections with the winners' scores, their significance tests, and the combined resolver."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from statistics import fmean, stdev
from typing import Any

from metaopt._utils.formatting import counted
from metaopt.metrics.scale import LOSS, SHARE, Scale
from metaopt.report.study.blocks import (
    BETTER,
    WORSE,
    Block,
    Cell,
    Note,
    Number,
    Table,
    averaging_note,
    difference,
    mark_best,
    marked,
    mean_count,
    mean_score,
    probability,
    score,
    seeds_note,
    unsigned,
)
from metaopt.report.study.conditions import F_SCORES, correction, plain_name
from metaopt.report.study.questions import LEVEL, contenders
from metaopt.report.study.unseen import Unseen
from metaopt.report.study.verdict import name_of
from metaopt.results.study import BUILT_IN, Dataset, Study, System, grouped
from metaopt.search.trial import KINDS

Entry = Mapping[str, Any]
Column = tuple[str, str, Scale]  # a metric, its figure, and how that is printed

_QUESTIONS = {"defaults": "At defaults"}
_MEASURES = {"recall": "R", "precision": "P", "f1": "F1"}
_OTHERS = {"accuracy": SHARE, "rmse": LOSS, "mae": LOSS, "r2": SHARE}


def standard(dataset: Dataset) -> Iterator[Block]:
    """The table that papers print: the task's usual metrics, and those that were optimised."""
    unseen, tests = Unseen(dataset), defaultdict(list)
    for entry in _entries_by_seed(dataset.results):
        if entry["dataset"] == dataset.name and entry["seed"] in dataset.seeds and entry["test"]:
            tests[dataset.system(entry)].append(entry["test"])
            floor, own = dataset.floor, entry.get("baseline") or {}
            if floor and floor.strategy == BUILT_IN and dataset.system(entry) == dataset.systems[0]:
                tests[floor] += [own["test"]] if own.get("test") else []
    systems = [system for system in dataset.all_systems if tests[system]]
    if not systems or not (columns := _columns(dataset, [t for s in systems for t in tests[s]])):
        return
    rows: list[dict[str, Cell]] = []
    for system in systems:
        row = _names(system)
        for heading, (name, key, scale) in columns.items():
            cell = score(scale, scale.value(fmean(test[name][key] for test in tests[system])))
            is_tested = name == dataset.results["metric"] and key == _main_figure(
                tests[system][0], name
            )
            row[heading] = _against_baseline(unseen, system, cell) if is_tested else cell
        rows.append(row)
    for heading, (_, key, scale) in columns.items():
        if key not in ("recall", "precision"):  # either is easily had at the other's cost
            mark_best(scale, rows, heading)
    caption = f"Each model's scores {unseen.source}."
    caption += " All but losses are in percent." * any(s == SHARE for *_, s in columns.values())
    problem = dataset.searches[0].problem
    if "CoNLL" in columns:
        caption += " CoNLL is the mean F1 of MUC, B³ and CEAF-e."
    elif "F1" in columns and (positive := problem.get("positive")) is not None:
        of = "macro averages" if positive == "None" else f"of the class {positive}"
        caption += f" Recall, precision and F1 are {of}."
    caption += seeds_note(dataset) + _marks_note(unseen, rows)
    yield Table("standard", caption, rows, groups=list(F_SCORES.values()))


def _columns(dataset: Dataset, tests: Sequence[Entry]) -> dict[str, Column]:
    groups = {"fbeta": "", "pairwise": "pairwise "}
    if "conll" in tests[0]:
        groups = {name: f"{F_SCORES[name]} " for name in ("muc", "b3", "ceafe", "lea")}
    columns = {
        group + heading: (name, key, SHARE)
        for name, group in groups.items()
        for key, heading in _MEASURES.items()
    }
    columns["CoNLL"] = "conll", "f1", SHARE
    further = {name: Scale(**each) for name, each in dataset.results["scales"].items()}
    for name, scale in (_OTHERS | further | {dataset.results["metric"]: dataset.scale}).items():
        column = name, _main_figure(tests[0], name), scale
        if column[:2] not in [each[:2] for each in columns.values()]:
            heading = plain_name(name.removeprefix("neg_") if scale.factor < 0 else name)
            columns[heading[0].upper() + heading[1:]] = column
    return {h: c for h, c in columns.items() if all(c[1] in t.get(c[0], ()) for t in tests)}


def _main_figure(test: Entry, metric: str) -> str:
    return "score" if "score" in test.get(metric, ()) else "f1"


def _names(system: System) -> dict[str, Cell]:
    if system.learns_nothing:
        return {"Learner": system.title, "Strategy": None}
    return {"Learner": system.learner, "Strategy": system.strategy}


def _against_baseline(unseen: Unseen, system: System, cell: Number | None) -> Number | None:
    return marked(cell, unseen.lead(system, unseen.baseline).sign) if unseen.baseline else cell


def _marks_note(unseen: Unseen, rows: Sequence[Mapping[str, Cell]]) -> str:
    cells = [cell for row in rows for cell in row.values() if isinstance(cell, Number)]
    words = {BETTER: "better", WORSE: "worse"}
    used = [f"{word} ({m})" for m, word in words.items() if any(c.mark == m for c in cells)]
    note = " The best is bold." * any(cell.is_best for cell in cells)
    if used and unseen.baseline:
        note += (
            f" Marked scores are significantly {' or '.join(used)} than {name_of(unseen.baseline)}."
        )
    return note


def scores(dataset: Dataset) -> Iterator[Block]:
    unseen, note = Unseen(dataset), averaging_note(dataset)
    if dataset.outer_folds and (not dataset.significance or dataset.significance["per_document"]):
        note += " Test scores are pooled over the outer folds."
    if len(dataset.learners) > 1 and dataset.optimised:
        rows = [_learner_row(unseen, name) for name in dataset.learners]
        mark_best(dataset.scale, rows, "Default, test", "Optimised, test")
        caption = (
            "Each learner at its defaults, and with the strategy that validation chose for each "
            f"seed and outer fold. The best is bold, and a gain is significant if marked {BETTER}, "
            f"or {WORSE} for a loss."
        )
        yield Table("learners", caption + note, rows)
    floors = [dataset.floor] if dataset.floor and dataset.floor not in dataset.systems else []
    rows = [_system_row(unseen, each) for each in (*dataset.systems, *floors)]
    mark_best(dataset.scale, rows, "Test" if unseen.is_tested else "Expected")
    caption = "Each strategy's model. Seconds include the selection and the final fit."
    if any(search.expected for search in dataset.searches):
        caption += f" Expected is the validation score, {correction(dataset)}."
    yield Table("scores", caption + note + _marks_note(unseen, rows), rows)
    for system in dataset.systems:
        if warnings := [search.overfitting for search in system.searches if search.overfitting]:
            share = f" It did so in {len(warnings)} of {len(system.searches)} searches."
            yield Note(warnings[0] + (share if len(system.searches) > 1 else ""))


def _learner_row(unseen: Unseen, learner: str) -> dict[str, Cell]:
    dataset, kind, scale = unseen.dataset, unseen.dataset.validation, unseen.dataset.scale
    default, best = dataset.defaults.get(learner), dataset.optimised.get(learner)
    chosen = dict.fromkeys(search.strategy for search in best.searches) if best else ()
    gain = unseen.gains().get(learner)
    return {
        "Learner": learner,
        "Chosen strategy": ", ".join(chosen) or None,
        f"Default, {kind}": mean_score(scale, default, kind),
        f"Optimised, {kind}": score(scale, best.mean(kind) if best else None, is_optimistic=True),
        "Default, test": score(scale, unseen.test_score(default)),
        "Optimised, test": score(scale, unseen.test_score(best)),
        "Gain" if unseen.is_tested else "Expected gain": (
            marked(difference(scale, gain.size), gain.sign) if gain else None
        ),
    }


def _system_row(unseen: Unseen, system: System) -> dict[str, Cell]:
    dataset, searches, scale = unseen.dataset, system.searches, unseen.dataset.scale
    seconds, by_seed = fmean(s.seconds for s in searches), unseen.by_seed(system)
    expected = [search.expected["score"] for search in searches if search.expected]
    models = fmean(len(search.models) for search in searches)
    are_alike = len({search.problem["validation"] for search in dataset.searches}) == 1
    of_search: dict[str, Cell] = {
        "Trials": round(fmean(len(search.trials) for search in searches)),
        "Blend of": mean_count(models) if models > 1 else None,
        "Seconds": Number(round(seconds, 3), f"{seconds:.1f}"),
        "Validated on": None if are_alike else searches[0].problem["validation"],
    }
    kinds = [kind for kind in KINDS if kind != "holdout"]  # holdouts differ between strategies
    on_unseen = {
        "Test": score(scale, unseen.test_score(system)),
        "Expected": score(scale, fmean(expected)) if len(expected) == len(searches) else None,
    }
    judged = "Test" if unseen.is_tested else "Expected"
    spread = score(unsigned(scale), stdev(by_seed)) if by_seed[1:] else None
    return {
        **_names(system),
        **on_unseen,
        judged: _against_baseline(unseen, system, on_unseen[judged]),
        **{k.title(): mean_score(scale, system, k) for k in kinds[::-1]},
        **(dict.fromkeys(of_search) if system.strategy == BUILT_IN else of_search),
        "Test SD over seeds": spread,
    }


def significance(dataset: Dataset) -> Iterator[Block]:
    unseen = Unseen(dataset)
    question, rivals = contenders(dataset)
    if len(rivals) < 2 or unseen.why_untestable or not unseen.tests:
        return
    main_first = sorted(unseen.tests, key=lambda pair: unseen.tests[pair]["question"] != question)
    rows = [_test_row(unseen, *pair) for pair in main_first]
    test = "an unpaired z test"
    if unseen.is_tested:
        unit = "test document" if dataset.unit == "document" else "test block"
        test = f"a paired test on {counted(unseen.units, unit)}{' of rows' * ('block' in unit)}"
    caption = (
        f"By how much the first is better {unseen.source}, with a 95% interval. p is from {test}. "
        f"Corrected for the number of tests, it is significant below {LEVEL}."
    )
    yield Table("significance", caption, rows)


def _test_row(unseen: Unseen, first: System, second: System) -> dict[str, Cell]:
    test, lead = unseen.tests[first, second], unseen.lead(first, second)
    scale = unseen.dataset.scale
    low, high = (difference(scale, end) for end in lead.interval or ())
    return {
        "Question": _QUESTIONS.get(test["question"], test["question"].title()),
        "First": first.title,
        "Second": second.title,
        "Lead": replace(difference(scale, lead.size), is_best=lead.is_significant),
        "Low": low,
        "High": high,
        "p": probability(test["p"]),
        "Corrected p": probability(test["p_holm"]),
        "Significant": {1: "yes", 0: "no", -1: "yes, worse"}[lead.sign],
    }


def combined(study: Study) -> Iterator[Block]:
    joined = _entries_by_seed(study.results["combined"])
    if not joined:
        return
    single = [
        entry for entry in _entries_by_seed(study.results) if entry["dataset"].split()[-1] == "all"
    ]
    systems = grouped([*single, *joined], itemgetter("learner", "strategy", "dataset"))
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


def _entries_by_seed(results: Entry) -> Sequence[Entry]:
    """Return one entry for each seed, with outer folds pooled."""
    return [*results["pooled"], *(entry for entry in results["results"] if entry["fold"] is None)]


def _combined_row(seeds: Sequence[Entry]) -> dict[str, Cell]:
    def mean(values: list[float | None], is_optimistic: bool = False) -> Cell:
        return (
            None if None in values else score(SHARE, fmean(f or 0 for f in values), is_optimistic)
        )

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
        row[F_SCORES[name]] = mean([e["test"] and e["test"][name]["f1"] for e in seeds])
    return row
