"""Whose a module is, and what its source file says."""

import ast
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from pathlib import Path

from metaopt._utils.digests import digest
from metaopt._utils.shadowing import is_shadow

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
