"""Feature selection (table 1 of Hoste and Daelemans), and which features survive a search."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from metaopt.report.study.blocks import Block, Cell, Gap, Number, Table, score
from metaopt.report.study.evidence import Evidence
from metaopt.report.study.model import Dataset, StoredSearch, System, grouped
from metaopt.report.study.wording import PLACES, averaged

_PREFIX = "features."


def selection(dataset: Dataset) -> Iterator[Block]:
    systems = [
        system
        for system in dataset.systems
        if system.searches[0].method in ("backward", "bidirectional")
    ]
    if not systems:
        yield Gap("The feature-selection table needs the strategy backward or bidirectional.")
        return
    caption = (
        f"Scores on {PLACES[dataset.validation]} and on the test data, at defaults and after "
        "greedy feature selection."
    )
    rows = [_selected(dataset, system) for system in systems]
    yield Table("feature-selection", caption + averaged(dataset), rows)


def _selected(dataset: Dataset, system: System) -> dict[str, Cell]:
    evidence, kind = Evidence(dataset), dataset.validation
    default = dataset.defaults.get(system.learner)
    kept = fmean(sum(_features(search).values()) for search in system.searches)
    return {
        "Learner": system.learner,
        "Strategy": system.strategy,
        "Features": len(_features(system.searches[0])),
        "Kept": Number(round(kept, 1), f"{round(kept, 1):g}"),
        f"Default, {kind}": score(default.mean(kind) if default else None),
        f"Selected, {kind}": score(system.mean(kind), system.is_optimistic(kind)),
        "Default, test": score(evidence.score(default) if default else None),
        "Selected, test": score(evidence.score(system)),
    }


def survival(dataset: Dataset) -> Iterator[Block]:
    searches = [search for search in dataset.searches if "features" in search.varied]
    if not searches:
        yield Gap(
            "No search varied the features, so which ones survive cannot be said. Add a strategy "
            "such as genetic or backward."
        )
        return
    learners = grouped(searches, lambda search: search.learner)
    names = dict.fromkeys(name for search in searches for name in _features(search))
    rows: list[dict[str, Cell]] = [
        {"Feature": name}
        | {f"{learner} (of {len(own)})": _kept(own, name) for learner, own in learners.items()}
        for name in sorted(names, key=lambda name: -_kept(searches, name).value)
    ]
    caption = (
        f"How many winners keep each of the {len(names)} features, of the searches that varied "
        "them. Surviving is weak evidence of use: a feature that does nothing often stays."
    )
    yield Table("feature-survival", caption, rows)


def _features(search: StoredSearch) -> dict[str, bool]:
    values = search.best.items()
    return {k.removeprefix(_PREFIX): bool(v) for k, v in values if k.startswith(_PREFIX)}


def _kept(searches: Sequence[StoredSearch], name: str) -> Number:
    count = sum(bool(search.best.get(_PREFIX + name)) for search in searches)
    return Number(count, str(count), shade=count / len(searches))
