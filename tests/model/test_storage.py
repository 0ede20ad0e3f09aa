import pickle
import sys
import warnings
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import metaopt
from metaopt import Notice, UserError, load_model
from metaopt._utils.digests import digest
from metaopt.coreference import LEARNED_FEATURES, build_table, settings
from metaopt.coreference.languages import get_language
from tests.resolving import chains_of, rewrite, trained


@pytest.fixture
def saved(tmp_path):
    trained().save(path := tmp_path / "model.metaopt")
    return path


@pytest.mark.slow
@pytest.mark.filterwarnings("error::metaopt.errors.Notice")
@pytest.mark.parametrize("learner", ["c45", "ripper", "memory", "boosting", "logistic", "forest"])
def test_a_reloaded_model_gives_the_same_response_without_pickle(learner, sample, tmp_path):
    model, path = trained(learner=learner, window=15), tmp_path / "model.metaopt"
    model.save(path)
    assert not [name for name in zipfile.ZipFile(path).namelist() if "pickle" in name]
    expected = chains_of(model.resolve(sample[1]))
    assert any(len(chain) > 1 for chains in expected for chain in chains)
    assert chains_of(load_model(path).resolve(sample[1])) == expected


@metaopt.pair_feature(family="string")
def same_length(anaphor, antecedent):
    return len(anaphor.text) == len(antecedent.text)


@pytest.mark.slow
@pytest.mark.parametrize("part", [{"learner": GaussianNB()}, {"extra_features": (same_length,)}])
def test_a_pickled_part_is_not_opened_without_trust(part, sample, tmp_path, monkeypatch):
    model, path = trained(**part), tmp_path / "model.metaopt"
    model.save(path)
    trusted = load_model(path, trust=True)
    assert chains_of(trusted.resolve(sample[1])) == chains_of(model.resolve(sample[1]))
    for module in (pickle, settings.cloudpickle):
        monkeypatch.setattr(module, "loads", lambda _: pytest.fail("a pickle was opened"))
    with pytest.raises(UserError, match=r"model\.metaopt.*trust=True \(--trust"):
        load_model(path)


@pytest.mark.parametrize("pipeline", ["own_pipeline", "./own_pipeline"])
def test_a_pipeline_that_is_not_a_default_needs_trust(pipeline, saved, monkeypatch):
    (folder := saved.with_name("own_pipeline")).mkdir()
    (folder / "__init__.py").touch()
    (folder / "meta.json").write_text('{"lang": "en", "version": "1"}')
    monkeypatch.syspath_prepend(saved.parent)
    rewrite(saved, "coreference.json", lambda stored: stored.update(pipeline=pipeline))
    with pytest.raises(UserError, match=r"own_pipeline.*trust=True"):
        load_model(saved)
    assert "own_pipeline" not in sys.modules
    assert load_model(saved, trust=True).reader.settings.pipeline == pipeline


def test_other_files_are_named_for_what_they_are(tmp_path):
    path = tmp_path / "other"
    with pytest.raises(UserError, match="cannot be read"):
        load_model(path)
    for content, cause in [(b"", "empty"), (b"a,b", "no metaopt"), (pickle.dumps([]), "a pickle")]:
        path.write_bytes(content)
        with pytest.raises(UserError, match=f"other: is {cause}"):
            load_model(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", "{}")
    with pytest.raises(UserError, match="zip archive, but no metaopt model"):
        load_model(path)


@pytest.mark.slow
def test_damage_is_refused_or_harmless(saved, sample):
    whole, rng = saved.read_bytes(), np.random.default_rng(0)
    expected = trained().resolve(sample[1][0]).chains
    saved.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(UserError, match="damaged"):
        load_model(saved)
    ends = [*rng.integers(2000, size=15), *(len(whole) - 1 - rng.integers(3000, size=25))]
    for place in [*ends, *rng.integers(len(whole), size=5)]:
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            model = load_model(saved)
        except UserError as error:
            assert "model.metaopt" in str(error)
        else:
            assert model.resolve(sample[1][0]).chains == expected


@pytest.mark.parametrize(
    ("member", "fields", "message"),
    [
        ("model.json", {"format": 9, "metaopt": "9.0"}, "format 9, from metaopt 9.0.*Upgrade"),
        ("model.json", {"task": "os:system"}, "Upgrade"),
        ("model.json", {"columns": [-1]}, "damaged"),
        ("coreference.json", {"features": {"os:system": []}}, "needs the feature"),
        ("coreference.json", {"learned": {LEARNED_FEATURES[0].name: 99}}, "needs the feature"),
        ("learner/learner.json", {"learner": "os:system"}, "damaged"),
    ],
)
def test_what_this_release_does_not_know_is_refused(saved, member, fields, message):
    rewrite(saved, member, lambda stored: stored.update(fields))
    with pytest.raises(UserError, match=message):
        load_model(saved)


def test_a_mention_network_of_another_shape_is_refused(tmp_path):
    model = trained()
    mentions = model.reader.mention_model
    small = mentions._network._replace(embeddings=mentions._network.embeddings[:10])
    reader = replace(model.reader, mention_model=replace(mentions, _network=small))
    replace(model, reader=reader).save(tmp_path / "model.metaopt")
    with pytest.raises(UserError, match="damaged"):
        load_model(tmp_path / "model.metaopt")


def test_later_features_give_a_notice_even_after_saving_again(saved, monkeypatch):
    monkeypatch.setattr(settings, "FEATURES_VERSION", settings.FEATURES_VERSION + 1)
    for _ in range(2):
        with pytest.warns(Notice, match="built-in features have changed"):
            load_model(saved).save(saved)


def test_later_fallback_features_give_a_notice_only_without_word_lists(saved, monkeypatch):
    model, other = load_model(saved), saved.with_name("other.metaopt")
    french = replace(model.reader.settings, language="fr", versions=None)
    replace(model, reader=replace(model.reader, settings=french)).save(other)
    monkeypatch.setattr(settings, "FALLBACK_VERSION", settings.FALLBACK_VERSION + 1)
    with warnings.catch_warnings(action="error"):
        load_model(saved)
    with pytest.warns(Notice, match="features for other languages have changed"):
        load_model(other)


def test_a_changed_word_list_gives_a_notice(saved, monkeypatch):
    monkeypatch.setitem(get_language("en").synonyms, "automobile", "zeppelin")
    with pytest.warns(Notice, match="built-in lexicons have changed"):
        load_model(saved)


def test_the_features_do_not_change_under_one_version(sample):
    """If the features or cues were meant to change, raise FEATURES_VERSION and pin the new pair."""
    tables = [build_table(sample[0], mentions, window=10) for mentions in ("gold", "predicted")]
    arrays = [a for t in tables for a in (t.codes, t.cues, t.anaphor, t.antecedent, t.rivals)]
    assert (settings.FEATURES_VERSION, digest(*arrays)) == (1, "b420b05ca9308982a0efd3f3")
