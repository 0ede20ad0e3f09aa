"""The states of words, against Transformers used directly."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import metaopt
from metaopt import Document, UserError

torch, transformers = map(pytest.importorskip, ["torch", "transformers"])

from metaopt.coreference.neural import encoder, states  # noqa: E402
from metaopt.coreference.neural.encoder import Encoder  # noqa: E402

pytestmark = pytest.mark.slow


def of_words(words):
    return Document(id="words", words=tuple(words), sentence_starts=(0,) if words else ())


def encoded(words, folder):
    return states.word_states([of_words(words)], Encoder.named(folder))[0]


@pytest.fixture
def in_full_precision(monkeypatch):
    monkeypatch.setattr(encoder, "precision", lambda: torch.float32)
    encoder.load.cache_clear()
    yield
    encoder.load.cache_clear()


def test_a_word_has_the_states_and_the_attention_of_its_first_piece(tiny, in_full_precision):
    words = ["The", "lighthouse", "keeper", "said", "that", "she", "was", "weary", "."]
    inputs = transformers.AutoTokenizer.from_pretrained(tiny)(words, is_split_into_words=True)
    network = transformers.AutoModel.from_pretrained(tiny, attn_implementation="eager")
    with torch.no_grad():
        ids = torch.tensor([inputs.input_ids])
        output = network(ids, output_hidden_states=True, output_attentions=True)
    firsts = [inputs.word_ids().index(word) for word in range(len(words))]
    assert len(inputs.input_ids) > len(words) + 2

    found = encoded(words, tiny)
    expected = torch.cat([output.hidden_states[layer][0, firsts] for layer in (1, 3)], 1)
    np.testing.assert_allclose(found["state"], expected, atol=5e-3)
    for word in range(1, len(words)):
        attention = torch.cat(output.attentions[:3], 1)[0, :, firsts[word], 1 : firsts[word]]
        weights, places = attention.max(1)
        np.testing.assert_allclose(found["attention"][word, :, 0], 255 * weights.sqrt(), atol=0.6)
        back = [word - inputs.word_ids()[place + 1] for place in places]
        assert found["back"][word, :, 0].tolist() == back


@pytest.mark.parametrize("seed", range(5))
def test_every_word_of_a_long_text_reaches_its_own_state(tiny, sample, seed):
    rng = np.random.default_rng(seed)
    odd = ["x" * 90, "\u200b", "", "[SEP]", "猫", "a_b"]
    words = rng.choice([*sample[0][0].words, *odd * 3], 300).tolist()
    before = encoded(words, tiny)["state"]
    assert len(before) == 300 and np.isfinite(before).all() and before.any(axis=1).all()
    for place in (0, int(rng.integers(300)), 299):
        other = "," if words[place] != "," else "."
        after = encoded([*words[:place], other, *words[place + 1 :]], tiny)["state"]
        assert not np.allclose(before[place], after[place], atol=0.05)


def test_documents_may_be_empty(tiny):
    documents = [of_words([]), of_words(["She", "ran"]), of_words([])]
    found = states.word_states(documents, Encoder.named(tiny))
    assert list(map(len, found)) == [0, 2, 0]
    assert np.array_equal(found[1], encoded(["She", "ran"], tiny))
    assert len(encoded([], tiny)) == 0


def test_a_text_is_encoded_once_unless_its_file_is_damaged(tiny, monkeypatch):
    calls, encode = [], states._encode
    monkeypatch.setattr(states, "_encode", lambda *given: calls.append(1) or encode(*given))
    first, second = (encoded(["She", "ran"], tiny) for _ in range(2))
    assert len(calls) == 1 and np.array_equal(first, second)
    (file,) = Path(os.environ["METAOPT_CACHE"]).glob("states-*/*")
    file.write_bytes(file.read_bytes()[:-9])
    assert np.array_equal(first, encoded(["She", "ran"], tiny)) and len(calls) == 2


def test_the_cache_is_bounded(tiny, monkeypatch):
    monkeypatch.setattr(states, "MAX_BYTES", 1000)
    for number in range(9):
        states._make_room.cache_clear()  # as when a minute has passed
        encoded(["She", "ran", str(number)], tiny)
    assert len(list(Path(os.environ["METAOPT_CACHE"]).glob("states-*/*"))) < 4


def test_an_encoder_that_was_fine_tuned_in_its_folder_gives_new_states(save_encoder, tmp_path):
    before = encoded(["She", "ran"], save_encoder(tmp_path))
    stale = Encoder.named(str(tmp_path))
    after = encoded(["She", "ran"], save_encoder(tmp_path, 1, "BertForTokenClassification"))
    assert not np.allclose(before["state"], after["state"], atol=0.1)
    with pytest.raises(UserError, match="missing or has changed"):
        stale.folder()


def test_pickled_weights_are_refused(save_encoder, tmp_path):
    network = transformers.AutoModel.from_pretrained(save_encoder(tmp_path))
    torch.save(network.state_dict(), tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(UserError, match="safetensors weights"):
        encoded(["She"], str(tmp_path))


def test_an_encoders_own_code_is_not_run(save_encoder, tmp_path):
    config = Path(save_encoder(tmp_path), "config.json")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Own", "AutoModel": "own.Own"}}
    config.write_text(json.dumps(json.loads(config.read_text()) | own))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(UserError, match="no code of its own"):
        encoded(["She"], str(tmp_path))
    assert not (tmp_path / "ran").exists()


def test_missing_weights_are_not_replaced_by_random_ones(save_encoder, tmp_path):
    from safetensors.torch import load_file, save_file

    file = Path(save_encoder(tmp_path), "model.safetensors")
    save_file({f"wrapper.{name}": each for name, each in load_file(file).items()}, file)
    with pytest.raises(UserError, match="lacks the weights"):
        encoded(["She"], str(tmp_path))


def test_a_folder_without_a_tokeniser_is_refused(save_encoder, tmp_path):
    for file in Path(save_encoder(tmp_path)).glob("tokenizer*"):
        file.unlink()
    with pytest.raises(UserError, match="has no vocabulary"):
        encoded(["She"], str(tmp_path))


def with_architecture(folder, kind, **settings):
    config = transformers.AutoConfig.for_model(kind, vocab_size=500, **settings)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


def test_an_architecture_works_or_is_refused_by_name(save_encoder, tmp_path):
    save_encoder(tmp_path)
    xlnet = with_architecture(tmp_path, "xlnet", d_model=16, n_layer=4, n_head=2, d_inner=32)
    assert len(encoded(["She", "ran"] * 400, xlnet)) == 800
    fnet = with_architecture(tmp_path, "fnet", hidden_size=16, num_hidden_layers=4)
    with pytest.raises(UserError, match="architecture fnet, which gives no attention"):
        metaopt.Coreference([], encoder=fnet)


def test_words_keep_their_spaces_and_have_a_piece_with_letters():
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    pieces = ["Ġ", "a", "b", "Ġa"]
    own = Tokenizer(models.BPE({piece: n for n, piece in enumerate(pieces)}, [("Ġ", "a")]))
    own.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    own.decoder = decoders.ByteLevel()
    tokeniser = transformers.PreTrainedTokenizerFast(tokenizer_object=own)
    ids, word_of = states._pieces(["b", "a", "ba"], tokeniser, version=2)
    assert ids.tolist() == own.encode(" b a ba").ids
    assert word_of.tolist() == [-1, 0, 1, 1, 2, 2]
    assert states._pieces(["b", "a"], tokeniser, version=1)[0].tolist() == [2, 1]


def test_a_cased_vocabulary_without_settings_keeps_its_case(save_encoder, tmp_path):
    for file in Path(save_encoder(tmp_path)).glob("tokenizer*"):
        file.unlink()
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n.\nBill\nbill\n")
    tokeniser, _ = encoder.load(Encoder.named(str(tmp_path)))
    assert tokeniser.tokenize("Bill bill") == ["Bill", "bill"]


def test_threads_may_load_at_once(save_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(encoder, "precision", lambda: torch.bfloat16)
    folders = [save_encoder(tmp_path / str(seed), seed) for seed in range(3)]
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda n: encoded(["She"] * n, folders[n % 3]), range(1, 13)))
    assert list(map(len, found)) == list(range(1, 13))
    assert torch.get_default_dtype() == torch.float32


def test_a_gpu_that_fails_leaves_the_work_to_the_cpu(monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("needs a machine without a GPU")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.warns(metaopt.Notice, match="because the GPU fails"):
        assert encoder.device.__wrapped__().type == "cpu"


def test_a_hubs_encoder_is_announced_and_downloaded_once(tmp_path):
    program = (
        "import metaopt; task = metaopt.Coreference(metaopt.sample_corpus()[0][:2], "
        "encoder='sentence-transformers/all-MiniLM-L6-v2'); print(task.describe()['encoder'])"
    )

    def run(**variables):
        variables = os.environ | {"HF_HUB_CACHE": str(tmp_path)} | variables
        command = [sys.executable, "-c", program]
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    first = run()
    if "cannot be downloaded" in first.stderr:
        pytest.skip("needs Hugging Face's hub")
    assert "is downloaded from Hugging Face" in first.stderr
    assert len(first.stdout.strip().partition("@")[2]) == 40
    second = run(HF_HUB_OFFLINE="1")
    assert second.stdout == first.stdout and "downloaded" not in second.stderr
