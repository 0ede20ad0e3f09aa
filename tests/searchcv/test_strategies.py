"""What `MetaSearchCV` adds to `GridSearchCV`. Scores are checked by fitting again by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest
from optuna.distributions import IntDistribution
from scipy.stats import loguniform
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import f1_score, get_scorer, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GroupKFold,
    KFold,
    StratifiedKFold,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from metaopt import BlendClassifier, BlendRegressor, Choice, MetaSearchCV, Notice, Real, UserError
from metaopt.learners import C45
from metaopt.searchcv.estimators import ColumnSubset
from metaopt.searchcv.fitting import Sample, fitted
from strategies.genetic import Genetic
from strategies.mmst import MMST2010
from tests.searchcv.cases import CASES, skewed, text_with_groups, time_series

X, Y = skewed()
C = {"C": [0.01, 0.1, 10.0]}


def searched(estimator, space=None, X=X, y=Y, params=None, **options):
    options = {"strategy": "grid", "cv": 3, "random_state": 0} | options
    return MetaSearchCV(estimator, space, **options).fit(X, y, **(params or {}))


def again(search, X=X, y=Y):
    """The score of the returned estimator, when scikit-learn cross-validates it."""
    estimator = clone(search.best_estimator_)
    scores = cross_val_score(
        estimator, X, y, cv=search.cv, scoring=search.scoring, error_score="raise"
    )
    return pytest.approx(scores.mean(), abs=1e-12)


@pytest.mark.parametrize("strategy", ["random", "optuna", "genetic"])
@pytest.mark.slow
def test_a_mixed_space(strategy):
    pipeline = Pipeline([("scale", "passthrough"), ("clf", SVC())])
    space = [
        {
            "scale": [StandardScaler(), "passthrough"],
            "clf__C": loguniform(0.1, 10),
            "clf__degree": Choice([2, 3], when={"clf__kernel": ["poly"]}),
            "clf__kernel": ["rbf", "poly"],
        },
        {"clf": [KNeighborsClassifier()], "clf__n_neighbors": IntDistribution(1, 9, step=2)},
    ]
    search = searched(pipeline, space, strategy=strategy, max_trials=14)
    tried = search.cv_results_["params"]
    assert len(tried) == 14 and 0 < sum("clf" in each for each in tried) < 14
    assert tried[0] == {"scale": "passthrough", "clf__C": 1.0, "clf__kernel": "rbf"}
    assert all(("clf__degree" in each) == (each.get("clf__kernel") == "poly") for each in tried)
    assert search.best_score_ == search.cv_results_["mean_test_score"].max() == again(search)
    assert not hasattr(search, "support_") and not hasattr(space[1]["clf"][0], "classes_")


def test_anything_with_rvs_is_a_distribution():
    class Priors:
        def rvs(self, random_state):
            return random_state.dirichlet([1, 1])

    search = searched(GaussianNB(), {"priors": Priors()}, strategy="random", max_trials=4)
    assert len({each["priors"][0] for each in search.cv_results_["params"]}) == 4
    assert search.best_score_ == again(search)


def test_a_budget_lengthens_a_strategy_that_is_named():
    space = {"var_smoothing": Real(1e-9, 1, log=True)}
    cv = [(np.arange(100), np.arange(100, 150))]
    search = searched(GaussianNB(), space, strategy="random", max_trials=105, cv=cv)
    assert len(search.cv_results_["params"]) == 105
    assert np.isnan(search.expected_score_) and "3 separately" in search.result_.why_no_expected


@pytest.mark.slow
def test_a_known_learner_brings_its_space():
    for learner, parameter in [(C45(), "c45__confidence"), (SVC(), "svc__gamma")]:
        search = searched(make_pipeline(StandardScaler(), learner), strategy="random", max_trials=5)
        assert len(set(search.cv_results_[f"param_{parameter}"].compressed())) > 1
    with pytest.warns(Notice, match="GaussianNB has no usual space"):
        searched(GaussianNB())


def test_random_state_seeds_the_estimator_unless_it_has_a_seed():
    def scores(seed, **options):
        search = searched(
            RandomForestClassifier(2, **options), {}, random_state=seed, scoring="roc_auc"
        )
        return search.best_score_

    assert scores(1) == scores(1) != scores(2)
    assert scores(1, random_state=5) == scores(2, random_state=5)


@pytest.mark.parametrize("classifier", [LogisticRegression(C=0.05), LinearSVC(C=0.01)])
def test_threshold(classifier):
    labels = np.array(["yes", "no"])[Y]  # the rare class comes first
    scoring = make_scorer(f1_score, pos_label="no")
    search = searched(classifier, {}, y=labels, strategy="threshold", scoring=scoring)
    assert (
        search.best_estimator_.threshold
        == search.cv_results_["threshold"][search.best_index_]
        > 0.5
    )
    assert search.best_score_ == again(search, y=labels)
    assert (
        search.best_score_
        > searched(classifier, {}, y=labels, strategy="default", scoring=scoring).best_score_ + 0.05
    )
    assert np.array_equal(search.predict(X) == "yes", search.decision_function(X) > 0)


@pytest.mark.parametrize(
    "classes, scoring",
    [
        *((2, name) for name in (None, "f1", "f1_macro", "matthews_corrcoef", "roc_auc")),
        *((3, name) for name in ("balanced_accuracy", "f1_macro", "f1_weighted", "neg_log_loss")),
    ],
)
def test_tuned_decoding_scores_as_the_returned_estimator_does(classes, scoring):
    X, y = skewed(classes=classes)
    options = {"scoring": scoring, "tune_decoding": True, "return_train_score": True}
    search = searched(LogisticRegression(), {"C": [0.02]}, X, y, **options)
    assert search.best_score_ == again(search, X, y)
    is_tuned = scoring != "roc_auc"
    assert scoring is None or isinstance(search.best_estimator_, BlendClassifier) == is_tuned
    train, _ = next(StratifiedKFold(3).split(X, y))
    first = clone(search.best_estimator_).fit(X[train], y[train])
    expected = get_scorer(scoring or "accuracy")(first, X[train], y[train])
    assert search.cv_results_["split0_train_score"][0] == pytest.approx(expected)


def test_a_classifier_that_ignores_its_probabilities_is_returned_as_it_was_scored():
    classifier = FixedThresholdClassifier(LogisticRegression(), threshold=0.99)
    space = {"decoding.threshold": [0.5]}
    search = searched(classifier, space, scoring="f1", tune_decoding=True)
    assert search.best_score_ == again(search) and search.best_score_ > 0.2


@pytest.mark.parametrize("classes", [2, 3])
def test_a_blend_of_classifiers(classes):
    X, y = skewed(classes=classes)
    space = {"clf": [LogisticRegression(), KNeighborsClassifier(), GaussianNB(), LinearSVC()]}
    options = {"select": "blend", "scoring": ["accuracy", "f1_macro"], "refit": "f1_macro"}
    search = searched(Pipeline([("clf", None)]).set_params(clf=SVC()), space, X, y, **options)
    blend = search.best_estimator_
    assert isinstance(blend, BlendClassifier) and len(search.members_) == len(blend.weights) > 1
    search.scoring = "f1_macro"
    assert search.result_.scores["folds"] == again(search, X, y)
    assert search.expected_score_ == pytest.approx(search.result_.scores["folds"], abs=0.05)
    copy = pickle.loads(pickle.dumps(search))
    assert np.array_equal(copy.predict_proba(X), clone(blend).fit(X, y).predict_proba(X))
    assert np.array_equal(copy.result_.model.predict(X), search.predict(X))


@pytest.mark.parametrize("outputs", [1, 2])
def test_a_blend_of_regressors(outputs):
    y = 1000 * (X[:, 0] + np.sin(3 * X[:, 1]) * X[:, 2])
    y = y if outputs == 1 else np.column_stack([y, -y])
    space = {"r": [Ridge(), KNeighborsRegressor(2), Ridge(1e6)]}
    search = searched(Pipeline([("r", Ridge())]), space, y=y, select="blend")
    assert isinstance(search.best_estimator_, BlendRegressor)
    mean = sum(w * clone(params["r"]).fit(X, y).predict(X) for params, w in search.members_)
    np.testing.assert_allclose(search.predict(X), mean)
    assert search.result_.scores["folds"] == again(search, y=y)
    assert search.result_.scores["folds"] > search.best_score_


def test_a_blend_needs_no_further_fit_on_the_folds():
    sizes = []

    class Counted(LogisticRegression):
        def fit(self, X, y):
            sizes.append(len(X))
            return super().fit(X, y)

    search = searched(Counted(), C, select="blend")
    assert sizes == [100] * 9 + [150] * len(search.members_)


def test_a_fold_may_lack_a_class():
    y = np.where(np.arange(150) < 4, -1, Y)
    search = searched(LogisticRegression(), C, y=y, cv=KFold(3), select="robust")
    assert search.result_.scores["folds"] == again(search, y=y)


def test_the_expected_score_discounts_luck():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 30)), np.arange(60) % 2
    tree = DecisionTreeClassifier(max_features=1, max_depth=2)
    search = searched(tree, {"random_state": range(25)}, X, y, cv=5)
    assert search.best_score_ > 0.58 and abs(search.expected_score_ - 0.5) < 0.05


def test_scoring_the_training_rows_gives_no_expected_score():
    cv = [(np.arange(150), np.arange(start, 150, 3)) for start in range(3)]
    assert np.isnan(searched(LogisticRegression(), C, cv=cv, select="blend").expected_score_)


def test_mmst_multiplies_the_users_weights():
    own = np.random.default_rng(0).uniform(0.5, 2, len(Y))
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    params = {"logisticregression__sample_weight": own}
    search = searched(
        pipeline,
        params=params,
        strategy="mmst",
        max_trials=3,
        scoring="recall",
        tune_decoding=False,
    )
    assert search.cv_results_["weight_steps"][search.best_index_] == "FalseNegatives(delta=1.0)"

    def by_hand(rows):
        first = clone(pipeline).fit(X[rows], Y[rows], logisticregression__sample_weight=own[rows])
        added = 1 + (Y[rows] > first.predict(X[rows]))
        return added, first.fit(
            X[rows], Y[rows], logisticregression__sample_weight=own[rows] * added
        )

    folds = StratifiedKFold(3).split(X, Y)
    scores = [search.scorer_(by_hand(train)[1], X[test], Y[test]) for train, test in folds]
    assert search.best_score_ == pytest.approx(np.mean(scores))
    added, final = by_hand(slice(None))
    np.testing.assert_array_equal(search.sample_weight_, added)
    np.testing.assert_allclose(search.predict_proba(X), final.predict_proba(X))


def test_a_training_score_is_never_shown_as_a_test_score():
    search = searched(DecisionTreeClassifier(), {}, strategy=MMST2010(max_depth=1))
    assert search.result_.best.score == 1 and len(search.cv_results_["params"]) == 1
    assert search.best_score_ == again(search) and search.expected_score_ < 0.95


def test_a_holdout_keeps_groups_apart():
    groups = np.arange(150) % 9
    strategy = MMST2010(tune=True, beam_sizes=[1], deltas=[1.0], max_depth=1)
    search = searched(
        GaussianNB(), {}, params={"groups": groups}, cv=GroupKFold(3), strategy=strategy
    )
    (split,) = {t.on[0] for t in search.result_.trials if t.scored_on == "holdout"}
    assert not set(groups[list(split.train)]) & set(groups[list(split.test)])


def test_downsample():
    search = searched(
        LogisticRegression(),
        {},
        y=1 - Y,
        strategy="downsample",
        scoring="balanced_accuracy",
        tune_decoding=False,
    )
    assert search.cv_results_["negatives"][search.best_index_] < 1
    assert search.sample_weight_[Y == 1].all() and not search.sample_weight_[Y == 0].all()


@pytest.mark.slow
def test_genetic_chooses_columns():
    noise = np.random.default_rng(0).normal(0, 30, (150, 2))
    frame = pd.DataFrame(np.hstack([X, noise]), columns=list("abcdefyz"))
    strategy = Genetic(groups=["features", "learner"], generations=8, population=6)
    search = searched(
        KNeighborsClassifier(), {"n_neighbors": [3, 7]}, frame, strategy=strategy, scoring="roc_auc"
    )
    dropped = search.cv_results_["dropped_columns"][search.best_index_]
    assert {"y", "z"} <= set(dropped) and list(frame.columns[~search.support_]) == dropped
    assert list(search.best_estimator_[-1].feature_names_in_) == list(
        frame.columns[search.support_]
    )
    assert search.best_score_ == again(search, frame) and search.n_features_in_ == 8


def test_columns_are_searched_only_on_request():
    def has_features(space, **options):
        return hasattr(searched(GaussianNB(), space, max_trials=2, **options), "support_")

    space = {"var_smoothing": [0.1, 1]}
    assert has_features({}, strategy="genetic") and has_features(space, strategy="backward")
    assert has_features(space, strategy="genetic", select_columns=True)
    assert not has_features(space, strategy="genetic") and not has_features({}, strategy="grid")


@pytest.mark.parametrize(
    "numbers", [["a", "b"], [0, 1], slice("a", "b"), slice(2), [True, True, False, False]]
)
def test_a_column_transformer_follows_the_kept_columns(numbers):
    frame = pd.DataFrame({"a": [1, 2], "b": [3, 4], "c": ["x", "y"], "text": ["big", "big red"]})
    parts = [
        ("n", "passthrough", numbers),
        ("c", OneHotEncoder(), ["c"]),
        ("t", CountVectorizer(), "text"),
    ]
    for kept, expected in [((1, 3), [[3, 1, 0], [4, 1, 1]]), ((0, 2), [[1, 1, 0], [2, 0, 1]])]:
        model = fitted(make_pipeline(ColumnTransformer(parts)), kept, Sample(frame, None, {}))
        assert isinstance(model[0], ColumnSubset) and model.transform(frame).tolist() == expected


def test_racing_leaves_the_later_splits_empty():
    grid = {"C": [*np.linspace(1, 2, 32), 1e-9]}
    results = searched(SVC(), grid, racing=True, scoring="f1").cv_results_
    assert results["split0_test_score"][-1] == 0 and results["rank_test_score"][-1] == 33
    assert np.isnan([results["split1_test_score"][-1], results["mean_test_score"][-1]]).all()


@pytest.mark.slow
def test_it_nests_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for case in (text_with_groups(), time_series()):
        search = MetaSearchCV(
            case.estimator,
            case.grid,
            strategy="random",
            select="blend",
            max_trials=3,
            cv=3,
            random_state=0,
        )
        assert np.isfinite(cross_val_score(search, case.X, case.y, cv=2, error_score="raise")).all()
    assert not list(tmp_path.parent.glob(f"{tmp_path.name}*/*"))


def test_a_pickle_holds_no_training_data():
    case = text_with_groups()
    search = searched(case.estimator, {}, case.X, case.y)
    assert case.X[0].encode() not in pickle.dumps(search)


@pytest.mark.parametrize(
    "estimator, space, options, message",
    [
        (SVC(), {"c": [1]}, {}, "Invalid parameter 'c'"),
        (SVC(), {"C": 1}, {}, "C is 1, which is no dimension"),
        (SVC(), {"C": []}, {}, "C cannot be searched"),
        (SVC(), ["C"], {}, "Give a dict"),
        (SVC, C, {}, "needs an estimator"),
        (SVC(), {"C": [-1, -2]}, {}, "2 of its 2 trial.*'C' parameter"),
        (SVC(), C, {"strategy": "gird"}, "Did you mean 'grid'"),
        (SVC(), C, {"scoring": ["f1", "recall"]}, "refit must be False or name one"),
        (SVC(), C, {"scoring": ["f1", "recall"], "refit": "recal"}, "Did you mean 'recall'"),
        (SVC(), C, {"scoring": lambda *_: {"a": 1}}, "give the key to maximise as refit"),
        (SVC(), C, {"refit": lambda _: 7}, "no row of cv_results_"),
        (SVC(), C, {"cv": []}, "at least one split"),
        (SVC(), C, {"error_score": "rise"}, "error_score must be"),
        (
            SVC(),
            C,
            {"tune_decoding": True, "scoring": lambda e, X, y: e.score(X[1:], y[1:])},
            "other rows",
        ),
        (KMeans(), {}, {"select": "blend"}, "cannot blend"),
        (PoissonRegressor(), {}, {"select": "blend"}, "a score of its own"),
        (Ridge(), {}, {"strategy": "downsample"}, "two classes"),
        (KNeighborsClassifier(), {}, {"strategy": "mmst"}, "takes no sample_weight"),
    ],
)
def test_mistakes(estimator, space, options, message):
    with pytest.raises(UserError, match=message):
        searched(estimator, space, **options)


def test_error_score_raise_gives_the_estimators_own_error():
    with pytest.raises(ValueError, match=r"^The 'C' parameter of SVC"):
        searched(SVC(), {"C": [1, -1]}, error_score="raise")
    with pytest.warns(FitFailedWarning, match="1 of 2 trials failed"):
        assert searched(SVC(), {"C": [-1, 1]}, select="blend").best_params_ == {"C": 1}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_auto_blends_any_pipeline(case):
    case = case()
    search = MetaSearchCV(case.estimator, case.grid, max_trials=6, random_state=0, **case.options)
    search.fit(case.X, case.y, **case.params)
    options = case.options | {"groups": case.params.get("groups"), "error_score": "raise"}
    scores = cross_val_score(search.best_estimator_, case.X, case.y, **options)
    assert search.result_.scores["folds"] == pytest.approx(scores.mean())
    assert search.expected_score_ == pytest.approx(scores.mean(), rel=0.2)


@pytest.mark.parametrize(
    "estimator, space, options, y",
    [
        (KMeans(), {"n_clusters": [2, 3]}, {}, None),
        (PoissonRegressor(), {"alpha": [0.1, 1]}, {}, Y),
        (LogisticRegression(), C, {"scoring": lambda e, X, y: -np.abs(e.coef_).sum()}, Y),
        (LogisticRegression(), C, {"select": "best", "tune_decoding": False}, Y),
    ],
)
def test_auto_returns_the_plain_winner_if_it_cannot_blend(estimator, space, options, y):
    search = searched(estimator, space, y=y, strategy="auto", **options)
    assert type(search.best_estimator_) is type(estimator)
    assert search.best_score_ == again(search, y=y)


def test_a_classifier_with_a_tuned_threshold_keeps_its_fitted_attributes():
    X, y = np.random.default_rng(0).normal(size=(100, 3)), np.arange(100) % 2
    best = MetaSearchCV(LogisticRegression(), strategy="random", max_trials=3).fit(X, y)
    assert best.best_estimator_.coef_ is best.best_estimator_.estimators_[0].coef_
    assert not hasattr(best.best_estimator_, "sparsify")
