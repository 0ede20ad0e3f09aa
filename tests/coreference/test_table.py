import pickle
import random
from dataclasses import replace

import numpy as np
import pytest

from metaopt import corpus
from metaopt.coreference.table import build_table, count_pairs, table_bytes
from metaopt.corpus import Document, EmptyNode, Mention, Syntax
from metaopt.errors import UserError
from tests.coreference.texts import bare, parsed


@pytest.fixture(scope="module")
def documents():
    return list(corpus.sample_corpus()[0])[:6]


def pairs_of(table):
    return list(zip(table.anaphor.tolist(), table.antecedent.tolist(), strict=True))


def test_rows_and_labels_equal_a_plain_loop(documents):
    table = build_table(documents, window=None)
    expected, first = [], 0
    for index, document in enumerate(documents):
        assert (table.row_starts[index], table.mention_starts[index]) == (len(expected), first)
        assert list(table.mentions[index]) == document.mentions
        chain = {mention: n for n, each in enumerate(document.chains) for mention in each}
        for later, anaphor in enumerate(document.mentions):
            for earlier, antecedent in enumerate(document.mentions[:later]):
                same = chain[anaphor] == chain[antecedent]
                expected.append(((first + later, first + earlier), same))
        first += len(document.mentions)
    assert list(zip(pairs_of(table), table.labels.tolist(), strict=True)) == expected
    assert count_pairs(documents, "gold", None) == len(expected)
    arrays = (table.codes, table.anaphor, table.antecedent, table.labels)
    assert table_bytes(len(expected)) == sum(array.nbytes for array in arrays)
    assert table.codes.flags.c_contiguous


def test_the_news_table_has_its_known_size(shared):
    table = build_table(corpus.read_corpus(shared / "corpora/gum/train/GUM_news_*"))
    assert len(table.labels) == 531_444
    assert table.labels.mean() == pytest.approx(0.021, abs=0.0005)


def test_a_window_keeps_the_near_pairs_and_a_few_far_matches():
    fillers = [f"[ thing{n} ] ." for n in range(30)]
    document = bare("[ Ann Smith ] left .", *fillers, *["[ it ] ."] * 40, "[ Smith ] came .")
    table = build_table([document], window=5)
    pairs = pairs_of(table)
    assert pairs == sorted(set(pairs))
    assert {(a, b) for a in range(72) for b in range(max(a - 5, 0), a)} <= set(pairs)
    assert [b for a, b in pairs if a == 71] == [0, 66, 67, 68, 69, 70]
    assert np.bincount(table.anaphor).max() <= 5 + 8


def test_blocks_do_not_change_the_codes(documents, monkeypatch):
    whole = build_table(documents, "predicted", window=20)
    monkeypatch.setattr("metaopt.coreference.table._BLOCK_ROWS", 300)
    assert np.array_equal(build_table(documents, "predicted", window=20).codes, whole.codes)


def test_codes_do_not_depend_on_the_other_documents(documents):
    together, alone = build_table(documents), build_table(documents[-1:])
    assert np.array_equal(together.codes[together.row_starts[-2] :], alone.codes)


def test_predicted_codes_are_blind_to_the_annotation(shared, tmp_path):
    path = shared / "corpora/gum/dev/GUM_fiction_beast.conllu"
    fair = ("# newdoc", "# newpar", "# sent_id", "# text", "# speaker", "# addressee")
    lines = [
        line if line.startswith("#") or not line else line.rpartition("\t")[0] + "\t_"
        for line in path.read_text(encoding="utf-8").split("\n")
        if not line.startswith("#") or line.startswith(fair)
    ]
    (tmp_path / "stripped.conllu").write_text("\n".join(lines), encoding="utf-8")
    full, stripped = (
        build_table(corpus.read_corpus(each), "predicted")
        for each in (path, tmp_path / "stripped.conllu")
    )
    assert full.labels.any()
    assert not stripped.labels.any()
    assert full.mentions == stripped.mentions
    for name in ("codes", "anaphor", "antecedent", "cues", "rivals", "mention_types"):
        assert np.array_equal(getattr(full, name), getattr(stripped, name))


