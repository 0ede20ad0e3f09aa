"""Which code gave a trial its score: a change to any of it makes another search."""

import ast
import dis
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from metaopt.digests import digest, package_digest

_PLAIN = (int, float, complex, str, bytes, type(None), Path)


def metaopt_digest() -> str:
    parts = ("coreference", "corpus", "learners", "metrics", "space", "tasks", "search/trainer.py")
    return digest(*map(package_digest, parts))


@cache
def libraries_digest() -> str:
    return digest(*map(version, ("numpy", "scipy", "scikit-learn", "lightgbm")))


def is_own(module_name: str) -> bool:
    """Whether a module is the user's own: neither installed, nor Python's, nor this project's."""
    package = module_name.partition(".")[0]
    if package in ("metaopt", "strategies") or package in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if not isinstance(file, str):
        return module_name == "__main__"
    is_installed = "site-packages" in file or "dist-packages" in file
    return file.endswith(".py") and not (is_installed or file.startswith(_standard_library()))


def own_code_digest(*things: object) -> str:
    """Of the user's functions, classes and constants that these objects reach by name.

    Not of whole files, or a script that raised its own budget would start afresh.
    """
    seen: dict[int, object] = {}
    return digest(*(fact for thing in things for fact in _facts(thing, seen)))


def _facts(thing: Any, seen: dict[int, object]) -> Iterator[object]:
    if isinstance(thing, _PLAIN) or id(thing) in seen:
        return
    seen[id(thing)] = thing
    parts: list[Any] = []
    if isinstance(thing, FunctionType):
        if is_own(thing.__module__ or ""):
            yield from _function_facts(thing, seen)
        parts = [getattr(thing, "__wrapped__", None)]
    elif isinstance(thing, type):
        for own in (each for each in thing.__mro__ if is_own(each.__module__)):
            members = {k: v for k, v in vars(own).items() if k != "__firstlineno__"}
            yield [(k, v) for k, v in members.items() if k[0] != "_" and _is_constant(v)]
            parts += [v for v in members.values() if callable(v) or hasattr(v, "__get__")]
    elif isinstance(thing, partial):
        parts = [thing.func, *thing.args, *thing.keywords.values()]
    elif isinstance(thing, property):
        parts = [thing.fget]
    elif isinstance(thing, list | tuple | dict):
        parts = list(thing.values() if isinstance(thing, dict) else thing)
    elif inspect.ismethod(thing):
        parts = [thing.__func__, thing.__self__]
    elif not isinstance(thing, ModuleType):
        fields = getattr(thing, "__dict__", {})
        parts = [type(thing), getattr(thing, "__wrapped__", None)]
        parts += [value for name, value in fields.items() if name[0] != "_" and name[-1] != "_"]
    for part in parts:
        yield from _facts(part, seen)


def _function_facts(function: FunctionType, seen: dict[int, object]) -> Iterator[object]:
    codes = list(_nested(function.__code__))
    yield [(code.co_code, code.co_names, _constants(code)) for code in codes]
    steps = [step for code in codes for step in dis.get_instructions(code)]
    changing = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    names = sorted({name for code in codes for name in code.co_names} - changing)

    values = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # an empty cell
            values += [] if name in changing else [cell.cell_contents]
    scopes = [function.__globals__]
    for scope in scopes:  # grows by the user's modules that the function names
        for name in (name for name in names if name in scope):
            value = scope[name]
            if not isinstance(value, ModuleType):
                values.append(value)
                # A list may be a setting or a log: how it is written tells only the first.
                yield _assignments(scope.get("__file__")).get(name)
            elif is_own(value.__name__) and all(vars(value) is not each for each in scopes):
                scopes.append(vars(value))
    for value in values:
        yield from [value] if _is_constant(value) else _facts(value, seen)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _constants(code: CodeType) -> list[object]:
    plain = (each for each in code.co_consts if not isinstance(each, CodeType))
    return [sorted(map(repr, each)) if isinstance(each, frozenset) else each for each in plain]


def _is_constant(value: object) -> bool:
    return all(map(_is_constant, value)) if isinstance(value, tuple) else isinstance(value, _PLAIN)


@cache
def _assignments(file: str | None) -> dict[str, str]:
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
