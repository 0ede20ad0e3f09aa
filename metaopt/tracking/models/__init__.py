"""Write a search's model in MLflow's format, with all that is needed to deploy it."""

from metaopt.tracking.models.writing import holds_rows, write_model

__all__ = ["holds_rows", "write_model"]
