"""Learners that were added after the archives of `make.py` open with the same probabilities.

`python -m tests.stored.test_learners NAME` stores one. Never replace a stored file.
"""

import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from metaopt.learners import get_learner, load_fitted, storage
from tests.learners.tables import COLUMNS, float_table

FOLDER = Path(__file__).with_name("learners")


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.zip")), ids=lambda path: path.stem)
def test_a_stored_learner_gives_the_probabilities_that_it_gave(path):
    with zipfile.ZipFile(path) as archive, archive.open("expected.npz") as file:
        fitted, expected = load_fitted(archive, "learner"), dict(np.load(file))
    np.testing.assert_allclose(fitted.probabilities(expected["X"]), expected["probabilities"])


def store(name):
    learner, X = get_learner(name), float_table(40, seed=1)[0]
    small = {"n_estimators": 5} if hasattr(learner.estimator, "n_estimators") else {}
    fitted = learner.fit(small, *float_table(100, classes=3), columns=COLUMNS)
    path = FOLDER / f"{name}-{storage.FORMAT}.zip"
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
        fitted.save(archive, "learner")
        with archive.open("expected.npz", "w") as file:
            np.savez(file, X=X, probabilities=fitted.probabilities(X))


if __name__ == "__main__":
    store(sys.argv[1])
