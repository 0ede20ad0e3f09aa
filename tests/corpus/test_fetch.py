import hashlib

import pytest

from metaopt.corpus import fetch
from metaopt.corpus.named import CORPORA
from metaopt.errors import UserError
from tests.corpus.server import FOLDERS, serving, upstream

A, B = (f"{FOLDERS['openboek']}/{name}.conll" for name in "ab")
FILES = {A: b"first", B: b"second"}


@pytest.fixture(autouse=True)
def direct_and_quick(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(fetch, "_RETRY", fetch._RETRY.new(backoff_factor=0))


@pytest.fixture
def small(monkeypatch):
    """OpenBoek as two tiny files."""
    digests = {url[-7:]: hashlib.sha256(data).hexdigest() for url, data in FILES.items()}
    monkeypatch.setattr(fetch, "digests_of", lambda name: digests)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.slow
@pytest.mark.parametrize("name", CORPORA)
def test_a_fetched_corpus_equals_the_shared_one(shared, tmp_path, name):
    with serving(upstream(shared / "corpora", name)) as host:
        assert fetch.fetch(name, tmp_path, host)
    assert contents(tmp_path / name) == contents(shared / "corpora" / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    ("files", "cut", "message"),
    [
        ({A: b"first"}, [], "404"),
        (FILES | {B: b"<html>Log in</html>"}, [], "b.conll: .*SHA-256"),
        (FILES, [B] * 3, "IncompleteRead"),
    ],
)
def test_a_failure_leaves_no_corpus_and_the_next_download_resumes(
    small, tmp_path, files, cut, message
):
    with serving(files, cut.copy()) as host, pytest.raises(UserError, match=message):
        fetch.fetch("openboek", tmp_path, host)
    assert not (tmp_path / "openboek").exists()
    with serving({B: FILES[B]}) as host:
        assert fetch.fetch("openboek", tmp_path, host)
    assert sorted(map(str, contents(tmp_path))) == ["openboek/a.conll", "openboek/b.conll"]


@pytest.mark.parametrize("failure", ["cut", "busy"])
def test_a_failed_download_is_tried_again(small, tmp_path, failure):
    with serving(FILES, **{failure: [B, B]}) as host:
        fetch.fetch("openboek", tmp_path, host)
    assert (tmp_path / "openboek/b.conll").read_bytes() == b"second"


def test_a_corpus_that_is_there_is_checked_and_never_replaced(small, tmp_path):
    with serving(FILES) as host:
        assert fetch.fetch("openboek", tmp_path, host)
    with serving({}) as host:
        assert not fetch.fetch("openboek", tmp_path, host)
        (tmp_path / "openboek/a.conll").write_text("my corrections")
        with pytest.raises(UserError, match=r"a\.conll: is missing or differs"):
            fetch.fetch("openboek", tmp_path, host)
    assert (tmp_path / "openboek/a.conll").read_text() == "my corrections"


def test_the_proxy_of_the_environment_is_used(small, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("NO_PROXY", "")
    with (
        serving({}) as host,
        serving({host + path: data for path, data in FILES.items()}) as proxy,
    ):
        monkeypatch.setenv("http_proxy", proxy)
        assert fetch.fetch("openboek", tmp_path, host)
