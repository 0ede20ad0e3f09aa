"""Several objectives: the scores, the front, its files, and the strategies that search for it."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

import metaopt
from metaopt import Candidate, Choice, Problem, Space, Table, Trial, UserError
from metaopt.experiment.loading import load_experiment
from metaopt.experiment.runner import run_experiment
from metaopt.metrics import Scale
from metaopt.search.objectives import pareto_front
from metaopt.search.task_trainer import TaskTrainer
from strategies import Genetic, OptunaSearch, RandomSearch
from tests.searching import Scripted, leaf_weights, quietly, trial_of
from tests.strategies.landscapes import batches_of

CANCER = load_breast_cancer(as_frame=True).frame.iloc[::3, [*range(8), -1]]


@pytest.fixture(scope="module")
def frugal():
    return Problem(Table(CANCER), "c45", "f1", objectives=["roc_auc", "features"])


@pytest.mark.parametrize("tune_decoding", [False, True])
def test_each_objective_is_what_a_search_for_it_alone_scores(small_task, tune_decoding):
    problem = Problem(small_task, "c45", metric="muc", objectives=["b3", "muc", "features"])
    off = {problem.space.names("features")[0]: False}
    trial = trial_of(problem, off, tune_decoding=tune_decoding)
    alone = {
        name: trial_of(Problem(small_task, "c45", metric=name), trial.candidate.values).score
        for name in ("muc", "b3")
    }
    assert trial.scores == {**alone, "features": len(small_task.columns) - 1}
    assert trial.fitness == (alone["muc"], alone["b3"], 1 - len(small_task.columns))


def test_the_front_is_what_comparing_all_pairs_gives():
    rng = np.random.default_rng(0)
    for _ in range(30):
        points = rng.integers(4, size=(15, 3)).tolist()
        names, scales = ("muc", "b3", "features"), (Scale(), Scale(), Scale(sign=-1))
        trials = [
            Trial(
                Candidate({"n": n}),
                (),
                p[0],
                None,
                scores=dict(zip(names, p, strict=True)),
                scales=scales,
            )
            for n, p in enumerate(points)
        ]
        beaten = {
            j
            for (_, a), (j, b) in product(enumerate(points), repeat=2)
            if a != b and a[0] >= b[0] and a[1] >= b[1] and a[2] <= b[2]
        }
        front = pareto_front(trials)
        assert {trial.candidate.values["n"] for trial in front} == set(range(15)) - beaten
        assert [t.score for t in front] == sorted((t.score for t in front), reverse=True)


def test_the_front_has_only_scored_trials_on_the_splits_of_the_winner(frugal):
    def script(run):
        run.evaluate([run.start], on=run.training)
        return run.evaluate(leaf_weights(run, [2, -1]))[0]

    result = quietly(frugal, Scripted(script))
    assert result.front == [result.best] and result.trials[-1].scores == {}
    assert [trial.state.name for trial in result.to_optuna().trials] == ["COMPLETE", "FAIL"]


def test_racing_drops_nothing(frugal):
    with pytest.raises(UserError, match="racing would drop"):
        quietly(frugal, "random", racing=True)

    def script(run):
        first = run.evaluate(leaf_weights(run, range(1, 7)))
        run.evaluate(leaf_weights(run, [500]), racing=True)
        return first[0]

    assert quietly(frugal, Scripted(script)).trials[-1].error is None


@pytest.mark.slow
@pytest.mark.parametrize("strategy", [RandomSearch(9), Genetic(3, 4), OptunaSearch(8)])
def test_a_search_writes_its_front_and_resumes(frugal, strategy, tmp_path, monkeypatch):
    result = quietly(frugal, strategy, out=tmp_path)
    assert len(result.front) > 1 and result.front[0] == result.best
    table = pd.read_csv(tmp_path / "tables" / "front.csv")
    assert [result.trials[number] for number in table.trial] == result.front
    assert table.features.tolist() == [trial.scores["features"] for trial in result.front]
    assert (tmp_path / "figures" / "front.png").read_bytes().startswith(b"\x89PNG")
    assert result.to_frame().objective_roc_auc[0] == result.trials[0].scores["roc_auc"]
    best = {trial.user_attrs["trial"] for trial in result.to_optuna().best_trials}
    assert best == set(table.trial) and "Front" in result._repr_html_()

    monkeypatch.setattr(TaskTrainer, "run", None)
    again = quietly(frugal, strategy, out=tmp_path)
    assert [trial.scores for trial in again.trials] == [trial.scores for trial in result.trials]


def test_any_trial_becomes_the_model_that_it_would_be_as_the_winner(frugal):
    result = quietly(frugal, RandomSearch(6), seed=3)
    trial = result.trials[-1]
    as_winner = quietly(frugal, Scripted(lambda run: run.evaluate([trial.candidate])[0]), seed=3)
    model = result.fit(trial)
    assert len(model.columns) == trial.scores["features"]
    assert np.array_equal(model.predict_proba(CANCER), as_winner.model.predict_proba(CANCER))
    with pytest.raises(UserError, match="no trial of this search"):
        result.fit(0)


def test_without_objectives_nothing_changes(frugal, tmp_path):
    plain = Problem(frugal.task, "c45", "f1")
    assert plain.describe().items() < frugal.describe().items()
    for _ in range(2):
        result = quietly(plain, "default", out=tmp_path)
        assert result.best.scores == {"f1": result.best.score} and result.front == [result.best]
    assert not (tmp_path / "figures").exists()
    with pytest.raises(UserError, match="objectives"):
        result.fit(result.best)


def test_objectives_are_checked(small_task):
    with pytest.raises(UserError, match="Did you mean 'muc'"):
        Problem(small_task, "c45", objectives=["mucc"])
    with pytest.raises(UserError, match="two objectives are called 'muc'"):
        Problem(small_task, "c45", metric=metaopt.get_metric("muc", 2), objectives="muc")


def test_nsga2_finds_the_best_small_sets_of_features():
    space = Space({f"features.{j}": Choice([True, False]) for j in range(12)})

    def scores(values):
        used = [j for j in range(12) if values[f"features.{j}"]]
        return {"score": sum(0.5**j for j in used), "features": len(used)}

    for seed in range(3):
        batches = batches_of(Genetic(), space, scores, seed, objectives=("score", "features"))
        found = [scores(values) for batch in batches for values in batch]
        assert all({"score": 2 - 2 * 0.5**n, "features": n} in found for n in (1, 2, 3))


@pytest.mark.slow
def test_an_experiment_stores_reports_and_fits_its_front(tmp_path):
    CANCER.to_csv(tmp_path / "rows.csv", index=False)
    (path := tmp_path / "front.toml").write_text(
        'strategies = [{name = "random", trials = 6}, {name = "optuna", trials = 6, '
        'sampler = {name = "nsga2", population_size = 4}}]\n'
        'data = {task = "table", train = "rows.csv"}\n'
        'metric = {objectives = ["features"], front_models = true}\n'
    )
    run_experiment(load_experiment(path), tmp_path / "out", jobs=1, at_once=False)
    for entry in json.loads((tmp_path / "out" / "results.json").read_text())["results"]:
        assert entry["front"][0]["scores"]["accuracy"] == entry["search_score"]
        for each in entry["front"]:
            model = metaopt.load_model(tmp_path / "out" / entry["folder"] / each["model"])
            assert len(model.columns) == each["scores"]["features"]
    assert "Trade-offs" in (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "Number of features" in (tmp_path / "out" / "report" / "front.svg").read_text("utf-8")
