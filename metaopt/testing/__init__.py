"""The contract that every strategy keeps, as pytest tests to inherit."""

from metaopt.testing.contract import StrategyContract

__all__ = ["StrategyContract"]
