"""Describe an experiment's data, metric and budgets in words, for captions and the methods."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PureWindowsPath
from statistics import fmean

from metaopt._utils.files import without_compression_suffix
from metaopt._utils.formatting import counted
from metaopt.report.study.blocks import listed
from metaopt.report.study.questions import contenders
from metaopt.report.study.unseen import Unseen
from metaopt.results.study import Dataset, grouped

F_SCORES = {
    "muc": "MUC",
    "b3": "B³",
    "ceafe": "CEAF-e",
    "ceafm": "CEAF-m",
    "lea": "LEA",
    "blanc": "BLANC",
    "conll": "CoNLL",
    "pairwise": "pairwise",
}
_NAMES = {name: name.upper() for name in ("rmse", "mae", "rmsle", "mape", "auc", "mcc")}
_NAMES |= {"r2": "R²", "brier": "Brier score", "pinball": "pinball loss"}
_ROLE = re.compile(r"(^|[-_. ])(train(ing)?|(fold)?\{fold\})(?=$|[-_. ])", re.IGNORECASE)
_OPEN_ENDED = ("auto", "genetic", "mmst", "optuna", "random")  # a budget is what ends these
_UNEQUAL = 1.25  # the ratio of the largest budget to the smallest
_MOST_NAMES = 3


def metric_name(dataset: Dataset) -> str:
    name, beta = dataset.results["metric"], dataset.results["settings"]["metric"].get("beta", 1)
    measure = "F1" if beta == 1 else f"Fβ (β = {beta:g})"
    if name == "fbeta":
        return measure
    if name in F_SCORES:
        return f"{F_SCORES[name]} {measure}"
    return plain_name(name.removeprefix("neg_") if dataset.scale.factor < 0 else name)


def plain_name(metric: str) -> str:
    return _NAMES.get(metric, metric.replace("_", " "))


def context(datasets: Sequence[Dataset]) -> str:
    """What a caption needs in order to stand alone."""
    first = datasets[0]
    return f"Data: {'; '.join([corpus(datasets), *scoring(first)])}. Metric: {metric(first)}."


def metric(dataset: Dataset) -> str:
    return dataset.scale.heading(metric_name(dataset))


def corpus(datasets: Sequence[Dataset]) -> str:
    """Name the data in a few words, with counts."""
    first = datasets[0]
    folds = counted(first.outer_folds, "outer fold")
    if len(datasets) > 1:
        return counted(len(datasets), "data set") + f", each in {folds}" * bool(first.outer_folds)
    unseen = Unseen(first)
    sizes = {"training": first.training_size, "test": unseen.size if unseen.is_tested else None}
    if first.outer_folds:
        size = f"{counted(*unseen.size)} in " if unseen.size else ""
        return f"{_data_name(first)} ({size}{folds})"
    parts = [counted(size[0], f"{role} {size[1]}") for role, size in sizes.items() if size]
    return _data_name(first) + f" ({', '.join(parts)})" * bool(parts)


def scoring(dataset: Dataset) -> Iterator[str]:
    problem, metric = dataset.searches[0].problem, dataset.results["settings"]["metric"]
    if "mentions" in problem:
        yield f"{problem['mentions']} mentions"
        yield f"{metric['match']} matching"
    if "mentions" in problem or "singletons" in problem:
        yield f"singletons {'kept' if metric['singletons'] == 'keep' else 'dropped'}"


def division(datasets: Sequence[Dataset]) -> str:
    """One line on how the searches were validated. Published methods keep their own folds."""
    searches = [search for dataset in datasets for search in dataset.searches]
    schemes = grouped(searches, lambda search: search.problem["validation"])
    names = {name: "the dev set" if name == "dev" else name for name in schemes}
    if len(schemes) == 1 and len(datasets) == 1 and searches[0].division:
        return Counter(search.division for search in searches).most_common(1)[0][0]
    if len(schemes) > 1:
        for name, own in schemes.items():
            names[name] += f" ({few(str(s.dataset) if datasets[1:] else s.strategy for s in own)})"
    return f"Validated on {listed(names.values())}."


def correction(dataset: Dataset) -> str:
    """How an expected score differs from the validation score, which it can exceed."""
    more_data = " and for the final model's larger training set" * (dataset.validation == "folds")
    return f"corrected for the luck of the search{more_data}"


def caveats(datasets: Sequence[Dataset]) -> Iterator[str]:
    """What makes this comparison unfair, if anything does."""
    searches = [search for dataset in datasets for search in dataset.searches]
    if cut := [s for s in searches if s.ended_by_budget and s.method not in _OPEN_ENDED]:
        yield f"The budget stopped {few(search.strategy for search in cut)} before its own end."
    if len(spent := _budgets(datasets)) > 1:
        strategies = {frozenset(s.strategy for s in searches if s.learner == n) for n in spent}
        trials, seconds = (max(e) > _UNEQUAL * min(e) for e in zip(*spent.values(), strict=True))
        counts = listed(f"{name} {count:,.0f}" for name, (count, _) in spent.items())
        is_timed = "max_seconds" in datasets[0].results["settings"].get("budget", {})
        if len(strategies) > 1:
            yield f"Budgets are unequal: the learners got different strategies (trials: {counts})."
        elif trials and (seconds or not is_timed):
            yield f"Budgets are unequal. Trials: {counts}."
    unsearched = [n for d in datasets for n in d.learners if d.optimised and n not in d.optimised]
    if unsearched:
        yield f"Budgets are unequal: there is no optimised score for {few(unsearched)}."
    if any(s.is_optimistic(d.validation) for d in datasets for s in d.defaults.values()):
        yield "At defaults, the decoding (such as the threshold) was still tuned on validation."
    rivals = [
        s for d in datasets for each in contenders(d)[1] for s in each.searches if s.is_search
    ]
    blends = {search.strategy for search in rivals if len(search.members) > 1}
    if blends and any(search.strategy not in blends for search in rivals):
        yield f"The models of {few(sorted(blends))} are blends, and the others are single."


def few(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    if len(distinct) > _MOST_NAMES + 1:
        distinct[_MOST_NAMES:] = [f"{len(distinct) - _MOST_NAMES} others"]
    return listed(distinct)


def _budgets(datasets: Sequence[Dataset]) -> dict[str, tuple[float, float]]:
    """Each optimised learner's mean trials and seconds for a repetition, over all strategies."""
    spent: dict[str, list[tuple[float, float]]] = {}
    for dataset in datasets:
        for learner in dataset.optimised:
            for own in grouped(dataset.learners[learner], lambda s: s.repetition).values():
                totals = sum(len(s.trials) for s in own), sum(s.seconds for s in own)
                spent.setdefault(learner, []).append(totals)
    return {n: (fmean(t for t, _ in own), fmean(s for _, s in own)) for n, own in spent.items()}


def _data_name(dataset: Dataset) -> str:
    """The words that the paths of the training data share."""
    data = dataset.results["settings"]["data"]
    if "datasets" in data:
        return str(dataset.name)
    first, *others = map(_words, data["train"])
    shared = [word for word in first if all(word in each for each in others)]
    name = " ".join(shared) or str(dataset.results["name"])
    return f"{name}, {dataset.name}" if dataset.name else name


def _words(path: str) -> list[str]:
    """Those of the last part that names something, and of the corpus above a folder `train`."""
    bare = re.sub(r"\.\w+$", "", without_compression_suffix(path))
    parsed = PureWindowsPath(bare)  # splits at either separator
    parts = [
        [word for word in re.split(r"[_ ]", part) if re.fullmatch(r"\w[\w.-]*", word)]
        for part in (_ROLE.sub("", each).strip("-.") for each in parsed.parts[-3:])
    ]
    if len(parts) == 3 and not parts[1]:
        return parts[0] + parts[2]
    return next(filter(None, reversed(parts)), [])
