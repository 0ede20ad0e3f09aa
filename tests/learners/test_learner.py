import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_info, threadpool_limits

from metaopt.errors import Notice, UserError
from metaopt.learners import C45, LEARNERS, Learner, get_learner
from metaopt.space import Integer, Space
from tests.learners.tables import COLUMNS, byte_table, float_table

NAMES = [
    "c45",
    "ripper",
    "memory",
    "boosting",
    "logistic",
    "forest",
    "bagging",
    "kernel",
    "network",
]
SMALL = {
    "boosting": {"n_estimators": 25},
    "forest": {"n_estimators": 10},
    "bagging": {"n_estimators": 20},
    "kernel": {"n_landmarks": 200},
    "network": {"width": 32, "epochs": 10},
}


class Spy:
    """No scikit-learn base, no weights, no probabilities."""

    def __init__(self, n_jobs=-1):
        self.n_jobs = n_jobs

    def fit(self, X, y, groups=None):
        self.X_, self.y_, self.groups_ = X, y, groups
        self.threads_ = {pool["num_threads"] for pool in threadpool_info()}

    def predict(self, X):
        return X[:, 1].astype(int)


class Echo(LogisticRegression):
    def fit(self, X, y, groups=None):
        self.groups_ = groups
        return self

    def predict_proba(self, X, groups=None):
        return np.column_stack([1 - groups / 1e6, groups / 1e6])


def fit(spec, X, y, **options):
    parameters = SMALL.get(spec, {}) if isinstance(spec, str) else {}
    return get_learner(spec).fit(parameters, X, y, columns=COLUMNS, **options)


def test_the_names():
    assert LEARNERS.names()[: len(NAMES)] == NAMES


@pytest.mark.parametrize("table", [byte_table, float_table])
@pytest.mark.parametrize("name", NAMES)
def test_named_learners_learn(name, table):
    X, y = table(seed=1)
    fitted = fit(name, *table())
    assert np.mean((fitted.scores(X) > 0.5) == y) > 0.8
    assert np.array_equal(fitted.probabilities(X)[:, 1], fitted.scores(X))
    assert fitted.scores(X[:0]).shape == (0,)
    X[:, [0, 2, 3]] = 250
    np.testing.assert_allclose(fitted.probabilities(X).sum(axis=1), 1)


@pytest.mark.parametrize("name", NAMES)
def test_the_space_starts_at_the_estimator_and_every_point_fits(name):
    learner, rng = get_learner(name), np.random.default_rng(0)
    for key, dimension in learner.space.items():
        assert dimension.default in dimension
        assert dimension.default == getattr(learner.estimator, key.removeprefix("learner."))
    X, y = byte_table(150)
    for _ in range(8):
        values = learner.space.sample(rng).values.group("learner") | SMALL.get(name, {})
        scores = learner.fit(values, X, y, columns=COLUMNS).scores(X)
        assert np.all((scores >= 0) & (scores <= 1))


def test_spaces_cover_the_papers_values():
    wanted = {
        "class_order": ["+freq", "-freq", "mdl"],
        "negative_tests": [True, False],
        "simplification": [0.5, 1, 1.5],
        "min_coverage": [1, 2, 3, 4],
        "passes": [0, 1, 2],
        "loss_ratio": [0.05, 0.5, 1, 1.5],
    }
    space = get_learner("ripper").space
    assert all(value in space[f"learner.{n}"] for n, values in wanted.items() for value in values)


@pytest.mark.parametrize("spec", [*NAMES, RandomForestClassifier(5, n_jobs=-1)])
def test_threads_change_nothing(spec):
    X, y = byte_table(3000)
    weights = np.random.default_rng(0).uniform(1, 3, len(y))

    def scores(threads):
        return fit(spec, X, y, weights=weights, seed=7, threads=threads).scores(X[:500])

    alone = scores(1)
    with ThreadPoolExecutor(2) as pool:
        assert all(np.array_equal(alone, other) for other in pool.map(scores, [1, 2]))


