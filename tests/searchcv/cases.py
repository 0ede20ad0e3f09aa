"""Small, seeded data and pipelines of the kinds that scikit-learn's users search."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, PolynomialFeatures, StandardScaler


class Case(NamedTuple):
    estimator: Any
    grid: Any
    options: dict[str, Any]
    X: Any
    y: Any
    params: dict[str, Any]


def text_with_groups(rows=90, folds=3):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=rows)
    texts = [" ".join(f"w{word + 6 * each}" for word in rng.integers(40, size=15)) for each in y]
    pipeline = Pipeline([("tfidf", TfidfVectorizer()), ("clf", LogisticRegression())])
    grid = [
        {"tfidf__ngram_range": [(1, 1), (1, 2)], "clf__C": [0.1, 1.0, 10.0]},
        {"clf": [MultinomialNB()], "clf__alpha": [0.1, 1.0]},
    ]
    options = {"cv": GroupKFold(folds), "scoring": "f1_macro"}
    labels = np.array(["ham", "spam"])[y].tolist()
    return Case(pipeline, grid, options, texts, labels, {"groups": rng.integers(12, size=rows)})


def columns_by_dtype(rows=120, folds=3):
    rng = np.random.default_rng(1)
    age, city = rng.normal(40, 10, rows), rng.choice(["Ghent", "Oslo", "Lima"], rows)
    y = (age + 8 * (city == "Oslo") + rng.normal(0, 8, rows) > 46).astype(int)
    frame = pd.DataFrame(
        {
            "id": np.arange(rows),
            "age": np.where(rng.random(rows) < 0.1, np.nan, age),
            "city": pd.Categorical(city),
        },
        index=rng.permutation(rows) + 1000,
    )
    numbers = Pipeline([("impute", SimpleImputer()), ("scale", StandardScaler())])
    columns = ColumnTransformer(
        [
            ("numbers", numbers, make_column_selector(dtype_include="number")),
            ("categories", OneHotEncoder(), make_column_selector(dtype_include="category")),
        ]
    )
    pipeline = Pipeline([("columns", columns), ("clf", LogisticRegression())])
    grid = {"columns__numbers__scale": [StandardScaler(), MinMaxScaler()], "clf__C": [0.01, 1, 100]}
    options = {"cv": folds, "scoring": "roc_auc"}
    return Case(pipeline, grid, options, frame, pd.Series(y, frame.index), {})


def time_series(rows=100, folds=4):
    rng = np.random.default_rng(2)
    series = np.sin(np.arange(rows + 4) / 3) * 50 + rng.normal(0, 5, rows + 4)
    lags = np.lib.stride_tricks.sliding_window_view(series, 5)
    grid = {"polynomialfeatures__degree": [1, 2], "ridge__alpha": np.logspace(-1, 4, 4)}
    options = {"cv": TimeSeriesSplit(folds), "scoring": "neg_mean_absolute_error"}
    pipeline = make_pipeline(PolynomialFeatures(), Ridge())
    return Case(pipeline, grid, options, lags[:, :4].copy(), lags[:, 4].copy(), {})


CASES = text_with_groups, columns_by_dtype, time_series


def skewed(rows=150, classes=2, seed=0):
    shares = [0.8, 0.2] if classes == 2 else [0.15, 0.7, 0.15]
    return make_classification(
        rows, 6, n_informative=4, n_classes=classes, weights=shares, flip_y=0.1, random_state=seed
    )
