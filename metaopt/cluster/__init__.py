"""Run jobs on other machines through Dask, which is imported only when it is used."""

from metaopt.cluster.connection import connected, queued
from metaopt.cluster.executor import Workers

__all__ = ["Workers", "connected", "queued"]
