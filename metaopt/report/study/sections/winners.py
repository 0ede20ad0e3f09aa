"""Sections on what the searches chose (features, settings, rules and trees) and on the set-up."""

import json
from collections.abc import Iterator, Sequence
from statistics import fmean

from metaopt._utils.formatting import counted
from metaopt.report.study.blocks import (
    DATA_NAMES,
    Block,
    Cell,
    Listing,
    Number,
    Table,
    averaging_note,
    mean_count,
    mean_score,
    score,
)
from metaopt.report.study.unseen import Unseen
from metaopt.results.study import Dataset, StoredSearch, Study, System, grouped
from metaopt.tasks.decoding import TUNED_NAME

_PREFIX = "features."
_MOST_LINES, _MOST_OPEN, _MOST_NAMES = 200, 30, 8


def feature_selection(dataset: Dataset) -> Iterator[Block]:
    """Build the equivalent of table 1 of Hoste and Daelemans."""
    systems = [each for each in dataset.systems if each.method in ("backward", "bidirectional")]
    if not systems:
        return
    caption = (
        f"Scores on {DATA_NAMES[dataset.validation]} and on the test data, at defaults and after "
        "greedy feature selection."
    )
    rows = [_selection_row(dataset, system) for system in systems]
    yield Table("feature-selection", caption + averaging_note(dataset), rows)


def _selection_row(dataset: Dataset, system: System) -> dict[str, Cell]:
    unseen, kind, scale = Unseen(dataset), dataset.validation, dataset.scale
    default = dataset.defaults.get(system.learner)
    kept = fmean(sum(_features(search).values()) for search in system.searches)
    return {
        "Learner": system.learner,
        "Strategy": system.strategy,
        "Features": len(_features(system.searches[0])),
        "Kept": mean_count(kept),
        f"Default, {kind}": mean_score(scale, default, kind),
        f"Selected, {kind}": mean_score(scale, system, kind),
        "Default, test": score(scale, unseen.test_score(default)),
        "Selected, test": score(scale, unseen.test_score(system)),
    }


def kept_features(dataset: Dataset) -> Iterator[Block]:
    searches = [search for search in dataset.searches if "features" in search.varied]
    if len(searches) < 2 or all(all(_features(search).values()) for search in searches):
        return
    learners = grouped(searches, lambda search: search.learner)
    names = dict.fromkeys(name for search in searches for name in _features(search))
    rows: list[dict[str, Cell]] = [
        {"Feature": name}
        | {f"{learner} (of {len(own)})": _kept(own, name) for learner, own in learners.items()}
        for name in sorted(names, key=lambda name: -_kept(searches, name).value)
    ]
    caption = (
        f"The number of winners that keep each of the {len(names)} features, among the searches "
        "that varied them. A kept feature need not be useful: one with no effect is often kept."
    )
    if any(len(search.members) > 1 for search in searches):
        caption += " A blend keeps a feature if any of its models does."
    yield Table("feature-survival", caption, rows)


def _features(search: StoredSearch) -> dict[str, bool]:
    names = (name for name in search.best if name.startswith(_PREFIX))
    return {n.removeprefix(_PREFIX): any(v.get(n) for v, _ in search.models) for n in names}


def _kept(searches: Sequence[StoredSearch], name: str) -> Number:
    count = sum(any(values.get(_PREFIX + name) for values, _ in s.models) for s in searches)
    return Number(count, str(count), shade=count / len(searches))


def winners(dataset: Dataset) -> Iterator[Block]:
    """Show the winners of the first repetition. Showing the best one would be optimistic."""
    chosen = [system.searches[0] for system in dataset.optimised.values()]
    for system in dataset.systems:
        search = system.searches[0]
        title = f"{system.title}, seed {search.seed}"
        title += "" if search.fold is None else f", outer fold {search.fold}"
        title += " (best on validation)" * (search in chosen and len(dataset.systems) > 1)
        text = _classifier(search)
        yield Listing(
            title,
            _changes(search),
            text,
            is_open=search in chosen and text.count("\n") < _MOST_OPEN,
        )


def _changes(search: StoredSearch) -> str:
    changed = {
        k: v for k, v in search.best.items() if k not in search.start or search.start[k] != v
    }
    dropped = [
        k.removeprefix(_PREFIX) for k, v in changed.items() if k.startswith(_PREFIX) and not v
    ]
    parts = [
        f"{name} = {f'{value:.3g}' if isinstance(value, float) else value}"
        for name, value in changed.items()
        if (value or not name.startswith(_PREFIX)) and not TUNED_NAME.fullmatch(name)
    ]
    if len(dropped) > _MOST_NAMES:
        parts.append(f"without {len(dropped)} features (see {search.folder}/best.json)")
    elif dropped:
        parts.append(f"without {', '.join(dropped)}")
    parts += [f"{counted(len(search.steps), 'step')} of reweighting"] if search.steps else []
    text = f"Changed: {'; '.join(parts)}." if parts else "The starting settings are unchanged."
    if len(search.members) > 1:
        text = f"A blend of {len(search.members)} models. Their values are in its best.json."
    for row in search.tables.get("mmst_tuned", ()):
        text += f" Tuning chose M = {row.get('beam_size')} and δ = {row.get('delta')}."
    return text


def _classifier(search: StoredSearch) -> str:
    lines = (search.classifier or "").splitlines()
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"… all {len(lines):,} lines are in {search.folder}/classifier.txt"]
    return "\n".join(lines)


def problem(datasets: Sequence[Dataset]) -> Listing:
    lines = []
    for dataset in datasets:
        first, *others = (search.problem for search in dataset.searches)
        shared = {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}
        lines += [f"[{dataset.name}]"] if dataset.name else []
        lines += [f"{name}: {value}" for name, value in shared.items()]
    return Listing("The problem", "Settings and digests that all searches share.", "\n".join(lines))


def settings(study: Study) -> Listing:
    text = json.dumps(study.results["settings"], indent=2, ensure_ascii=False)
    return Listing("The experiment file", "With its defaults and --set applied.", text)
