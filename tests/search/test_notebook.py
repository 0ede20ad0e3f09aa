from html import escape

import pandas as pd
import pytest

import metaopt
from metaopt import Choice, Problem, Space, Split, Trial, UserError
from strategies import MMST2010
from tests.searching import Scripted, best_of, leaf_weights, quietly

ODD = "<img src=x>&$a$"


def mixed(run):
    for on in (run.training, [run.holdout(0.3)], [run.holdout(0.5)]):
        run.evaluate([run.start], on=on)
    run.record("notes", word=ODD, size=2)
    return best_of(run.evaluate(leaf_weights(run, [2, 5, -1])))


@pytest.fixture(scope="module")
def result(small_task, sample):
    return quietly(
        Problem(small_task, "c45", metric="b3"), Scripted(mixed), test=sample[1], assess=True
    )


def test_trials_as_a_frame_keep_kinds_and_splits_apart(result):
    frame = result.to_frame()
    assert all(isinstance(trial, Trial) for trial in result.trials) and len(frame) == 6
    scores = frame.filter(like="score_")
    assert list(scores) == ["score_train", "score_holdout", "score_folds"]
    assert scores.notna().sum(axis=1).tolist() == [1, 1, 1, 1, 1, 0]
    for number, trial in enumerate(result.trials[:5]):
        assert frame.loc[number, f"score_{trial.scored_on}"] == trial.score
    assert frame["splits"].tolist() == [0, 1, 2, 3, 3, 3]
    assert frame["error"].notna().tolist() == [False] * 5 + [True]
    assert frame["learner.min_leaf_weight"].tolist()[3:] == [2, 5, -1]


def test_a_recorded_table_as_a_frame(result):
    assert result.to_frame("notes").to_dict("records") == [{"word": ODD, "size": 2}]
    with pytest.raises(UserError, match="Did you mean 'notes'"):
        result.to_frame("note")


def test_a_result_shows_each_score_with_its_kind(result):
    assert f"{result.best.score:.4f} on folds (optimistic), {result.test.score:.4f} on test" in (
        repr(result)
    )
    rows = result._repr_html_().split("<tr")
    for kind, score in {**result.scores, "test": result.test.score}.items():
        (row,) = (row for row in rows if f">{kind}<" in row)
        assert f">{100 * score:.2f}<" in row and ("optimistic" in row) == (kind == "folds")
    assert "failed on folds" in repr(result.trials[-1]) and "-inf" not in repr(result.trials)
    assert all(len(repr(each)) < 120 for each in (result, result.best, result.model))


@pytest.mark.filterwarnings("ignore::metaopt.Notice")
def test_users_text_stays_text():
    rows = pd.DataFrame({ODD: [ODD, "b"] * 20, "class": [ODD, "no"] * 20})
    problem = Problem(metaopt.Table(rows, label="class", positive=ODD), "c45")

    def script(run):
        return run.evaluate([run.start, run.start.replace({"learner.min_leaf_weight": ODD})])[0]

    result = quietly(problem, Scripted(script))
    space = Space({f"learner.{ODD}": Choice([ODD], default=ODD)})
    for shown in (problem, space, result, result.model, result.trials[1]):
        assert escape(ODD) in shown._repr_html_() and "<img" not in shown._repr_html_()


def on_less_data(run):
    """Trials on the dev set, under another name."""
    (dev,) = run.folds
    best = best_of(run.evaluate(leaf_weights(run, [2, 5]), on=[Split(dev.train[:2], dev.test)]))
    return run.evaluate([best.candidate])[0]


def on_a_holdout(run):
    return best_of(run.evaluate(leaf_weights(run, [2, 5]), on=[run.holdout(0.3)]))


@pytest.mark.parametrize(
    ("strategy", "has_dev", "expected"),
    [
        ("default", False, ()),
        ("threshold", False, ("folds",)),
        ("threshold", True, ("dev",)),
        (MMST2010(max_depth=1), False, ("folds", "train")),
        (MMST2010(max_depth=1), True, ("train",)),
        (Scripted(on_a_holdout), False, ("folds", "holdout")),
        (Scripted(on_a_holdout), True, ("holdout",)),
        (Scripted(on_less_data), True, ("dev",)),
    ],
)
@pytest.mark.filterwarnings("ignore::metaopt.Notice")
def test_which_scores_are_optimistic(strategy, has_dev, expected):
    rows = pd.DataFrame({"x": [n % 7 for n in range(60)], "class": ["yes", "no", "no"] * 20})
    dev = {"dev": rows[40:]} if has_dev else {}
    task = metaopt.Table(rows[:40], label="class", positive="yes", **dev)
    assert quietly(Problem(task, "c45"), strategy, assess=True).optimistic == expected
