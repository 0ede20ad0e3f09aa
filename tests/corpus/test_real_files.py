"""The real corpora and the awkward inputs beside the checkout."""

import pytest

from metaopt.corpus import Mention, read_corpus, suffix_of, write_corpus
from metaopt.corpus.statistics import count
from metaopt.errors import UserError
from tests.corpus.samples import CHAINS, essence

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::metaopt.errors.Notice")]


@pytest.mark.parametrize(
    "name",
    [
        *("ragged.conll", "empty-cells.conll", "typed-labels.conll", "repeated.conll"),
        *("two-chains.conll", "clean.jsonlines", "subwords.jsonlines"),
    ],
)
def test_inputs_that_equal_the_clean_one(shared, name):
    documents = read_corpus(shared / "inputs" / name)
    assert essence(documents) == essence(read_corpus(shared / "inputs/clean.conll"))
    assert documents[0].chains == CHAINS


def test_the_other_inputs(shared):
    def chains(name):
        return read_corpus(shared / "inputs" / name)[0].chains

    assert chains("discontinuous.conllu") == ((Mention(0, 4, gaps=(1,)), Mention(5, 6)),)
    assert chains("self-nested.conllu") == ((Mention(0, 8), Mention(4, 7)),)
    assert chains("no-mentions.conll") == ()
    with pytest.raises(UserError, match=r"unclosed\.conll, line 10, document port"):
        chains("unclosed.conll")
    assert essence(read_corpus(shared / "inputs/gum-three-columns.conll")) == essence(
        read_corpus(shared / "corpora/gum/dev/GUM_news_iodine.conllu")
    )


def test_the_news_table_has_its_published_size(shared):
    counts = count(read_corpus(shared / "corpora/gum/train/GUM_news_*"))
    assert (counts["documents"], counts["pairs"]) == (20, 531_444)


def all_but_coreference(text):
    """Each line of a file without its coreference."""
    lines = [line for line in text.split("\n") if line and "global.Entity" not in line]
    if text.startswith("#begin"):
        return [line.rpartition("\t")[0] or line for line in lines]
    dropped = ("Entity=", "Bridge=", "SplitAnte=", "_")
    rows = (line.rpartition("\t") for line in lines)
    return [
        (row, [x for x in misc.split("|") if not x.startswith(dropped)]) for row, _, misc in rows
    ]


@pytest.mark.parametrize("corpus", ["gum", "ontogum", "litbank", "openboek"])
def test_every_file_survives_writing(shared, tmp_path, corpus):
    paths = sorted((shared / "corpora" / corpus).rglob("*.conll*"))
    assert len(paths) >= 9
    for path in paths:
        documents = read_corpus(path)
        output = tmp_path / f"output{suffix_of(documents)}"
        write_corpus(documents, output)
        assert essence(read_corpus(output)) == essence(documents)
        assert all_but_coreference(output.read_text()) == all_but_coreference(path.read_text())


def test_udapi_reads_our_mentions_and_finds_the_same_heads(shared, tmp_path):
    udapi = pytest.importorskip("udapi")
    from udapi.block.corefud.movehead import MoveHead

    documents = read_corpus(shared / "corpora/gum/dev/GUM_[cv]*")
    write_corpus(documents, tmp_path / "ours.conllu")
    theirs = udapi.Document(str(tmp_path / "ours.conllu"))
    assert len(theirs.coref_mentions) == sum(len(each.mentions) for each in documents)
    assert len(theirs.coref_entities) == sum(len(each.chains) for each in documents)
    mover = MoveHead(bugs="", keep_head_if_possible=False)
    for mention in theirs.coref_mentions:
        assert mover.find_head(mention)[0] is mention.head
