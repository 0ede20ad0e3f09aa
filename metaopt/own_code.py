"""A digest of a user's code and settings, so that an edit never reuses the trials from before it.

It follows what the code names, not whole files, or a script that raised its own budget would
start afresh.
"""

import ast
import dataclasses
import dis
import re
import sys
import sysconfig
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cache, cached_property, partial
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from metaopt._utils.digests import digest
from metaopt._utils.shadowing import is_shadow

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


_STORES = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR", "STORE_SUBSCR", "DELETE_SUBSCR")
_MUTATORS = ("append", "extend", "insert", "add", "update", "setdefault", "pop", "clear")
_CONSTRUCTORS = ("__init__", "__post_init__")


def state_of(kind: type) -> set[str]:
    """The attributes that its methods change once it is made."""
    members = [member for each in kind.__mro__ for member in vars(each).values()]
    functions = [each.fget if isinstance(each, property) else each for each in members]
    codes = [each.__code__ for each in functions if isinstance(each, FunctionType)]
    return set().union(*(changed_by(code) for code in codes if code.co_name not in _CONSTRUCTORS))


@cache
def changed_by(code: CodeType) -> frozenset[str]:
    """The names that lead to what it changes: of `self.log[key] = 1`, `self` and `log`."""
    steps = [
        (step, (place.lineno, place.col_offset))
        for each in nested(code)
        for step in dis.get_instructions(each)
        if (place := step.positions) and place.col_offset is not None
    ]
    starts = {start for step, start in steps if step.opname in _STORES or step.argval in _MUTATORS}
    return frozenset(s.argval for s, start in steps if start in starts and type(s.argval) is str)


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


PROJECT = ("metaopt", "strategies")


def is_own(module_name: str) -> bool:
    """Whether a module is the user's own: neither installed, nor Python's, nor this project's."""
    if is_given(module_name):
        return False
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if not isinstance(file, str):
        return module_name == "__main__" or module_name not in sys.modules
    is_installed = "site-packages" in file or "dist-packages" in file
    return file.endswith(".py") and not (is_installed or file.startswith(_standard_library()))


def is_given(module_name: str) -> bool:
    package = module_name.partition(".")[0]
    return (package in PROJECT and not is_shadow(package)) or package in sys.stdlib_module_names


@cache
def installed_source(module_name: str) -> str | None:
    file = getattr(sys.modules.get(module_name), "__file__", None) or ""
    if file.endswith(".py") and not is_given(module_name):
        with suppress(OSError):
            return digest(Path(file).read_bytes())
    return None


@cache
def assignments(file: str | None) -> dict[str, str]:
    """The top-level assignments of a source file, by the name assigned."""
    try:
        statements = ast.parse(Path(file or "").read_bytes()).body
    except (OSError, SyntaxError, ValueError):
        return {}
    return {
        node.id: ast.unparse(statement)
        for statement in statements
        if isinstance(statement, ast.Assign | ast.AnnAssign)
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }


@cache
def _standard_library() -> str:
    return sysconfig.get_path("stdlib")