def test_gold_codes_depend_on_the_spans_alone(documents):
    def scrambled(document):
        mentions = [replace(m, head=m.start, minimum=(m.start, m.end)) for m in document.mentions]
        random.Random(0).shuffle(mentions)
        return document.with_chains((tuple(mentions[::2]), tuple(mentions[1::2])))

    table, other = build_table(documents), build_table(map(scrambled, documents))
    assert np.array_equal(table.codes, other.codes)
    assert np.array_equal(table.cues, other.cues)


def test_a_table_survives_pickling(documents):
    table = build_table(documents[:1])
    copy = pickle.loads(pickle.dumps(table))
    assert np.array_equal(build_table(documents[:1], features=copy.features).codes, table.codes)


@pytest.mark.parametrize("mentions", ["gold", "predicted"])
def test_documents_without_pairs(documents, mentions):
    empty, verb = Document("empty", (), ()), parsed("Go/VERB/0/root")
    single = parsed("It/PRON/0/root", chains=[[(0, 1)]])
    table = build_table([empty, verb, documents[0], single], mentions)
    assert np.array_equal(table.codes, build_table(documents[:1], mentions).codes)
    assert len(build_table([], mentions).codes) == 0


def test_zero_and_discontinuous_mentions():
    node = EmptyNode(0, (3, 1), after=3)
    chain = (Mention(0, 3, gaps=(1,)), Mention(3, 3, empty=(node,)))
    document = parsed("la/DET/3/det ,/PUNCT/3/punct casa/NOUN/0/root").with_chains((chain,))
    table = build_table([document])
    assert [mention.head for mention in table.mentions[0]] == [2, node]
    assert table.mention_types.tolist() == [2, 0]
    assert table.labels.tolist() == [True]


def test_random_trees_and_brackets_never_break_it():
    rng = random.Random(0)
    words = ["he", "ze", "I", "you", "Mr.", "Ann", "said", '"', "'s", "and", "(", ")", "the", "is"]
    tags = ["NOUN", "PROPN", "PRON", "VERB", "PUNCT", "DET", "NUM", "PART", "CCONJ"]
    relations = ["nsubj", "conj", "appos", "cop", "case", "flat", "nmod:poss", "acl", "xcomp"]
    bits = ["*", "(NP*", "*)", "(S(VP*", "(CONJ*", "*))", "(PP*)", "(MWU*"]
    for trial in range(60):
        size = rng.randint(1, 25)

        def some(choices, size=size):
            return tuple(rng.choices(choices, k=size))

        syntax = Syntax(upos=some(tags), heads=some(range(-1, size)), relations=some(relations))
        if trial % 2:
            syntax = Syntax(
                xpos=some(["NN", "NNP", "PRP", "VBD", "CC", "."]), parse_bits=some(bits)
            )
        document = Document("random", some(words), tuple(range(0, size, 9)), syntax=syntax)
        table = build_table([document], "predicted", language=rng.choice(["en", "nl", "fr"]))
        assert all(m.start <= m.head < m.end <= size for m in table.mentions[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mentions": "predicted"}, "annotate"),
        ({"mentions": "glod"}, "Did you mean 'gold'"),
        ({"window": 0}, "at least 1"),
        ({"language": "English"}, "not a language code"),
        ({"features": ["same_txt"]}, "Did you mean 'same_text'"),
        ({"features": []}, "empty"),
        ({"features": ["alias", "alias"]}, "2 features are called alias"),
        ({"features": ["os:getcwd"]}, "pair_feature"),
    ],
)
def test_mistakes_name_their_fix(arguments, message):
    with pytest.raises(UserError, match=message):
        build_table([bare("[ Ann ] saw [ it ]")], **arguments)
