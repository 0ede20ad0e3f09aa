"""Which code gave a trial its score: after a change to any of it, a journal is checked."""

from functools import cache
from importlib.metadata import version

from metaopt.digests import digest, package_digest


def metaopt_digest() -> str:
    parts = ("coreference", "corpus", "learners", "metrics", "space", "tasks", "search/trainer.py")
    return digest(*map(package_digest, (*parts, "../strategies")))  # for their steps of weights


@cache
def libraries_digest() -> str:
    return digest(*map(version, ("numpy", "scipy", "scikit-learn", "lightgbm")))
