"""`metaopt resolve` with the model of a table or of own pairs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

from metaopt import OwnPairs, Problem, Table, UserError
from metaopt.cli.resolve import resolve
from metaopt.tasks.sheets import read_sheet
from tests.searching import quietly

MODEL = Path("model.metaopt")


@pytest.fixture
def table_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = load_iris(as_frame=True).frame
    frame.to_csv("rows.csv", index=False, sep=";")
    frame.drop(columns="target").to_csv("new.csv", index=False)
    (model := quietly(Problem(Table(frame), "c45"), "default").model).save(MODEL)
    return model


@pytest.mark.parametrize("name", ["out.csv", "OUT.TSV", "out.csv.gz", "out.arff", "out.parquet"])
def test_a_table_gets_its_classes_and_probabilities(table_model, name):
    resolve(MODEL, "new.csv", Path(name), probabilities=True)
    sheet = read_sheet(name)
    assert np.array_equal(sheet.numbers("target")[0], table_model.predict("new.csv"))
    assert np.allclose(
        sheet.numbers("probability_2")[0], table_model.predict_proba("new.csv")[:, 2]
    )


def test_a_table_is_scored_and_never_overwritten(table_model, capsys):
    resolve(MODEL, "rows.csv", Path("out.csv"), key="rows.csv")
    accuracy = np.mean(pd.read_csv("out.csv", sep=";").target == load_iris().target)
    assert f"Accuracy {100 * accuracy:.2f}" in capsys.readouterr().out
    for out, key, message in [
        ("new.csv", None, "would be lost"),
        ("out.html", None, "writes a table"),
        ("out.csv", "rows.csv", "its own classes"),
    ]:
        with pytest.raises(UserError, match=message):
            resolve(MODEL, "new.csv", Path(out), key=key)


@pytest.mark.filterwarnings("ignore::metaopt.Notice")
def test_pairs_get_their_clusters_or_their_probabilities(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    left, right = rng.permutation(np.transpose(np.triu_indices(18, 1))).T
    matches = left // 3 == right // 3
    pairs = pd.DataFrame({"a": left, "b": right, "alike": matches + rng.normal(0, 0.3, len(left))})
    pairs.to_csv("pairs.csv", index=False)
    pd.DataFrame({"item": range(18), "cluster": np.arange(18) // 3}).to_csv("key.csv", index=False)
    problem = Problem(OwnPairs("pairs.csv", "key.csv"), LogisticRegression())
    quietly(problem, "default").model.save(MODEL)

    resolve(MODEL, "pairs.csv", Path("clusters.csv"), trust=True, key="key.csv")
    assert "CoNLL F1" in capsys.readouterr().out
    resolve(MODEL, "pairs.csv", Path("links.csv"), trust=True, probabilities=True)
    links, cluster = pd.read_csv("links.csv"), pd.read_csv("clusters.csv", index_col="item").cluster
    own = LogisticRegression().fit(pairs[["alike"]], matches).predict_proba(pairs[["alike"]])
    assert links[["a", "b"]].equals(pairs[["a", "b"]])
    assert np.allclose(links.probability, own[:, 1], atol=1e-4)
    assert links.linked.any() and links.linked.equals(links.probability > 0.5)
    assert np.array_equal(links.same_cluster, cluster[left].values == cluster[right].values)
