"""A digest of a user's code and settings, so that an edit never reuses the trials from before it.

It follows what the code names, not whole files, or a script that raised its own budget would
start afresh.
"""

import dataclasses
import dis
import re
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from metaopt._utils.digests import digest
from metaopt.own_code.changes import changed_by, nested, state_of
from metaopt.own_code.modules import PROJECT, assignments, installed_source, is_given, is_own

_PLAIN = (Number, str, bytes, type(None), Path, Enum, range, re.Pattern, np.generic)
_GLOBALS, _ATTRIBUTES = ("LOAD_GLOBAL", "LOAD_NAME"), ("LOAD_ATTR", "LOAD_METHOD")


def code_digest(*things: object) -> str:
    """Of these objects, and of the user's functions, classes and values that they reach."""
    return _Reader().read(things)


class _Reader:
    def __init__(self) -> None:
        self._read: dict[int, tuple[object, str]] = {}  # holds each thing, to keep its id unique

    def read(self, thing: Any) -> str:
        if isinstance(thing, _PLAIN):
            return repr(thing)
        if isinstance(thing, np.ndarray):
            return digest(thing) if thing.dtype.kind in "biufc" else self.read(thing.tolist())
        if id(thing) not in self._read:
            self._read[id(thing)] = thing, "itself"
            self._read[id(thing)] = thing, digest([*map(self.read, self._parts(thing))])
        return self._read[id(thing)][1]

    def _parts(self, thing: Any) -> list[Any]:
        match thing:
            case list() | tuple():
                return list(thing)
            case set() | frozenset():
                return sorted(map(self.read, list(thing)))
            case dict():
                return sorted(map(self.read, list(thing.items())))
            case CodeType():
                return [thing.co_code, thing.co_names, thing.co_consts]
            case FunctionType():
                return [thing.__qualname__, vars(thing).get("__wrapped__"), *_of_function(thing)]
            case type():
                return [part for each in thing.__mro__ for part in _of_class(each)]
            case MethodType():
                return [thing.__func__, thing.__self__]
            case partial():
                return [thing.func, thing.args, thing.keywords]
            case property():
                return [thing.fget]
            case cached_property():
                return [thing.func]
            case ModuleType():
                return [thing.__name__]
        if wrapped := getattr(thing, "__wrapped__", None):
            return [wrapped]
        return [type(thing), getattr(thing, "__name__", None), _settings(thing)]


def _of_function(function: FunctionType) -> Iterator[object]:
    module = function.__globals__.get("__name__", "")
    if is_given(module):
        return
    code, changed = function.__code__, changed_by(function.__code__)
    yield from (code, function.__defaults__, function.__kwdefaults__)
    named: list[tuple[str, Any]] = []
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # an empty cell
            named.append((name, cell.cell_contents))
    scopes = [function.__globals__] if is_own(module) else []
    yield None if scopes else installed_source(module)
    steps = [step for each in nested(code) for step in dis.get_instructions(each)]
    for scope in scopes:  # grows by the user's modules that the function names
        # `mention.start` does not name a script's own `start`.
        loads = _GLOBALS if scope is function.__globals__ else _ATTRIBUTES
        for name in sorted({step.argval for step in steps if step.opname in loads} & scope.keys()):
            named.append((name, value := scope[name]))
            # For a value that cannot be read, or that the function changes.
            yield assignments(scope.get("__file__")).get(name)
            is_own_module = isinstance(value, ModuleType) and is_own(value.__name__)
            if is_own_module and all(vars(value) is not each for each in scopes):
                scopes.append(vars(value))
    for name, value in named:
        yield value if name not in changed or callable(value) else None


def _of_class(kind: type) -> Iterator[object]:
    yield kind.__module__, kind.__qualname__
    if not is_own(kind.__module__):
        yield installed_source(kind.__module__)
        return
    state = state_of(kind)
    for name, member in vars(kind).items():
        if callable(member) or not (name.startswith("__") or name in state):
            yield name, member


def _settings(thing: Any) -> dict[str, Any]:
    """None of a library's other objects, such as a logger or a lock, which differ by process."""
    kind, fields = type(thing), dict(getattr(thing, "__dict__", {}))
    if dataclasses.is_dataclass(kind):
        fields |= {each.name: getattr(thing, each.name, None) for each in dataclasses.fields(kind)}
    fields = {k: v for k, v in fields.items() if type(getattr(kind, k, 0)) is not cached_property}
    if is_own(kind.__module__) or callable(thing):
        state = state_of(kind)
        return {k: v for k, v in fields.items() if k[0] != "_" or k not in state}
    is_record = isinstance(thing, Namespace | SimpleNamespace) or dataclasses.is_dataclass(kind)
    if is_record or hasattr(kind, "get_params") or kind.__module__.partition(".")[0] in PROJECT:
        return {k: v for k, v in fields.items() if k[0] != "_"}
    return {}
