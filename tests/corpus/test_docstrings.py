import doctest
from importlib import import_module

import pytest

MODULES = [
    "corpus.document",
    "corpus.files",
    "corpus.sample",
    "metrics.comparison",
    "metrics.lookup",
    "metrics.matching",
    "metrics.scoring",
    "metrics.significance",
]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_run(name):
    failed, attempted = doctest.testmod(import_module(f"metaopt.{name}"))
    assert attempted and not failed
