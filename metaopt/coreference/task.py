"""Coreference resolution as the classification of mention pairs."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from metaopt._utils.digests import digest
from metaopt.coreference import annotation, np_types
from metaopt.coreference.export import as_own_pairs
from metaopt.coreference.features import BUILT_IN_FEATURES, Feature
from metaopt.coreference.inputs import as_documents, has_syntax
from metaopt.coreference.mention_model import (
    LEARNED_FEATURES,
    LearnedFeature,
    MentionModel,
    MentionScores,
)
from metaopt.coreference.resolver import Resolver
from metaopt.coreference.rows import RANKING_CUES, MentionRows
from metaopt.coreference.settings import Settings
from metaopt.coreference.table import PairTable, count_pairs, table_bytes
from metaopt.coreference.table_cache import cached_table, content_digest
from metaopt.corpus import Document
from metaopt.errors import UserError, notify, unknown_name
from metaopt.learners import Column
from metaopt.metrics import Matching, Metric
from metaopt.space import Choice, Dimension, Real, Space, Values
from metaopt.tasks import decoding, sampling
from metaopt.tasks.memory import Need, require_room
from metaopt.tasks.task import Prepared, Task, Units


class Coreference(Task):
    """Learn to link the mentions of a document.

    `mentions` is "gold", or "predicted" from the syntax. A search validates on `dev` where it is
    given, and on folds of `train` otherwise. `match`, `singletons` and `zeros` say how a response
    is judged. Each mention is paired with the `window` before it (None for all) and with far
    string matches. `annotate` names a spaCy pipeline whose syntax replaces the documents' own.
    `features` names the built-in features to use, by default all, and `extra_features` adds yours.
    """

    def __init__(
        self,
        train: Iterable[Document],
        mentions: str = "gold",
        *,
        dev: Iterable[Document] | None = None,
        match: str = "exact",
        singletons: str = "keep",
        zeros: str = "dependent",
        window: int | None = 1000,
        language: str | None = None,
        annotate: str | None = None,
        features: Sequence[str] | None = None,
        extra_features: Sequence[str | Feature] = (),
    ) -> None:
        matching = Matching(match, singletons, zeros)
        unwanted = _left_out(features)
        training = as_documents(train)
        held_out = [] if dev is None else as_documents(dev)
        require_chains(training, "training")
        warn_of_repeats(training, [], "training")
        if held_out:
            require_chains(held_out, "dev")
            warn_of_repeats(held_out, training, "dev")

        self.documents = training + held_out
        self.training = tuple(range(len(training)))
        self.dev = tuple(range(len(training), len(self.documents)))
        need_at = partial(_need, self.documents, mentions, len(extra_features))
        require_room(need_at, window)
        self.memory = need_at(window)
        parsed = annotation.annotate(self.documents, annotate) if annotate else self.documents
        whole = cached_table(parsed, mentions, language, window, extra_features)
        self.table = _without(whole, unwanted)
        self.positive_share = _positive_share(self.table, len(training))
        has_singletons = marks_singletons(training)
        self.settings = Settings(
            mentions=mentions,
            language=self.table.language,
            window=window,
            pipeline=annotate,
            has_syntax=bool(annotate) or any(map(has_syntax, training)),
            features=self.table.features,
            learned=tuple(each for each in LEARNED_FEATURES if each.name not in unwanted),
            matching=matching,
            responds_with_singletons=mentions == "gold" or has_singletons,
        )
        used: list[Feature | LearnedFeature] = [*self.settings.features, *self.settings.learned]
        self.columns = tuple(Column(f.name, f.nominal, f.values or None) for f in used)
        self.space = self._space(has_singletons)

    def __repr__(self) -> str:
        of_type = f" of {self.settings.np_type}" if self.settings.np_type else ""
        return (
            f"<Coreference: {len(self.training)} training and {len(self.dev)} dev documents, "
            f"{self.settings.mentions} mentions, {len(self.table.labels):,} pairs{of_type}>"
        )

    def specialists(self) -> dict[str, "Coreference"]:
        """A task each for "pronouns", "proper-nouns" and "common-nouns", by the anaphor's type.

        They are judged by `pairwise`. `CombinedModel` makes one resolver of their models.
        """
        return {np_type: self._specialist(np_type) for np_type in np_types.NP_TYPES}

    def prepare(self, train: Units, seed: int) -> Prepared:
        mention_model = MentionModel.fit(self.table, train, seed)
        resolver = Resolver(self.settings, mention_model)
        return _Prepared(self, resolver, mention_model.apply(self.table, held_in=True))

    def describe(self) -> dict[str, str]:
        table, settings = self.table, self.settings
        content = map(content_digest, self.documents)
        arrays = (table.codes, table.cues, table.anaphor, table.antecedent)
        return {
            "task": "coreference",
            "data": digest(len(self.training), *content),
            "features": digest(self.columns, *arrays),
            "documents": str(len(self.training)),
            "pairs": str(table.row_starts[len(self.training)]),
            "mentions": settings.mentions,
            "language": settings.language,
            "window": str(settings.window),
            "annotate": str(settings.pipeline),
            "matching": str(settings.matching),
            **({"np_type": settings.np_type} if settings.np_type else {}),
        }

    def check_metric(self, metric: Metric) -> None:
        if self.settings.np_type:
            np_types.require_pairwise(metric)

    def check_unseen(self, test: Any) -> None:
        documents = as_documents(test)
        require_chains(documents, "test")
        warn_of_repeats(documents, self.documents, "test")

    def own_pairs(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The training pairs and clusters, for `OwnPairs` with groups="document" and ordered=True.

        The learned features stay behind: they read labels, so they exist only inside a fit.
        """
        return as_own_pairs(self.table, self.documents[: len(self.training)])

    def _specialist(self, np_type: str) -> "Coreference":
        task = copy.copy(self)
        task.table = np_types.rows_of(np_type, self.table)
        task.positive_share = _positive_share(task.table, len(self.training))
        if not task.positive_share:
            raise UserError(
                f"no training pair links an anaphor of the type {np_type}, so its specialist has "
                "nothing to learn. Add documents, or keep the NP types together."
            )
        task.settings, task.usual_metric = replace(self.settings, np_type=np_type), "pairwise"
        return task

    def _space(self, marks_singletons: bool) -> Space:
        dimensions: dict[str, Dimension] = {}
        if self.table.predicted:
            # Without singletons, a candidate that finds no link is dropped anyway: let more in.
            start = 0.4 if marks_singletons else 0.15
            dimensions["mentions.threshold"] = Real(0.02, 0.9, default=start)
        for column in self.columns:
            dimensions[f"features.{column.name}"] = Choice([True, False], default=True)
        can_rank = set(RANKING_CUES) <= {column.name for column in self.columns}
        schemes = ["soon", "ranking"] if can_rank else ["soon"]
        return Space(dimensions | sampling.dimensions(*schemes) | decoding.DIMENSIONS)


