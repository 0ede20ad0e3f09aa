"""The specialists for the three NP types as one resolver, beside the one for all types."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from metaopt.report.study.blocks import Block, Cell, Table, score
from metaopt.report.study.model import Study
from metaopt.report.study.wording import averaged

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
