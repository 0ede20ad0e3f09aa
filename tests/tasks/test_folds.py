import numpy as np
import pytest

from metaopt import UserError
from metaopt.tasks.folds import outer_fold


def test_units_go_to_the_outer_folds_in_order_of_first_appearance():
    units = np.array([2, 2, 0, 3, 0, 1, 4])
    tested = [set(units[outer_fold(units, fold, 2, "group")]) for fold in (0, 1)]
    assert tested == [{2, 3, 4}, {0, 1}]


def test_stratified_outer_folds_test_each_row_once_and_share_each_class_evenly():
    classes = np.tile([0, 0, 1], 6)
    masks = [outer_fold(np.arange(18), fold, 3, "row", classes) for fold in range(3)]
    assert (np.sum(masks, axis=0) == 1).all()
    assert [np.bincount(classes[mask]).tolist() for mask in masks] == [[4, 2]] * 3


def test_more_outer_folds_than_units_are_refused():
    with pytest.raises(UserError, match="3 outer folds need as many groups, not 2"):
        outer_fold(np.array([0, 1, 0, 1]), 0, 3, "group")
