"""The examples in the learners' docstrings run."""

import doctest
import importlib

import pytest

MODULES = ["named", "learner", "c45.classifier", "ripper.estimator", "memory.classifier"]


@pytest.mark.parametrize("module", MODULES)
def test_the_docstring_examples(module):
    result = doctest.testmod(importlib.import_module(f"metaopt.learners.{module}"))
    assert result.attempted and not result.failed
