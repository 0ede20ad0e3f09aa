import math
import time
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import ClassVar

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from metaopt import Choice, Coreference, Metric, Problem, Real, Split, UserError
from metaopt.search.racing import DROPPED
from strategies.trials import AS_PUBLISHED
from tests.searching import Scripted, best_of, leaf_weights, quietly, trial_of


class Spy(DecisionTreeClassifier):
    """Counts its fits. Depth 2 raises, and depth 3 never ends."""

    fits: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None):
        Spy.fits.append(self.max_depth)
        if self.max_depth == 2:
            raise RuntimeError("out of luck")
        while self.max_depth == 3:
            time.sleep(0.01)
        return super().fit(X, y, sample_weight)


@pytest.fixture
def spied(small_task):
    Spy.fits.clear()
    depth = Choice([1, 2, 3, 4], default=1)
    return Problem(small_task, Spy(max_depth=1), "b3", space={"learner.max_depth": depth})


def depths(*wanted):
    return Scripted(
        lambda run: best_of(
            run.evaluate([run.start.replace({"learner.max_depth": d}) for d in wanted])
        )
    )


def test_folds_split_documents_and_follow_the_seed_alone(small_task):
    folds = trial_of(Problem(small_task, "c45"), {}).on
    assert sorted(unit for split in folds for unit in split.test) == list(range(6))
    assert all(sorted(split.train + split.test) == list(range(6)) for split in folds)
    assert folds == trial_of(Problem(small_task, "ripper"), {"sampling.scheme": "soon"}).on
    assert folds != trial_of(Problem(small_task, "c45"), {}, seed=1).on


def test_a_fold_scores_as_a_model_trained_on_the_other_documents(sample, small_task):
    trial, documents = trial_of(Problem(small_task, "c45", metric="muc"), {}), sample[0]
    train, test = ([documents[i] for i in part] for part in (trial.on[0].train, trial.on[0].test))
    problem = Problem(Coreference(train, dev=test), "c45", metric="muc")
    assert np.array_equal(trial.counts[: len(test)], trial_of(problem, {}).counts)


def test_a_repeat_is_free_and_a_new_threshold_costs_no_fit(spied):
    def script(run):
        thresholds = [run.start.replace({"decoding.threshold": t}) for t in (0.1, 0.2, 0.9)]
        inactive = run.start.replace({"sampling.negatives": 0.1, "sampling.scheme": "all"})
        run.evaluate([run.start.replace({"sampling.scheme": "all"}), inactive])
        return best_of(run.evaluate(thresholds))

    assert len(quietly(spied, Scripted(script)).trials) == 1 + 3
    assert len(Spy.fits) == 3 + 3 + 1  # the folds of each scheme, and the final model


def test_a_spent_budget_gives_the_best_on_the_splits_last_used(small_task):
    def script(run):
        run.evaluate([run.start], on=run.training)
        run.evaluate(leaf_weights(run, range(1, 20)))
        raise AssertionError("the budget should have ended the search")

    result = quietly(Problem(small_task, "c45"), Scripted(script), max_trials=4)
    assert len(result.trials) == 4
    assert result.best == best_of(result.trials[1:]) and result.best.scored_on == "folds"
    assert result.trials[0].score > result.best.score


def test_the_clock_ends_a_search_but_allows_one_trial(small_task):
    script = Scripted(lambda run: best_of(run.evaluate(leaf_weights(run, range(1, 50)))))
    assert len(quietly(Problem(small_task, "c45"), script, max_seconds=1e-9).trials) == 1


def test_part_of_the_folds_is_no_score_on_folds(small_task):
    for on in (lambda run: run.folds[:2], lambda run: [run.holdout(0.34)]):
        script = Scripted(lambda run, on=on: run.evaluate([run.start], on(run))[0])
        assert quietly(Problem(small_task, "c45"), script).best.scored_on == "holdout"


@pytest.mark.slow
def test_failures_are_recorded_and_the_search_goes_on(spied):
    quietly(spied, depths(1))  # compiles, so that only the endless fit passes the limit
    result = quietly(spied, depths(2, 3, 4), max_trial_seconds=3, jobs=4)
    raised, endless, fine = result.trials
    assert (raised.score, raised.error) == (-math.inf, "RuntimeError: out of luck")
    assert (endless.score, endless.error) == (-math.inf, "passed its time limit of 3 s")
    assert result.best == fine


def test_a_search_whose_first_trials_all_fail_stops_and_shows_why(small_task):
    calls = []

    def broken(key, response):
        calls.append(key)
        return math.nan

    script = Scripted(lambda run: [run.evaluate(leaf_weights(run, [w])) for w in range(1, 50)])
    with pytest.raises(UserError, match=r"5 of its 5 trial.*nan"):
        quietly(Problem(small_task, "c45", metric=broken), script)
    assert len(calls) == 5 * 3


