import json

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import metaopt
from metaopt import Integer, Problem, Table
from strategies import Auto, portfolios
from tests.searching import Scripted, quietly


def frame(rows, classes=2):
    rng = np.random.default_rng(rows)
    X = rng.normal(size=(rows, 4))
    y = np.digitize(X[:, 0] + X[:, 1] ** 2 + rng.normal(0, 0.5, rows), [2, 0.5][: classes - 1])
    return pd.DataFrame(X, columns=list("abcd")).assign(label=y)


@pytest.mark.parametrize("rows", [60, 4000])
@pytest.mark.parametrize("kind", ["two-classes", "many-classes", "numbers"])
def test_the_task_chooses_the_portfolio_and_every_entry_lies_in_the_space(kind, rows):
    data = frame(rows, 2 if kind == "two-classes" else 3)
    task = Table(data, "d" if kind == "numbers" else "label")

    def check(run):
        entries = portfolios._built_in(f"{'small' if rows == 60 else 'large'}-{kind}")
        for entry, candidate in zip(entries, portfolios.candidates(run), strict=True):
            assert entry.items() <= candidate.values.items()
        raise StopIteration

    with pytest.raises(StopIteration):
        quietly(Problem(task), Scripted(check))


def test_every_entry_for_pairs_lies_in_the_space(small_task):
    entries = portfolios._built_in("pairs")
    space = Problem(small_task, list({entry["learner.name"] for entry in entries})).space
    assert all(value in space[name] for entry in entries for name, value in entry.items())


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
def test_it_blends_learners_and_beats_a_default_tree(classes):
    task, test = Table(frame(300, classes)), frame(2000, classes)
    result = quietly(Problem(task, "auto", "f1"), Auto(14), test=test)
    assert len({trial.candidate.values["learner.name"] for trial, _ in result.members}) > 1
    assert result.test.score > quietly(Problem(task, "c45", "f1"), "default", test=test).test.score
    assert result.expected.score == pytest.approx(result.test.score, abs=0.08)


def test_a_learner_that_the_portfolio_lacks_is_tried_at_its_defaults():
    problem = Problem(Table(frame(80)), ["logistic", "c45", "ripper"])
    tried = [trial.candidate.values for trial in quietly(problem, Auto(6)).trials]
    for name in ("c45", "ripper"):
        default = problem.complete(metaopt.Candidate({"learner.name": name})).values
        assert default.group("learner") in [values.group("learner") for values in tried]


def test_it_stays_in_a_narrowed_space():
    space = {"learner.n_estimators": Integer(3, 5, default=4), "features.a": [True]}
    space["decoding.threshold"] = [0.5]
    result = quietly(Problem(Table(frame(80)), "boosting", space=space), Auto(14))
    for values in (result.model.values, *(trial.candidate.values for trial in result.trials)):
        assert 3 <= values["learner.n_estimators"] <= 5
        assert values["features.a"] and values["decoding.threshold"] == 0.5


@pytest.mark.parametrize("metric", ["roc_auc", lambda key, response: np.mean(key == response)])
def test_it_takes_any_learner_and_metric(metric):
    result = quietly(Problem(Table(frame(120)), GaussianNB(), metric), Auto(6))
    assert result.scores["folds"] > 0.7 and result.expected


@pytest.mark.slow
def test_members_agree_on_the_mention_threshold(sample):
    task = metaopt.Coreference(sample[0][:6], mentions="predicted")
    result = quietly(Problem(task, "c45"), Auto(6), test=sample[1][:2])
    tried = [trial.candidate.values["mentions.threshold"] for trial in result.trials]
    assert len(set(tried)) == 3 and len(set(tried[3:])) == 1
    models = [result.model, *(member for member, _ in result.model.members)]
    assert {model.values["mentions.threshold"] for model in models} == {tried[-1]}


@pytest.mark.slow
def test_an_experiment_file_names_it_and_learns_from_an_earlier_one(cli, tmp_path):
    frame(150).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "x.toml").write_text(
        'strategies = ["auto"]\nlearners = [{name = "auto", among = ["c45", "logistic"]}]\n'
        '[data]\ntask = "table"\ntrain = "t.csv"\n[budget]\nmax_trials = 8\n'
        "[validation]\nrepeats = 2\nmax_members = 2\n"
    )
    first = cli("run", "x.toml")
    assert "Expected (90%)" in first.stdout, first.stderr
    second = cli("run", "x.toml", "--out", "next", "--json", "--set", "history=results/x")
    (entry,) = json.loads(second.stdout)["results"]
    assert entry["expected"]["low"] < entry["expected"]["score"] < entry["expected"]["high"]
    assert 1 <= len(entry["members"]) <= 2 and entry["chosen_by"] == ["folds"]
    assert '"history"' in next((tmp_path / "next").glob("*/journal-*")).read_text()
