"""Apply coreference models to new documents: one model, or three specialists together."""

import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.progress import progress_bar, track
from metaopt.coreference import np_types
from metaopt.coreference.annotation import Pipeline
from metaopt.coreference.features import POINTWISE, Pairs
from metaopt.coreference.inputs import as_documents, is_single, prepare_input
from metaopt.coreference.mention_model import MentionModel
from metaopt.coreference.mentions.columns import Array
from metaopt.coreference.resolved import Resolved
from metaopt.coreference.rows import MentionRows, kept_mentions
from metaopt.coreference.settings import Settings
from metaopt.coreference.table import CandidatePairs, PairTable, build_table
from metaopt.corpus import Chain, Document, Mention, suffix_of, write_corpus
from metaopt.corpus.document import is_plain_span
from metaopt.errors import UserError, notify
from metaopt.metrics import Comparison, Decisions, Metric, compare
from metaopt.metrics.scoring import STANDARD, figures, reported_metrics, signature
from metaopt.space import Values
from metaopt.tasks import decoding, linking
from metaopt.tasks.linking import Items
from metaopt.tasks.task import Applied, Mask, Reader, Rows, Scores

if TYPE_CHECKING:
    from metaopt.coreference.neural.model import NeuralModel

_BATCH_ROWS = 1 << 17
_NETWORKS = "networks.bin"


