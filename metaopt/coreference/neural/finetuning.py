"""Fine-tune an encoder together with one span detector and one ranker."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from metaopt.coreference.features import BUILT_IN_FEATURES
from metaopt.coreference.languages import get_language
from metaopt.coreference.mentions.columns import Array
from metaopt.coreference.neural import spans, states, training
from metaopt.coreference.neural.adapters import Adapters
from metaopt.coreference.neural.encoder import Encoder, load_anew
from metaopt.coreference.neural.model import NeuralModel, Tuning, candidates_of, text_digest
from metaopt.coreference.neural.ranker import Example, Ranker
from metaopt.coreference.neural.spans import Sentence, SpanDetector
from metaopt.coreference.neural.training import Rng, dropout
from metaopt.coreference.syntax.tree import Tree
from metaopt.coreference.table import build_table
from metaopt.corpus import Document, Mention

_ADAPTERS_RATE, _NETWORKS_RATE = 5e-4, 2e-3
_ENCODER_DROP = 0.1
_STEP_WORDS = 1200  # a longer document is divided, which bounds the memory
_WINDOW = 200  # mentions
_CANDIDATES_PER_WORD, _CANDIDATES_PER_MENTION = 0.3, 1.5  # the larger number counts
# The span detector's targets, and then whether any mention has the span.
_TARGET_WEIGHTS = 0.5 * np.array([*spans.TARGET_WEIGHTS, 1], np.float32)


class _Passage:
    """Some sentences of a training document: the input of one step."""

    def __init__(self, document: Document, whole: Sentence, start: int, stop: int) -> None:
        self.document, self.start, self.words = document, start, document.words[start:stop]
        rows = slice(*np.searchsorted(whole.spans[:, 0], [start, stop]))
        own = whole.spans[rows] - np.array([start, start, start, 0, 0], np.int32)
        self.spans = Sentence(None, whole.cues[start:stop], own, whole.labels[rows])


def fine_tuned(
    encoder: Encoder,
    documents: Sequence[Document],
    all_mentions: Sequence[Document | None],
    language: str,
    epochs: int,
    seed: int,
) -> NeuralModel:
    """`all_mentions` has for each document the same text with every mention marked, if known."""
    rng, (tokeniser, network) = np.random.default_rng(seed), load_anew(encoder)
    some = (documents[number].words[:500] for number in rng.permutation(len(documents))[:20])
    sample = [states.uncached_states(words, tokeniser, network, encoder.version) for words in some]
    width, heads = states.width_and_heads(sample[0])
    detector = training.initialised(lambda: SpanDetector(width, len(_TARGET_WEIGHTS)), rng)
    ranker = training.initialised(lambda: Ranker(width, heads, BUILT_IN_FEATURES), rng)
    adapters = training.initialised(lambda: Adapters.of(network), rng)
    detector.reader.calibrate(sample)
    ranker.reader.calibrate(sample)
    adapters.attach(network)
    for module in network.modules():
        if isinstance(module, nn.Dropout):
            module.register_forward_hook(lambda _, __, made: dropout(made, _ENCODER_DROP, rng))

    def loss(step: tuple[int, int, int]) -> Tensor:
        number, start, stop = step
        passage = _Passage(documents[number], wholes[number], start, stop)
        windows = states.windows(passage.words, tokeniser, network, encoder.version)
        state, back, attention = zip(
            *(states.window_states(network, w) for w in windows), strict=True
        )
        fields = {"state": torch.cat(state), "back": np.concatenate(back)}
        fields["attention"] = torch.cat(attention)
        logits = detector(passage.spans._replace(states=fields["state"]), rng).float()
        weights = _TARGET_WEIGHTS * [1, 1, 1, all_mentions[number] is not None]
        labels = torch.from_numpy(passage.spans.labels).float()
        detection = functional.binary_cross_entropy_with_logits(
            logits, labels, torch.from_numpy(weights).float(), reduction="sum"
        )
        return detection + _ranking_loss(ranker, passage, fields, logits.detach(), language, rng)

    wholes = [_all_spans(*each, language) for each in zip(documents, all_mentions, strict=True)]
    steps = [step for _ in range(epochs) for step in _epoch(documents, rng)]
    rates = {adapters: _ADAPTERS_RATE, detector: _NETWORKS_RATE, ranker: _NETWORKS_RATE}
    training.train(rates, steps, loss, "Fine-tuning", max_norm=1)
    tuning = Tuning(adapters.cpu(), [text_digest(document) for document in documents])
    return NeuralModel(encoder, [detector], [ranker], tuning)


def _ranking_loss(
    ranker: Ranker, passage: _Passage, fields: Any, logits: Tensor, language: str, rng: Rng
) -> Tensor:
    """Rank among the marked mentions and the spans that the detector now finds likeliest."""
    is_marked = passage.spans.labels[:, 0]
    count = max(
        _CANDIDATES_PER_WORD * len(passage.words), _CANDIDATES_PER_MENTION * is_marked.sum()
    )
    priority = logits[:, 0].sigmoid().numpy() + is_marked
    chosen = np.sort(spans.likeliest(passage.spans, priority, 0)[: round(count)])
    if len(chosen) < 2:
        return torch.zeros(())
    edges = passage.spans.spans[chosen, :2] + passage.start
    mentions = [Mention(first, last + 1) for first, last in edges.tolist()]
    table = build_table([passage.document], language=language, window=_WINDOW, spans=[mentions])
    found = logits[chosen, : spans.TARGETS].numpy()
    candidates = candidates_of(table, 0, fields, found)
    candidates.mentions.places[:] -= passage.start
    example = Example(candidates, table.labels, np.ones_like(table.labels))
    return ranker.loss(example, np.arange(len(table.labels)), rng)


def _all_spans(document: Document, all_mentions: Document | None, language: str) -> Sentence:
    tree, nothing = Tree(document, get_language(language)), np.empty(len(document.words))
    own, other = (
        spans.joined(list(spans.sentences(each, tree, nothing)))
        for each in (document, all_mentions or document)
    )
    return own._replace(labels=np.hstack([own.labels, other.labels[:, :1]]))


def _epoch(documents: Sequence[Document], rng: Rng) -> list[tuple[int, int, int]]:
    """Return each passage's document, first word and end. The cuts differ in each epoch."""
    steps = []
    for number, document in enumerate(documents):
        starts: Array = np.array([*document.sentence_starts, size := len(document.words)])
        parts = max(round(size / _STEP_WORDS), 1)
        wanted = (np.arange(1, parts) + rng.uniform(-0.3, 0.3, parts - 1)) * size / parts
        cuts = sorted({0, *starts[np.searchsorted(starts, wanted)].tolist(), size})
        steps += [(number, start, stop) for start, stop in pairwise(cuts)]
    return [steps[index] for index in rng.permutation(len(steps))]
