import json
import math

import pytest

from metaopt._utils.registry import Registry
from metaopt.errors import Notice, UserError

PARTS = Registry("part", "metaopt.test_parts", {"floor": "math:floor"})


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(package, entry_point):
        (info := tmp_path / f"{package}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[{PARTS.entry_point_group}]\n{entry_point}\n")
        monkeypatch.syspath_prepend(tmp_path)

    return install


def test_a_name_is_built_in_or_installed_or_an_import_path(install):
    install("one", "parse = json:loads")
    assert PARTS.names() == ["floor", "parse"]
    loaded = [PARTS.load(name) for name in ("floor", "parse", "math:ceil", "math.ceil")]
    assert loaded == [math.floor, json.loads, math.ceil, math.ceil]
    with pytest.raises(UserError, match="Did you mean 'parse'"):
        PARTS.load("pars")


def test_two_packages_cannot_share_a_name(install):
    install("one", "parse = json:loads")
    install("two", "parse = ast:parse")
    with pytest.raises(UserError, match="ast:parse or json:loads"):
        PARTS.load("parse")


def test_a_package_cannot_replace_a_built_in_part(install):
    install("one", "floor = math:ceil")
    assert PARTS.load("floor") is math.floor
    with pytest.warns(Notice, match="Write math:ceil"):
        PARTS.names()


def test_a_broken_entry_point_names_its_module(install):
    install("one", "parse = gone_module:Part")
    with pytest.raises(UserError, match=r"called gone_module\.py"):
        PARTS.load("parse")
