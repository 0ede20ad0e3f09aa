import pytest
from sklearn.naive_bayes import GaussianNB

from metaopt import Problem, UserError
from strategies import OptunaSearch
from tests.searching import best_of, quietly


@pytest.mark.slow
@pytest.mark.parametrize("groups", [None, ("decoding", "sampling")])
def test_it_varies_what_pays_on_pairs_unless_asked_for_other_groups(small_task, groups):
    problem = Problem(small_task, "c45")
    result = quietly(
        problem,
        OptunaSearch(trials=13, **({"groups": groups} if groups else {})),
        tune_decoding=False,
    )
    varied = {
        name.partition(".")[0]
        for name in problem.space
        if len({trial.candidate.values.get(name) for trial in result.trials}) > 1
    }
    assert varied == set(groups or ["features", "learner", "sampling"])
    assert result.trials[0].candidate.values == problem.space.complete({})
    assert len(result.trials) <= 13 and result.best in (best_of(result.trials), result.trials[0])


@pytest.mark.parametrize(("groups", "kept"), [(("features", "learner"), 4), (("features",), 1)])
def test_features_wait_for_the_other_groups(small_task, groups, kept):
    trials = quietly(Problem(small_task, "c45"), OptunaSearch(trials=8, groups=groups)).trials
    has_all = [all(trial.candidate.values.group("features").values()) for trial in trials]
    assert has_all == [True] * kept + [False] * (8 - kept)


def test_a_learner_without_a_space_is_refused(small_task):
    with pytest.raises(UserError, match="nothing to tune"):
        quietly(Problem(small_task, GaussianNB()), OptunaSearch(groups=["learner"]))
