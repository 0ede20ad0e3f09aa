"""A paragraph for the methods section of a paper, made from the experiment's settings."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from metaopt._utils.formatting import counted
from metaopt.report.study import conditions
from metaopt.report.study.benchmark import Benchmark
from metaopt.report.study.blocks import Block, Paragraph, describe_repetitions, listed
from metaopt.report.study.questions import LEVEL, contenders
from metaopt.report.study.unseen import Unseen
from metaopt.report.study.verdict import name_of
from metaopt.results.study import Dataset, StoredSearch, by_title, grouped
from metaopt.tasks.linking import RULES

_GROUPS = {
    "features": "the features",
    "learner": "the learner's parameters",
    "sampling": "the sampling of training rows",
    "mentions": "the mention filter",
    "decoding": "the decoding",
}
_BY_STRATEGY = {
    "sampling.scheme": "the sampling scheme {}",
    "decoding.decoder": "the decoder {}",
    "decoding.threshold": "a threshold of {}",
    "mentions.threshold": "a mention threshold of {}",
}
# These keys of [data] and [metric] are put into words, or change no score.
_SAID = {"task", "datasets", "corpora", "encoding", "mentions", "window", "language", "features"}
_SAID |= {"name", "beta", "match", "singletons", "front_models", "label", "costs"}
_USUAL = {"np_types": "together", "zeros": "dependent", "skip_broken": False, "extra_features": []}


def methods(datasets: Sequence[Dataset]) -> Iterator[Block]:
    sentences = [*_data(datasets), *_searches(datasets), *_evaluation(datasets)]
    yield Paragraph("methods", " ".join(sentences))


def _data(datasets: Sequence[Dataset]) -> Iterator[str]:
    first, search = datasets[0], datasets[0].searches[0]
    settings, problem = first.results["settings"], search.problem
    entries = by_title(first.results, "learners")
    learners = [_with_settings(name, entries.get(name, {})) for name in first.learners]
    yield (
        f"We {'compared the learners' if len(learners) > 1 else 'trained the learner'} "
        f"{listed(learners)} with metaopt {first.results['metaopt']} on "
        f"{conditions.corpus(datasets)}."
    )
    if len(datasets) > 1:
        yield f"The data sets were {listed(str(each.name) for each in datasets)}."
    elif "label" in problem:
        kind = "numbers" if problem["classes"] == "0" else f"{problem['classes']} classes"
        positive = f", of which {problem['positive']} is positive" * (problem["classes"] == "2")
        yield f"The label was {problem['label']} ({kind}{positive})."
    if window := problem.get("window"):
        earlier = "all earlier ones" if window == "None" else f"a window of {window} earlier ones"
        languages = dict.fromkeys(each.searches[0].problem["language"] for each in datasets)
        yield f"Each mention was paired with {earlier} (language: {listed(languages)})."
    names = [
        name.removeprefix("features.") for name in search.start if name.startswith("features.")
    ]
    if names and (len(datasets) == 1 or "features" in settings["data"]):
        yield _features(names, settings["data"].get("features"), "label" in problem)
    if (search.baseline or {}).get("name") == RULES:
        yield "Some features rest on metaopt's rule-based entities."
    scoring = list(conditions.scoring(first))
    yield f"The metric was {conditions.metric_name(first)}" + (
        f", with {listed(scoring)}." if scoring else "."
    )
    others = [
        f"{key} = {_in_words(value)}"
        for key, value in (*settings["data"].items(), *settings["metric"].items())
        if key not in _SAID and key.partition("_")[0] not in ("train", "dev", "test")
        if value != _USUAL.get(key)
    ]
    others += [f"{key} = {value}" for key, value in settings.get("start", {}).items()]
    others += [f"own values to search for {name}" for name in settings.get("space", ())]
    yield from [f"Further settings were {'; '.join(others)}."] if others else []
    if costs := settings["metric"].get("costs"):
        each = (
            f"{c:g} for mistaking class {true} for {said}"
            for true in costs
            for said, c in costs[true].items()
        )
        yield f"The costs were {listed(each)}."


def _features(used: Sequence[str], given: Sequence[str] | None, is_table: bool) -> str:
    """What is given may name sets of features."""
    if not given:
        kind = "column" if is_table else "default feature"
        return f"We used {counted(len(used), kind)}{' as features' * is_table}."
    named = (name if name in used else f"metaopt's set {name}" for name in given)
    return f"We used {counted(len(used), 'feature')}: {listed(named)}."


def _in_words(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _searches(datasets: Sequence[Dataset]) -> Iterator[str]:
    first, searches = datasets[0], [s for dataset in datasets for s in dataset.searches]
    settings, entries = first.results["settings"], by_title(first.results, "strategies")
    for title, own in grouped(searches, lambda search: search.strategy).items():
        name = _with_settings(title, entries.get(title, {}))
        yield f"The strategy {name} {'. It '.join(_did(own))}."
    seeds = listed(map(str, first.seeds))
    yield f"The random seeds were {seeds}." if first.seeds[1:] else f"The random seed was {seeds}."
    if not any(search.is_search for search in searches):
        return
    yield conditions.division(datasets).replace("Validated", "Trials were validated", 1)
    validation, budget = settings["validation"], settings.get("budget", {})
    if validation["racing"]:
        yield "Racing dropped trials that were clearly behind."
    if validation.get("select") == "robust":
        yield "From each search's finalists, one model was selected so as to discount luck."
    if (is_tuned := validation.get("tune_decoding")) is not None:
        yield f"{'Each' if is_tuned else 'No'} trial tuned its own decoding."
    if settings.get("history"):
        yield "Each search started from the best settings of earlier searches."
    limits = {"max_trials": "trials", "max_seconds": "seconds", "max_trial_seconds": "s a trial"}
    if given := [f"{budget[key]:g} {unit}" for key, unit in limits.items() if key in budget]:
        yield f"Each search was limited to {listed(given)}."
    if len(first.learners) > 1 and first.optimised:
        yield "A learner's optimised system is its strategy with the best validation score."


def _did(searches: Sequence[StoredSearch]) -> Iterator[str]:
    """What one strategy did. Published methods start from their own values."""
    if searches[0].is_rules:
        yield "linked the rule-based entities, and learned nothing"
        return
    start = _shared_values([search.start for search in searches])
    if not any(search.is_search for search in searches):
        if any(search.scored_on in search.chosen_by for search in searches):
            yield "tuned only the decoding" + (f", and started from {start}" if start else "")
        else:
            used = _shared_values([search.best for search in searches])
            yield "searched nothing" + (f", and used {used}" if used else "")
        return
    if start and "decoding.decoder" in searches[0].start:
        yield f"started from {start}"
    trials, seconds = fmean(len(s.trials) for s in searches), fmean(s.seconds for s in searches)
    on_average = " on average" * (len(searches) > 1)
    made = f"made {counted(round(trials), 'trial')} in {seconds:,.1f} s{on_average}"
    varied = [text for group, text in _GROUPS.items() if any(group in s.varied for s in searches)]
    varied += ["the instance weights"] if any(search.steps for search in searches) else []
    yield made + (f", and varied {listed(varied)}" if varied else "")
    if any(search.scored_on == "train" for search in searches):
        yield "compared trials on the training data"
    if chosen := [
        str(v["learner.name"]) for s in searches for v, _ in s.models if "learner.name" in v
    ]:
        yield f"chose {listed(dict.fromkeys(chosen))}"
    if (most := max(len(search.members) for search in searches)) > 1:
        yield f"blended {'up to ' * (len(searches) > 1)}{most} models"


def _shared_values(candidates: Sequence[dict[str, Any]]) -> str:
    """Those of `_BY_STRATEGY` that hold for every learner, data set and repetition."""
    first = candidates[0]
    keys = [k for k in _BY_STRATEGY if k in first and all(c.get(k) == first[k] for c in candidates)]
    return listed(_BY_STRATEGY[key].format(first[key]) for key in keys) if keys else ""


def _evaluation(datasets: Sequence[Dataset]) -> Iterator[str]:
    first, unseen = datasets[0], Unseen(datasets[0])
    if unseen.is_tested and first.outer_folds:
        yield f"Every search was repeated in each of {counted(first.outer_folds, 'outer fold')}."
    if unseen.is_tested:
        yield f"We report scores {unseen.source}, which took no part in any choice."
    elif any(search.expected for search in first.searches):
        yield (
            "There was no test data, so we report validation scores, "
            f"{conditions.correction(first)}. The luck was estimated by the bootstrap "
            "(Tsamardinos et al., 2018)."
        )
    if unseen.baseline and len(datasets) == 1:
        chosen = "" if first.results["settings"].get("baseline") else "strongest "
        yield f"The {chosen}baseline was {name_of(unseen.baseline)}."
    if unseen.tests and not unseen.why_untestable:
        unit = "documents" if first.unit == "document" else "blocks of rows"
        test = f"paired randomisation tests over {unit}" if unseen.is_tested else "z tests"
        holm = " after Holm's correction" * (len(unseen.tests) > 1)
        yield f"Differences were judged by two-sided {test}, at {LEVEL}{holm}."
        is_current = "written_in" not in first.results
        if is_current and len(unseen.tests) > 1 and len(contenders(first)[1]) > 1:
            yield (
                "The main comparison was corrected on its own, and a winner had to beat every "
                "rival, each at that level."
            )
        if is_current and unseen.is_tested and len(first.repetitions) > 1:
            yield (
                "A difference also had to pass a t test that adds the variance between "
                f"{describe_repetitions(first)} to that over {unit}."
            )
        elif unseen.variance_factor > 1:
            factor = (
                "1 + test size / training size"
                if datasets[1:] and is_current
                else f"{unseen.variance_factor:.3g}"
            )
            yield (
                "To allow for the draw of the training data, a difference also had to pass a t "
                f"test with its variance multiplied by {factor}."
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
