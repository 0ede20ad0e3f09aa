"""What a coreference model keeps of its task, and its way through new documents."""

import zipfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from metaopt.coreference import MentionModel, MentionScores, PairTable, build_table
from metaopt.corpus import Chain, Document, Mention, suffix_of, write_corpus
from metaopt.errors import UserError, notify
from metaopt.metrics import Comparison, Decisions, Metric, compare
from metaopt.metrics.scoring import STANDARD, choose_metrics, figures, signature
from metaopt.progress import track
from metaopt.space import Values
from metaopt.tasks import decoding
from metaopt.tasks.intake import as_documents, take_in
from metaopt.tasks.mention_rows import MentionRows
from metaopt.tasks.settings import Settings
from metaopt.tasks.streaming import batches, with_pairs
from metaopt.tasks.task import Applied, Reader, Rows, Scores, Units


@dataclass(frozen=True)
class Resolver(Reader):
    settings: Settings
    mention_model: MentionModel

    def respond(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> Any:
        """A document for a text or a document, and a list for several."""
        documents, parsed = take_in(data, self.settings)
        responses = [
            document.with_chains(self._link(own, values, score))
            for document, own in zip(documents, track(parsed, "Resolving"), strict=True)
        ]
        return responses[0] if isinstance(data, str | Document) else responses

    def apply(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> Applied:
        """Scores need the decision on every pair, so this builds each document's whole table."""
        key, parsed = take_in(as_documents(data), self.settings)
        responses, decisions = [], []
        for document, own in zip(key, track(parsed, "Resolving"), strict=True):
            table = self._table(own, paired=True)
            rows = self.rows(table, [own], (0,), self.mention_model.apply(table), values)
            scores = score(rows)
            responses.append(document.with_chains(_chains(table, rows.chains(scores, values))))
            decisions.append(rows.decisions(scores, values))
        comparison = compare(key, responses, self.settings.matching)
        return Applied(responses, comparison.with_decisions(Decisions.joined(decisions)))

    def scores(self, comparison: Comparison, further: Sequence[Metric]) -> dict[str, Any]:
        usual = choose_metrics([*STANDARD, "pairwise"])
        metrics = list({metric.name: metric for metric in (*further, *usual)}.values())
        scores = figures(metrics, [metric.counts(comparison) for metric in metrics])
        return {**scores, "signature": signature(self.settings.matching)}

    def write_response(self, response: Any, stem: Path) -> Path:
        path = stem.with_name(stem.name + suffix_of(response))
        try:
            write_corpus(response, path)
        except UserError as error:  # brackets cannot hold crossing mentions: lose no search to it
            path = path.with_suffix(".jsonlines")
            write_corpus(response, path)
            notify(f"{error} The response is in {path} instead.")
        return path

    def save(self, archive: zipfile.ZipFile) -> None:
        self.settings.save(archive)
        self.mention_model.save(archive, "mentions/")

    @classmethod
    def load(cls, archive: zipfile.ZipFile, trust: bool) -> "Resolver":
        return cls(Settings.load(archive, trust), MentionModel.load(archive, "mentions/"))

    def parsing_with(self, pipeline: str) -> "Resolver":
        return replace(self, settings=replace(self.settings, pipeline=pipeline))

    def rows(
        self,
        table: PairTable,
        documents: Sequence[Document],
        units: Units,
        mention_scores: MentionScores,
        values: Values,
    ) -> MentionRows:
        return MentionRows(
            table,
            documents,
            units,
            mention_scores=mention_scores,
            learned=self.settings.learned,
            threshold=_threshold(table, values),
            matching=self.settings.matching,
            responds_with_singletons=self.settings.responds_with_singletons,
        )

    def _link(
        self, parsed: Document, values: Values, score: Callable[[Rows], Scores]
    ) -> tuple[Chain, ...]:
        """Score a batch of pairs at a time, and keep the positive ones: decoders read no others."""
        table = self._table(parsed, paired=False)
        mention_scores = self.mention_model.apply(table)
        kept = mention_scores.keep >= _threshold(table, values)
        anaphors, antecedents, all_scores = [], [], [np.empty(0)]
        for batch in batches(table, kept, self.settings.window):
            scores = score(self.rows(batch, [parsed], (0,), mention_scores, values))
            positive = decoding.decisions(scores, values)
            anaphors.append(batch.anaphor[positive])
            antecedents.append(batch.antecedent[positive])
            all_scores.append(scores[positive])
        table = with_pairs(table, anaphors, antecedents)
        rows = self.rows(table, [parsed], (0,), mention_scores, values)
        return _chains(table, rows.chains(np.concatenate(all_scores), values))

    def _table(self, parsed: Document, *, paired: bool) -> PairTable:
        settings = self.settings
        return build_table(
            [parsed],
            settings.mentions,
            language=settings.language,
            window=settings.window,
            features=settings.features,
            paired=paired,
        )


def _threshold(table: PairTable, values: Values) -> float:
    return values.number("mentions.threshold") if table.predicted else 0.0


def _chains(table: PairTable, numbers: decoding.Items) -> tuple[Chain, ...]:
    chains: dict[int, list[Mention]] = defaultdict(list)
    for mention, number in zip(table.mentions[0], numbers.tolist(), strict=True):
        if number >= 0:
            chains[number].append(mention)
    return tuple(map(tuple, chains.values()))