@pytest.mark.parametrize("spec", ["boosting", "forest", "bagging", RandomForestClassifier(3)])
def test_the_seed_matters_unless_the_user_chose_one(spec):
    X, y = byte_table()
    assert not np.array_equal(*(fit(spec, X, y, seed=seed).scores(X) for seed in (1, 2)))
    chosen = get_learner(spec, random_state=42, n_estimators=3)
    assert np.array_equal(*(fit(chosen, X, y, seed=seed).scores(X) for seed in (1, 2)))


@pytest.mark.parametrize("spec", [*NAMES, make_pipeline(StandardScaler(), LogisticRegression())])
def test_weights_reach_the_classifier(spec):
    X, y = byte_table(noise=0.2)
    learner = get_learner(spec, k=3) if spec == "memory" else spec
    heavy = fit(learner, X, y, weights=np.where(y, 10.0, 1.0))
    queries = byte_table(seed=1)[0]
    assert heavy.scores(queries).mean() > fit(learner, X, y).scores(queries).mean() + 0.05


def test_one_class_gives_a_constant_and_an_absent_class_a_column_of_zeros():
    X, y = byte_table()
    assert fit("c45", X, y & False).scores(X).tolist() == [0] * len(X)
    assert fit("logistic", X, y | True).scores(X).tolist() == [1] * len(X)
    assert fit("boosting", X, y, weights=y * 1.0).scores(X).tolist() == [1] * len(X)
    assert not fit("forest", X[:0], y[:0]).scores(X).any()
    for spec in ("c45", DecisionTreeClassifier()):
        probabilities = fit(spec, X, y * 2).probabilities(X)
        assert not probabilities[:, 1].any() and np.mean(probabilities.argmax(1) == y * 2) > 0.9


def test_describe_uses_names():
    X, y = byte_table()
    for name in ("c45", "ripper"):
        assert all(word in fit(name, X, y).describe() for word in ("colour", "green", "distance"))
    assert fit("logistic", X, y).describe() is None


@pytest.mark.parametrize("name", ["c45", "ripper"])
def test_describe_names_the_classes_even_if_one_is_absent(name):
    X, y = byte_table()
    fitted = fit(name, X, y * 2)
    text = fitted.describe(["far", "absent", "near"])
    assert " far (" in text and " near (" in text and "absent" not in text
    assert " 2 (" in fitted.describe()


def test_nbytes_is_near_the_size_of_the_arrays():
    X, y = byte_table(3000, noise=0.3)
    forest = fit("forest", X, y)
    arrays = sum(array.nbytes for array in forest.estimator.predictor_.core.nodes)
    assert arrays < forest.nbytes < 2 * arrays


def test_parameters_move_and_widen_the_space():
    space = get_learner(C45(min_leaf_weight=3000, laplace=True), confidence=0.1).space
    assert space["learner.min_leaf_weight"] == Integer(1, 3000, log=True, default=3000)
    assert (space["learner.laplace"].default, space["learner.confidence"].default) == (True, 0.1)
    assert 2.5 in get_learner("c45", min_leaf_weight=2.5).space["learner.min_leaf_weight"]
    assert 0 in get_learner("boosting", reg_lambda=0).space["learner.reg_lambda"]
    assert repr(get_learner(C45())) == repr(get_learner("metaopt.learners:C45"))
    assert get_learner(C45()).space == get_learner("c45").space


def test_a_parameter_outside_the_space_stays_fixed():
    learner = get_learner("forest", max_depth=1, n_estimators=30)
    assert (
        len(learner.fit({}, *byte_table(), columns=COLUMNS).estimator.predictor_.core.nodes.column)
        == 90
    )


def test_a_users_own_space():
    space = Space({"learner.max_depth": Integer(1, 9, default=3)})
    learner = get_learner(Learner("tree", DecisionTreeClassifier(), space), max_depth=5)
    assert learner.space.complete({}) == {"learner.max_depth": 5}


