"""Output folders with made-up scores, so that each test knows the right answer."""

import json
import re
from html import unescape

import numpy as np

from metaopt.metrics import get_metric
from metaopt.report.study.page import write_report
from metaopt.report.study.paired import paired_tests
from metaopt.report.study.sections.answer import answer
from metaopt.report.study.storage import load_study

METRIC = get_metric("pairwise")


def counts(score, documents=12):
    """Recall, precision and F1 are `score` on every document."""
    return [[100 * score, 100, 100 * score, 100]] * documents


def search(learner, strategy, folds, test=None, *, trials=(), **others):
    """`trials` are the further trials' scores on the folds; `test` is a score, or counts."""
    test = counts(test) if isinstance(test, float) else test
    tested = {"test": METRIC.score(np.sum(test, axis=0))} if test else {}
    return {
        "dataset": None,
        "learner": learner,
        "strategy": strategy,
        "method": strategy,
        "seed": 0,
        "fold": None,
        "seconds": 1.0,
        "scored_on": "folds",
        "scores": {"folds": folds} | tested,
        "chosen_by": [others.get("scored_on", "folds")] if trials else [],
        "best": {},
        "steps": [],
        "start": {},
        "varied": [],
        "problem": {"task": "coreference", "validation": "3 folds"},
        "trials": [trial(each, f"{strategy}{n}") for n, each in enumerate([*trials, folds])],
        "tables": {},
        "test_counts": test,
        "classifier": None,
    } | others


def trial(score, digest, scored_on="folds", values=None):
    return {
        "digest": digest,
        "scored_on": scored_on,
        "score": score,
        "elapsed": 1.0,
        "values": values,
    }


def write(folder, searches, *, metric=METRIC, finished=True, racing=False, name="study"):
    entries = [each | {"folder": f"search{number}"} for number, each in enumerate(searches)]
    for entry in entries:
        (folder / entry["folder"]).mkdir(parents=True, exist_ok=True)
        (folder / entry["folder"] / "search.json").write_text(json.dumps({"format": 1} | entry))
    settings = {"metric": {"beta": 1}, "validation": {"racing": racing}}
    results = {
        "format": 1,
        "metaopt": "0",
        "name": name,
        "metric": "pairwise",
        "settings": settings,
    }
    results |= {"results": entries, "significance": None}
    (folder / "results.json").write_text(json.dumps(results))
    if finished:
        results["significance"] = [paired_tests(d, metric) for d in load_study(folder).datasets]
        (folder / "results.json").write_text(json.dumps(results))
    return load_study(folder)


def findings(dataset):
    """The four parts of the answer, each as its headline and text."""
    return [f"{finding.headline}: {finding.text}" for finding in answer(dataset)]


def page_text(folder):
    html = re.sub(r"(?s)<style>.*</style>", "", write_report(folder).read_text())
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())
