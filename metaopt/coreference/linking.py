"""The way of one model, or of the three specialists together, through new documents."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.progress import progress_bar, track
from metaopt.coreference import np_types
from metaopt.coreference.features import Pairs
from metaopt.coreference.inputs import as_documents, take_in
from metaopt.coreference.mention_model import MentionModel
from metaopt.coreference.mentions.described import Array
from metaopt.coreference.pairing import Pairing
from metaopt.coreference.rows import MentionRows, kept_mentions
from metaopt.coreference.settings import Settings
from metaopt.coreference.table import PairTable, build_table
from metaopt.corpus import Chain, Document, Mention
from metaopt.metrics import Decisions, compare
from metaopt.space import Values
from metaopt.tasks import decoding
from metaopt.tasks.decoding import Items
from metaopt.tasks.task import Applied, Mask, Rows, Scores


@dataclass(frozen=True)
class Linker:
    """A model at work. It gives each mention of one document its chain, or -1 for none."""

    settings: Settings
    mention_model: MentionModel
    values: Values
    score: Callable[[Rows], Scores]

    def judged(self, table: PairTable, parsed: Document) -> tuple[Items, Decisions]:
        """With the decision on every pair, which takes the document's whole table."""
        own, values = np_types.rows_of(self.settings.np_type, table), self.values
        mention_scores = self.mention_model.apply(own)
        rows = MentionRows(own, [parsed], (0,), mention_scores, self.settings, values)
        scores = self.score(rows)
        return rows.chains(scores, values), rows.decisions(scores, values)

    def streamed(self, table: PairTable, parsed: Document) -> Items:
        """Score a batch of pairs at a time, and keep the positive ones: decoders read no others."""
        settings, values = self.settings, self.values
        mention_scores = self.mention_model.apply(table)

        def rows(some: PairTable) -> MentionRows:
            return MentionRows(some, [parsed], (0,), mention_scores, settings, values)

        kept = kept_mentions(table, mention_scores, values)
        asked = kept & np_types.mentions_of(settings.np_type, table)
        anaphors, antecedents, all_scores = [], [], [np.empty(0)]
        for batch in batches(table, asked, kept, settings.window):
            scores = self.score(rows(batch))
            positive = decoding.decisions(scores, values)
            anaphors.append(batch.anaphor[positive])
            antecedents.append(batch.antecedent[positive])
            all_scores.append(scores[positive])
        positives = rows(with_pairs(table, anaphors, antecedents))
        return positives.chains(np.concatenate(all_scores), values)


def respond(linkers: Sequence[Linker], data: Any) -> Any:
    """A document for a text or a document, and a list for several."""
    settings, responses = linkers[0].settings, []
    documents, parsed = take_in(data, settings)
    for document, own in zip(documents, track(parsed, "Resolving"), strict=True):
        table = _table(own, settings, paired=False)
        parts = [linker.streamed(table, own) for linker in linkers]
        responses.append(document.with_chains(_chains(table, parts)))
    return responses[0] if isinstance(data, str | Document) else responses


def apply(linkers: Sequence[Linker], data: Any) -> Applied:
    settings, responses, decisions = linkers[0].settings, [], []
    key, parsed = take_in(as_documents(data), settings)
    for document, own in zip(key, track(parsed, "Resolving"), strict=True):
        table = _table(own, settings, paired=True)
        parts, decided = zip(*(linker.judged(table, own) for linker in linkers), strict=True)
        responses.append(document.with_chains(_chains(table, parts)))
        decisions.append(_of_one_document(decided))
    comparison = compare(key, responses, settings.matching)
    return Applied(responses, comparison.with_decisions(Decisions.joined(decisions)))


def _table(parsed: Document, settings: Settings, *, paired: bool) -> PairTable:
    return build_table(
        [parsed],
        settings.mentions,
        language=settings.language,
        window=settings.window,
        features=settings.features,
        paired=paired,
    )


def _chains(table: PairTable, parts: Sequence[Items]) -> tuple[Chain, ...]:
    """Mentions share a chain if the links of all parts together lead from one to the other."""
    (mentions,), firsts = table.mentions, np.concatenate(parts)  # a chain's number is its first
    items = np.tile(np.arange(len(mentions), dtype=np.int32), len(parts))
    numbers = decoding.clusters(firsts >= 0, items, firsts, len(mentions))
    chains: dict[int, list[Mention]] = defaultdict(list)
    for item in np.unique(items[firsts >= 0]).tolist():
        chains[numbers[item]].append(mentions[item])
    return tuple(map(tuple, chains.values()))


def _of_one_document(parts: Sequence[Decisions]) -> Decisions:
    rows = Decisions.joined(parts)
    return Decisions(rows.labels, rows.predicted, np.zeros_like(rows.groups), 1, rows.scores)


# MERGED: Pairs a batch at a time, so that a novel needs little more memory than a page.


_BATCH_ROWS = 1 << 17


class _Block(NamedTuple):
    anaphor: Array
    antecedent: Array
    codes: NDArray[np.uint8]


def batches(table: PairTable, asked: Mask, kept: Mask, window: int | None) -> Iterator[PairTable]:
    """The rows from asked anaphors to kept antecedents, for an unpaired table of one document."""
    waiting: list[_Block] = []
    for block in _blocks(table, asked, kept, window):
        waiting.append(block)
        if sum(len(each.anaphor) for each in waiting) >= _BATCH_ROWS:
            yield _joined(table, waiting)
            waiting = []
    if waiting:
        yield _joined(table, waiting)


def with_pairs(
    table: PairTable, anaphors: Sequence[Array], antecedents: Sequence[Array]
) -> PairTable:
    """An unpaired table of one document with these rows, which have no codes and no labels."""
    anaphor = np.concatenate([table.anaphor, *anaphors], dtype=np.int32)
    return replace(
        table,
        anaphor=anaphor,
        antecedent=np.concatenate([table.antecedent, *antecedents], dtype=np.int32),
        labels=np.zeros(len(anaphor), np.bool_),
        row_starts=np.array([0, len(anaphor)], np.int64),
    )


def _blocks(table: PairTable, asked: Mask, kept: Mask, window: int | None) -> Iterator[_Block]:
    """Rejected antecedents are dropped last: as in training, features rank one among all."""
    (described,) = table.unpaired
    pairing = Pairing(described.columns, window)
    with progress_bar("Linking mentions", pairing.size, unit="pair", unit_scale=True) as bar:
        for later, earlier in pairing.blocks():
            bar.update(len(later))
            later, earlier = later[asked[later]], earlier[asked[later]]
            if (wanted := kept[earlier]).any():
                pairs = Pairs(described, later, earlier)
                codes = np.array([feature.codes(pairs) for feature in table.features]).T
                yield _Block(later[wanted], earlier[wanted], codes[wanted])


def _joined(table: PairTable, blocks: list[_Block]) -> PairTable:
    anaphors, antecedents, codes = zip(*blocks, strict=True)
    return replace(with_pairs(table, anaphors, antecedents), codes=np.concatenate(codes))
