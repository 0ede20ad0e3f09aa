"""The contract that every strategy keeps, as pytest tests to inherit."""

import pytest

pytest.register_assert_rewrite("metaopt.testing.contract")  # so that a failure shows its values

from metaopt.testing.contract import StrategyContract  # noqa: E402

__all__ = ["StrategyContract"]
