"""C4.5. `classifier` is the front; `growth` is the walk that the other modules serve."""

from metaopt.learners.c45.classifier import C45

__all__ = ["C45"]
