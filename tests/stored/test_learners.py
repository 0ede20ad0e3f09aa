"""Stored learners open with the same predictions, and report how they were trained.

`python -m tests.stored.test_learners NAME` stores one. Never replace a stored file.
"""

import io
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from metaopt.learners import get_learner, storage
from metaopt.learners.builtin import ESTIMATORS
from metaopt.learners.fitted import load_fitted
from tests.learners.tables import COLUMNS, float_table, number_table

FOLDER = Path(__file__).with_name("learners")


SMALL = {"n_estimators": 5, "width": 8, "n_landmarks": 20}


def load(name):
    with zipfile.ZipFile(FOLDER / f"{name}.zip") as archive, archive.open("expected.npz") as file:
        return load_fitted(archive, "learner"), dict(np.load(file))


def predictions(fitted, X):
    if fitted.predicts_numbers:
        return {"numbers": fitted.scores(X)}
    return {"probabilities": fitted.probabilities(X)}


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.zip")))
def test_a_stored_learner_predicts_what_it_did_even_if_it_is_saved_again(name):
    fitted, expected = load(name)
    with zipfile.ZipFile(io.BytesIO(), "w") as archive:
        fitted.save(archive, "learner")
        again = load_fitted(archive, "learner")
    for each in (fitted, again):
        ((key, found),) = predictions(each, expected["X"]).items()
        np.testing.assert_allclose(found, expected[key])
        assert each.holds_rows == (name in ("kernel-1", "memory-2"))


def test_an_old_learner_reports_the_parameters_that_it_was_trained_with():
    boosting = load("boosting-1")[0].estimator
    assert (boosting.thinning, boosting.early_stopping, boosting.colsample_bynode) == (0, False, 1)
    assert (boosting.num_leaves, boosting.reg_lambda) == (63, 10)
    assert load("kernel-1")[0].estimator.relevance == 0


def test_every_estimator_is_stored_in_the_present_format():
    assert all((FOLDER / f"{name}-{storage.FORMAT}.zip").exists() for name in ESTIMATORS)


def store(name):
    learner, X = get_learner(ESTIMATORS[name]), float_table(40, seed=1)[0]
    small = {key: value for key, value in SMALL.items() if hasattr(learner.estimator, key)}
    if learner.predicts_numbers:
        fitted = learner.fit(
            small | {"target_transform": "log"}, *number_table(100), columns=COLUMNS
        )
    else:
        fitted = learner.fit(small, *float_table(100, classes=3), columns=COLUMNS)
    path = FOLDER / f"{name}-{storage.FORMAT}.zip"
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
        fitted.save(archive, "learner")
        with archive.open("expected.npz", "w") as file:
            np.savez(file, X=X, **predictions(fitted, X))


if __name__ == "__main__":
    store(sys.argv[1])
