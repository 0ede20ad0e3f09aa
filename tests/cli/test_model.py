"""Named models, built from a corpus that a local server offers."""

import hashlib
import json

import pytest
from typer.testing import CliRunner

import metaopt
from metaopt.cli import app
from metaopt.corpus import SAMPLE_FOLDER, fetch
from metaopt.resolvers import named
from tests.corpus.server import FOLDERS, serving


def invoke(*arguments):
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("METAOPT_CORPORA", str(tmp_path / "corpora"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("signal.signal", lambda *_: None)


@pytest.fixture
def mirror(monkeypatch):
    """The sample corpus in place of OntoGUM."""
    paths = {
        f"{'dev' if path.parent.name == 'test' else 'train'}/{path.name}": path
        for path in SAMPLE_FOLDER.glob("*/*.conllu")
    }
    digests = {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in paths.items()}
    monkeypatch.setattr(fetch, "digests_of", lambda name: digests)
    files = {f"{FOLDERS['ontogum']}/{path.name}": path.read_bytes() for path in paths.values()}
    with serving(files) as host:
        yield host


@pytest.mark.slow
def test_a_built_model_resolves_text_by_its_name(mirror, tmp_path):
    pytest.importorskip("en_core_web_sm")
    built = invoke("model", "build", "en", "--mirror", mirror, "--jobs", "1")
    assert built.stdout.strip() == str(named.file_of("en"))
    assert "non-commercial" in built.stderr and "minutes" in built.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["corpora"]
    assert f"en: {named.file_of('en')}" in invoke("model", "list").stdout

    text = "Anna Weber is a baker. She opened the shop in May, and she loves her work."
    (tmp_path / "en").mkdir()  # a folder does not hide the model
    (tmp_path / "story.txt").write_text(text)
    chains = metaopt.load_model("en").resolve(text).chain_texts
    assert any({"She", "she", "her"} <= set(chain) for chain in chains)
    lines = invoke("resolve", "en", "story.txt").stdout.splitlines()
    assert [line.partition(". ")[2].split(" | ") for line in lines] == list(map(list, chains))
    invoke("resolve", "en", "story.txt", "--out", "story.json")
    (stored,) = json.loads((tmp_path / "story.json").read_text())["documents"]
    assert len(stored["chains"]) == len(chains)


@pytest.mark.parametrize("name", named.RECIPES)
def test_a_model_that_is_not_built_names_its_command(name):
    with pytest.raises(metaopt.UserError, match=f"Run `metaopt model build {name}`"):
        metaopt.load_model(name)


def test_a_file_takes_precedence_over_a_name(tmp_path):
    (tmp_path / "en").write_text("notes")
    with pytest.raises(metaopt.UserError, match="en: is no metaopt model"):
        metaopt.load_model("en")


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(metaopt.UserError, match="Did you mean 'en-large'"):
        invoke("model", "build", "en_large")
