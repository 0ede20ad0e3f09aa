"""The labels of the documents that a fold scores must not reach the model that scores them."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from metaopt import Coreference, Problem, Split, Table
from tests.searching import Scripted, quietly

FOLD = Split((0, 1, 2), (3,))


class Recording(DecisionTreeClassifier):
    """Keeps what each fit is given."""

    fits: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None):
        Recording.fits.append((X.copy(), y.copy(), sample_weight))
        return super().fit(X, y, sample_weight)


@dataclass(frozen=True)
class AddScores:
    """A step whose weights show any change in its parent's model."""

    def __call__(self, outcome):
        return np.arange(len(outcome.scores)), outcome.scores


def fits_of(task, split, candidate=lambda run: run.start):
    """The fits for the one split, without that of the final model."""
    fits = []

    def script(run):
        Recording.fits.clear()
        (trial,) = run.evaluate([candidate(run)], [split])
        fits.extend(Recording.fits)
        return trial

    quietly(Problem(task, Recording(max_depth=2)), Scripted(script), jobs=1)
    return fits


def as_one_chain(document):
    return document.with_chains((tuple(document.mentions),))


@pytest.mark.parametrize("mentions", ["gold", "predicted"])
def test_the_labels_of_a_scored_fold_change_nothing_that_the_learner_gets(sample, mentions):
    def candidate(run):
        return run.start.replace({"sampling.scheme": "true-negatives"}).then(AddScores())

    *train, scored = sample[0][:4]
    fits, relabelled = (
        fits_of(Coreference([*train, last], mentions, window=10), FOLD, candidate)
        for last in (scored, as_one_chain(scored))
    )
    assert len(np.unique(fits[-1][2])) > 2
    np.testing.assert_equal(fits, relabelled)


def test_the_learned_features_of_a_training_document_do_not_depend_on_its_labels(sample):
    first, *others = sample[0][:4]
    features = ["sentence_distance", "anaphor_is_anaphoric", "antecedent_is_continued"]
    tasks = [Coreference([d, *others], features=features) for d in (first, as_one_chain(first))]
    ((X, _, _),), ((relabelled, _, _),) = (fits_of(task, FOLD) for task in tasks)
    own = len(first.mentions) * (len(first.mentions) - 1) // 2
    assert np.array_equal(X[:own], relabelled[:own])
    assert not np.array_equal(X[own:], relabelled[own:])  # the others do learn from them


def test_the_balance_of_classes_is_that_of_the_training_documents(sample):
    def balance(**options):
        def script(run):
            run.record("classes", balance=run.balance)
            return run.evaluate([run.start], run.training)[0]

        problem = Problem(Coreference(sample[0][:2], **options), "c45")
        return quietly(problem, Scripted(script)).tables["classes"][0]["balance"]

    assert 0 < balance() == balance(dev=[as_one_chain(sample[1][0])]) < 1


@pytest.mark.filterwarnings("ignore:.*takes no sample_weight")
def test_true_negatives_are_found_by_a_model_that_did_not_train_on_them():
    """The labels are noise. A nearest neighbour knows all that it trained on, and half the rest."""
    rows = pd.DataFrame({"x": np.random.default_rng(0).random(400), "label": [0, 0, 1, 1] * 100})
    start = {"sampling.scheme": "true-negatives", "sampling.negatives": 0.02}
    task = Table(rows, "label", positive=1, features=["x"])

    def script(run):
        return run.evaluate([run.start.then(AddScores())], run.training)[0]

    result = quietly(Problem(task, KNeighborsClassifier(1), start=start), Scripted(script))
    sampled, _ = result.weights
    assert sampled.positive == {1: 200}
    assert 70 < sampled.negative.get(1, 0) < 130