@pytest.mark.parametrize(
    ("spec", "parameters", "message"),
    [
        ("riper", {}, "Did you mean 'ripper'"),
        ("c45", {"confidense": 0.1}, "Did you mean 'confidence'"),
        ("c45", {"confidence": 7}, "confidence"),
        ("ripper", {"class_order": "freq"}, "class_order"),
        ("memory", {"k": 0}, "k"),
        ("boosting", {"num_leaves": "many"}, "num_leaves must be a whole number"),
        ("forest", {"min_samples_leaf": 0}, "min_samples_leaf"),
        ("logistic", {"C": -1}, "C must be"),
        ("logistic", {"c": 1}, "Choose from: C, "),
        ("sklearn.svm:SVC", {"kernel": "round"}, "kernel"),
        ("sklearn.svm:Nothing", {}, "cannot import"),
        ("sklearn.pipeline:Pipeline", {}, "steps"),
        (make_pipeline(LinearSVC(C=-1)), {}, "'C'"),
        (KMeans(), {}, "not a classifier"),
        (make_pipeline(StandardScaler()), {}, "not a classifier"),
        (3, {}, "not a classifier"),
    ],
)
def test_mistakes_are_refused_before_any_work(spec, parameters, message):
    with pytest.raises(UserError, match=message):
        get_learner(spec, **parameters)


@pytest.mark.slow
def test_repr_states_everything_and_is_the_same_in_another_process():
    def piped(function, size=1):
        tree = DecisionTreeClassifier(monotonic_cst=np.arange(2000) == size)
        return repr(get_learner(make_pipeline(FunctionTransformer(function), tree)))

    some = [piped(lambda X: X + 1), piped(lambda X: X + 2), piped(np.abs), piped(np.abs, 1000)]
    assert len(set(some)) == 4 and " at 0x" not in "".join(some)
    learner = get_learner("logistic", max_iter=5)
    assert (
        repr(pickle.loads(pickle.dumps(learner))) == repr(learner) != repr(get_learner("logistic"))
    )
    script = (
        "import sys; from metaopt.learners import get_learner;"
        "light = 'sklearn' not in sys.modules;"
        "print(get_learner('logistic', max_iter=5), light, get_learner('boosting').name,"
        "'lightgbm' in sys.modules)"
    )
    other = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert other.stdout.strip() == f"{learner!r} True boosting False"


@pytest.mark.parametrize("table", [byte_table, float_table])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "estimator",
    [
        LinearSVC(),
        HistGradientBoostingClassifier(max_iter=15),
        LGBMClassifier(n_estimators=15, verbosity=-1),
        make_pipeline(StandardScaler(), LogisticRegression()),
        make_pipeline(SimpleImputer(), DecisionTreeClassifier(max_depth=5)),
    ],
)
def test_other_classifiers_learn(estimator, table, classes):
    X, y = table(seed=1, classes=classes)
    fitted = fit(estimator, *table(classes=classes))
    assert np.mean(fitted.probabilities(X).argmax(axis=1) == y) > 0.8
    X[:, [0, 2, 3]] = 250
    np.testing.assert_allclose(fitted.probabilities(X).sum(axis=1), 1)
    assert not hasattr(estimator, "classes_")


def test_one_vs_one_margins_are_not_used_as_class_scores():
    X, y = byte_table(classes=3)
    svm = make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo"))
    assert np.mean(fit(svm, X, y).probabilities(X).argmax(axis=1) == y) > 0.8


def test_codes_are_not_one_hot_encoded_for_classifiers_that_support_them():
    X, y = byte_table()
    histogram = fit(HistGradientBoostingClassifier(max_iter=2), X, y).estimator
    assert histogram.is_categorical_.tolist() == [True, False, True, True, False]
    assert fit(LinearSVC(), X, y).estimator.n_features_in_ == 5 + 1 + 40 + 1 + 1
    bayes = fit(CategoricalNB(), X, y)
    assert bayes.estimator.n_features_in_ == 5 and np.isfinite(bayes.scores(X | 128)).all()
    by_name = make_column_transformer((OneHotEncoder(), ["colour"]), ("passthrough", [1]))
    tree = fit(make_pipeline(by_name, DecisionTreeClassifier(max_depth=4)), X, y)
    assert tree.estimator[-1].n_features_in_ == 6 and np.mean((tree.scores(X) > 0.5) == y) > 0.9


