import pytest
from optuna import samplers
from optuna.importance import get_param_importances
from scipy.stats import expon
from sklearn.datasets import load_iris

from metaopt import Problem, Real, Space, Table, UserError, get_strategy
from strategies import OptunaSearch, RandomSearch
from tests.searching import quietly
from tests.strategies.landscapes import batches_of

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")

SPACE = Space({"learner.x": Real(0, 1), "learner.y": expon()})


def tried(sampler, seed=0, space=SPACE):
    strategy = OptunaSearch(trials=12, sampler=sampler)
    batches = batches_of(strategy, space, lambda values: -values["learner.x"], seed)
    return [dict(values) for batch in batches for values in batch]


@pytest.mark.parametrize(
    "make",
    [
        lambda: "random",
        lambda: "RandomSampler",
        lambda: "optuna.samplers:TPESampler",
        lambda: {"name": "NSGA-II", "population_size": 4},
        lambda: samplers.NSGAIIISampler(population_size=4),
        lambda: samplers.QMCSampler(scramble=True),
        lambda: samplers.PartialFixedSampler({"learner.x": 0.1}, samplers.RandomSampler()),
    ],
)
def test_the_seed_decides_what_any_sampler_tries(make):
    sampler = make()
    first = tried(sampler)
    assert first == tried(sampler) == tried(make()) != tried(sampler, seed=1)
    assert first[0] == SPACE.complete({})
    assert OptunaSearch(sampler=sampler).settings() == OptunaSearch(sampler=make()).settings()


def test_a_sampler_keeps_its_own_seed_and_its_settings_name_the_journal():
    assert tried(samplers.RandomSampler(7), 0) == tried(samplers.RandomSampler(7), 1)
    given = [{}, {"seed": 1}, {"seed": 2}, {"n_startup_trials": 3}]
    settings = [OptunaSearch(sampler=samplers.TPESampler(**each)).settings() for each in given]
    assert len({each["sampler"] for each in settings}) == 4


@pytest.mark.parametrize("sampler", ["brute-force", samplers.GridSampler({"learner.x": [1, 2, 3]})])
def test_a_sampler_that_has_tried_everything_ends_the_search(sampler):
    values = [each["learner.x"] for each in tried(sampler, space=Space({"learner.x": [1, 2, 3]}))]
    assert set(values) == {1, 2, 3} and len(values) < 12


def test_a_wrong_sampler_is_explained():
    for sampler, message in [("tpee", "one of tpe"), (3, "no sampler"), ("grid", "search_space")]:
        with pytest.raises(UserError, match=message):
            get_strategy("optuna", sampler=sampler)
    with pytest.raises(UserError, match="BruteForceSampler cannot search this space"):
        tried("brute-force")


def test_a_result_is_a_study():
    space = {"learner.min_leaf_weight": [2, 20, 60]}
    problem = Problem(Table(*load_iris(return_X_y=True)), "c45", space=space, folds=3)
    result = quietly(problem, RandomSearch(20, ["learner"]), tune_decoding=False)
    study = result.to_optuna()
    assert [trial.value for trial in study.trials] == [trial.score for trial in result.trials]
    assert study.best_params.items() <= result.best.candidate.values.items()
    assert next(iter(get_param_importances(study))) == "learner.min_leaf_weight"
