"""Small seeded tables with an answer that can be learned."""

import numpy as np

from metaopt.learners import Column

COLUMNS = (
    Column("colour", True, ["red", "green", "blue", "grey", "pink"]),
    Column("distance", False),
    Column("word", True),
    Column("flag", True, ["no", "yes"]),
    Column("noise", False),
)
NOMINAL = np.array([column.nominal for column in COLUMNS])


def byte_table(rows=600, seed=0, classes=2, noise=0.03):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, [5, 200, 40, 2, 256], (rows, 5)).astype(np.uint8)
    y = np.isin(X[:, 0], [1, 3]) & (X[:, 1] < 130)
    y ^= rng.random(rows) < noise
    return X, y if classes == 2 else np.where(y, 1, X[:, 3] * 2).astype(np.int64)


def float_table(rows=600, seed=0, classes=2):
    X, y = byte_table(rows, seed, classes)
    rng = np.random.default_rng(seed + 100)
    X = X.astype(float)
    X[:, 1] = (X[:, 1] - 50) / 7
    X[:, 4] = rng.normal(size=rows)
    X[:, :4][rng.random((rows, 4)) < 0.04] = np.nan
    return X, y


def number_table(rows=600, seed=0):
    X, _ = float_table(rows, seed)
    noise = np.random.default_rng(seed).normal(0, 0.3, rows)
    return X, 3 * np.isin(X[:, 0], [1, 3]) + np.nan_to_num(X[:, 1]) / 8 + X[:, 4] + noise
