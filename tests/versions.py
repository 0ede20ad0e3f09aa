"""For results that were recorded under certain versions of other software."""

import platform
from importlib.metadata import version

import pytest


def skip_unless_same(names, recorded):
    """Skip where Python or a library differs from the recorded one by more than a patch release."""
    for name in names:
        installed = platform.python_version() if name == "python" else version(name)
        if installed.split(".")[:2] != recorded[name].split(".")[:2]:
            pytest.skip(f"recorded with {name} {recorded[name]}, and this is {installed}")
