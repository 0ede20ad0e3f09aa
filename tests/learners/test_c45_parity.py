"""C45 against Weka's J48."""

import re

import numpy as np
import pytest

from metaopt.learners import C45
from tests.learners.references import (
    UCI_TABLES,
    needs_weka,
    read_uci,
    weka_model,
    write_arff,
)

pytestmark = needs_weka

NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


def assert_grows_j48s_tree(folder, X, y, weights=None, options="", **parameters):
    train = write_arff(folder / "train.arff", X, y, weights)
    printed = weka_model("trees.J48", train, *options.split())
    expected = printed.split("------------------")[1].split("Number of Leaves")[0].strip()
    grown = C45(**parameters).fit(X, y, weights).to_text()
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
