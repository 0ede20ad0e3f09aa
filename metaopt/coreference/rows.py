"""The rows that a learner sees: the pairs of the mentions that pass the mention filter."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel
from metaopt.coreference.encoder_features import code_of
from metaopt.coreference.mention_model import MentionScores
from metaopt.coreference.settings import Settings
from metaopt.coreference.table import PairTable
from metaopt.corpus import Document
from metaopt.metrics import Comparison, Decisions, PreparedKey
from metaopt.space import Values
from metaopt.tasks import decoding, linking
from metaopt.tasks.linking import Constraints, Items
from metaopt.tasks.pair_rows import PairRows
from metaopt.tasks.task import Mask, Scores, Units

Bytes = NDArray[np.uint8]

RANKING_FEATURES = ("mention_distance", "head_match", "shared_words")
_UNLIKELY_LINK = code_of(np.array(0.002))


class MentionRows(PairRows):
    """The rows of some documents. The learned features follow the columns of the table."""

    def __init__(
        self,
        table: PairTable,
        documents: Sequence[Document],
        units: Units,
        mention_scores: MentionScores,
        settings: Settings,
        values: Values,
    ) -> None:
        self._table, self._documents, self._units = table, documents, units
        self._settings = settings

        kept = kept_mentions(table, mention_scores, values)
        mentions = np.flatnonzero(np.isin(table.mention_documents, units))
        self.n_items, self._kept = len(mentions), kept[mentions]
        self._entities = table.entities[mentions]
        self._mention_codes = mention_scores.codes[mentions]
        self.constraints = Constraints(*(each[mentions] for each in table.constraints))
        renumbered = np.zeros(len(kept), np.int32)
        renumbered[mentions] = np.arange(len(mentions))

        ids, missed = zip(*(_filtered_rows(table, unit, kept) for unit in units), strict=True)
        self.ids = np.concatenate(ids)
        self.labels = table.labels[self.ids]
        sizes = [len(each) for each in ids]
        self.groups = np.repeat(np.array(units, np.int32), sizes)
        self.anaphor = renumbered[table.anaphor[self.ids]]
        self.antecedent = renumbered[table.antecedent[self.ids]]
        positions = np.tile(np.arange(len(units), dtype=np.int32), 2)
        self._evaluated_groups = np.repeat(positions, [*sizes, *missed])
        self._evaluated_labels = np.pad(self.labels, (0, sum(missed)), constant_values=True)

    def features(self, columns: Sequence[int], only: Mask | None = None) -> Bytes:
        rows = slice(None) if only is None else only
        width = self._table.codes.shape[1]
        plain = np.array([column for column in columns if column < width], np.intp)
        learned = [self._settings.learned[column - width] for column in columns if column >= width]
        return _gather(
            self._table.codes,
            self.ids[rows],
            plain,
            self._mention_codes,
            self.anaphor[rows],
            self.antecedent[rows],
            np.array([feature.column for feature in learned], np.intp),
            np.array([feature.side == "anaphor" for feature in learned], np.bool_),
        )

    def weighted_by(self, scheme: str) -> Mask | Scores:
        """Return the row weights of a sampling scheme.

        Under "ranking", the positive pairs of an anaphor share a weight of 1, because best-first
        decoding needs only one of them. A negative pair has weight 1 if it is a plausible
        antecedent, and 0 if the mentions are far apart and share no word.
        """
        if scheme != "ranking":
            return super().weighted_by(scheme)
        weights = self._is_plausible * 1.0
        anaphors = self.anaphor[self.labels]
        weights[self.labels] = 1 / np.bincount(anaphors)[anaphors]
        return np.asarray(weights)

    def decode(self, scores: Scores, values: Values) -> tuple[Mask, Items]:
        if values["decoding.decoder"] != linking.RULES:
            return super().decode(scores, values)
        linked = self._positives(scores, values)
        return linked, linking.clusters(linked, self.anaphor, self.antecedent, self.n_items)

    def chains(self, scores: Scores, values: Values) -> Items:
        _, cluster = self.decode(scores, values)
        present = self._kept
        if not self._settings.responds_with_singletons:
            present = np.bincount(cluster, minlength=self.n_items)[cluster] > 1
        return np.where(present, cluster, np.int32(-1))

    def compare(self, scores: Scores, values: Values) -> Comparison:
        comparison = self._key.compare(self.chains(scores, values))
        return comparison.with_decisions(self.decisions(scores, values))

    def decisions(self, scores: Scores, values: Values) -> Decisions:
        """Count positive pairs that the mention filter removed as false negatives.

        Otherwise a search could raise its pairwise score by filtering out the hard mentions.
        """
        labels, groups = self._evaluated_labels, self._evaluated_groups
        predicted = self._positives(scores, values)
        if missed := len(labels) - len(scores):
            scores, predicted = np.pad(scores, (0, missed)), np.pad(predicted, (0, missed))
        return Decisions(labels, predicted, groups, len(self._units), scores)

    def _positives(self, scores: Scores, values: Values) -> Mask:
        if values["decoding.decoder"] == linking.RULES:
            return np.asarray(self._entities[self.anaphor] == self._entities[self.antecedent])
        return decoding.decisions(scores, values)

    @cached_property
    def _is_plausible(self) -> Mask:
        return plausible_pairs(self._table, self.ids)

    @cached_property
    def _key(self) -> PreparedKey:
        documents = [self._documents[unit] for unit in self._units]
        candidates = [self._table.mentions[unit] for unit in self._units]
        return PreparedKey(documents, candidates, self._settings.matching)


def kept_mentions(table: PairTable, mention_scores: MentionScores, values: Values) -> Mask:
    threshold = values.number("mentions.threshold") if table.predicted else 0.0
    return np.asarray(mention_scores.keep >= threshold)


def plausible_pairs(table: PairTable, ids: Items | slice = slice(None)) -> Mask:
    """Mark the rows whose mentions are near or share a word, or that the ranker finds likely."""
    columns = {feature.name: table.codes[:, j] for j, feature in enumerate(table.features)}
    if "ranker_link" in columns:
        return np.asarray(columns["ranker_link"][ids] >= _UNLIKELY_LINK)
    if not set(RANKING_FEATURES) <= set(columns):
        return np.ones(len(table.labels), np.bool_)[ids]
    distance, head, shared = (columns[name][ids] for name in RANKING_FEATURES)
    nearer = columns["nearer_compatible"][ids] if "nearer_compatible" in columns else distance // 3
    is_pronoun = table.mention_types[table.anaphor[ids]] == 0
    return np.asarray((distance <= 4) | (head > 0) | (shared > 0) | is_pronoun & (nearer < 6))


def _filtered_rows(table: PairTable, document: int, kept: Mask) -> tuple[Items, int]:
    """Return a document's rows between kept mentions, and the number of positive rows lost."""
    start, stop = table.row_starts[document : document + 2]
    passes = kept[table.anaphor[start:stop]] & kept[table.antecedent[start:stop]]
    missed = int(np.count_nonzero(table.labels[start:stop] & ~passes))
    return (start + np.flatnonzero(passes)).astype(np.int32), missed


@kernel
def _gather(
    codes: Bytes,
    ids: Items,
    columns: NDArray[np.intp],
    mention_codes: Bytes,
    anaphor: Items,
    antecedent: Items,
    mention_columns: NDArray[np.intp],
    of_anaphor: Mask,
) -> Bytes:
    width = len(columns)
    gathered = np.empty((len(ids), width + len(mention_columns)), np.uint8)
    for row in range(len(ids)):
        source, target = codes[ids[row]], gathered[row]
        if width == len(source):  # a plain copy, which the compiler vectorises
            for j in range(width):
                target[j] = source[j]
        else:
            for j in range(width):
                target[j] = source[columns[j]]
        for j in range(len(mention_columns)):
            mention = anaphor[row] if of_anaphor[j] else antecedent[row]
            target[width + j] = mention_codes[mention, mention_columns[j]]
    return gathered
