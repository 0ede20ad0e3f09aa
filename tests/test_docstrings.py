"""Every example in a docstring of `metaopt` or `strategies` runs, and prints what it shows."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): source
    for package in ("metaopt", "strategies")
    for file in sorted((ROOT / package).rglob("*.py"))
    if ">>> " in (source := file.read_text(encoding="utf-8"))
}


@pytest.mark.parametrize(
    "module",
    [
        pytest.param(module, marks=[pytest.mark.slow] if "optimize(" in source else [])
        for module, source in SOURCES.items()
    ],
)
def test_the_examples_of_a_module_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(import_module(module))
    assert not failed
    assert attempted == SOURCES[module].count(">>> "), "doctest did not find every example"
