"""Fine-tuning, and running the fine-tuned encoder."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import metaopt
from metaopt import Coreference, Problem, UserError
from metaopt.coreference import fine_tune
from tests.searching import quietly

torch = pytest.importorskip("torch")

from metaopt.coreference.neural import encoder  # noqa: E402
from metaopt.coreference.neural.adapters import Adapters  # noqa: E402
from metaopt.coreference.neural.eight_bits import EightBitLinear  # noqa: E402
from metaopt.coreference.neural.ranker import _attention_cells  # noqa: E402

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tuned(sample, tiny, tmp_path_factory):
    path, train = tmp_path_factory.mktemp("tuned") / "tiny.tuned", sample[0][:6]
    linked = [each.with_chains(tuple(c for c in each.chains if len(c) > 1)) for each in train]
    fine_tune(tiny, linked, path, all_mentions=train[:4], epochs=8)
    return str(path)


def test_a_saved_model_scores_as_its_search_did_and_caches_no_text(sample, tuned, tmp_path):
    dev = sample[1][:2]
    task = Coreference(sample[0][6:9], "predicted", dev=dev, window=20, encoder=tuned)
    result = quietly(Problem(task, "c45", "conll"), "default")
    result.model.save(tmp_path / "model.metaopt")
    model = metaopt.load_model(tmp_path / "model.metaopt")
    assert model.evaluate(dev)["conll"]["f1"] == pytest.approx(result.best.score)
    assert result.best.score > 0.3
    assert all(each.any() for each in model.reader.neural.tuning.adapters.parameters())
    files = set(Path(os.environ["METAOPT_CACHE"]).rglob("*"))
    copy = pickle.loads(pickle.dumps(model))
    assert copy.resolve(sample[1][3]).chains == model.resolve(sample[1][3]).chains
    assert files == set(Path(os.environ["METAOPT_CACHE"]).rglob("*"))


def test_the_documents_of_fine_tuning_are_refused(sample, tuned):
    train, test = sample
    for given, dev in ((train[5:8], None), (train[6:8], train[:1])):
        with pytest.raises(UserError, match="was fine-tuned on this text"):
            Coreference(given, dev=dev, encoder=tuned)
    with pytest.raises(UserError, match="was fine-tuned on this text"):
        Coreference(train[6:8], encoder=tuned).check_unseen([test[0], train[0]])


def test_mistakes_are_told_before_any_training(sample, tiny, tuned, tmp_path):
    with pytest.raises(UserError, match="Name a new file"):
        fine_tune(tiny, sample[0], tuned)
    with pytest.raises(UserError, match="no document of all_mentions"):
        fine_tune(tiny, sample[0], tmp_path / "new", all_mentions=sample[1])
    with pytest.raises(UserError, match="not a file that fine_tune wrote"):
        Coreference(sample[1], encoder=f"{tiny}/config.json")


def test_merged_adapters_give_the_states_that_were_trained(tiny, monkeypatch):
    monkeypatch.setattr(encoder, "precision", lambda: torch.float32)
    plain, attached, merged = (encoder.load_anew(encoder.Encoder.named(tiny))[1] for _ in range(3))
    adapters, ids = Adapters.of(plain), torch.arange(20)[None]
    for each in adapters.parameters():
        torch.nn.init.normal_(each, std=0.1)
    adapters.attach(attached)
    adapters.merge_into(merged)
    torch.testing.assert_close(attached(ids)[0], merged(ids)[0], atol=1e-4, rtol=0)
    assert (plain(ids)[0] - merged(ids)[0]).abs().mean() > 0.01


@pytest.mark.parametrize("kind", [torch.float32, torch.bfloat16])
def test_eight_bits_keep_small_inputs_beside_a_large_one(kind):
    torch.manual_seed(0)
    linear, given = torch.nn.Linear(64, 48).to(kind), torch.randn(1, 30, 64).to(kind)
    given[..., 5] *= 100
    linear.weight.data[:, 5] /= 100
    found = EightBitLinear(linear, given[0].float().abs().amax(0))(given)
    assert found.dtype == kind and (found - linear(given)).std() < 0.05 * linear(given).std()


def test_the_attention_to_an_antecedent_equals_its_definition():
    rng = np.random.default_rng(0)
    targets, anaphor = rng.integers(-2, 9, (5, 3, 4)), np.sort(rng.integers(5, size=30))
    first, weights = rng.integers(8, size=30), rng.random((5, 3, 4))
    last = first + rng.integers(3, size=30)
    cells, sources = _attention_cells(3, anaphor, targets, first, last)
    inside = (first[:, None, None] <= targets[anaphor]) & (targets[anaphor] <= last[:, None, None])
    found = np.bincount(cells, weights.ravel()[sources], 90).reshape(30, 3)
    np.testing.assert_allclose(found, (weights[anaphor] * inside).sum(axis=2))
