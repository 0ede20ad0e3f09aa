"""C45 against Weka's J48."""

import re

import numpy as np
import pandas as pd
import pytest

from metaopt.coreference import build_table
from metaopt.corpus import read_corpus
from metaopt.learners import C45
from tests.learners.references import (
    UCI_TABLES,
    as_frame,
    j48_tree,
    needs_weka,
    read_uci,
    weka_model,
    weka_predictions,
    write_arff,
)

pytestmark = [pytest.mark.slow, needs_weka]

SETTINGS = {
    "": {},
    "-U": {"prune": False},
    "-S": {"subtree_raising": False},
    "-B": {"binary_splits": True},
    "-C 0.05 -M 7": {"confidence": 0.05, "min_leaf_weight": 7},
    "-C 0.5 -M 1 -B": {"confidence": 0.5, "min_leaf_weight": 1, "binary_splits": True},
}
NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


def assert_grows_j48s_tree(folder, X, y, weights=None, options=""):
    train = write_arff(folder / "train.arff", X, y, weights)
    expected = j48_tree(weka_model("trees.J48", train, *options.split()))
    grown = C45(**SETTINGS[options]).fit(X, y, weights).to_text()
    assert NUMBER.sub("#", grown) == NUMBER.sub("#", expected)
    for line, expected_line in zip(grown.splitlines(), expected.splitlines(), strict=True):
        (test, coverage), (expected_test, expected_coverage) = map(numbers, (line, expected_line))
        assert test == pytest.approx(expected_test, abs=1e-6), line
        assert coverage == pytest.approx(expected_coverage, abs=0.0101), line  # two decimals


def numbers(line):
    test, _, coverage = line.partition("(")
    return [[float(number) for number in NUMBER.findall(part)] for part in (test, coverage)]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", UCI_TABLES)
def test_uci_trees(shared, tmp_path, name, weighted):
    X, y = read_uci(shared, name)
    weights = np.random.default_rng(0).uniform(0.1, 4, len(y)) if weighted else None
    assert_grows_j48s_tree(tmp_path, X, y, weights)


def mixed_table(seed, missing, rows=900):
    """Reals, small integers, and nominal columns of few and of very many values; three classes."""
    rng = np.random.default_rng(seed)
    real, whole = rng.normal(size=rows).round(3), rng.integers(0, 12, rows)
    colour, word = rng.integers(0, 4, rows), rng.integers(0, 300, rows)
    score = real + 0.2 * whole + (colour == 2) * rng.normal(1, 1, rows)
    y = np.digitize(score + rng.normal(0, 0.6, rows), [0.8, 2.0])
    X = pd.DataFrame(
        {
            "real": real,
            "whole": whole,
            "colour": pd.Categorical(colour, range(5)),
            "word": pd.Categorical(word, range(300)),
            "flag": pd.Categorical(rng.integers(0, 2, rows)),
            "noise": rng.integers(0, 500, rows),
        }
    )
    return X.mask(rng.random(X.shape) < missing), y, rng.uniform(0.2, 3, rows)


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize(("seed", "options"), list(enumerate(SETTINGS)))
def test_mixed_tables_under_each_setting(tmp_path, seed, options, missing):
    X, y, weights = mixed_table(seed, missing)
    assert_grows_j48s_tree(tmp_path, X, y, weights if seed % 2 else None, options)


@pytest.mark.parametrize("laplace", [False, True])
def test_probabilities_with_missing_and_unseen_values(tmp_path, laplace):
    X, y, weights = mixed_table(10, 0.1)
    test, test_y, _ = mixed_table(11, 0.2)
    test.loc[::7, "colour"] = 4
    files = write_arff(tmp_path / "a.arff", X, y, weights), tmp_path / "b.arff"
    write_arff(files[1], test, test_y)
    _, expected = weka_predictions("trees.J48", *files, *["-A"] * laplace)
    found = C45(laplace=laplace).fit(X, y, weights).predict_proba(test)
    np.testing.assert_allclose(found, expected, atol=0.00051)  # Weka prints three decimals


def test_pair_table(shared, tmp_path):
    documents = read_corpus(shared / "corpora" / "gum" / "train" / "GUM_news_a*")
    table = build_table(documents, mentions="gold")
    nominal, sizes = [f.nominal for f in table.features], table.codes.max(axis=0) + np.int64(1)
    train, test = np.random.default_rng(0).permutation(len(table.labels))[:24_000].reshape(2, -1)
    files = [
        write_arff(tmp_path / name, as_frame(table.codes[rows], nominal, sizes), table.labels[rows])
        for name, rows in (("train.arff", train), ("test.arff", test))
    ]
    _, expected = weka_predictions("trees.J48", *files)
    tree = C45(categorical_features=nominal).fit(table.codes[train], table.labels[train])
    assert expected[:, 1].max() > 0.5
    np.testing.assert_allclose(tree.predict_proba(table.codes[test]), expected, atol=0.00051)
