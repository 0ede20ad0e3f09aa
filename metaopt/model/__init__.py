"""Apply, save and load trained models."""

from metaopt.model.combined import CombinedModel, load_model
from metaopt.model.model import Model

__all__ = ["CombinedModel", "Model", "load_model"]
