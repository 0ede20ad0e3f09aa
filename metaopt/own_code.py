"""Hash a user's code and settings, so that trials from before an edit are not reused.

The hash covers the functions, classes and values that the code refers to, not whole files.
Otherwise, raising the budget in a script would restart its search. Variables that the code
modifies as it runs, such as logs and caches, are found in its bytecode and left out.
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
_STORES = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR", "STORE_SUBSCR", "DELETE_SUBSCR")
_MUTATORS = ("append", "extend", "insert", "add", "update", "setdefault", "pop", "clear")
_CONSTRUCTORS = ("__init__", "__post_init__")
_PROJECT = ("metaopt", "strategies")


def code_digest(*objects: object) -> str:
    """Hash the objects, and the user's functions, classes and values that they refer to."""
    return _Hasher().hash(objects)


def is_own(module_name: str) -> bool:
    """Whether a module is the user's: not installed, and not part of Python or of metaopt."""
    if _is_project_or_stdlib(module_name):
        return False
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if not isinstance(file, str):
        return module_name == "__main__" or module_name not in sys.modules
    is_installed = "site-packages" in file or "dist-packages" in file
    return file.endswith(".py") and not (is_installed or file.startswith(_standard_library()))


class _Hasher:
    def __init__(self) -> None:
        self._seen: dict[int, tuple[object, str]] = {}  # keeps objects alive, so ids stay unique

    def hash(self, value: Any) -> str:
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, np.ndarray):
            return digest(value) if value.dtype.kind in "biufc" else self.hash(value.tolist())
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"
            self._seen[id(value)] = value, digest([*map(self.hash, self._parts(value))])
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        match value:
            case list() | tuple():
                return list(value)
            case set() | frozenset():
                return sorted(map(self.hash, list(value)))
            case dict():
                return sorted(map(self.hash, list(value.items())))
            case CodeType():
                return [value.co_code, value.co_names, value.co_consts]
            case FunctionType():
                return [value.__qualname__, vars(value).get("__wrapped__"), *_function_parts(value)]
            case type():
                return [part for each in value.__mro__ for part in _class_parts(each)]
            case MethodType():
                return [value.__func__, value.__self__]
            case partial():
                return [value.func, value.args, value.keywords]
            case property():
                return [value.fget]
            case cached_property():
                return [value.func]
            case ModuleType():
                return [value.__name__]
        if wrapped := getattr(value, "__wrapped__", None):
            return [wrapped]
        return [type(value), getattr(value, "__name__", None), _settings(value)]


def _function_parts(function: FunctionType) -> Iterator[object]:
    module = function.__globals__.get("__name__", "")
    if _is_project_or_stdlib(module):
        return
    code, changed = function.__code__, _mutated_names(function.__code__)
    yield from (code, function.__defaults__, function.__kwdefaults__)
    named: list[tuple[str, Any]] = []
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # an empty cell
            named.append((name, cell.cell_contents))
    scopes = [function.__globals__] if is_own(module) else []
    yield None if scopes else _source_digest(module)
    instructions = [op for each in _code_objects(code) for op in dis.get_instructions(each)]
    for scope in scopes:  # the user's modules are appended as they are found
        # `mention.start` does not refer to a global called `start`.
        loads = _GLOBALS if scope is function.__globals__ else _ATTRIBUTES
        for name in sorted({op.argval for op in instructions if op.opname in loads} & scope.keys()):
            named.append((name, value := scope[name]))
            # The source covers values that cannot be hashed, or that the function modifies.
            yield _top_level_assignments(scope.get("__file__")).get(name)
            is_own_module = isinstance(value, ModuleType) and is_own(value.__name__)
            if is_own_module and all(vars(value) is not each for each in scopes):
                scopes.append(vars(value))
    for name, value in named:
        yield value if name not in changed or callable(value) else None


def _class_parts(cls: type) -> Iterator[object]:
    yield cls.__module__, cls.__qualname__
    if not is_own(cls.__module__):
        yield _source_digest(cls.__module__)
        return
    state = _mutated_attributes(cls)
    for name, member in vars(cls).items():
        if callable(member) or not (name.startswith("__") or name in state):
            yield name, member


def _settings(value: Any) -> dict[str, Any]:
    """Return the attributes to hash. Objects such as loggers and locks vary, so they have none."""
    cls, fields = type(value), dict(getattr(value, "__dict__", {}))
    if dataclasses.is_dataclass(cls):
        fields |= {each.name: getattr(value, each.name, None) for each in dataclasses.fields(cls)}
    fields = {k: v for k, v in fields.items() if type(getattr(cls, k, 0)) is not cached_property}
    if is_own(cls.__module__) or callable(value):
        state = _mutated_attributes(cls)
        return {k: v for k, v in fields.items() if k[0] != "_" or k not in state}
    is_record = isinstance(value, Namespace | SimpleNamespace) or dataclasses.is_dataclass(cls)
    if is_record or hasattr(cls, "get_params") or cls.__module__.partition(".")[0] in _PROJECT:
        return {k: v for k, v in fields.items() if k[0] != "_"}
    return {}


def _mutated_attributes(cls: type) -> set[str]:
    """Return the attributes that methods other than the constructors modify."""
    members = [member for each in cls.__mro__ for member in vars(each).values()]
    functions = [each.fget if isinstance(each, property) else each for each in members]
    codes = [each.__code__ for each in functions if isinstance(each, FunctionType)]
    return set().union(
        *(_mutated_names(code) for code in codes if code.co_name not in _CONSTRUCTORS)
    )


@cache
def _mutated_names(code: CodeType) -> frozenset[str]:
    """Return the names in modified expressions: `self` and `log` for `self.log[key] = 1`."""
    instructions = [
        (op, (position.lineno, position.col_offset))
        for each in _code_objects(code)
        for op in dis.get_instructions(each)
        if (position := op.positions) and position.col_offset is not None
    ]
    starts = {start for op, start in instructions if op.opname in _STORES or op.argval in _MUTATORS}
    return frozenset(
        s.argval for s, start in instructions if start in starts and type(s.argval) is str
    )


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)


def _is_project_or_stdlib(module_name: str) -> bool:
    package = module_name.partition(".")[0]
    return (package in _PROJECT and not is_shadow(package)) or package in sys.stdlib_module_names


@cache
def _source_digest(module_name: str) -> str | None:
    file = getattr(sys.modules.get(module_name), "__file__", None) or ""
    if file.endswith(".py") and not _is_project_or_stdlib(module_name):
        with suppress(OSError):
            return digest(Path(file).read_bytes())
    return None


@cache
def _top_level_assignments(file: str | None) -> dict[str, str]:
    """Return the source text of each top-level assignment in a file, by variable name."""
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
