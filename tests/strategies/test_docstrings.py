import doctest
from importlib import import_module

import pytest


@pytest.mark.parametrize(
    "module", ["chain", "genetic", "mmst", "mmst_links", "optuna_search", "threshold"]
)
def test_the_example_in_the_docstring_runs(module):
    failed, attempted = doctest.testmod(import_module(f"strategies.{module}"))
    assert attempted and not failed
