"""What a coreference model keeps of its task, and its way through new documents."""

import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from metaopt.coreference import (
    MentionModel,
    MentionScores,
    PairTable,
    build_table,
)
from metaopt.coreference.annotation import annotate, default_pipeline, parse_text
from metaopt.corpus import Document, Mention
from metaopt.errors import UserError
from metaopt.metrics import Comparison, Decisions, Metric, compare
from metaopt.metrics.scoring import STANDARD, choose_metrics, figures, signature
from metaopt.progress import track
from metaopt.space import Values
from metaopt.tasks.mention_rows import MentionRows
from metaopt.tasks.settings import Settings
from metaopt.tasks.task import Applied, Reader, Rows, Scores, Units


@dataclass(frozen=True)
class Resolver(Reader):
    settings: Settings
    mention_model: MentionModel

    def respond(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> Any:
        """A document for a text or a document, and a list for several documents."""
        if isinstance(data, str):
            self._require_mentions([])
            text = parse_text(
                data, self.settings.pipeline or default_pipeline(self.settings.language)
            )
            return self._resolve(text, text, values, score)[0]
        responses = [response for response, _ in self._resolved(as_documents(data), values, score)]
        return responses[0] if isinstance(data, Document) else responses

    def apply(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> Applied:
        key = as_documents(data)
        responses, decisions = zip(*self._resolved(key, values, score), strict=True)
        comparison = compare(key, responses, self.settings.matching)
        return Applied(list(responses), comparison.with_decisions(Decisions.joined(decisions)))

    def scores(self, comparison: Comparison, further: Sequence[Metric]) -> dict[str, Any]:
        usual = choose_metrics([*STANDARD, "pairwise"])
        metrics = list({metric.name: metric for metric in (*further, *usual)}.values())
        scores = figures(metrics, [metric.counts(comparison) for metric in metrics])
        return {**scores, "signature": signature(self.settings.matching)}

    def save(self, archive: zipfile.ZipFile) -> None:
        self.settings.save(archive)
        self.mention_model.save(archive, "mentions/")

    @classmethod
    def load(cls, archive: zipfile.ZipFile, trust: bool) -> "Resolver":
        return cls(Settings.load(archive, trust), MentionModel.load(archive, "mentions/"))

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
        self._require_mentions(documents)
        pipeline = self.settings.pipeline
        parsed = annotate(documents, pipeline) if pipeline else documents
        for index in track(range(len(documents)), "Resolving"):
            yield self._resolve(documents[index], parsed[index], values, score)

    def _resolve(
        self, document: Document, parsed: Document, values: Values, score: Callable[[Rows], Scores]
    ) -> tuple[Document, Decisions]:
        settings = self.settings
        table = build_table(
            [parsed],
            settings.mentions,
            language=settings.language,
            window=settings.window,
            features=settings.features,
        )
        rows = self.rows(table, [parsed], (0,), self.mention_model.apply(table), values)
        scores = score(rows)
        chains: dict[int, list[Mention]] = defaultdict(list)
        for mention, chain in zip(table.mentions[0], rows.chains(scores, values), strict=True):
            if chain >= 0:
                chains[chain].append(mention)
        response = document.with_chains(tuple(map(tuple, chains.values())))
        return response, rows.decisions(scores, values)

    def _require_mentions(self, documents: list[Document]) -> None:
        if self.settings.mentions == "gold" and not any(each.chains for each in documents):
            raise UserError(
                "this model links mentions that are already marked, and the input marks none. "
                'Train a model with mentions = "predicted" to resolve plain text.'
            )


def as_documents(data: Any) -> list[Document]:
    documents = [data] if isinstance(data, Document) else data
    documents = list(documents) if isinstance(documents, Iterable) else []
    if not documents or not all(isinstance(document, Document) for document in documents):
        raise UserError(
            f"expected one or more documents, not {data!r:.60}. "
            "Read them with metaopt.read_corpus(path)."
        )
    return documents
