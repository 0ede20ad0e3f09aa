import numpy as np

from metaopt import Coreference, Problem
from tests.searching import quietly


class LinksOnlyStrangers:
    def fit(self, X, y, groups):
        self.known_ = np.unique(groups)

    def predict_proba(self, X, groups):
        known = np.isin(groups, self.known_)
        return np.column_stack([known, ~known]).astype(float)


def test_a_learner_gets_groups_on_test_data_as_it_does_in_validation(sample):
    train, test = sample[0][:3], sample[1][:2]
    problem = Problem(Coreference(train, dev=test), LinksOnlyStrangers(), "muc")
    result = quietly(problem, "default")
    assert result.model.evaluate(test)["muc"]["f1"] == result.best.score > 0
