"""Apply and store trained models."""

from metaopt.model.model import Model

__all__ = ["Model"]
