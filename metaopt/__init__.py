"""Train a learner for the metric it will be judged by."""

__version__ = "0.1.0"
