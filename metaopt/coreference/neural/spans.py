"""The span detector, which scores every span of a sentence as a mention, with or without a tree."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from metaopt._utils.jit import kernel
from metaopt.coreference.mentions.columns import Array
from metaopt.coreference.mentions.cues import word_cues
from metaopt.coreference.mentions.detection import detect
from metaopt.coreference.neural import training
from metaopt.coreference.neural.training import Rng, StateReader, dropout
from metaopt.coreference.syntax.tree import Tree
from metaopt.corpus import Document, Mention

MAX_WORDS = 60  # of a mention
TARGET_WEIGHTS = (1, 0.3, 0.3)  # in the loss: a mention, anaphoric, continued
TARGETS = len(TARGET_WEIGHTS)
_NESTED = 0.25  # the probability that a span needs if a likelier one has the same head
_WIDTH, _SPAN_WIDTH = 256, 128
_BUCKETS = 2048
_SHAPES = 12 * 4 * 2 * 3 * 3  # length, roots, rule, and each edge against the head's subtree
_EPOCHS, _BATCH_WORDS, _MIN_STEPS, _RATE = 6, 400, 100, 2e-3
_DROP = 0.3
_SCORED_AT_ONCE = 1 << 15  # spans, which bounds the memory of a very long sentence
_SAMPLED = 0.15  # the share of the implausible spans that a batch includes


class Sentence(NamedTuple):
    """The detector's input. Word indices count from the start of the sentence."""

    states: Any  # an array, or a tensor in fine-tuning
    cues: Array  # words × templates
    spans: Array  # first word, last word, head, shape and whether the span is plausible
    labels: Array  # spans × targets: a mention, anaphoric, continued


def sentences(document: Document, tree: Tree, vectors: Array) -> Iterator[Sentence]:
    cues = word_cues(tree) % _BUCKETS
    by_rule = np.zeros((len(tree.words), MAX_WORDS), np.bool_)
    for each in detect(tree) if tree.parsed else ():
        if each.end - each.start <= MAX_WORDS:
            by_rule[each.start, each.end - each.start - 1] = True
    labels = np.zeros((*by_rule.shape, TARGETS), np.bool_)
    for chain in map(sorted, document.chains):
        for place, each in enumerate(chain):
            if 0 < each.end - each.start <= MAX_WORDS:
                labels[each.start, each.end - each.start - 1] = 1, place > 0, place < len(chain) - 1
    depth = np.array(tree.depth) + 100 * (np.array(tree.tags) == "PUNCT")
    syntax = np.array([tree.heads, depth, tree.first, tree.last], np.int64)
    for start, stop in tree.sentences:
        spans = _spans(start, stop, syntax, by_rule)
        known = labels[start + spans[:, 0], spans[:, 1] - spans[:, 0]]
        yield Sentence(vectors[start:stop], cues[start:stop], spans, known)


@kernel
def _spans(start: int, stop: int, syntax: Array, by_rule: Array) -> Array:
    heads, depth, lefts, rights = syntax[0], syntax[1], syntax[2], syntax[3]
    spans = np.empty(((stop - start) * MAX_WORDS, 5), np.int32)
    count = 0
    for first in range(start, stop):
        head, roots = first, 0
        for last in range(first, min(first + MAX_WORDS, stop)):
            roots += not first <= heads[last] < last
            for word in range(first, last):
                roots -= heads[word] == last
            if depth[last] < depth[head]:
                head = last
            length, rule = last - first, by_rule[first, last - first]
            shape = 4 * min(int(2 * np.log2(length + 1)), 11) + min(max(roots, 1), 4) - 1
            shape = 3 * (2 * shape + rule) + np.sign(first - lefts[head]) + 1
            shape = 3 * shape + np.sign(last - rights[head]) + 1
            span = spans[count]
            span[0], span[1], span[2] = first - start, last - start, head - start
            span[3], span[4] = shape, rule or length == 0
            count += 1
    return spans[:count].copy()


