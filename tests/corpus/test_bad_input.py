import gzip
import json
import random
import re

import pytest

from metaopt._utils import files
from metaopt.corpus import read_corpus, write_corpus
from metaopt.errors import Notice, UserError
from tests.corpus import samples
from tests.corpus.samples import CONLLU, COREFUD, MUC, RECORD, apf, conll, read, save

REFUSED = {
    "empty": (" \n", "line 1: the file is empty"),
    "binary": (b"PK\3\4\0\0", "line 1: .*binary"),
    "latin-1": (conll().replace("night", "néon").encode("latin-1"), "line 3: .*0xE9 is not UTF-8"),
    "cut gzip": (gzip.compress(conll().encode())[:-20], "compressed data is damaged"),
    "prose": ("\nDear all,\n", "line 2: 'Dear all,' is not the start of CoNLL-U"),
    "id twice": (conll() + conll(), "line 19: .*'ferry' is used twice, first at .*line 1\\."),
    "row outside": (conll() + "x 0 0 a (1)\n", "line 19: .*outside any document"),
    "short row": (conll().replace("0\t1\tnight\t-", ""), "line 3, document ferry: the row ends"),
    "deep": (conll(w0="(0" * 1001), "line 2, .*limit of 1000"),
    "columns": (CONLLU.replace("\tdet\t", "\t"), "line 8, .*10 columns .* has 9"),
    "lost row": (re.sub("2\tnight.*\n", "", CONLLU), "line 9, .*should be 2"),
    "far head": (CONLLU.replace("3\tdet", "9\tdet"), "line 8, .*head '9'"),
    "cycle": (CONLLU.replace("4\tnsubj", "2\tnsubj"), "line 10, .*cycle"),
    "layout": (CONLLU.replace("eid-", ""), "line 2, .*no `eid`"),
    "cut json": (json.dumps(RECORD) + '\n{"doc_key": "b", "sen', "line 2: is not valid JSON"),
    "deep json": ('{"clusters": ' + "[" * 100_000, "line 1: .*nested"),
    "flat words": (json.dumps(RECORD | {"sentences": ["a"]}), "line 1, .*lists of words"),
    "short map": (json.dumps(RECORD | {"subtoken_map": [0]}), "line 1, .*subtoken_map"),
    "deep sgml": ("<DOC>" + "<COREF ID=1>" * 1001, "line 1, .*limit of 1000"),
    "cut xml": (apf()[:-20], "line 15: is not well-formed XML"),
    "deep xml": ("<source_file>" + "<a>" * 1001, "line 1: .*limit of 1000"),
    "xml entity": (
        apf().replace('SYSTEM "apf.v5.1.1.dtd"', '[<!ENTITY name "ferry">]'),
        "line 2: declares an XML entity",
    ),
    "no text": (apf().replace("ferry.sgm", "other.sgm"), r"input\.sgm, must be in the same"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_an_error_has_file_line_and_cause(tmp_path, case):
    content, message = REFUSED[case]
    with pytest.raises(UserError, match=message) as error:
        read(tmp_path, content)
    assert str(error.value).startswith(str(tmp_path / "input"))


BROKEN = {  # the content, the line, and the mentions that are left
    "unclosed": (conll(w8="-"), 10, 4),
    "unopened": (conll(w3="7)"), 5, 5),
    "no bracket": (conll(w3="VBD"), 5, 5),
    "unclosed entity": (CONLLU.replace("Entity=e1)", "_"), 8, 4),
    "head beyond": (CONLLU.replace("vehicle-3", "vehicle-4"), 8, 4),
    "lone piece": (COREFUD.replace("Entity=(e2[2/2]--3)", "_"), 8, 2),
    "on a multiword": (COREFUD.replace("_\t_\n2\tde", "_\tEntity=(e7)\n2\tde"), 6, 3),
    "offset beyond": (json.dumps(RECORD | {"clusters": [[[0, 2], [12, 13]]]}), 1, 1),
    "unclosed tag": (MUC.replace("its</COREF>", "its").replace(' REF="5"', ""), 7, 4),
    "dangling link": (MUC.replace('REF="1"', 'REF="99"'), 6, 5),
    "shifted offsets": (apf().replace('START="10"', 'START="11"'), 6, 4),
}


@pytest.mark.parametrize("case", BROKEN)
def test_a_broken_mention_is_an_error_unless_skipped(tmp_path, case):
    content, line, left = BROKEN[case]
    with pytest.raises(UserError, match=rf"input, line {line}, document \w+: .*--skip-broken"):
        read(tmp_path, content)
    with pytest.warns(Notice, match=f"skipped: .*line {line},"):
        assert len(read(tmp_path, content, skip_broken=True).mentions) == left


def test_a_file_cut_short_gets_a_warning(tmp_path):
    with pytest.warns(Notice, match="cut short"):
        read(tmp_path, conll().replace("#end document", ""))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_limits(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 2000)
    monkeypatch.setattr(files, "MAX_LINE_CHARACTERS", 100)
    read(tmp_path, pack(conll().encode()))
    with pytest.raises(UserError, match="limit of 2,000 bytes"):
        read(tmp_path, pack(conll().encode() + b"\n" * 2000))
    with pytest.raises(UserError, match="line 3: is longer than the limit of 100"):
        read(tmp_path, pack(conll().replace("night", "x" * 100).encode()))


def test_missing_paths(tmp_path):
    (tmp_path / "train").mkdir()
    for path, message in [
        ("trian", "Did you mean .*train"),
        ("train", "holds no files"),
        ("*.conll", "no file matches"),
        ("x" * 5000, "no such file"),
    ]:
        with pytest.raises(UserError, match=message):
            read_corpus(tmp_path / path)


JUNK = [*'()|-_[]/.\t\n <>"=#{},:019²é\0', "\\ud800", "null", "9" * 5000, "\n\n", "1.1", "[2/2]"]


def mangle(text, rng):
    for _ in range(rng.randint(1, 3)):
        lines = text.split("\n")
        at, line = rng.randrange(len(text) + 1), rng.randrange(len(lines))
        text = rng.choice(
            [
                text[:at],
                text[:at] + text[at + rng.randint(1, 8) :],
                text[:at] + rng.choice(JUNK) + text[at:],
                text[:at] + rng.choice(JUNK) + text[at + 1 :],
                "\n".join(lines[:line] + lines[line + 1 :]),
                "\n".join([*lines[:line], rng.choice(lines), *lines[line:]]),
            ]
        )
    return text


@pytest.mark.filterwarnings("ignore::metaopt.errors.Notice")
@pytest.mark.parametrize("format", [*samples.EVERY_FORMAT, "corefud"])
def test_a_mangled_file_gives_an_error_or_chains_that_survive_writing(tmp_path, format, rounds=200):
    rng = random.Random(format)
    survived = 0
    for _ in range(rounds):
        path = save(tmp_path, mangle(samples.EVERY_FORMAT.get(format, COREFUD), rng))
        try:
            documents = read_corpus(path, skip_broken=rng.random() < 0.5)
        except UserError as error:
            assert str(path) in str(error)
            continue
        output = tmp_path / rng.choice(["own", "own", "a.conll", "a.conllu", "a.jsonlines"])
        try:
            write_corpus(documents, output)
        except UserError as error:
            assert "cannot express" in str(error)
            continue
        chains = [document.chains for document in read_corpus(output)]
        assert chains == [document.chains for document in documents]
        survived += 1
    assert 0 < survived < rounds
