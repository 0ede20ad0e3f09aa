import json
import os
from itertools import combinations

import pytest

from metaopt.corpus import read_corpus, write_corpus
from tests.metrics.examples import lettered

STANDARD = ["muc", "b3", "ceafe", "ceafm", "blanc", "lea", "conll"]


@pytest.fixture
def files(tmp_path):
    """Eight documents in three formats: a key, a fair response and a poor one."""
    sides = {"key.conll": "abc defg", "fair.conllu": "ab cd fghi", "poor.jsonlines": "ad bh"}
    for name, chains in sides.items():
        write_corpus([lettered(chains, f"doc{n}") for n in range(8)], tmp_path / name)
    return list(sides)


@pytest.fixture
def inputs(cli, shared):
    def run(key, response):
        result = cli("score", shared / "inputs" / key, shared / "inputs" / response, "--json")
        return json.loads(result.stdout or "{}"), result

    return run


def test_the_table_has_percentages_and_the_signature(cli, files):
    result = cli("score", *files[:2])
    lines = result.stdout.splitlines()
    assert [line.split()[0] for line in lines[1:8]] == STANDARD
    assert lines[2].split() == ["b3", "41.67", "50.00", "45.45"]
    assert lines[-1].startswith("match:exact|singletons:keep|zeros:dependent|metaopt:")
    assert (result.returncode, result.stderr) == (0, "")


def test_json_has_fractions_and_scoring_imports_nothing_heavy(cli, files):
    result = cli("score", *files[:2], "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    scores = json.loads(result.stdout)
    assert list(scores) == [*STANDARD, "signature"]
    assert scores["muc"] == pytest.approx({"recall": 0.4, "precision": 0.4, "f1": 0.4})
    assert list(scores["conll"]) == ["f1"]
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"numba", "sklearn", "mlflow", "scipy", "pandas"}


def test_against_and_per_document(cli, files):
    arguments = "score", *files[:2], "--against", files[2], "--metric", "muc", "--per-document"
    scores = json.loads(cli(*arguments, "--json").stdout)
    expected = {"other": 0, "difference": 0.4, "low": 0.4, "high": 0.4, "p": 2 / 2**8}
    assert scores["against"] == {"muc": pytest.approx(expected)}
    assert scores["documents"]["doc7"]["muc"]["f1"] == pytest.approx(0.4)
    rows = [line.split() for line in cli(*arguments).stdout.splitlines()]
    assert ["doc7", "40.00"] in rows
    assert ["muc", "0.00", "+40.00", "[+40.00,", "+40.00]", "0.0078"] in rows


def test_a_users_function_by_import_path(cli, files, tmp_path):
    (tmp_path / "mine.py").write_text("def share(key, response):\n    return len(key) / 64\n")
    result = cli("score", *files[:2], "--metric", "mine:share")
    assert result.stdout.splitlines()[1].split() == ["share", "0.2500"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--metric", "blank"], "Did you mean 'blanc'"),
        (["--singletons", "dropped"], "Did you mean 'drop'"),
        (["--metric", "pairwise"], "row decisions"),
        (["--against", "absent.conll"], "absent.conll"),
    ],
)
def test_a_mistake_ends_with_status_2(cli, files, options, message):
    result = cli("score", *files[:2], *options)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("key", "response", "warnings"),
    [
        ("clean.conll", "ragged.conll", 0),
        ("clean.conll", "empty-cells.conll", 0),
        ("clean.conll", "typed-labels.conll", 0),
        ("clean.conll", "clean.jsonlines", 0),
        ("clean.conll", "subwords.jsonlines", 0),
        ("clean.conll", "repeated.conll", 1),
        ("two-chains.conll", "two-chains.conll", 1),
    ],
)
def test_dialects_score_100(inputs, key, response, warnings):
    scores, result = inputs(key, response)
    assert [scores[name]["f1"] for name in STANDARD] == [1] * 7
    assert len(result.stderr.splitlines()) == warnings, result.stderr


def test_singletons_alone_score_two_thirds_with_a_note(inputs):
    scores, result = inputs("singletons.conll", "singletons.conll")
    assert [scores[name]["f1"] for name in ("muc", "b3", "ceafe", "conll")] == [0, 1, 1, 2 / 3]
    assert "MUC counts links" in result.stderr


@pytest.mark.parametrize("side", ["key", "response"])
def test_no_mentions_score_0_with_a_note(inputs, side):
    sides = {"key": "clean.conll", "response": "clean.conll"} | {side: "no-mentions.conll"}
    scores, result = inputs(**sides)
    assert {value for name in STANDARD for value in scores[name].values()} == {0}
    assert f"no mentions in the {side}" in result.stderr


def test_another_part_is_an_error_that_names_both(inputs):
    _, result = inputs("clean.conll", "other-part.conll")
    assert result.returncode == 2
    assert "'port' part 0" in result.stderr
    assert "other-part.conll, line 1" in result.stderr


def test_a_broken_bracket_can_be_skipped(cli, shared):
    paths = shared / "inputs" / "clean.conll", shared / "inputs" / "unclosed.conll"
    refused, skipped = cli("score", *paths), cli("score", *paths, "--skip-broken")
    assert (refused.returncode, skipped.returncode) == (2, 0)
    assert "--skip-broken" in refused.stderr
    assert "unclosed.conll, line" in skipped.stderr


def test_the_key_may_be_a_named_corpus(cli, files, tmp_path):
    write_corpus(read_corpus(tmp_path / files[0]), tmp_path / "corpora/gum/test/all.conllu")
    named = cli("score", "gum/test", files[1], env=os.environ | {"METAOPT_CORPORA": "corpora"})
    assert (named.returncode, named.stdout) == (0, cli("score", *files[:2]).stdout)


def test_several_responses_are_tested_against_one_another_or_a_baseline(cli, files):
    found = json.loads(cli("score", files[0], *files, "--json").stdout)
    assert list(found["responses"]) == files and found["responses"][files[0]]["muc"]["f1"] == 1
    tests = [(t["first"], t["second"], t["metric"], t["p_holm"]) for t in found["comparisons"]]
    assert tests == [(*pair, "conll", 3 * 2 / 2**8) for pair in combinations(files, 2)]
    lines = cli("score", files[0], *files[:2], "--against", files[2], "--metric", "muc").stdout
    rows = [line.split() for line in lines.splitlines()]
    assert [files[1], "40.00"] in rows
    assert [*files[1:], "muc", "+40.00", "[+40.00,", "+40.00]", "0.0078", "0.0156"] in rows
