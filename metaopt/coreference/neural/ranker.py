"""The ranker, which gives each anaphor a distribution over its antecedents and "none"."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from metaopt._utils.jit import kernel
from metaopt.coreference.features import Feature
from metaopt.coreference.mentions.columns import Array
from metaopt.coreference.neural import training
from metaopt.coreference.neural.training import Rng, StateReader, dropout

_WIDTH, _PAIR_WIDTH = 256, 128
_EPOCHS, _BATCH_ANAPHORS, _MIN_STEPS, _RATE = 5, 80, 60, 2e-3
_DROP = 0.3
_SAMPLED = 0.08  # the share of the implausible pairs that a batch includes
_SCORED_AT_ONCE = 4096  # pairs whose inputs fit in the CPU cache
_ROWS_AT_ONCE = 1 << 18  # pairs whose mentions are projected together


class Mentions(NamedTuple):
    """The mentions of one document."""

    states: Any  # of the document's words: records, or in fine-tuning their fields by name
    places: Array  # mentions × the first word, the last word and the head
    logits: Array  # mentions × the span detector's targets


class Candidates(NamedTuple):
    """All pairs of some anaphors of one document, sorted by anaphor."""

    mentions: Mentions
    anaphor: Array
    antecedent: Array
    codes: Array

    def take(self, rows: Array | slice) -> "Candidates":
        return Candidates(self.mentions, *(each[rows] for each in self[1:]))


class Example(NamedTuple):
    candidates: Candidates
    labels: Array
    is_plausible: Array


class Ranker(nn.Module):
    def __init__(self, width: int, heads: int, features: Sequence[Feature]) -> None:
        super().__init__()
        categories = [len(feature.values) for feature in features]  # 0 for a numeric one
        self.heads, self.categories = heads, np.array(categories, np.int64)
        self.reader = StateReader(width)
        self.project = nn.Linear(2 * width, _WIDTH)
        self.detected = nn.Linear(3, _WIDTH)
        self.roles = nn.Linear(_WIDTH, 4 * _PAIR_WIDTH)
        self.none = nn.Linear(_WIDTH, 1)
        self.pair = nn.Linear(heads + sum(each or 2 for each in categories), _PAIR_WIDTH)
        self.product = nn.Linear(_PAIR_WIDTH, _PAIR_WIDTH)
        self.hidden = nn.Linear(_PAIR_WIDTH, _PAIR_WIDTH // 2)
        self.output = nn.Linear(_PAIR_WIDTH // 2, 1)
        nn.init.constant_(self.output.bias, -4)

    def fit(self, examples: Sequence[Example], rng: Rng) -> None:
        def loss(batch: Array) -> Tensor:
            return self.loss(examples[batch[0]], np.arange(*batch[1:]), rng)

        def epoch() -> list[Array]:
            batches = [
                np.array([number, start, stop])
                for number, each in enumerate(examples)
                for start, stop in _cuts(each.candidates.anaphor, rng)
            ]
            return [batches[index] for index in rng.permutation(len(batches))]

        epochs = max(_EPOCHS, _MIN_STEPS // max(len(epoch()), 3))
        batches = [batch for _ in range(epochs) for batch in epoch()]
        training.train({self: _RATE}, batches, loss, "Training the ranker")

    def loss(self, example: Example, rows: Array, rng: Rng) -> Tensor:
        """The log loss of the right antecedents, or of "none" where there are none."""
        candidates, labels, is_plausible = example
        is_certain = labels[rows] | is_plausible[rows]
        used = is_certain | (rng.random(len(rows)) < _SAMPLED)
        some, right = candidates.take(rows[used]), labels[rows[used]]
        weights = torch.from_numpy(np.where(is_certain[used], 1, 1 / _SAMPLED))
        odds: Tensor = self(some, rng).double().clamp(-50, 50).exp() * weights
        group = torch.from_numpy(np.unique(some.anaphor, return_inverse=True)[1])
        zeros = odds.new_zeros(len(odds))
        wanted = zeros.index_add(0, group, odds * torch.from_numpy(right))
        total = 1 + zeros.index_add(0, group, odds)
        return (total.log() - torch.where(wanted > 0, wanted, 1).log()).sum()

    @torch.inference_mode()
    def probabilities(self, candidates: Candidates) -> Array:
        """Return each pair's probability. What an anaphor's pairs leave is that of "none"."""
        anaphor = candidates.anaphor
        starts = range(0, len(anaphor), _ROWS_AT_ONCE)
        with training.mixed_precision():
            parts = [self(candidates.take(slice(each, each + _ROWS_AT_ONCE))) for each in starts]
        odds = torch.cat(parts).double().clamp(-50, 50).exp().numpy()
        return np.asarray(odds / (1 + np.bincount(anaphor, odds))[anaphor])

    def forward(self, candidates: Candidates, rng: Rng | None = None) -> Tensor:
        """Return the log odds of each pair against "none"."""
        mentions, both = candidates.mentions, [candidates.anaphor, candidates.antecedent]
        present, inverse = np.unique(np.concatenate(both), return_inverse=True)
        anaphor, antecedent = torch.from_numpy(inverse).view(2, -1)
        first, last, head = (
            self.reader(mentions.states["state"][words]) for words in mentions.places[present].T
        )
        top = head.shape[1] // 2
        vectors = self.project(
            dropout(torch.cat([head, first[:, top:], last[:, top:]], 1), _DROP, rng)
        )
        vectors = vectors + self.detected(torch.from_numpy(mentions.logits[present]) / 2)
        vectors = dropout(nn.functional.gelu(vectors), _DROP, rng)
        later, earlier = self.roles(vectors).chunk(2, 1)
        if rng:  # gradients are summed over many pairs, which bfloat16 is too coarse for
            later, earlier = later.float(), earlier.float()
        parts = []
        for start in range(0, len(anaphor), _SCORED_AT_ONCE):
            rows = slice(start, start + _SCORED_AT_ONCE)
            one, one_factor = later.index_select(0, anaphor[rows]).chunk(2, 1)
            other, other_factor = earlier.index_select(0, antecedent[rows]).chunk(2, 1)
            pairs = self.pair(self._pair_inputs(candidates.take(rows)))
            pairs = (pairs + self.product(one_factor * other_factor) + one + other).relu()
            parts.append(self.output(self.hidden(pairs).relu())[:, 0].float())
        none: Tensor = self.none(vectors)
        return torch.cat(parts) - none[anaphor, 0]

    def _pair_inputs(self, some: Candidates) -> Tensor:
        states, places, _ = some.mentions
        inputs = np.zeros((len(some.codes), self.pair.in_features), np.float32)
        _fill_codes(inputs[:, self.heads :], some.codes, self.categories)
        anaphors, own = np.unique(some.anaphor, return_inverse=True)
        words = places[anaphors, 2]
        first, last, head = places[some.antecedent].T
        near = np.maximum(first, head - 1), np.minimum(last, head + 1)
        targets = words[:, None, None] - states["back"][words]
        cells, sources = _attention_cells(inputs.shape[1], own, targets, *near)
        weights = torch.as_tensor(states["attention"][words]).reshape(-1)[sources] / 64
        filled = torch.from_numpy(inputs).view(-1).index_add_(0, torch.from_numpy(cells), weights)
        return filled.view(inputs.shape)


def _cuts(anaphor: Array, rng: Rng) -> list[tuple[int, int]]:
    """Divide a document's rows into batches, at other anaphors in each epoch."""
    number = (anaphor + rng.integers(_BATCH_ANAPHORS)) // _BATCH_ANAPHORS
    cuts = np.flatnonzero(np.diff(number, prepend=-1, append=-1)).tolist()
    return list(pairwise(cuts))


