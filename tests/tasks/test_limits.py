"""Tables that are too large for a learner or for the memory, and columns that may mislead."""

import numpy as np
import pandas as pd
import pytest

from metaopt import Problem, Table, UserError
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


@pytest.mark.parametrize("cells", [FRAME.x * 1e-5, 7 + FRAME.x * 1e-7, (FRAME.x > 0.5) * 1e-9])
@pytest.mark.filterwarnings("ignore:.*alone tells")
def test_c45_splits_values_that_are_very_close(cells):
    frame = pd.DataFrame({"x": cells, "class": FRAME.x > 0.5})
    assert quietly(Problem(Table(frame), "c45"), "default").model.score(frame, frame["class"]) == 1


@pytest.mark.parametrize("cells", [FRAME.x / 100, [0.3, 0.1 + 0.2] * 20, 1e-9])
def test_other_values_are_not_scaled(cells):
    assert Table(FRAME.assign(x=cells)).columns[0].name == "x"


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
def test_a_column_that_may_be_a_feature_stays(name, cells):
    assert Table(FRAME.assign(**{name: cells}), "class").columns[-1].name == name


@pytest.mark.parametrize(
    ("name", "cells"),
    [("No.", RNG.permutation(50)[:40] + 1), ("case_no", RNG.choice(9999, 40, replace=False))],
)
def test_row_numbers_and_serial_numbers_are_left_out(name, cells):
    report = Table(FRAME.assign(**{name: cells}), "class").columns_report
    assert report[name] == "left out as an identifier"


def test_many_classes_limit_the_fits_that_run_at_once(monkeypatch):
    monkeypatch.setenv("METAOPT_MEMORY_GB", "0.1")
    task = Table(pd.DataFrame({"x": 0.5, "class": np.arange(2000) % 500}), target="classes")
    assert task.memory.jobs_that_fit(8) == 2


@pytest.mark.parametrize("learner", ["forest"])
@pytest.mark.filterwarnings("ignore::metaopt.Notice")
def test_numbers_beyond_single_precision_are_learned(learner):
    frame = FRAME.assign(x=np.where(FRAME["class"] == "a", 4e40, FRAME.x))
    assert quietly(Problem(Table(frame), learner), "default").best.score == 1
