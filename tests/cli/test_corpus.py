import json
import os

import pytest

from metaopt.coreference.table import table_bytes
from tests.corpus.samples import conll, save
from tests.corpus.server import serving, upstream

pytestmark = pytest.mark.slow


def test_stats(cli, tmp_path):
    path = save(tmp_path, conll() + conll(header="b", w3="(7)"))
    assert json.loads(cli("corpus", "stats", path, "--json").stdout) == {
        "documents": 2,
        "sentences": 6,
        "words": 26,
        "mentions": 11,
        "chains": 5,
        "singletons": 1,
        "pairs": 10 + 15,
        "positives": 8,
        "positive_share": 8 / 25,
        "table_bytes": table_bytes(25),
    }
    assert "32.0%" in cli("corpus", "stats", path).stdout


def test_fetch_shows_the_licence_and_the_name_then_works(cli, shared, tmp_path):
    env = os.environ | {"METAOPT_CORPORA": str(tmp_path / "cache"), "no_proxy": "127.0.0.1"}
    convert = ("convert", "openboek/Hugo*", "hugo.jsonlines")
    assert "metaopt corpus fetch openboek" in cli(*convert, env=env).stderr
    with serving(upstream(shared / "corpora", "openboek")) as host:
        result = cli("corpus", "fetch", "openboek", "--mirror", host, env=env)
    assert "CC BY 4.0" in result.stderr
    assert result.stdout.strip() == str(tmp_path / "cache/openboek")
    assert cli(*convert, env=env).returncode == 0


def test_a_wrong_name_gets_the_nearest(cli):
    result = cli("corpus", "fetch", "litbanc")
    assert result.returncode == 2
    assert "Did you mean 'litbank'?" in result.stderr
