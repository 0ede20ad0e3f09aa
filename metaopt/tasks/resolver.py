"""What a coreference model keeps of its task, and its way through new documents."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from metaopt.coreference import (
    Feature,
    MentionModel,
    MentionScores,
    PairTable,
    build_table,
)
from metaopt.coreference.annotation import annotate
from metaopt.coreference.mention_model import LearnedFeature
from metaopt.corpus import Document, Mention
from metaopt.errors import UserError
from metaopt.metrics import Comparison, Decisions, Matching, Metric, compare
from metaopt.metrics.scoring import STANDARD, choose_metrics, figures, signature
from metaopt.progress import track
from metaopt.space import Values
from metaopt.tasks.mention_rows import MentionRows
from metaopt.tasks.task import Applied, Reader, Rows, Scores, Units


@dataclass(frozen=True)
class Settings:
    """How documents become rows, and how a response is judged."""

    mentions: str
    language: str
    window: int | None
    pipeline: str | None  # the spaCy pipeline whose syntax replaces the documents' own
    features: tuple[Feature, ...]
    learned: tuple[LearnedFeature, ...]
    matching: Matching
    responds_with_singletons: bool


@dataclass(frozen=True)
class Resolver(Reader):
    settings: Settings
    mention_model: MentionModel

    def respond(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> list[Document]:
        return [response for response, _ in self._resolved(as_documents(data), values, score)]

    def apply(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> Applied:
        key = as_documents(data)
        responses, decisions = zip(*self._resolved(key, values, score), strict=True)
        comparison = compare(key, responses, self.settings.matching)
        return Applied(list(responses), comparison.with_decisions(_joined(decisions)))

    def scores(self, comparison: Comparison, further: Sequence[Metric]) -> dict[str, Any]:
        usual = choose_metrics([*STANDARD, "pairwise"])
        metrics = list({metric.name: metric for metric in (*further, *usual)}.values())
        scores = figures(metrics, [metric.counts(comparison) for metric in metrics])
        return {**scores, "signature": signature(self.settings.matching)}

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
            threshold=values.number("mentions.threshold") if table.predicted else 0.0,
            matching=self.settings.matching,
            responds_with_singletons=self.settings.responds_with_singletons,
        )

    def _resolved(
        self, documents: list[Document], values: Values, score: Callable[[Rows], Scores]
    ) -> Iterable[tuple[Document, Decisions]]:
        """One document at a time, so that a large corpus needs no more memory than a small one."""
        settings = self.settings
        if settings.mentions == "gold" and not any(document.chains for document in documents):
            raise UserError(
                "this model links mentions that are already marked, and the input marks none. "
                'Train a model with mentions = "predicted" to resolve plain text.'
            )
        parsed = annotate(documents, settings.pipeline) if settings.pipeline else documents
        for index in track(range(len(documents)), "Resolving"):
            table = build_table(
                [parsed[index]],
                settings.mentions,
                language=settings.language,
                window=settings.window,
                features=settings.features,
            )
            rows = self.rows(table, [parsed[index]], (0,), self.mention_model.apply(table), values)
            scores = score(rows)
            chains: dict[int, list[Mention]] = defaultdict(list)
            for mention, chain in zip(table.mentions[0], rows.chains(scores, values), strict=True):
                if chain >= 0:
                    chains[chain].append(mention)
            response = documents[index].with_chains(tuple(map(tuple, chains.values())))
            yield response, rows.decisions(scores, values)


def as_documents(data: Any) -> list[Document]:
    documents = [data] if isinstance(data, Document) else data
    documents = list(documents) if isinstance(documents, Iterable) else []
    if not documents or not all(isinstance(document, Document) for document in documents):
        raise UserError(
            f"expected one or more documents, not {data!r:.60}. "
            "Read them with metaopt.read_corpus(path)."
        )
    return documents


def _joined(decisions: Sequence[Decisions]) -> Decisions:
    """The decisions on single documents as those on a corpus."""
    return Decisions(
        labels=np.concatenate([each.labels for each in decisions]),
        predicted=np.concatenate([each.predicted for each in decisions]),
        groups=np.repeat(np.arange(len(decisions)), [len(each.labels) for each in decisions]),
        n_groups=len(decisions),
        scores=np.concatenate([each.scores for each in decisions if each.scores is not None]),
    )
