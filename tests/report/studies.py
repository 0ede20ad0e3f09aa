"""Output folders with made-up scores, so that each test knows the right answer."""

import csv
import json
import re
import shutil
import subprocess
from dataclasses import asdict, fields, replace
from html import unescape

import numpy as np
import pytest

from metaopt.metrics import get_metric
from metaopt.report.study.page import write_report
from metaopt.report.study.paired import paired_tests
from metaopt.report.study.unseen import Unseen
from metaopt.report.study.verdict import verdict
from metaopt.results.files import FORMAT
from metaopt.results.storage import load_study
from metaopt.results.study import Dataset, StoredSearch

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
        "test": None,
        "expected": None,
        "why_no_expected": None,
        "members": [],
        "warnings": [],
        "start_scores": {},
        "importances": {},
        "test_rows": None,
        "ended_by_budget": False,
        "division": "",
        "columns": {},
        "diagnosis": {},
        "baseline": None,
        "baseline_counts": None,
    } | others


def trial(score, digest, scored_on="folds", values=None):
    return {
        "digest": digest,
        "scored_on": scored_on,
        "score": score,
        "elapsed": 1.0,
        "values": values,
    }


def write(folder, searches, *, metric=METRIC, finished=True, racing=False, name="study", **more):
    entries = [each | {"folder": f"search{number}"} for number, each in enumerate(searches)]
    for entry in entries:
        (folder / entry["folder"]).mkdir(parents=True, exist_ok=True)
        (folder / entry["folder"] / "search.json").write_text(
            json.dumps({"format": FORMAT} | entry)
        )
    settings = {"metric": {"beta": 1}, "validation": {"racing": racing}}
    settings |= {"data": {"train": ["corpus/train"]}, **more}
    results = {
        "format": FORMAT,
        "metaopt": "0",
        "name": name,
        "metric": metric.name,
        "settings": settings,
        "scale": asdict(metric.scale),
        "scales": {},
        "combined": {"results": [], "pooled": []},
    }
    results |= {"results": entries, "pooled": [], "significance": None}
    (folder / "results.json").write_text(json.dumps(results))
    if finished:
        results["significance"] = [paired_tests(d, metric) for d in load_study(folder).datasets]
        (folder / "results.json").write_text(json.dumps(results))
    return load_study(folder)


def in_memory(searches, metric):
    """The tested data set, without any file. The metric must be one that is maximised."""
    results = {"settings": {}, "scale": asdict(metric.scale)}
    names = [field.name for field in fields(StoredSearch)]
    own = ({"front": [], "is_raced": False} | each for each in searches)
    stored = [StoredSearch(**{name: each.get(name) for name in names}) for each in own]
    dataset = Dataset(None, stored, results)
    return replace(dataset, significance=paired_tests(dataset, metric))


def opening(dataset):
    """The headline, and the sentences below it as one text."""
    headline, sentences = verdict(Unseen(dataset))
    return headline, " ".join(sentences)


def page_text(folder):
    html = re.sub(r"(?s)<style>.*</style>", "", write_report(folder).read_text())
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


REVERSAL = [
    search("lazy", "default", 0.47, 0.46),
    search("lazy", "genetic", 0.56, 0.52, trials=[0.30]),
    search("eager", "default", 0.46, 0.45),
    search("eager", "genetic", 0.62, 0.58, trials=[0.20]),
]


def exported(folder, name):
    with (folder / "report" / f"{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def compiled(folder):
    """Compile all of a report's LaTeX into one paper, and return its text."""
    has_tools = all(map(shutil.which, ("pdflatex", "kpsewhich", "pdftotext")))
    if not has_tools or subprocess.call(["kpsewhich", "booktabs.sty"], stdout=subprocess.DEVNULL):
        pytest.skip("needs Debian's texlive-latex-recommended and poppler-utils")
    inputs = [rf"\input{{{path.name}}}\clearpage" for path in sorted(folder.glob("report/*.tex"))]
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\setlength{\textwidth}{16cm}"
    source = [preamble, r"\begin{document}", *inputs, r"\end{document}"]
    (folder / "paper.tex").write_text("\n".join(source))
    command = ["pdflatex", "-interaction=nonstopmode", "-output-directory=..", "../paper.tex"]
    done = subprocess.run(command, cwd=folder / "report", capture_output=True, errors="replace")
    assert done.returncode == 0 and "multiply defined" not in done.stdout, done.stdout[-3000:]
    command = ["pdftotext", "-layout", folder / "paper.pdf", "-"]
    return " ".join(subprocess.check_output(command, text=True).split())
