"""Where no learner is better, the verdict must rarely say that one is.

`python -m tests.report.test_false_claims` counts the claims in 100 runs. The test makes fewer.
"""

import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import metaopt
from metaopt.metrics import get_metric
from metaopt.report.study import paired
from metaopt.report.study.sections.answer import verdict
from metaopt.report.study.unseen import Unseen
from tests.report.studies import search, write

METRIC = get_metric("accuracy")
# Equal learners see different features that are equally useful, so their errors differ.
LEARNERS = {
    "noise": {"a": ("c45", ["w", "x", "y", "z"]), "b": ("memory", ["w", "x", "y", "z"])},
    "equal": {"a": ("c45", ["w", "x"]), "b": ("c45", ["y", "z"])},
}


def searches(case, train, test, seed, fold):
    for name, (learner, features) in LEARNERS[case].items():
        problem = metaopt.Problem(metaopt.Table(train, "label", features=features), learner, METRIC)
        for strategy in ("default", "random"):
            options = {"tracking": False, "progress": False, "jobs": 1, "max_trials": 6}
            result = metaopt.optimize(problem, strategy, seed=seed, test=test, **options)
            yield search(
                name,
                strategy,
                result.scores["folds"],
                trials=[each.score for each in result.trials[1:]],
                fold=fold,
                scores={**result.scores, "test": result.test.score},
                test_counts=METRIC.counts(result.test.comparison).tolist(),
                expected=asdict(result.expected),
            )


def claims(case, seed):
    """Whether a difference is claimed, by the source of the verdict."""
    rng = np.random.default_rng(seed)
    labels = rng.random(120) < 0.5
    values = rng.normal(size=(120, 4)) + (case == "equal") * labels[:, None]
    rows = pd.DataFrame(values, columns=[*"wxyz"]).assign(label=np.where(labels, "yes", "no"))
    halves = rows[:60], rows[60:]
    first, second = (list(searches(case, halves[n], halves[1 - n], seed, n)) for n in (0, 1))
    untested = {"fold": None, "test_counts": None}
    studies = {
        "test": [each | {"fold": None} for each in first],
        "outer folds": first + second,
        "expected": [e | untested | {"scores": {"folds": e["scores"]["folds"]}} for e in first],
    }
    found = {}
    for source, own in studies.items():
        with tempfile.TemporaryDirectory() as folder:
            unseen = Unseen(write(Path(folder), own, metric=METRIC).datasets[0])
        assert unseen.why_untestable is None and source in unseen.source
        headline, sentences = verdict(unseen)
        text = " ".join(sentences)
        has_gain = case == "noise" and "significant for none" not in text  # else it may be real
        found[source] = not headline.startswith("No ") or "significantly ahead" in text or has_gain
    return found


def count_claims(case, runs):
    return pd.DataFrame([claims(case, seed) for seed in range(runs)]).sum().to_dict()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::metaopt.errors.Notice")
@pytest.mark.parametrize("case", LEARNERS)
def test_few_runs_claim_a_difference(case, monkeypatch):
    monkeypatch.setattr(paired, "_SHUFFLES", 0)  # leaves the fewest that a report ever uses
    assert max(count_claims(case, 10).values()) <= 1


if __name__ == "__main__":
    paired._SHUFFLES = 0
    for name in LEARNERS:
        print(name, count_claims(name, 100), flush=True)
