"""The input handling that the built-in learners share."""

import numpy as np
import pandas as pd
import pytest

from metaopt.errors import UserError
from metaopt.learners.base import CodedClassifier

NAN = np.nan


class Probe(CodedClassifier):
    def __init__(self, categorical_features=None):
        self.categorical_features = categorical_features

    def fit(self, X, y=None, sample_weight=None):
        y = np.arange(len(X)) % 2 if y is None else y
        self.training_ = self._training(X, y, sample_weight)
        return self

    def queries(self, X):
        return self._queries(X)


def frame():
    return pd.DataFrame(
        {
            "real": [2.5, NAN, -1.0, 2.5],
            "text": ["b", "a", None, "b"],
            "category": pd.Categorical(["z", None, "y", "z"], ["z", "x", "y"]),
            "count": pd.array([7, None, 3, 7], "Int64"),
            "flag": [True, False, True, True],
        }
    )


def test_a_data_frame():
    probe = Probe().fit(frame())
    expected = [[1, 2, 0, 1], [1, 0, 2, 1], [0, 3, 2, 0], [1, 2, 0, 1], [1, 0, 1, 1]]
    assert probe.training_.codes.T.tolist() == expected
    assert probe.encoding_.sizes.tolist() == [2, 2, 3, 2, 2]
    assert probe.encoding_.nominal.tolist() == [False, True, True, False, False]
    assert probe.encoding_.values_of(0).tolist() == [-1, 2.5]
    assert probe.encoding_.names_of(2).tolist() == ["z", "x", "y"]


def test_queries_tell_unseen_from_missing_and_match_categories_by_name():
    test = frame()[:3].assign(text=["a", "new", None], category=pd.Categorical(["y", "w", "x"]))
    expected = [[2.5, 0, 2, 7, 1], [NAN, 2, 3, NAN, 0], [-1, NAN, 1, 3, 1]]
    np.testing.assert_array_equal(Probe().fit(frame()).queries(test), expected)


def test_numbers_beside_strings_stay_numbers():
    probe = Probe().fit([[10, "a", 1], [9.5, "b", "one"], [None, "a", 1.0]])
    assert probe.encoding_.nominal.tolist() == [False, True, True]
    assert probe.training_.codes.T.tolist() == [[1, 0, 2], [0, 1, 0], [0, 1, 0]]


def test_a_nominal_number_is_the_same_value_in_any_type():
    probe = Probe([0]).fit(np.array([[30], [4]]))
    np.testing.assert_array_equal(probe.queries([[30.0], [NAN], [4.5]]).ravel(), [1, NAN, 2])
    assert probe.queries(np.array([[4], [30]], np.uint8)).ravel().tolist() == [0, 1]


@pytest.mark.parametrize("rows", [1, 64, 1000])
def test_a_byte_table_is_not_copied(rows):
    X = np.random.default_rng(rows).integers(0, [2, 256, 9], (rows, 3)).astype(np.uint8)
    probe = Probe().fit(X)
    assert probe.encoding_.sizes.tolist() == [int(largest) + 1 for largest in X.max(axis=0)]
    assert np.shares_memory(probe.training_.codes, X)
    assert np.shares_memory(probe.queries(X), X)
    assert X.flags.writeable
    assert Probe().fit(np.asfortranarray(X)).training_.codes.flags.c_contiguous


@pytest.mark.parametrize(
    ("values", "kind"), [(255, np.uint8), (256, np.uint16), (2**16, np.uint32)]
)
def test_codes_have_room_for_missing(values, kind):
    codes = Probe().fit(np.r_[np.arange(values) / 3, NAN][:, None]).training_.codes
    assert codes.dtype == kind
    np.testing.assert_array_equal(codes.ravel(), np.arange(values + 1))


@pytest.mark.parametrize("chosen", [[3], [-2], ["count"], [False, False, False, True, False]])
def test_ways_to_declare_a_nominal_column(chosen):
    assert Probe(chosen).fit(frame()).encoding_.nominal.tolist() == [False, True, True, True, False]


@pytest.mark.parametrize("y", [[True, False, True], [1, 0, 1], [5, -1, 5], ["b", "a", "b"]])
def test_labels(y):
    probe = Probe().fit(np.eye(3), np.array(y))
    assert probe.training_.labels.tolist() == [1, 0, 1]
    assert probe.classes_.dtype == np.array(y).dtype
    assert probe.classes_[probe.training_.labels].tolist() == y


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Probe(["cuont"]).fit(frame()), "Did you mean 'count'"),
        (lambda: Probe([5]).fit(frame()), "5 columns"),
        (lambda: Probe([True]).fit(frame()), "5 columns"),
        (lambda: Probe().fit(frame().assign(real=np.inf)), "'real' holds infinity"),
        (lambda: Probe().fit(frame()).queries(frame().assign(real="?")), "'real' held numbers"),
        (lambda: Probe().fit(frame(), ["a", None, "b", "a"]), "row 1"),
        (lambda: Probe().fit(frame(), None, [1, 1]), "4 weights"),
        (lambda: Probe().fit(frame(), None, [1, -1, 1, 1]), "negative"),
        (lambda: Probe().fit(frame(), None, [1, NAN, 1, 1]), "missing weight"),
        (lambda: Probe().fit(frame(), None, [0, 0, 0, 0]), "zero"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(UserError, match=message):
        mistake()
