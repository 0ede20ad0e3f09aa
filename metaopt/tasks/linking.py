"""The way of one model, or of the three specialists together, through new documents."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from metaopt.coreference import MentionModel, PairTable, build_table
from metaopt.corpus import Chain, Document, Mention
from metaopt.metrics import Decisions, compare
from metaopt.progress import track
from metaopt.space import Values
from metaopt.tasks import decoding, np_types
from metaopt.tasks.decoding import Items
from metaopt.tasks.intake import as_documents, take_in
from metaopt.tasks.mention_rows import MentionRows, kept_mentions
from metaopt.tasks.settings import Settings
from metaopt.tasks.streaming import batches, with_pairs
from metaopt.tasks.task import Applied, Rows, Scores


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
