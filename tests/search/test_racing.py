"""Which candidates racing drops. The first of three folds holds four groups, one for each digit."""

import pytest
from scipy import stats
from sklearn.metrics import accuracy_score

from metaopt import Split
from tests.known_errors import GROUPS, making, problem_with
from tests.searching import Scripted, best_of, quietly

UNITS = tuple(range(GROUPS))
FOLDS = [Split(UNITS[:start] + UNITS[start + 4 :], UNITS[start : start + 4]) for start in (0, 4, 8)]
LEADER = "1111"
RIVALS = ("1112", "1121", LEADER, "1211", "8888")


def is_dropped(errors, rivals=RIVALS, **options):
    def script(run):
        trials = run.evaluate(making(run, *rivals), FOLDS)
        return best_of(trials + run.evaluate(making(run, errors), FOLDS))

    result = quietly(problem_with(*rivals, errors, **options), Scripted(script), racing=True)
    assert {trial.error for trial in result.trials} <= {None, "dropped by racing"}
    return result.trials[-1].error is not None and len(result.trials[-1].split_counts) == 1


@pytest.mark.parametrize(
    ("errors", "low", "high"), [("0303", 0, 1), ("1133", 1.7, 2), ("1234", 2, 2.4), ("6767", 9, 99)]
)
def test_a_candidate_is_dropped_only_beyond_two_standard_errors_of_the_leader(errors, low, high):
    paired_t = stats.ttest_rel([*map(int, errors)], [*map(int, LEADER)]).statistic
    assert low < paired_t < high
    assert is_dropped(errors) == (paired_t > 2)


def test_a_candidate_that_equals_the_median_rival_is_kept_however_clear_the_leader():
    rivals = ("0000", "4444", "4545", "8888", "9999")
    assert not is_dropped("5454", rivals)
    assert is_dropped("5554", rivals)


def test_nothing_is_dropped_before_there_are_five_rivals():
    assert not is_dropped("9999", RIVALS[:4])
    assert is_dropped("9999", RIVALS)


def test_a_metric_without_counts_for_each_group_drops_only_what_trails_every_rival():
    def accuracy(key, response):
        return accuracy_score(key, response)

    assert not is_dropped("7777", metric=accuracy)
    assert is_dropped("9999", metric=accuracy)