@dataclass
class _Prepared(Prepared):
    task: Coreference
    reader: Resolver
    mention_scores: MentionScores

    def __post_init__(self) -> None:
        self.nbytes = self.mention_scores.keep.nbytes + self.mention_scores.codes.nbytes

    def rows(self, units: Units, values: Values) -> MentionRows:
        task, scores = self.task, self.mention_scores
        return MentionRows(task.table, task.documents, units, scores, task.settings, values)


def _left_out(features: Sequence[str] | None) -> set[str]:
    if features is None:
        return set()
    wanted = [features] if isinstance(features, str) else list(features)
    of_pairs = {feature.name for feature in BUILT_IN_FEATURES}
    known = of_pairs | {feature.name for feature in LEARNED_FEATURES}
    for name in wanted:
        if name not in known:
            error = unknown_name("built-in feature", str(name), known)
            raise UserError(f"{error} List your own under extra_features.")
    if not of_pairs.intersection(wanted):
        raise UserError("features names no feature of pairs. Add one, or leave it out to use all.")
    return known.difference(wanted)


def _without(table: PairTable, unwanted: set[str]) -> PairTable:
    kept = [j for j, feature in enumerate(table.features) if feature.name not in unwanted]
    if len(kept) == len(table.features):
        return table
    features = tuple(table.features[j] for j in kept)
    return replace(table, codes=table.codes.take(kept, axis=1), features=features)


def _positive_share(table: PairTable, documents: int) -> float:
    labels = table.labels[: table.row_starts[documents]]
    return int(labels.sum()) / max(len(labels), 1)


def _need(documents: list[Document], mentions: str, extra: int, window: int | None) -> Need:
    pairs = count_pairs(documents, mentions, window)
    columns = len(BUILT_IN_FEATURES) + len(LEARNED_FEATURES) + extra
    return Need.of(pairs, table_bytes(pairs) + pairs * extra, columns)


# MERGED: What a corpus's key marks, and whether it can give an honest score.


_STRAY_SINGLETONS = 0.05  # up to this share of its chains, a corpus does not mean to mark them


def marks_singletons(documents: list[Document]) -> bool:
    sizes = [len(chain) for document in documents for chain in document.chains]
    return sizes.count(1) > _STRAY_SINGLETONS * len(sizes)


def require_chains(documents: list[Document], role: str) -> None:
    if not any(len(chain) > 1 for document in documents for chain in document.chains):
        raise UserError(
            f"{documents[0].place()}: no {role} document marks any coreference, so every score "
            "would be 0. Use files with Entity= attributes or a coreference column."
        )


def warn_of_repeats(documents: list[Document], earlier: list[Document], role: str) -> None:
    """A text that a model has seen flatters its score, whatever the document is called."""
    seen = {document.words: document for document in earlier}
    repeats = []
    for document in documents:
        if document.words in seen:
            repeats.append((document, seen[document.words]))
        seen.setdefault(document.words, document)
    if repeats:
        document, first = repeats[0]
        notify(
            f"{len(repeats)} of {len(documents)} {role} documents repeat a text that the search "
            f"also uses, so scores on them will flatter the model. The first is {document.name} "
            f"({document.place()}), the same as {first.name} ({first.place()}). Remove one."
        )
