"""Experiment files: their schema, and running every search that one describes."""

from metaopt.experiment.loading import Experiment, load_experiment
from metaopt.experiment.runner import run_experiment

__all__ = ["Experiment", "load_experiment", "run_experiment"]