def test_whole_weights_become_repeated_rows_with_one_notice():
    X, y = byte_table(50)
    weights, groups, learner = np.arange(50.0) % 3, np.arange(50), get_learner(Spy)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit(learner, X, y, weights=np.ones(50))
        assert not caught
        spies = [fit(learner, X, y, weights=weights, groups=groups).estimator for _ in range(2)]
    assert [warning.category for warning in caught] == [Notice]
    assert np.array_equal(spies[0].groups_, np.repeat(groups, np.arange(50) % 3))
    assert np.array_equal(spies[0].y_, y[spies[0].groups_])


@pytest.mark.filterwarnings("ignore::metaopt.errors.Notice")
@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e9])
def test_other_weights_are_resampled_in_proportion(scale):
    X, y = byte_table(4000)
    weights = np.where(y, 2.5, 1.0) * scale
    first, second = (fit(Spy(), X, y, weights=weights).estimator.y_ for _ in range(2))
    assert np.array_equal(first, second) and 3900 < len(first) < 41_000
    assert first.mean() == pytest.approx(np.average(y, weights=weights), abs=0.02)
    assert fit(KNeighborsClassifier(1), X, y, weights=np.where(y, 1e-9, 1)).scores(X).any()


def test_predicted_labels_serve_as_scores():
    X, y = byte_table()
    assert np.array_equal(fit(Spy(), X, y).scores(X), X[:, 0] == 1)


def test_groups_follow_their_rows_through_chunks_and_pipelines():
    X, y = byte_table(140_000)
    groups = np.arange(len(y))
    fitted = fit(make_pipeline("passthrough", Echo()), X[:99], y[:99], groups=groups[:99])
    assert np.array_equal(fitted.estimator[-1].groups_, groups[:99])
    assert np.array_equal(fitted.scores(X, groups), groups / 1e6)


def test_memory_leaves_a_rows_own_group_out():
    X, y = byte_table(noise=0.5)
    groups = np.arange(len(y)) // 10
    fitted = fit("memory", X, y, groups=groups)
    assert np.mean((fitted.scores(X) > 0.5) == y) > 0.95
    assert np.mean((fitted.scores(X, groups) > 0.5) == y) < 0.65


def test_other_classifiers_get_one_thread_and_the_limits_are_restored():
    X, y = byte_table(50)
    with threadpool_limits():
        with ThreadPoolExecutor(1) as pool:  # from a thread that ends, and so gives up control
            pool.submit(threadpool_limits, 2).result()
        before = threadpool_info()
        with ThreadPoolExecutor(3) as pool:
            spies = list(pool.map(lambda _: fit(Spy(), X, y).estimator, range(6)))
        assert all(spy.threads_ == {1} and spy.n_jobs == 1 for spy in spies)
        assert threadpool_info() == before


def test_a_learners_space_names_only_its_parameters():
    for name in ("max_depth", "learner.max_dept"):
        with pytest.raises(UserError, match=r"Did you mean 'learner\.max_depth'"):
            Learner("tree", DecisionTreeClassifier(), {name: Integer(2, 9, default=3)})
    with pytest.raises(UserError, match="no dimension"):
        Learner("tree", DecisionTreeClassifier(), {"learner.max_depth": 2})
    with pytest.raises(UserError, match=r"get_learner\('c45'\)\.estimator"):
        Learner("tree", "c45")


def test_a_mask_of_ones_and_zeros_is_not_taken_for_indices():
    with pytest.raises(UserError, match="True and False"):
        C45(categorical_features=[0, 0, 1]).fit(np.eye(3), [0, 1, 1])


@pytest.mark.parametrize("deep", [False, True])
def test_the_parameters_are_those_of_get_params(deep):
    from sklearn.ensemble import BaggingClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import SVC

    from metaopt.learners.parameters import parameters_of

    for each in SVC(C=2), SVC(C=3), BaggingClassifier(SVC()), make_pipeline(SVC()):
        assert [*parameters_of(each, deep).items()] == [*each.get_params(deep=deep).items()]
