"""The ARFF reader against Weka's."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from defusedxml import ElementTree

from metaopt import Candidate, OwnPairs, Problem, Table
from metaopt.tasks.sheets import read_sheet
from tests.learners.references import WEKA, j48_tree, needs_weka, weka_model

pytestmark = pytest.mark.filterwarnings("ignore:.*its rows have weights")

HEADER = r"""% it's a comment, {with} braces
@RELATION 'odd things' % and another
@attribute size INTEGER [0,9]
@attribute 'the colour'{NA 'dark, red',"it's" '?',,'50%' 'a\'b\\'} % {not a value}
  @Attribute share, real
@attribute class	{yes,no,}
@data % here
"""
COLOURS = ["NA", "'NA'", "'dark, red'", '"it\'s"', "'?'", "?", "'50%'", r"'a\'b\\'", r"'\116A'"]


def odd_rows(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        options = [["0", "7", "?"], COLOURS, ["-.5", "1E-2", "'3'", "2.5f", "NaN"], ["yes", "no"]]
        cells = [rng.choice(each) for each in options]
        if is_sparse := rng.random() < 0.4:
            cells = [f"{j} {cell}" for j, cell in enumerate(cells) if rng.random() < 0.6]
        row = "".join(cell + rng.choice([",", " ", "\t", " , ", ",,"]) for cell in cells)
        row = f"{{{row}}}" if is_sparse else row
        yield row + rng.choice(["", "{2}", ", { 0.25 }", "% it's, {3}", "\n", "\n % so"])


@needs_weka
@pytest.mark.slow
def test_rows_and_weights_are_those_that_weka_reads(tmp_path):
    (path := tmp_path / "odd.arff").write_text(HEADER + "\n".join(odd_rows(200)) + "\n")
    for command in (
        "weka.filters.unsupervised.instance.SparseToNonSparse -i odd.arff -o dense.arff",
        "weka.core.converters.XRFFSaver -i dense.arff -o dense.xrff",
    ):
        subprocess.run(["java", "-cp", WEKA, *command.split()], cwd=tmp_path, check=True)
    instances = list(ElementTree.parse(tmp_path / "dense.xrff").iter("instance"))
    theirs = pd.DataFrame(
        [[None if v.get("missing") == "yes" else v.text for v in row] for row in instances],
        dtype=object,
    )
    sheet = read_sheet(path)
    assert sheet.columns == ["size", "the colour", "share", "class"]
    assert sheet.weights.tolist() == [float(row.get("weight", 1)) for row in instances]
    for j in (0, 2):
        np.testing.assert_array_equal(sheet.numbers(sheet.columns[j])[0], theirs[j].astype(float))
    for j in (1, 3):
        codes, names = sheet.factorize(sheet.columns[j])
        assert [[*names, None][code] for code in codes] == theirs[j].tolist()


def weighted_file(path):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 12, 150)
    labels = np.where(rng.random(150) < x / 20, "yes", "no")
    weights = np.where(labels == "yes", rng.integers(1, 6, 150), 1)
    rows = [
        f"{each},{label},{{{weight}}}\n"
        for each, label, weight in zip(x, labels, weights, strict=True)
    ]
    header = "@relation r\n@attribute x numeric\n@attribute class {no,yes}\n@data\n"
    path.write_text(header + "".join(rows))
    return path, weights


@needs_weka
@pytest.mark.slow
def test_weights_give_the_tree_of_j48(tmp_path):
    path, _ = weighted_file(tmp_path / "weighted.arff")
    problem = Problem(Table(path), "c45")
    tree = (
        problem.trainer(0).model(problem.complete(Candidate({})), problem.task.training).describe()
    )
    expected = j48_tree(weka_model("trees.J48", path))
    assert "x <=" in expected and tree == expected


def test_weights_follow_their_rows_into_folds_and_samples(tmp_path):
    path, weights = weighted_file(tmp_path / "weighted.arff")
    problem = Problem(task := Table(path), "c45")
    train = task.training[::2]
    given, trainer = weights[task.rows(train, {}).ids], problem.trainer(0)
    assert trainer.weights(problem.complete(Candidate({})), train).tolist() == given.tolist()
    sampled = trainer.weights(problem.complete(Candidate({"sampling.scheme": "random"})), train)
    assert not sampled.all() and (sampled == given)[sampled > 0].all()
    (other := tmp_path / "other.arff").write_text(path.read_text().replace("{2}", "{3}"))
    assert Table(other).describe() != task.describe()
    assert read_sheet([path, other]).weights[:150].tolist() == weights.tolist()


def test_pairs_keep_their_weights(tmp_path):
    header = "@relation r\n@attribute a string\n@attribute b string\n@attribute x real\n@data\n"
    (path := tmp_path / "pairs.arff").write_text(header + "p,q,5,{5}\np,r,2,{2}\nq,r,1\n")
    task = OwnPairs(path, pd.DataFrame({"item": list("pqr"), "cluster": [1, 1, 2]}))
    rows = task.rows(task.training, {})
    assert rows.weights.tolist() == rows.features([0])[:, 0].tolist()


def test_a_declared_value_is_never_missing(tmp_path):
    header = "@relation r\n@attribute x {null,nan}\n@attribute class {EU,NA,'?'}\n@data\n"
    (path := tmp_path / "na.arff").write_text(header + "null,EU\nnan,NA\n?,'?'\nnull,EU\n")
    (test := tmp_path / "na.csv").write_text("x,class\nnull,EU\nnan,NA\n,?\nnull,EU\n")
    task = Table(path, dev=test)
    for units in (task.training, task.dev):
        rows = task.rows(units, {})
        assert [rows.target.names[each] for each in rows.labels] == ["EU", "NA", "?", "EU"]
        np.testing.assert_array_equal(rows.features([0])[:, 0], [0, 1, np.nan, 0])
