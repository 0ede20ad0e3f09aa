"""An estimator's settings as text, by which stored trials are known to be its own."""

import functools
import inspect
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from metaopt.learners.parameters import parameters_of
from metaopt.own_code import code_digest


def spelled_out(value: Any) -> str:
    """A repr with nothing abridged, which is the same in every process."""
    if isinstance(value, type):
        return f"{value.__module__}.{value.__qualname__}"
    if isinstance(value, np.ndarray | np.generic):
        return spelled_out(value.tolist())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(spelled_out, value))}]"
    if isinstance(value, set | frozenset):
        return f"{{{', '.join(sorted(map(spelled_out, value)))}}}"
    if isinstance(value, Mapping):
        return f"{{{', '.join(sorted(f'{k!r}: {spelled_out(v)}' for k, v in value.items()))}}}"
    if isinstance(value, functools.partial):
        return f"partial{spelled_out([value.func, value.args, value.keywords])}"
    if isinstance(value, np.random.RandomState):
        return f"RandomState({code_digest(value.get_state())[:12]})"
    if inspect.isfunction(value):  # two lambdas share a name, so their code tells them apart
        return f"{value.__module__}.{value.__qualname__}#{code_digest(value)[:12]}"
    if hasattr(value, "fit") or (_ADDRESS.search(repr(value)) and hasattr(value, "__dict__")):
        settings = sorted(parameters_of(value).items())
        listing = ", ".join(f"{name}={spelled_out(setting)}" for name, setting in settings)
        return f"{spelled_out(type(value))}({listing})"
    return _ADDRESS.sub("", repr(value))


_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
