"""MemoryBased against Debian's timbl. The benchmark runs the same comparison on more rows."""

import itertools
import re
import subprocess

import numpy as np
import pandas as pd
import pytest

from metaopt.coreference import build_table
from metaopt.corpus import read_corpus
from metaopt.learners import MemoryBased
from tests.learners.references import UCI_TABLES, as_frame, needs_timbl, read_uci

pytestmark = [pytest.mark.slow, needs_timbl]

WEIGHTINGS = ["none", "gain_ratio", "information_gain", "chi_squared", "shared_variance"]
VOTINGS = {"majority": "Z", "inverse_distance": "ID", "inverse_linear": "IL", "exponential": "ED"}


def settings():
    """Every metric, weighting and voting together, with the other options taking turns."""
    grid = itertools.product(["overlap", "mvdm"], WEIGHTINGS, VOTINGS)
    for i, (metric, weighting, voting) in enumerate(grid):
        k = [1, 2, 3, 7, 15, 1, 35][i % 7]
        yield MemoryBased(k, metric, weighting, voting, [1.0, 4.0, 20.0][i % 3], [1, 2, 10][i % 3])


def write_table(path, X, y):
    X.assign(__class__=np.asarray(y, int)).to_csv(path, header=False, index=False, na_rep="?")
    return path


def timbl_command(model, X, train, test):
    """The categorical columns of the data frame `X` are nominal. Output goes to `test`.out."""
    numeric = [j for j, kind in enumerate(X.dtypes, 1) if not isinstance(kind, pd.CategoricalDtype)]
    metric = "M" if model.metric == "mvdm" else "O"
    metric += ":N" + ",".join(map(str, numeric)) if numeric else ""
    voting = VOTINGS[model.voting] + (f":{model.decay}" if model.voting == "exponential" else "")
    options = [f"-m{metric}", f"-w{WEIGHTINGS.index(model.weighting)}", f"-k{model.k}"]
    options += [f"-d{voting}", f"-L{model.mvdm_min_count}", "-FC4.5"]
    return ["timbl", "-f", train, "-t", test, "-o", test.with_suffix(".out"), *options]


def run_timbl(model, X, train, test, *options):
    """timbl's log, and its line for each test row."""
    test.with_suffix(".out").unlink(missing_ok=True)
    command = [*timbl_command(model, X, train, test), *options]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return log, test.with_suffix(".out").read_text().splitlines()


def class_in(line):
    return int(line.split()[0].rsplit(",", 1)[1])


def agreement(model, X, y, queries, folder, alone):
    """Whether the model predicts as timbl does, for each query that was compared.

    After its first tie, timbl 6.5 lets inverse-linear votes count alike. For that voting, only
    the first `alone` queries are compared, each in a process of its own.
    """
    train = write_table(folder / "train.csv", X, y)
    batches = [queries]
    if model.voting == "inverse_linear" and model.k > 1:
        queries = queries[:alone]
        batches = [queries[i : i + 1] for i in range(len(queries))]
    lines = []
    for batch in batches:
        test = write_table(folder / "test.csv", batch, np.zeros(len(batch)))
        lines += run_timbl(model, X, train, test)[1]
    return model.fit(X, y).predict(queries) == np.array([class_in(line) for line in lines])


def uci_split(shared, name):
    """Training rows, labels and queries. timbl takes a numeric column with gaps for nominal."""
    X, y = read_uci(shared, name)
    X = X.astype(dict.fromkeys(X.columns[X.isna().any()], "category"))
    train, test = np.split(np.random.default_rng(0).permutation(len(y)), [len(y) * 2 // 3])
    return X.iloc[train], y[train], X.iloc[test]


def pair_split(table, training_rows, queries):
    """Samples from the two halves of a pair table."""
    rng, half = np.random.default_rng(0), len(table.labels) // 2
    train = np.sort(rng.choice(half, training_rows, replace=False))
    rows = np.append(train, half + rng.choice(half, queries, replace=False))
    X = as_frame(table.codes[rows], [feature.nominal for feature in table.features])
    return X[:training_rows], table.labels[train].astype(int), X[training_rows:]


@pytest.mark.parametrize("name", UCI_TABLES)
def test_predicts_as_timbl_on_the_uci_tables(shared, tmp_path, name):
    split = uci_split(shared, name)
    share = list(settings())[UCI_TABLES.index(name) % 3 :: 3]
    same = np.concatenate([agreement(model, *split, tmp_path, alone=3) for model in share])
    assert same.mean() >= 0.999


def test_predicts_as_timbl_on_pairs(shared, tmp_path):
    paths = sorted((shared / "corpora/ontogum/train").glob("GUM_news_*"))[:3]
    table = build_table([document for path in paths for document in read_corpus(path)])
    split = pair_split(table, 800, 100)
    share = list(settings())[::3]
    same = np.concatenate([agreement(model, *split, tmp_path, alone=2) for model in share])
    assert same.mean() >= 0.999


@pytest.mark.parametrize("weighting", WEIGHTINGS[1:])
def test_weighs_features_as_timbl(shared, tmp_path, weighting):
    X, y, _ = uci_split(shared, "cmc")  # its ages fill more than twenty bins
    model = MemoryBased(weighting=weighting).fit(X, y)
    train = write_table(tmp_path / "train.csv", X, y)
    log, _ = run_timbl(model, X, train, write_table(tmp_path / "test.csv", X[:1], y[:1]))
    weights = [float(weight) for weight in re.findall(r"(?m)^Feature \d+\s*: (\S+)", log)]
    assert model.feature_weights_ == pytest.approx(weights, rel=1e-10)


@pytest.mark.parametrize("voting", ["majority", "inverse_distance", "exponential"])
def test_probabilities_are_timbls_votes(shared, tmp_path, voting):
    X, y, queries = uci_split(shared, "cmc")
    model = MemoryBased(3, "mvdm", voting=voting, decay=30.0, mvdm_min_count=50).fit(X, y)
    train = write_table(tmp_path / "train.csv", X, y)
    test = write_table(tmp_path / "test.csv", queries, np.zeros(len(queries)))
    expected = np.zeros((len(queries), 3))
    for row, line in enumerate(run_timbl(model, X, train, test, "+vdb", "-G0")[1]):
        for label, share in re.findall(r"(\d) ([\d.e-]+)", line[line.index("{") :]):
            expected[row, int(label)] = float(share)
    assert model.predict_proba(queries) == pytest.approx(expected, abs=1e-5)
