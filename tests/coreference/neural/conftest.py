import pytest


@pytest.fixture(scope="session")
def save_encoder(sample):
    """Write a small BERT with random weights, whose vocabulary splits the rarer words."""
    torch, transformers = map(pytest.importorskip, ["torch", "transformers"])
    torch.set_num_threads(1)  # beside another test's process, two threads are many times slower
    words = [word for document in sample[0] for word in document.words]
    letters = sorted(set("".join(words)))
    common = sorted({word for word in words if words.count(word) > 2} - set(letters))
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *common]
    pieces += [f"##{letter}" for letter in letters]

    def save(folder, seed=0, architecture="BertModel"):
        vocabulary = {piece: number for number, piece in enumerate(pieces)}
        transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(folder)
        config = transformers.BertConfig(
            vocab_size=len(pieces),
            hidden_size=16,
            num_hidden_layers=4,
            num_attention_heads=2,
            intermediate_size=32,
            max_position_embeddings=66,
            initializer_range=0.3,
        )
        torch.manual_seed(seed)
        getattr(transformers, architecture)(config).save_pretrained(folder)
        return str(folder)

    return save


@pytest.fixture(scope="session")
def tiny(save_encoder, tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def briefly(tiny, monkeypatch):
    """Train the networks for a few steps only."""
    from metaopt.coreference.neural import ranker, spans

    monkeypatch.setattr(spans, "_MIN_STEPS", 30)
    monkeypatch.setattr(ranker, "_MIN_STEPS", 1)
