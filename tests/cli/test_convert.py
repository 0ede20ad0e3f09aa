import json

from metaopt.corpus import read_corpus
from tests.corpus.samples import CONLLU, STORY, conll, essence, save


def test_convert_says_what_the_output_lacks(cli, tmp_path):
    result = cli("convert", save(tmp_path, CONLLU), "out.jsonlines")
    assert result.returncode == 0
    assert "lacks the input's dependency trees, mention heads" in result.stderr
    assert essence(read_corpus(tmp_path / "out.jsonlines")) == STORY


def test_the_format_can_be_named(cli, tmp_path):
    result = cli("convert", save(tmp_path, conll()), "out.txt", "--format", "conllu")
    assert (result.returncode, result.stderr) == (0, "")
    assert (tmp_path / "out.txt").read_text().startswith("# newdoc id = ferry")


def test_a_broken_mention_stops_it_unless_skipped(cli, tmp_path):
    path = save(tmp_path, conll(w8="-"))
    result = cli("convert", path, "out.conllu")
    assert result.returncode == 2
    assert "line 10" in result.stderr
    assert not (tmp_path / "out.conllu").exists()
    assert "warning: broken" in cli("convert", path, "out.conllu", "--skip-broken").stderr
    assert len(read_corpus(tmp_path / "out.conllu")[0].mentions) == 4


def test_the_input_is_never_overwritten(cli, tmp_path):
    path = save(tmp_path, CONLLU)
    assert cli("convert", path, "input").returncode == 2
    assert path.read_text() == CONLLU


def test_a_file_without_an_id_scores_against_one_of_another_name(cli, tmp_path):
    text = CONLLU.replace("# newdoc id = ferry\n", "")
    result = cli("score", save(tmp_path, text, "key"), save(tmp_path, text, "response"), "--json")
    assert json.loads(result.stdout)["conll"]["f1"] == 1


def test_a_suffix_that_names_no_format_is_pointed_out(cli, tmp_path):
    result = cli("convert", save(tmp_path, conll()), "out.conlu")
    assert "names no format, so it is one conll file" in result.stderr


def test_the_encoding_can_be_named(cli, tmp_path):
    path = save(tmp_path, conll().replace("night", "néon").encode("cp1252"))
    assert "--encoding" in cli("convert", path, "out.conll").stderr
    cli("convert", path, "out.conll", "--encoding", "cp1252")
    assert read_corpus(tmp_path / "out.conll")[0].words[1] == "néon"


def test_an_input_without_mentions_is_pointed_out(cli, tmp_path):
    path = save(tmp_path, conll(**{f"w{word}": "-" for word in range(13)}))
    assert "marks no mentions" in cli("convert", path, "out.conllu").stderr