def test_a_plain_function_is_averaged_over_the_folds(small_task):
    def key_chains(key, response):
        return len(key)

    total = sum(len(document.chains) for document in small_task.documents)
    assert trial_of(Problem(small_task, "c45", metric=key_chains), {}).score == pytest.approx(
        total / 3
    )


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 2])
def test_racing_drops_only_the_hopeless_and_only_against_earlier_batches(sample, jobs):
    def script(run):
        blind = dict.fromkeys(run.space.names("features"), False)
        first = run.evaluate([*leaf_weights(run, range(2, 8)), run.start.replace(blind)])
        later = [run.start.replace(blind | {"learner.laplace": True})]
        later.append(best_of(first).candidate.replace({"decoding.threshold": 0.5001}))
        return best_of(first + run.evaluate(later))

    problem = Problem(Coreference(sample[0]), "c45", start=AS_PUBLISHED)
    raced = quietly(problem, Scripted(script), racing=True, jobs=jobs).trials
    full = quietly(problem, Scripted(script)).trials
    assert [trial.error for trial in raced] == [None] * 7 + [DROPPED, None]
    assert raced[-1] == full[-1] and np.array_equal(raced[-1].counts, full[-1].counts)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner": "c4.5"}, "c45"),
        ({"metric": "bcubed3"}, "unknown metric"),
        ({"folds": 1}, "at least 2"),
        ({"start": {"decoding.decoder": "best"}}, "outside its values"),
        ({"start": {"decoding.treshold": 0.3}}, "Did you mean 'decoding.threshold'"),
        ({"space": {"decoding.decoder": Choice(["best"], default="best")}}, "best-first"),
        ({"space": {"decoding.threshold": Real(10, 90, default=50)}}, "from 0 to 1"),
        ({"space": {"learner.confidance": Real(0.1, 0.5, default=0.2)}}, "confidence"),
    ],
)
def test_a_wrong_problem_is_refused_at_once(small_task, options, message):
    with pytest.raises(UserError, match=message):
        Problem(small_task, **{"learner": "c45", **options})


def test_too_few_documents_for_the_folds(sample):
    problem = Problem(Coreference(sample[0][:2]), "c45")
    with pytest.raises(UserError, match="3 folds need as many training documents"):
        quietly(problem, "default")
    assert quietly(problem, "mmst-2010", max_trials=3, assess=True).scores.keys() == {"train"}


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["c45", "ripper", "memory", "boosting", "logistic", "forest"])
def test_every_learner_runs_with_weights_and_its_model_reloads(sample, learner, tmp_path):
    import metaopt

    problem = Problem(Coreference(sample[0][:4], "predicted"), learner)
    result = quietly(problem, "mmst-2010", max_trials=3)
    assert [trial.error for trial in result.trials] == [None] * 3
    result.model.save(tmp_path / "model.metaopt")
    loaded = metaopt.load_model(tmp_path / "model.metaopt")
    before, after = (model.resolve(sample[1]) for model in (result.model, loaded))
    assert [document.chains for document in before] == [document.chains for document in after]
    assert any(len(chain) > 1 for document in after for chain in document.chains)


def test_a_trial_that_this_search_did_not_give_cannot_win(small_task):
    kept = trial_of(Problem(small_task, "c45", metric="b3"), {})

    def altered(run):
        return replace(run.evaluate([run.start])[0], score=0.99)

    def remembering(run):
        return best_of([kept, *run.evaluate([run.start])])

    for script in (altered, remembering):
        with pytest.raises(UserError, match="Return one of its trials"):
            quietly(Problem(small_task, "c45", metric=lambda key, response: 0.1), Scripted(script))


@dataclass(frozen=True)
class Careless:
    array: str

    def __call__(self, outcome):
        getattr(outcome, self.array)[~outcome.labels] = outcome.labels.any()
        return np.arange(3), 1.0


@pytest.mark.parametrize("array", ["labels", "scores", "anaphors"])
def test_a_step_cannot_change_what_other_trials_use(small_task, array):
    later = {"decoding.decoder": "best-first"}

    def script(run):
        run.evaluate([run.start.then(Careless(array))], on=run.training)
        return run.evaluate([run.start.replace(later)], on=run.training)[0]

    problem = Problem(small_task, "c45", metric="pairwise")
    careless, after = quietly(problem, Scripted(script)).trials
    assert after == trial_of(problem, later, on="training")
    assert "read-only" in careless.error


@pytest.mark.parametrize("array", ["key", "groups", "decisions.labels", "decisions.scores"])
def test_a_metric_cannot_change_what_other_trials_use(small_task, array):
    class Scribbler(Metric):
        name = "scribbler"

        def counts(self, comparison):
            attrgetter(array)(comparison)[:] = 0
            return np.ones((comparison.n_groups, 1))

        def score(self, totals):
            return 1.0

    with pytest.raises(UserError, match="read-only"):
        trial_of(Problem(small_task, "c45", metric=Scribbler()), {})


def test_a_score_on_training_data_cannot_pass_for_a_held_out_one():
    with pytest.raises(UserError, match="scores data that it trains on"):
        Split((0, 1), (1, 2))
    assert Split((0, 1), (0, 1), "train").scheme == "train"