class SpanDetector(nn.Module):
    def __init__(self, width: int, targets: int = TARGETS) -> None:
        super().__init__()
        self.reader = StateReader(width)
        self.project = nn.Linear(width, _WIDTH)
        self.cues = nn.EmbeddingBag(_BUCKETS, _WIDTH, mode="sum")
        self.context = nn.ModuleList(nn.Linear(3 * _WIDTH, _WIDTH) for _ in range(2))
        self.roles = nn.Linear(_WIDTH, 3 * _SPAN_WIDTH)  # first word, last word and head
        self.shapes = nn.Embedding(_SHAPES, _SPAN_WIDTH)
        self.hidden = nn.Linear(2 * _SPAN_WIDTH, _SPAN_WIDTH)
        self.output = nn.Linear(_SPAN_WIDTH, targets)
        for embedding in (self.cues, self.shapes):
            nn.init.normal_(embedding.weight, std=0.05)
        nn.init.constant_(self.output.bias, -4)

    def fit(self, examples: Sequence[Sentence], rng: Rng) -> None:
        def loss(batch: Array) -> Tensor:
            some = joined([examples[index] for index in batch])
            is_certain = (some.spans[:, 4] > 0) | some.labels[:, 0]
            used = is_certain | (rng.random(len(is_certain)) < _SAMPLED)
            weights = np.where(is_certain[used], 1, 1 / _SAMPLED)[:, None] * TARGET_WEIGHTS
            return functional.binary_cross_entropy_with_logits(
                self(some._replace(spans=some.spans[used]), rng).float(),
                torch.from_numpy(some.labels[used]).float(),
                torch.from_numpy(weights).float(),
                reduction="sum",
            )

        sizes = np.array([len(each.cues) for each in examples])
        epochs = max(_EPOCHS, _MIN_STEPS * _BATCH_WORDS // max(sizes.sum(), 4 * _BATCH_WORDS))
        batches = training.shuffled_batches(sizes, _BATCH_WORDS, epochs, rng)
        training.train({self: _RATE}, batches, loss, "Training the span detector")

    @torch.inference_mode()
    def probabilities(self, batch: Sentence) -> Array:
        with training.mixed_precision():
            return np.asarray(self(batch).float().sigmoid().numpy())

    def forward(self, batch: Sentence, rng: Rng | None = None) -> Tensor:
        words = self.project(dropout(self.reader(batch.states), _DROP, rng))
        words = words + self.cues(torch.from_numpy(batch.cues.astype(np.int32))).to(words.dtype)
        for layer in self.context:
            padded = functional.pad(dropout(words.relu(), _DROP, rng), (0, 0, 1, 1))
            words = words + layer(torch.cat([padded[:-2], padded[1:-1], padded[2:]], 1))
        roles = self.roles(dropout(words.relu(), _DROP, rng)).float().chunk(3, 1)
        spans = torch.split(torch.from_numpy(batch.spans.astype(np.int64)), _SCORED_AT_ONCE)
        return torch.cat([self._score(roles, some) for some in spans])

    def _score(self, roles: Sequence[Tensor], spans: Tensor) -> Tensor:
        *places, shape, _ = spans.T
        first, last, head = (r.index_select(0, p) for r, p in zip(roles, places, strict=True))
        summed = first + last + head + self.shapes.weight.index_select(0, shape)
        hidden = self.hidden(torch.cat([summed.relu(), first * last], 1))
        logits: Tensor = self.output(hidden.relu())
        return logits


def find_mentions(
    document: Sequence[Sentence], detectors: Sequence[SpanDetector], least: float
) -> tuple[list[Mention], Array]:
    """Return the likely mentions of a document in order, and their probabilities of the targets."""
    sizes = np.array([len(each.cues) for each in document], np.int64)
    mentions, found = [], [np.empty((0, TARGETS), np.float32)]
    for numbers in training.consecutive_batches(np.arange(len(sizes)), sizes, _BATCH_WORDS):
        batch = joined([document[number] for number in numbers])
        probabilities = np.mean([each.probabilities(batch) for each in detectors], axis=0)
        kept = np.sort(likeliest(batch, probabilities[:, 0], least))
        spans = batch.spans[kept, :2] + sizes[: numbers[0]].sum()
        mentions += [Mention(first, last + 1) for first, last in spans.tolist()]
        found.append(probabilities[kept, :TARGETS])
    return mentions, np.concatenate(found)


def likeliest(batch: Sentence, probabilities: Array, least: float) -> Array:
    """Return the numbers of the compatible spans with at least this probability, best first."""
    likely = np.flatnonzero(probabilities >= least)
    likely = likely[np.argsort(-probabilities[likely], kind="stable")]
    return likely[_compatible(batch.spans[likely], probabilities[likely], len(batch.cues))]


@kernel
def _compatible(spans: Array, probabilities: Array, words: int) -> Array:
    """Take the spans in turn, and skip those that cross or mostly repeat a taken one."""
    is_taken, has_span = np.zeros(len(spans), np.bool_), np.zeros(words, np.bool_)
    # For each word, the other end of the longest taken span that starts there, or ends there.
    longest_from, longest_to = np.arange(words), np.arange(words)
    for span in range(len(spans)):
        first, last, head = spans[span, 0], spans[span, 1], spans[span, 2]
        clashes = has_span[head] and probabilities[span] < _NESTED
        for word in range(first, last):
            clashes |= longest_from[word + 1] > last or longest_to[word] < first
        if not clashes:
            is_taken[span] = has_span[head] = True
            longest_from[first] = max(longest_from[first], last)
            longest_to[last] = min(longest_to[last], first)
    return is_taken


def joined(some: Sequence[Sentence]) -> Sentence:
    whole = Sentence(*map(np.concatenate, zip(*some, strict=True)))
    starts = np.cumsum([0, *(len(each.cues) for each in some[:-1])], dtype=np.int32)
    whole.spans[:, :3] += np.repeat(starts, [len(each.spans) for each in some])[:, None]
    return whole
