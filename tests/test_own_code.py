import subprocess
import sys
from types import ModuleType

import pytest

from metaopt.own_code import code_digest

SOURCE = """
import argparse, logging
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import make_scorer
from metaopt import Metric, get_metric

ARGS = argparse.Namespace(beta=1, budget=10)
WEIGHTS = {"a": 1}
TABLE = np.arange(2000) == 1000
WORDS = {"he", "she", "it"}
argmax = 1
CALLS, SEEN, LOG = [], {}, logging.getLogger("mine")

def size(x):
    return x * 2

def value(x):
    CALLS.append(x)
    SEEN[x] = LOG.isEnabledFor(0)
    return size(x) + ARGS.beta + WEIGHTS["a"] + TABLE.argmax() + len(WORDS)

class Mine(Metric):
    LIMITS = [1, 2]
    def __init__(self, scale):
        self._scale, self._calls = scale, 0
    def counts(self, comparison): ...
    def score(self, totals):
        self._calls += 1
        return self._scale * value(self.LIMITS[0])

class Learner(BaseEstimator):
    def fit(self, X, y):
        self.value_ = value(1)

subclass, learner = Mine(3), Learner()
function = get_metric(lambda key, response: value(1))
mean = get_metric({"muc": 1, Mine(3): 1})
scorer = get_metric(make_scorer(lambda truth, predicted: value(1)))
"""
PARTS = ("subclass", "learner", "function", "mean", "scorer")


def module(source=SOURCE):
    """With no file, as in a notebook: only the values tell an edit."""
    exec(source, scope := {"__name__": "mine"})
    return scope


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x * 2", "x * 3"),
        ("beta=1", "beta=2"),
        ('"a": 1', '"a": 2'),
        ("== 1000", "== 1001"),
        ('"it"', '"they"'),
    ],
)
def test_an_edit_to_what_a_part_reaches_is_noticed(part, old, new):
    assert code_digest(module()[part]) != code_digest(module(SOURCE.replace(old, new))[part])


@pytest.mark.parametrize("part", ["subclass", "mean"])
@pytest.mark.parametrize(("old", "new"), [("Mine(3)", "Mine(4)"), ("[1, 2]", "[2, 2]")])
def test_private_and_class_attributes_are_settings(part, old, new):
    assert code_digest(module()[part]) != code_digest(module(SOURCE.replace(old, new))[part])


def test_logs_caches_and_other_lines_change_nothing():
    used = module(SOURCE.replace("argmax = 1", "\n\nargmax = 2"))
    used["subclass"].score(None)
    assert [code_digest(used[part]) for part in PARTS] == [code_digest(module()[p]) for p in PARTS]


def test_it_is_the_same_in_another_process():
    script = (
        f"from metaopt.own_code import code_digest\nexec({SOURCE!r}, m := {{'__name__': 'mine'}})\n"
        f"print(code_digest([m[part] for part in {PARTS}]))"
    )
    theirs = subprocess.check_output([sys.executable, "-c", script], text=True).strip()
    scope = module()
    assert theirs == code_digest([scope[part] for part in PARTS])


def test_it_follows_the_attributes_of_another_module_of_the_user():
    def of(size):
        other = ModuleType("other")
        exec(f"def size(): return {size}", vars(other))
        exec("def f(): return other.size()", scope := {"__name__": "mine", "other": other})
        return code_digest(scope["f"])

    assert of(1) == of(1) != of(2)
