"""Tables that are too large for a learner or for the memory, and columns that may mislead."""

import numpy as np
import pandas as pd
import pytest

from metaopt import Notice, Problem, Table, UserError
from metaopt.tasks import features
from tests.searching import quietly

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"x": RNG.random(40), "class": RNG.choice(["a", "b"], 40)})


def test_too_many_columns_are_refused_at_the_header(tmp_path):
    (path := tmp_path / "wide.csv").write_text(",".join(f"x{j}" for j in range(100_001)) + "\n")
    with pytest.raises(UserError, match="100,001 columns, and the limit is 100,000"):
        Table(path)


def test_a_sparse_file_is_refused_before_it_is_expanded(tmp_path, monkeypatch):
    monkeypatch.setenv("METAOPT_MEMORY_GB", "0.1")
    header = "".join(f"@attribute x{j} real\n" for j in range(4000))
    (path := tmp_path / "sparse.arff").write_text(f"{header}@data\n" + "{0 1}\n" * 4000)
    with pytest.raises(UserError, match="4,000 rows and 4,000 columns needs about 512 MB"):
        Table(path)


def test_too_many_classes_are_refused(monkeypatch):
    frame = pd.DataFrame({"x": 0.5, "kind": np.arange(20_002) // 2})
    with pytest.raises(UserError, match=r"'kind' has 10,001 value.* limit is 10,000 classes"):
        Table(frame, "kind", target="classes")
    monkeypatch.setenv("METAOPT_MEMORY_GB", "0.1")
    with pytest.raises(UserError, match=r"'kind' has 2,000 value.* limit is the 100 MB"):
        Table(frame[:4000], "kind", target="classes")


def test_too_many_nominal_values_are_refused(monkeypatch):
    monkeypatch.setattr(features, "MAX_NOMINAL_VALUES", 39)
    with pytest.raises(UserError, match="'x' has more distinct values than the limit of 39"):
        Table(FRAME, nominal="x", features="x")


@pytest.mark.parametrize("learner", ["forest", "sklearn.naive_bayes:GaussianNB"])
def test_indicators_that_do_not_fit_in_memory_name_their_column(monkeypatch, learner):
    monkeypatch.setenv("METAOPT_MEMORY_GB", "0.05")
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"zip": np.arange(9000) % 3000, "class": rng.choice(["a", "b"], 9000)})
    with pytest.raises(UserError, match=r"limit, the 50 MB.*'zip' has 3,000 distinct values"):
        quietly(Problem(Table(frame, nominal="zip"), learner), "default")


@pytest.mark.parametrize("cells", [FRAME.x * 1e-5, 7 + FRAME.x * 1e-7, (FRAME.x > 0.5) * 1e-9])
def test_values_too_close_for_c45_are_named(cells):
    with pytest.warns(Notice, match="'x' are at most 0.00001 apart. C4.5 cannot split"):
        Table(FRAME.assign(x=cells))


@pytest.mark.parametrize("cells", [FRAME.x / 100, [0.3, 0.1 + 0.2] * 20, 1e-9])
@pytest.mark.filterwarnings("error:.*cannot split")
def test_other_values_are_not(cells):
    assert Table(FRAME.assign(x=cells)).columns


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("NO", RNG.choice(500, 40, replace=False)),
        ("ambient NO", RNG.choice(500, 40, replace=False)),
        ("price_index", RNG.integers(90, 200, 40)),
        ("income", 20_000 + np.arange(40) ** 2),
        ("year", np.arange(1980, 2020)),
    ],
)
def test_a_column_that_may_be_a_feature_stays_with_a_warning(name, cells):
    with pytest.warns(Notice, match=f"'{name}' is used as a feature, but may be an id"):
        assert Table(FRAME.assign(**{name: cells}), "class").columns[-1].name == name


@pytest.mark.parametrize(
    ("name", "cells"),
    [("No.", RNG.permutation(50)[:40] + 1), ("case_no", RNG.choice(9999, 40, replace=False))],
)
def test_row_numbers_and_serial_numbers_are_left_out(name, cells):
    with pytest.warns(Notice, match="looks like an id"):
        assert len(Table(FRAME.assign(**{name: cells}), "class").columns) == 1


def test_many_classes_limit_the_fits_that_run_at_once(monkeypatch):
    monkeypatch.setenv("METAOPT_MEMORY_GB", "0.1")
    task = Table(pd.DataFrame({"x": 0.5, "class": np.arange(2000) % 500}), target="classes")
    assert task.memory.jobs_that_fit(8) == 2


@pytest.mark.parametrize("learner", ["forest"])
@pytest.mark.filterwarnings("ignore::metaopt.Notice")
def test_numbers_beyond_single_precision_are_learned(learner):
    frame = FRAME.assign(x=np.where(FRAME["class"] == "a", 4e40, FRAME.x))
    assert quietly(Problem(Table(frame), learner), "default").best.score == 1
