"""For results that were recorded under certain versions of other software."""

import platform
from importlib.metadata import version


def are_same(names, recorded):
    """Whether Python and these libraries differ from the recorded ones by a patch at most."""
    installed = {n: platform.python_version() if n == "python" else version(n) for n in names}
    return all(installed[n].split(".")[:2] == recorded[n].split(".")[:2] for n in names)
