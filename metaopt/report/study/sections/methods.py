"""A paragraph for the methods section of a paper, made from the experiment's settings."""

from collections.abc import Iterator, Sequence
from typing import Any

from metaopt._utils.formatting import counted
from metaopt.report.study import conditions
from metaopt.report.study.blocks import Block, Paragraph, listed
from metaopt.report.study.paired import LEVEL, TestSetResults
from metaopt.report.study.sections.datasets import Benchmark
from metaopt.report.study.unseen import Unseen
from metaopt.results.study import Dataset

_GROUPS = {
    "features": "the features",
    "learner": "the learner's parameters",
    "sampling": "the sampling of training rows",
    "mentions": "the mention filter",
    "decoding": "the decoding",
}
_SELECTIONS = {
    "robust": "From each search's finalists, one model was selected so as to discount luck.",
    "blend": "The scores of each search's finalists were blended.",
}


def methods(datasets: Sequence[Dataset]) -> Iterator[Block]:
    sentences = [*_data(datasets), *_searches(datasets), *_evaluation(datasets)]
    yield Paragraph("methods", " ".join(sentences))


def _data(datasets: Sequence[Dataset]) -> Iterator[str]:
    first = datasets[0]
    settings = first.results["settings"]
    entries = {e.get("label") or e["name"]: e for e in settings.get("learners", ())}
    learners = [_with_settings(name, entries.get(name, {})) for name in first.learners]
    yield (
        f"We {'compared' if len(learners) > 1 else 'trained'} {listed(learners)} with metaopt "
        f"{first.results['metaopt']} on {conditions.corpus(datasets)}."
    )
    if len(datasets) > 1 and (names := settings["data"].get("datasets")):
        yield f"The data sets were {listed(names)}."
    scoring = list(conditions.scoring(first))
    yield f"The metric was {conditions.metric_name(first)}" + (
        f", with {listed(scoring)}." if scoring else "."
    )
    if start := settings.get("start"):
        yield f"The defaults were changed to {listed(f'{k} = {v}' for k, v in start.items())}."


def _searches(datasets: Sequence[Dataset]) -> Iterator[str]:
    first, searches = datasets[0], [s for dataset in datasets for s in dataset.searches]
    settings = first.results["settings"]
    entries = {e.get("label") or e["name"]: e for e in settings.get("strategies", ())}
    names = dict.fromkeys(search.strategy for search in searches)
    strategies = listed(_with_settings(name, entries.get(name, {})) for name in names)
    seeds = conditions.seeds(first)
    yield f"We ran the {'strategies' if len(names) > 1 else 'strategy'} {strategies}, with {seeds}."
    if not (spent := conditions.budgets(datasets)):
        return
    varied = [text for group, text in _GROUPS.items() if any(group in s.varied for s in searches)]
    varied += ["the instance weights"] if any(search.steps for search in searches) else []
    yield from [f"The searches varied {listed(varied)}."] if varied else []
    validation, budget = settings["validation"], settings.get("budget", {})
    scheme = "the dev set"
    if first.validation == "folds":
        scheme = f"{first.searches[0].problem['validation']} of the training data"
    yield f"Validation used {scheme}{', with racing' if validation['racing'] else ''}."
    if on_train := [s.strategy for s in searches if s.is_search and s.scored_on == "train"]:
        yield f"The trials of {conditions.few(on_train)} were compared on the training data."
    if settings.get("history"):
        yield "Each search started from the best settings of earlier searches."
    limits = {"max_trials": "trials", "max_seconds": "seconds"}
    if given := [f"{budget[key]:g} {unit}" for key, unit in limits.items() if key in budget]:
        cut = sum(search.ended_by_budget for search in searches)
        yield f"Each search was limited to {' or '.join(given)}, which ended {cut} of them."
    used = listed(f"{n} {trials:,.0f} in {time:,.1f} s" for n, (trials, time) in spent.items())
    yield f"For each seed and split, the mean number of trials was: {used}."
    if select := _SELECTIONS.get(validation.get("select")):
        yield select
    elif blends := [search.strategy for search in searches if len(search.members) > 1]:
        yield f"The models of {conditions.few(blends)} are blends of several trials."
    yield "A learner's optimised system is its strategy with the best validation score."


def _evaluation(datasets: Sequence[Dataset]) -> Iterator[str]:
    first, unseen = datasets[0], Unseen(datasets[0])
    if unseen.is_tested and first.outer_folds:
        yield f"Every search was repeated in each of {counted(first.outer_folds, 'outer fold')}."
    if unseen.is_tested:
        yield f"We report scores {unseen.source}, which took no part in any choice."
    elif any(search.expected for search in first.searches):
        yield (
            "There was no test data, so we report validation scores corrected for each search by "
            "the bootstrap (Tsamardinos et al., 2018)."
        )
    if not unseen.why_untestable and len(first.systems) > 1:
        unit = "documents" if first.unit == "document" else "blocks of rows"
        test = f"paired randomisation tests over {unit}" if unseen.is_tested else "unpaired z tests"
        yield f"Differences were judged by two-sided {test}, at {LEVEL} after Holm's correction."
        if factor := TestSetResults(first).variance_factor:
            yield (
                "As the outer folds share training data, a difference also had to pass a t test "
                f"with {factor:.3g} times its bootstrap variance (after Nadeau and Bengio, 2003)."
            )
    benchmark = Benchmark(datasets)
    if benchmark.are_independent and (benchmark.rankings or benchmark.gains):
        has_friedman = any(ranking.friedman for ranking in benchmark.rankings.values())
        yield (
            f"Across data sets, we used {'a Friedman test and ' * has_friedman}Wilcoxon "
            "signed-rank tests with Holm's correction (Demšar, 2006)."
        )


def _with_settings(title: str, entry: dict[str, Any]) -> str:
    parts = [entry["name"]] if entry.get("label") else []
    parts += [
        f"{key} = {' or '.join(value) if key in ('among', 'learners') else value}"
        for key, value in entry.items()
        if key not in ("name", "label", "space", "replace_space")
    ]
    parts += ["with a custom search space"] if entry.get("space") else []
    return f"{title} ({', '.join(parts)})" if parts else title
