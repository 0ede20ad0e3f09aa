import json
from pathlib import Path

import pytest

import metaopt
from metaopt import Notice, UserError
from metaopt.cli.compare import compare
from metaopt.cli.convert import convert
from metaopt.cli.resolve import resolve
from metaopt.corpus import SAMPLE_FOLDER
from tests.resolving import TEXT, chains_of, needs_pipeline, trained

CORPUS = str(SAMPLE_FOLDER / "test")

pytestmark = pytest.mark.filterwarnings("ignore:input without syntax")


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trained().save("model.metaopt")
    return Path("model.metaopt")


def resolved(model, input):
    resolve(model, input, Path("out.json"))
    return json.loads(Path("out.json").read_text("utf-8"))["documents"]


def test_the_command_marks_errors_and_prints_the_score(cli, model, sample):
    run = cli("resolve", model, CORPUS, "--key", CORPUS, "--out", "page.html")
    assert run.returncode == 0, run.stderr
    assert f"CoNLL F1 {100 * trained().evaluate(sample[1])['conll']['f1']:.2f}" in run.stdout
    assert 'class="mention missed"' in Path("page.html").read_text("utf-8").partition("<main>")[2]


@pytest.mark.parametrize("name", ["out.conllu", "out.conll", "out.jsonlines", "OUT.CONLLU.gz"])
def test_the_suffix_chooses_the_format(model, sample, name):
    resolve(model, CORPUS, Path(name))
    written = metaopt.read_corpus(name)
    assert f".{written[0].source.format}" == Path(name.lower().removesuffix(".gz")).suffix
    assert chains_of(written) == chains_of(trained().resolve(sample[1]))


@pytest.mark.slow
@needs_pipeline
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")]
)
def test_a_text_as_people_save_it_gives_pythons_json(model, encoding, newline):
    Path("text.txt").write_text(TEXT, encoding, newline=newline)
    (entry,) = resolved(model, "text.txt")
    assert [entry] == metaopt.to_json(trained().resolve(TEXT))["documents"]
    mentions = [mention for chain in entry["chains"] for mention in chain]
    assert mentions and all(TEXT[m["start"] : m["end"]] == m["text"] for m in mentions)


@needs_pipeline
def test_a_folder_of_texts(model):
    for name, text in {"a/x.txt": TEXT, "b/x.txt": TEXT, "b/no.txt": " ", "y.png": "\0"}.items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).write_text(text, "utf-8")
    with pytest.warns(Notice, match=r"left out: .*y\.png"):
        found = {entry["id"]: bool(entry["chains"]) for entry in resolved(model, "in")}
    assert found == {"a/x.txt": True, "b/no.txt": False, "b/x.txt": True}
    resolve(model, "in/a/*.txt", Path("out.conllu"))
    assert metaopt.read_corpus("out.conllu")[0].chains == trained().resolve(TEXT).chains


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("prose.conllu", TEXT),
        ("unclosed.txt", "#begin document (d); part 0\nd 0 0 She (1\n#end document\n"),
        ("headless.txt", "d 0 0 She (1)\nd 0 1 left -\nd 0 2 home (2)\n"),
        ("cut.txt", "2\tleft\t_\t_\t_\t_\t0\troot\t_\t_\n3\t.\t_\t_\t_\t_\t2\tpunct\t_\t_\n"),
        ("other.json", '{"tokens": ["She", "left"]}'),
    ],
)
def test_a_broken_corpus_is_not_taken_for_prose(model, name, content):
    Path(name).write_text(content, "utf-8")
    with pytest.raises(UserError, match=name):
        resolved(model, name)


def test_mistakes_are_told_before_any_work(model, sample):
    metaopt.write_corpus(sample[1], "key.conllu")
    Path("text.txt").write_text(TEXT, "utf-8")
    with pytest.raises(UserError, match="suffix chooses"):
        resolve(model, CORPUS, Path("out.csv"))
    with pytest.raises(UserError, match="would be lost"):
        resolve(model, CORPUS, Path("key.conllu"), key="key.conllu")
    with pytest.raises(UserError, match="other tokens than the key"):
        resolve(model, "text.txt", Path("out.html"), key="key.conllu")
    with pytest.raises(UserError, match="no such file"):
        resolve(model, "text.tx", Path("out.html"))


def test_a_response_in_the_format_of_the_key_has_its_headers(model, sample):
    metaopt.write_corpus(sample[1][0], "input.conllu")
    metaopt.write_corpus(sample[1][0], "key.conll")
    rows = Path("key.conll").read_text("utf-8").partition("\n")[2]
    Path("key.conll").write_text(f"# begin document \n{rows}", "utf-8")
    resolve(model, "input.conllu", Path("out.conll"), key="key.conll")
    assert Path("out.conll").read_text("utf-8").startswith("# begin document \n")
    assert chains_of(metaopt.read_corpus("out.conll")) == chains_of(
        trained().resolve(sample[1][:1])
    )


@needs_pipeline
def test_a_text_in_a_named_encoding(model):
    Path("text.txt").write_text(TEXT, "cp1252")
    resolve(model, "text.txt", Path("out.json"), encoding="cp1252")
    assert json.loads(Path("out.json").read_text("utf-8"))["documents"][0]["text"] == TEXT


@pytest.mark.slow
@needs_pipeline
def test_a_piped_text_needs_neither_pytorch_nor_the_search(cli, model, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    run = cli("resolve", model, "--annotate", "en_core_web_sm", "--out", "out.txt", input=TEXT)
    assert (
        Path("out.txt").read_text("utf-8").strip() == trained().resolve(TEXT).resolved_text.strip()
    )
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "spacy" in imported
    assert not imported & {"torch.nn", "mlflow", "matplotlib", "metaopt.search", "metaopt.report"}


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_a_piped_corpus(model, sample, monkeypatch, encoding, newline):
    metaopt.write_corpus(sample[1], file := Path("in.conllu"))
    file.write_text(file.read_text("utf-8"), encoding, newline=newline)
    with file.open() as piped:
        monkeypatch.setattr("sys.stdin", piped)
        assert resolved(model, "-") == metaopt.to_json(trained().resolve(sample[1]))["documents"]


@pytest.mark.parametrize(
    "write",
    [
        lambda out, **options: resolve(Path("model.metaopt"), CORPUS, out, **options),
        lambda out, **options: convert(CORPUS, out, "jsonlines", **options),
        lambda out, **options: compare(CORPUS, CORPUS, CORPUS, out, **options),
    ],
)
@pytest.mark.filterwarnings("ignore:.*lacks the input's")
def test_no_command_loses_a_file(model, write):
    out = Path("out.html")
    for number in (1, 2):
        out.write_text(f"mine {number}")
        with pytest.warns(Notice, match=f"kept as out.html.{number}.bak"):
            write(out)
        assert Path(f"out.html.{number}.bak").read_text() == f"mine {number}" != out.read_text()
    write(out)  # the same content needs no copy
    out.write_text("expendable")
    write(out, overwrite=True)
    assert len(list(Path().glob("*.bak"))) == 2 and out.read_text() != "expendable"
