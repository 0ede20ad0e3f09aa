"""Describe an experiment's data, metric and budgets in words, for captions and the methods."""

from collections.abc import Iterator, Sequence
from pathlib import PureWindowsPath
from statistics import fmean

from metaopt._utils.formatting import counted
from metaopt.report.study.blocks import listed
from metaopt.results.study import Dataset, grouped

METRIC_NAMES = {
    "muc": "MUC",
    "b3": "B³",
    "ceafe": "CEAF-e",
    "ceafm": "CEAF-m",
    "lea": "LEA",
    "blanc": "BLANC",
    "conll": "CoNLL",
    "pairwise": "pairwise",
}
_UNEQUAL = 1.25  # the ratio of the largest budget to the smallest
_MOST_NAMES = 3


def metric_name(dataset: Dataset) -> str:
    name, beta = dataset.results["metric"], dataset.results["settings"]["metric"].get("beta", 1)
    measure = "F1" if beta == 1 else f"Fβ (β = {beta:g})"
    if name == "fbeta":
        return measure
    return f"{METRIC_NAMES[name]} {measure}" if name in METRIC_NAMES else str(name)


def context(datasets: Sequence[Dataset]) -> str:
    """What a caption needs in order to stand alone."""
    first = datasets[0]
    parts = [corpus(datasets), *scoring(first), f"metric: {metric_name(first)}", seeds(first)]
    return f"Data: {'; '.join(parts)}."


def corpus(datasets: Sequence[Dataset]) -> str:
    first = datasets[0]
    data = first.results["settings"]["data"]
    own = [n for n in data.get("datasets", ()) if any(_is_of(each, n) for each in datasets)]
    name = own[0] if len(own) == 1 else "*"

    def files(role: str) -> str:
        return listed(_short(path).replace("{dataset}", name) for path in data[role])

    text = files("train")
    if len(own) > 1:
        text = f"{counted(len(own), 'data set')} ({text})"
    if len(datasets) == 1 and (np_type := first.searches[0].problem.get("np_type")):
        text += f", {np_type} only"
    text += f", validated on {files('dev')}" if "dev" in data else ""
    text += f", tested on {files('test')}" if "test" in data else ""
    return text + (f", in {counted(first.outer_folds, 'outer fold')}" if first.outer_folds else "")


def scoring(dataset: Dataset) -> Iterator[str]:
    problem, metric = dataset.searches[0].problem, dataset.results["settings"]["metric"]
    if "mentions" in problem:
        yield f"{problem['mentions']} mentions"
        yield f"{metric['match']} matching"
    if "mentions" in problem or "singletons" in problem:
        yield f"singletons {'kept' if metric['singletons'] == 'keep' else 'dropped'}"


def seeds(dataset: Dataset) -> str:
    return f"seed{'s' * (len(dataset.seeds) > 1)} {listed(map(str, dataset.seeds))}"


def budgets(datasets: Sequence[Dataset]) -> dict[str, tuple[float, float]]:
    """Each optimised learner's mean trials and seconds for a repetition, over all strategies."""
    spent: dict[str, list[tuple[float, float]]] = {}
    for dataset in datasets:
        for learner in dataset.optimised:
            for own in grouped(dataset.learners[learner], lambda s: s.repetition).values():
                totals = sum(len(s.trials) for s in own), sum(s.seconds for s in own)
                spent.setdefault(learner, []).append(totals)
    return {n: (fmean(t for t, _ in own), fmean(s for _, s in own)) for n, own in spent.items()}


def caveats(datasets: Sequence[Dataset]) -> Iterator[str]:
    """What a reader must know before trusting the comparison."""
    searches = [search for dataset in datasets for search in dataset.searches]
    if cut := [search for search in searches if search.ended_by_budget]:
        by_strategy = grouped(cut, lambda search: search.strategy).items()
        which = "; ".join(f"{n} for {few([s.learner for s in own])}" for n, own in by_strategy)
        yield (
            f"The budget cut short {len(cut)} of {sum(s.is_search for s in searches) or len(cut)} "
            f"searches ({which}). A larger one may change the result."
        )
    if len(spent := budgets(datasets)) > 1:
        strategies = {frozenset(s.strategy for s in searches if s.learner == n) for n in spent}
        trials, seconds = (max(e) > _UNEQUAL * min(e) for e in zip(*spent.values(), strict=True))
        counts = listed(f"{name} {count:,.0f}" for name, (count, _) in spent.items())
        is_timed = "max_seconds" in datasets[0].results["settings"].get("budget", {})
        if len(strategies) > 1:
            yield f"Budgets are unequal: the learners got different strategies (trials: {counts})."
        elif trials and is_timed and not seconds:
            yield f"Budgets are equal in time, but unequal in trials: {counts}."
        elif trials:
            yield f"Budgets are unequal. Trials: {counts}."
    unsearched = [n for d in datasets for n in d.learners if d.optimised and n not in d.optimised]
    if unsearched:
        yield f"Budgets are unequal: there is no optimised score for {few(unsearched)}."
    if any(s.is_optimistic(d.validation) for d in datasets for s in d.defaults.values()):
        yield "At defaults, the decoding (such as the threshold) was still tuned on validation."
    if blends := [search.learner for search in searches if len(search.members) > 1]:
        yield f"Scores after a search are those of blends of several models, for {few(blends)}."
    for name, own in grouped(searches, lambda search: search.learner).items():
        if first := own[0].start.get("learner.name"):
            used = [str(v["learner.name"]) for s in own if s.is_search for v, _ in s.models]
            chosen = f", and its searches chose {few(used)}" if used else ""
            yield f"{name} is a choice among learners. Its default is {first}{chosen}."


def few(names: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(names))
    if len(distinct) > _MOST_NAMES + 1:
        distinct[_MOST_NAMES:] = [f"{len(distinct) - _MOST_NAMES} others"]
    return listed(distinct)


def _is_of(dataset: Dataset, name: str) -> bool:
    """The name of a data set may be followed by an NP type."""
    own = dataset.name or ""
    is_split = dataset.results["settings"]["data"].get("np_types", "together") != "together"
    return own.startswith(f"{name} ") if is_split else own == name


def _short(path: str) -> str:
    """The last parts of a path, since a paper has no use for the user's folders."""
    parsed = PureWindowsPath(path)  # splits at either separator
    parts = [part for part in parsed.parts if part not in (parsed.anchor, "..", "~")]
    return "/".join(parts[-3:] if "*" in path or "{fold}" in path else parts[-2:]) or path