@kernel
def _fill_codes(inputs: Array, codes: Array, categories: Array) -> None:
    """One input for each value of a nominal feature, and two for a numeric one."""
    logarithms = (np.log1p(np.arange(256)) / 1.5).astype(np.float32)
    for row in range(len(codes)):
        column = 0
        for feature, count in enumerate(categories):
            code = codes[row, feature]
            if count:
                inputs[row, column + min(code, count - 1)] = 1
            else:
                inputs[row, column], inputs[row, column + 1] = code > 0, logarithms[code]
            column += count or 2


@kernel
def _attention_cells(
    width: int, anaphor: Array, targets: Array, first: Array, last: Array
) -> tuple[Array, Array]:
    """Find the attention from each row's anaphor to the words `first` to `last`.

    `targets` has the attended words, by anaphor, head and rank. Return each match's place in the
    flat inputs, whose rows have this width, and in the flat `targets`.
    """
    size, ranks, words = targets[0].size, targets.shape[2], targets.ravel()
    # The attention to each word is a linked list, in which those of earlier anaphors come last.
    latest, before = np.full(max(words.max(), last.max()) + 1, -1), np.empty(len(words), np.int64)
    cells, sources = [0][:0], [0][:0]
    for row in range(len(anaphor)):
        start = anaphor[row] * size
        if row == 0 or anaphor[row] != anaphor[row - 1]:
            for source in range(start, start + size):
                if words[source] >= 0:
                    before[source], latest[words[source]] = latest[words[source]], source
        for word in range(first[row], last[row] + 1):
            source = latest[word]
            while source >= start:
                cells.append(row * width + (source - start) // ranks)
                sources.append(source)
                source = before[source]
    return np.array(cells), np.array(sources)
