"""Jobs on other processes and machines, through Dask. Nothing here imports it until it is used."""

from metaopt.cluster.connection import connected, queued
from metaopt.cluster.executor import Workers

__all__ = ["Workers", "connected", "queued"]
