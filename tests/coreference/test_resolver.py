import re
import tracemalloc
from dataclasses import replace

import pandas as pd
import pytest

import metaopt
from metaopt import Document, Notice, UserError
from metaopt.coreference import resolver
from metaopt.corpus import Syntax
from metaopt.space import Values
from tests.resolving import TEXT, chains_of, needs_pipeline, trained
from tests.searching import quietly


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("METAOPT_CACHE", str(tmp_path / "cache"))


@pytest.mark.slow
@pytest.mark.parametrize("decoder", ["closure", "closest-first", "consistent"])
@pytest.mark.parametrize("mentions", ["gold", "predicted"])
def test_batches_give_the_response_of_the_whole_table(mentions, decoder, sample, monkeypatch):
    monkeypatch.setattr("metaopt.coreference.table._BLOCK_ROWS", 100)
    monkeypatch.setattr(resolver, "_BATCH_ROWS", 150)
    model = trained(mentions, "boosting", window=15)
    model = replace(model, values=Values({**model.values, "decoding.decoder": decoder}))
    assert chains_of(model.resolve(sample[1])) == chains_of(model.apply(sample[1]).response)


@pytest.mark.slow
def test_a_long_document_never_has_all_its_pairs_in_memory(sample, monkeypatch):
    monkeypatch.setattr(resolver, "_BATCH_ROWS", 1)
    short, model = sample[1][0], trained()
    size, layers = len(short.words), ("lemmas", "upos", "xpos", "features", "relations")
    shifts = range(0, 30 * size, size)
    syntax = Syntax(
        heads=tuple(h + shift if h >= 0 else h for shift in shifts for h in short.syntax.heads),
        **{name: getattr(short.syntax, name) * 30 for name in layers},
    )
    starts = tuple(start + shift for shift in shifts for start in short.sentence_starts)
    long = Document("long", short.words * 30, starts, syntax=syntax)
    model.resolve(short)
    tracemalloc.start()
    model.resolve(long)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * metaopt.coreference.build_table([long], "predicted").codes.nbytes


@pytest.mark.slow
def test_gums_annotation_and_giveaways_change_no_response(shared, tmp_path):
    model, folder = trained(learner="boosting", window=15), shared / "corpora/gum/dev"
    fair = re.compile(r"# (newdoc|newpar\b|sent_id|text|speaker|addressee)")
    for name in ("GUM_news_iodine", "GUM_conversation_grounded", "GUM_fiction_beast"):
        lines = []
        for line in (folder / f"{name}.conllu").read_text("utf-8").split("\n"):
            if "\t" in line and not line.startswith("#"):  # all of MISC goes
                lines.append(line.rpartition("\t")[0] + "\t_")
            elif not line or fair.match(line):
                lines.append(line)
        (tmp_path / "bare.conllu").write_text("\n".join(lines), "utf-8")
        (marked,) = metaopt.read_corpus(folder / f"{name}.conllu")
        (bare,) = metaopt.read_corpus(tmp_path / "bare.conllu")
        assert marked.chains and not bare.chains
        expected = model.resolve(marked).chains
        assert sum(len(chain) > 1 for chain in expected) > 5
        assert model.resolve(bare).chains == expected


@needs_pipeline
@pytest.mark.filterwarnings("ignore:input without syntax")
def test_texts_come_back_as_documents():
    model = trained()
    document = model.resolve(TEXT)
    assert document.text == TEXT
    assert any({"Anna Berg", "She"} <= set(chain) for chain in document.chain_texts)
    several = model.resolve([TEXT, "", "Hello"])
    assert [each.id for each in several] == ["text-1", "text-2", "text-3"]
    assert several[0].chains == document.chains and several[1].chains == ()
    assert [each.id for each in model.resolve({"café": TEXT})] == ["café"]
    with pytest.raises(UserError, match="text-2 is None"):
        model.resolve([TEXT, None])


@needs_pipeline
def test_bare_tokens_are_parsed_only_for_a_model_that_knew_syntax(sample, recwarn):
    bare = [replace(document, syntax=Syntax(), source=None) for document in sample[0][:4]]
    plain = quietly(metaopt.Problem(metaopt.Coreference(bare), "c45"), "soon").model
    plain.resolve(bare)
    told = trained().resolve(bare, annotate="en_core_web_sm")
    assert not [each for each in recwarn if each.category is Notice]
    with pytest.warns(Notice, match='annotate = "en_core_web_sm" will do better'):
        responses = trained().resolve(bare)
    assert chains_of(responses) == chains_of(told) and all(chains_of(told))
    assert [each.words for each in responses] == [each.words for each in bare]


@pytest.mark.parametrize(
    ("word", "seems"), [("het", "seems to be in 'nl'"), ("das", "in another language")]
)
def test_another_language_gives_a_notice(sample, word, seems):
    foreign = replace(sample[1][0], words=(word,) * len(sample[1][0].words))
    with pytest.warns(Notice, match=f"for the language 'en'.*{seems}"):
        trained().resolve([sample[1][1], foreign])


def test_a_language_without_a_default_pipeline_asks_for_one():
    with pytest.raises(UserError, match="--annotate PIPELINE"):
        trained(language="de").resolve("Sie kam.")


def test_a_data_frame_is_not_taken_for_the_names_of_its_columns():
    with pytest.raises(UserError, match="Give its column of texts"):
        trained().resolve(pd.DataFrame({"text": [TEXT]}))
