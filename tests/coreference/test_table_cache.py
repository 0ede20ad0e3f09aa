import os
import shutil
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

import metaopt
from metaopt._utils import digests
from metaopt.coreference import BUILT_IN_FEATURES, build_table, table_cache


@pytest.fixture
def table(sample, monkeypatch):
    monkeypatch.setattr(table_cache, "MIN_PAIRS", 0)

    def make(documents=sample[0][:2], mentions="gold", language=None, window=1000, extra=()):
        return table_cache.cached_table(documents, mentions, language, window, extra)

    return make


def entries():
    return list(Path(os.environ["METAOPT_CACHE"]).glob("tables-1/*"))


def is_mapped(table):
    return isinstance(table.codes.base, np.memmap)


def assert_equal(one, other):
    for field in fields(one):
        a, b = getattr(one, field.name), getattr(other, field.name)
        if isinstance(a, np.ndarray):
            np.testing.assert_array_equal(a, b, strict=True)
        else:
            assert repr(a) == repr(b)


@pytest.mark.parametrize("mentions", ["gold", "predicted"])
def test_a_cached_table_is_mapped_and_equals_a_built_one(table, sample, mentions):
    assert not is_mapped(table(mentions=mentions))
    cached = table(mentions=mentions)
    assert is_mapped(cached)
    assert_equal(cached, build_table(sample[0][:2], mentions))


def test_documents_settings_and_word_lists_are_in_the_key(table, sample, tmp_path, monkeypatch):
    first, second = sample[0][:2]
    table()
    assert is_mapped(table([replace(first, source=None), second]))
    untagged = replace(first, syntax=replace(first.syntax, lemmas=None))
    for other in (untagged, first.with_chains(first.chains[1:])):
        assert not is_mapped(table([other, second]))
    for setting in ({"window": 5}, {"language": "nl"}, {"mentions": "predicted"}):
        assert not is_mapped(table(**setting))

    package = Path(digests.__file__).parents[1]
    for part in ("coreference", "corpus"):
        shutil.copytree(package / part, tmp_path / part, ignore=lambda *_: ["__pycache__"])
    monkeypatch.setattr(digests, "__file__", str(tmp_path / "_utils" / "digests.py"))
    monkeypatch.setattr(table_cache, "package_digest", digests.package_digest.__wrapped__)
    table()
    for name in ("languages/en/nouns.toml", "features/string.py"):
        assert is_mapped(table())
        with (tmp_path / "coreference" / name).open("a") as file:
            file.write("# edited\n")
        assert not is_mapped(table())


def test_a_users_feature_is_never_stale(table, sample, tmp_path):
    @metaopt.pair_feature(family="semantic")
    def from_a_file(anaphor, antecedent):
        return lexicon["value"]

    for value in (1, 2):
        lexicon = {"value": value}
        built = build_table(sample[0][:2], features=[*BUILT_IN_FEATURES, from_a_file])
        assert_equal(table(extra=[from_a_file]), built)
        assert set(built.codes[:, -1]) == {value}


@pytest.mark.parametrize("name", ["codes.npy", "labels.npy", "table.json"])
@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-9] + bytes([b[-9] ^ 1]) + b[-8:]]
)
def test_damage_costs_only_time(table, name, damage):
    built = table()
    path = entries()[0] / name
    path.write_bytes(damage(path.read_bytes()))
    again = table()
    assert not is_mapped(again)
    assert_equal(again, built)
    assert is_mapped(table())


def test_the_cache_is_bounded_and_may_be_unwritable(table, tmp_path, monkeypatch):
    table()
    size = sum(file.stat().st_size for file in entries()[0].iterdir())
    monkeypatch.setattr(table_cache, "MAX_BYTES", int(2.5 * size))
    for window in (999, 998, 997):
        table(window=window)
    assert len(entries()) == 2 and is_mapped(table(window=997))
    (tmp_path / "file").touch()
    monkeypatch.setenv("METAOPT_CACHE", str(tmp_path / "file"))
    assert len(table().labels)


def test_a_small_table_is_not_cached(sample):
    metaopt.Coreference(sample[0][:2])
    assert not entries()
