"""What the tests of resuming, tracking and clusters share."""

import socket
import time

from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

import metaopt
from strategies import MMST, Genetic, OptunaSearch

STRATEGIES = {
    "mmst": MMST(beam_size=3),
    "genetic": Genetic(generations=4, population=5),
    "optuna": OptunaSearch(trials=14),
}


def course(result):
    """All of a search that must not depend on where and when it ran."""
    trials = [(t.digest, t.score, t.error, t.counts.tolist()) for t in result.trials]
    return trials, result.best.digest, result.tables, result.model.describe()


def faulty_problem(fault):
    """Of the depths 1, 2 and 3, the second calls `fault` in its fit."""

    class Faulty(DecisionTreeClassifier):
        def fit(self, X, y, sample_weight=None):
            if self.max_depth == 2:
                fault()
            return super().fit(X, y, sample_weight)

    table = metaopt.Table(*make_classification(60, 4, random_state=0))
    return metaopt.Problem(table, Faulty(max_depth=1), space={"learner.max_depth": [1, 2, 3]})


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return outcome


def assert_logged_once(client, result):
    """One finished run, no child twice, and one point each on the curves."""
    run = client.get_run(result.run_id)
    runs = client.search_runs([run.info.experiment_id])
    assert [each.info.run_id for each in runs if each.data.tags["kind"] == "search"] == [
        result.run_id
    ]
    assert run.info.status == "FINISHED" and run.data.metrics["trials"] == len(result.trials)
    kind = result.best.scored_on
    children = [each for each in runs if each.data.tags["kind"] == "trial"]
    assert {each.info.status for each in children} == {"FINISHED"}
    scores = list(enumerate(trial.score for trial in result.trials))
    logged = [(c.data.metrics["trial"], c.data.metrics[f"score_{kind}"]) for c in children]
    assert set(logged) <= set(scores) and len(set(logged)) == len(logged) > 0
    curve = client.get_metric_history(result.run_id, f"trial_{kind}")
    assert sorted((point.step, point.value) for point in curve) == scores