@dataclass(frozen=True)
class Resolver(Reader):
    """What a trained model needs to turn new documents into rows."""

    kind = "coreference"

    settings: Settings
    mention_model: MentionModel
    neural: "NeuralModel | None" = None

    def respond(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> Any:
        if self.settings.np_type:
            notify(
                f"this model links only the anaphors that are {self.settings.np_type}, so its "
                "chains are partial. For full chains, use the combined model of all three types."
            )
        return resolve([Linker(self, values, score)], data)

    def apply(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> Applied:
        return apply_linkers([Linker(self, values, score)], data)

    def scores(self, comparison: Comparison, further: Sequence[Metric]) -> dict[str, Any]:
        """A specialist's chains are partial, so cluster metrics are not reported for it."""
        usual = ["pairwise"] if self.settings.np_type else [*STANDARD, "pairwise"]
        metrics = reported_metrics(usual, further)
        scores = figures(metrics, [metric.counts(comparison) for metric in metrics])
        return {**scores, "signature": signature(self.settings.matching)}

    def write_response(self, response: Any, stem: Path) -> Path | None:
        path = stem.with_name(stem.name + suffix_of(response))
        try:
            write_corpus(response, path)
        except UserError as error:  # bracket formats cannot represent crossing mentions
            if not all(is_plain_span(each) for document in response for each in document.mentions):
                notify(
                    f"{path} is not written: two mentions of one chain cross, which CoNLL-U cannot "
                    "express, and jsonlines has no discontinuous or zero mentions. The scores and "
                    "the model are complete. In Python, model.resolve gives the chains."
                )
                return None
            path = path.with_suffix(".jsonlines")
            write_corpus(response, path)
            notify(f"{error} The response is in {path} instead.")
        return path

    def save(self, archive: zipfile.ZipFile) -> None:
        self.settings.save(archive)
        self.mention_model.save(archive)
        if self.neural:
            archive.writestr(_NETWORKS, self.neural.to_bytes())

    @classmethod
    def load(cls, archive: zipfile.ZipFile, trust: bool) -> "Resolver":
        settings, neural = Settings.load(archive, trust), None
        if settings.encoder:
            from metaopt.coreference.neural.model import NeuralModel

            neural = NeuralModel.from_bytes(archive.read(_NETWORKS), settings)
        return cls(settings, MentionModel.load(archive), neural)

    def parsing_with(self, pipeline: Pipeline) -> "Resolver":
        return replace(self, settings=replace(self.settings, pipeline=pipeline))

    def table(self, parsed: Document, *, paired: bool) -> PairTable:
        """Only annotated documents are `paired`, but with an encoder every table has pairs."""
        settings = self.settings
        if self.neural:
            table = self.neural.table([parsed], settings, cache=paired)
            return self.neural.with_own_features(table, [parsed], settings)
        return build_table(
            [parsed],
            settings.mentions,
            language=settings.language,
            window=settings.window,
            features=settings.features,
            paired=paired,
        )


@dataclass(frozen=True)
class Linker:
    """Links the mentions of one document. Its methods give each mention's chain, or -1 for none."""

    resolver: Resolver
    values: Values
    score: Callable[[Rows], Scores]

    def link_all_pairs(self, table: PairTable, parsed: Document) -> tuple[Items, Decisions]:
        """Score the whole table at once, and also return the decision on every pair."""
        settings, values = self.resolver.settings, self.values
        table = np_types.rows_of(settings.np_type, table)
        mention_scores = self.resolver.mention_model.apply(table)
        rows = MentionRows(table, [parsed], (0,), mention_scores, settings, values)
        scores = self.score(rows)
        return rows.chains(scores, values), rows.decisions(scores, values)

    def link_in_batches(self, table: PairTable, parsed: Document) -> Items:
        """Score pairs in batches to bound memory. Most decoders need only the positive pairs."""
        if not table.unpaired:
            return self.link_all_pairs(table, parsed)[0]
        settings, values = self.resolver.settings, self.values
        mention_scores = self.resolver.mention_model.apply(table)

        def rows(some: PairTable) -> MentionRows:
            return MentionRows(some, [parsed], (0,), mention_scores, settings, values)

        kept = kept_mentions(table, mention_scores, values)
        is_anaphor = kept & np_types.mentions_of(settings.np_type, table)
        anaphors, antecedents, all_scores = [], [], [np.empty(0)]
        for batch in _batches(table, is_anaphor, kept, settings.window):
            scores = self.score(rows(batch))
            needed = table.constraints.joins(batch.anaphor, batch.antecedent)
            needed |= decoding.decisions(scores, values)
            needed |= values["decoding.decoder"] not in linking.READS_POSITIVES_ONLY
            anaphors.append(batch.anaphor[needed])
            antecedents.append(batch.antecedent[needed])
            all_scores.append(scores[needed])
        scored = rows(_with_pairs(table, anaphors, antecedents))
        return scored.chains(np.concatenate(all_scores), values)


def resolve(linkers: Sequence[Linker], data: Any) -> Any:
    """Return a document with chains for one text or document, and a list for several."""
    resolver, responses = linkers[0].resolver, []
    documents, parsed = prepare_input(data, resolver.settings)
    for document, with_syntax in zip(documents, track(parsed, "Resolving"), strict=True):
        table = resolver.table(with_syntax, paired=False)
        parts = [linker.link_in_batches(table, with_syntax) for linker in linkers]
        responses.append(Resolved.of(document, _chains(table, parts), resolver.settings.language))
    return responses[0] if is_single(data) else responses


def apply_linkers(linkers: Sequence[Linker], data: Any) -> Applied:
    """Resolve annotated documents, and compare the response with their own chains."""
    resolver, responses, decisions = linkers[0].resolver, [], []
    key, parsed = prepare_input(as_documents(data), resolver.settings, cache=True)
    for document, with_syntax in zip(key, track(parsed, "Resolving"), strict=True):
        table = resolver.table(with_syntax, paired=True)
        parts, decided = zip(
            *(linker.link_all_pairs(table, with_syntax) for linker in linkers), strict=True
        )
        responses.append(document.with_chains(_chains(table, parts)))
        decisions.append(_merged_decisions(decided))
    comparison = compare(key, responses, resolver.settings.matching)
    return Applied(responses, comparison.with_decisions(Decisions.joined(decisions)))


def _chains(table: PairTable, parts: Sequence[Items]) -> tuple[Chain, ...]:
    """Return the transitive closure of the chains that the linkers found."""
    # A chain is numbered by its first mention, so each number is also a link to that mention.
    (mentions,), firsts = table.mentions, np.concatenate(parts)
    items = np.tile(np.arange(len(mentions), dtype=np.int32), len(parts))
    numbers = linking.clusters(firsts >= 0, items, firsts, len(mentions))
    chains: dict[int, list[Mention]] = defaultdict(list)
    for item in np.unique(items[firsts >= 0]).tolist():
        chains[numbers[item]].append(mentions[item])
    return tuple(map(tuple, chains.values()))


def _merged_decisions(parts: Sequence[Decisions]) -> Decisions:
    rows = Decisions.joined(parts)
    return Decisions(rows.labels, rows.predicted, np.zeros_like(rows.groups), 1, rows.scores)


class _Block(NamedTuple):
    anaphor: Array
    antecedent: Array
    codes: NDArray[np.uint8]


def _batches(
    table: PairTable, is_anaphor: Mask, kept: Mask, window: int | None
) -> Iterator[PairTable]:
    """Yield the pairs of the chosen anaphors and kept antecedents of an unpaired table."""
    pending: list[_Block] = []
    for block in _blocks(table, is_anaphor, kept, window):
        pending.append(block)
        if sum(len(each.anaphor) for each in pending) >= _BATCH_ROWS:
            yield _as_table(table, pending)
            pending = []
    if pending:
        yield _as_table(table, pending)


def _with_pairs(
    table: PairTable, anaphors: Sequence[Array], antecedents: Sequence[Array]
) -> PairTable:
    """Add these pairs to an unpaired table of one document, without features or labels."""
    anaphor = np.concatenate([table.anaphor, *anaphors], dtype=np.int32)
    return replace(
        table,
        anaphor=anaphor,
        antecedent=np.concatenate([table.antecedent, *antecedents], dtype=np.int32),
        labels=np.zeros(len(anaphor), np.bool_),
        row_starts=np.array([0, len(anaphor)], np.int64),
    )


def _blocks(table: PairTable, is_anaphor: Mask, kept: Mask, window: int | None) -> Iterator[_Block]:
    (mentions,) = table.unpaired
    candidates = CandidatePairs(mentions.columns, window, is_anaphor)
    with progress_bar("Linking mentions", candidates.size, unit="pair", unit_scale=True) as bar:
        for later, earlier in candidates.blocks():
            bar.update(len(later))
            if len(wanted := np.flatnonzero(kept[earlier])):
                every = Pairs(mentions, later, earlier)
                some = Pairs(mentions, later[wanted], earlier[wanted])
                # Ranks include the filtered antecedents, as they do in training.
                codes = [
                    feature.codes(some)
                    if feature.path in POINTWISE
                    else feature.codes(every)[wanted]
                    for feature in table.features
                ]
                yield _Block(later[wanted], earlier[wanted], np.array(codes).T.copy())


def _as_table(table: PairTable, blocks: list[_Block]) -> PairTable:
    anaphors, antecedents, codes = zip(*blocks, strict=True)
    return replace(_with_pairs(table, anaphors, antecedents), codes=np.concatenate(codes))
