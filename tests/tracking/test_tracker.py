import math
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import metaopt
from metaopt.search.task_trainer import TaskTrainer
from strategies import MMST2010, Genetic
from tests.searching import Scripted, best_of, leaf_weights

pytestmark = pytest.mark.slow

log_all = partial(metaopt.optimize, child_runs="all", progress=False)


def children(client, run_id):
    experiment = client.get_run(run_id).info.experiment_id
    runs = client.search_runs([experiment], f"tags.mlflow.parentRunId = '{run_id}'")
    return sorted(runs, key=lambda run: run.data.metrics["trial"])


def test_a_search_is_a_run_and_each_trial_its_child(client, small_task, sample, tmp_path):
    problem = metaopt.Problem(small_task, "ripper", "b3")
    strategy = Genetic(generations=2, population=3)
    result = log_all(problem, strategy, seed=5, test=sample[1], assess=True)

    run = client.get_run(result.run_id)
    assert run.info.status == "FINISHED"
    assert run.data.params["seed"] == "5" and run.data.params["strategy.population"] == "3"
    assert run.data.params["digest.data"] == problem.describe()["data"]
    assert run.data.tags["version.metaopt"] == metaopt.__version__
    assert run.data.tags["division"] == result.division != ""
    assert run.data.metrics["score_folds"] == result.best.score
    assert run.data.metrics["score_train"] == result.scores["train"]
    assert run.data.metrics["test/b3_f1"] == result.model.evaluate(sample[1])["b3"]["f1"]

    trials = children(client, result.run_id)
    scores = [trial.score for trial in result.trials]
    assert [trial.data.metrics["score_folds"] for trial in trials] == scores
    assert [trial.data.metrics["gain"] for trial in trials] == [s - scores[0] for s in scores]
    assert trials[0].data.params["learner.class_order"] == "+freq"
    curve = sorted(
        client.get_metric_history(result.run_id, "best_so_far_folds"), key=lambda m: m.step
    )
    assert [point.value for point in curve] == [max(scores[: n + 1]) for n in range(len(scores))]
    assert list((tmp_path / "mlruns").glob("*/*/artifacts/classifier.txt"))

    experiment = run.info.experiment_id
    assert len(client.search_runs([experiment], "run_name LIKE 'trial%seed 5'")) == len(scores)

    on_train = client.get_run(metaopt.optimize(problem, MMST2010(), max_trials=2).run_id)
    assert not [key for key in on_train.data.metrics if "folds" in key]


def test_a_trial_that_ran_again_replaces_its_child_and_corrects_the_curve(
    client, small_task, monkeypatch
):
    search = partial(log_all, metaopt.Problem(small_task, "c45"), "downsample", out="out")
    unbroken, counts = search(out=None, tracking=False), TaskTrainer.scores
    best = best_of(unbroken.trials)

    def failing(trainer, candidate, *others):
        if candidate.fit_digest == best.candidate.fit_digest:
            raise MemoryError
        return counts(trainer, candidate, *others)

    with monkeypatch.context() as patch:
        patch.setattr(TaskTrainer, "scores", failing)
        assert best_of(search().trials).score < best.score
    run_id = search().run_id
    scores = [trial.data.metrics["score_folds"] for trial in children(client, run_id)]
    assert scores == [trial.score for trial in unbroken.trials]
    metrics = client.get_run(run_id).data.metrics
    assert metrics["score_folds"] == unbroken.scores["folds"]
    assert metrics["best_so_far_folds"] == best.score


def test_a_search_that_changes_on_resuming_keeps_no_outdated_child(client, small_task, monkeypatch):
    def script(run):
        first = run.evaluate(leaf_weights(run, [1, 2]))
        return best_of(
            first + run.evaluate(leaf_weights(run, [3, 4] if first[1].error else [4, 5]))
        )

    def failing(trainer, candidate, *others):
        if candidate.values["learner.min_leaf_weight"] == 2:
            raise MemoryError
        return counts(trainer, candidate, *others)

    def logged(result):
        return [
            (child.data.metrics["trial"], child.data.params["learner.min_leaf_weight"])
            for child in children(client, result.run_id)
        ]

    search = partial(log_all, metaopt.Problem(small_task, "c45"), Scripted(script), out="out")
    counts = TaskTrainer.scores
    with monkeypatch.context() as patch:
        patch.setattr(TaskTrainer, "scores", failing)
        assert logged(search()) == list(enumerate("1234"))
    resumed = search()
    assert logged(resumed) == list(enumerate("1245"))
    (sent,) = Path("mlruns").glob(f"*/{resumed.run_id}/artifacts/trials.csv")
    assert sent.read_text() == Path("out/trials.csv").read_text()
    assert logged(search(max_trials=2)) == list(enumerate("12"))
    assert logged(search()) == list(enumerate("1245"))


def test_a_new_winner_does_not_inherit_the_scores_of_the_earlier(client, small_task, sample):
    last = Scripted(lambda run: run.evaluate(leaf_weights(run, [1, 9]))[-1])
    search = partial(log_all, metaopt.Problem(small_task, "c45"), last, out="out")
    earlier, later = search(max_trials=1, test=sample[1], assess=True), search()
    assert later.run_id == earlier.run_id and later.best != earlier.best
    metrics = client.get_run(later.run_id).data.metrics
    assert metrics["score_folds"] == later.best.score
    assert all(math.isnan(metrics[key]) for key in ("score_train", "score_test", "test/b3_f1"))


def test_without_tracking_nothing_is_written(small_task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (
        metaopt.optimize(metaopt.Problem(small_task, "c45"), "default", tracking=False).run_id
        is None
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("given", "is_off"), [(None, True), ("false", False)])
def test_telemetry_is_off_unless_the_user_turns_it_on(given, is_off):
    environment = {k: v for k, v in os.environ.items() if "TELEMETRY" not in k}
    environment |= {"MLFLOW_DISABLE_TELEMETRY": given} if given else {}
    code = (
        "import os; from metaopt.tracking.store import keep_mlflow_offline; keep_mlflow_offline();"
        "print(os.environ['MLFLOW_DISABLE_TELEMETRY'])"
    )
    output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert (output.strip() == "true") == is_off
