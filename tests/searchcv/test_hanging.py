import os
import time

import psutil
import pytest
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from metaopt import MetaSearchCV
from tests.long_searches import until


@pytest.mark.slow
def test_a_fit_that_hangs_leaves_no_process_to_wait_for(tmp_path):
    class Hanging(DecisionTreeClassifier):
        def fit(self, X, y, sample_weight=None):
            if self.max_depth == 2:
                (tmp_path / str(os.getpid())).touch()
                time.sleep(600)
            return super().fit(X, y, sample_weight)

    data = make_classification(60, random_state=0)
    MetaSearchCV(Hanging(), {"max_depth": [1]}, strategy="grid", n_jobs=2).fit(*data)  # starts them
    search = MetaSearchCV(
        Hanging(), {"max_depth": [1, 2]}, strategy="grid", max_seconds=4, n_jobs=2
    )
    assert search.fit(*data).best_params_ == {"max_depth": 1}
    hung = [int(path.name) for path in tmp_path.iterdir()]
    assert hung and until(lambda: not any(map(psutil.pid_exists, hung)), 10)
