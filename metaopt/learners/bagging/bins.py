"""Pickled forests of the first format name this module."""

from metaopt.learners.bins import Binning as Binning
