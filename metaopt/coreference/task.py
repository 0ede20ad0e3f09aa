"""The coreference task: resolution as the classification of mention pairs."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from metaopt._utils.digests import digest
from metaopt.coreference import annotation, feature_sets, leakage_checks, np_types
from metaopt.coreference.encoder_features import ENCODER_FEATURES
from metaopt.coreference.features import BUILT_IN_FEATURES, Feature
from metaopt.coreference.inputs import as_documents, has_syntax, require_chains
from metaopt.coreference.mention_model import (
    LEARNED_FEATURES,
    LearnedFeature,
    MentionModel,
    MentionScores,
)
from metaopt.coreference.resolver import Resolver
from metaopt.coreference.rows import RANKING_FEATURES, MentionRows
from metaopt.coreference.settings import Settings
from metaopt.coreference.table import PairTable, count_pairs, table_bytes
from metaopt.coreference.table_cache import cached_table, content_digest
from metaopt.corpus import Document
from metaopt.errors import UserError
from metaopt.learners import Column
from metaopt.metrics import Matching, Metric
from metaopt.space import Choice, Dimension, Real, Space, Value, Values
from metaopt.tasks import linking, sampling
from metaopt.tasks.folds import random_blocks
from metaopt.tasks.memory import MemoryEstimate, require_room
from metaopt.tasks.splitters import GivenFolds
from metaopt.tasks.task import Prepared, Task, Units, keeps_warnings

if TYPE_CHECKING:
    from metaopt.coreference.neural.sources import Source

_UNLIKELY_PAIRS = 100_000  # about as many as the start samples
_MAX_STRAY_SINGLETONS = 0.05  # a smaller share of chains is taken for annotation errors


class Coreference(Task):
    """The task of learning to link the mentions in a document into coreference chains.

    Parameters
    ----------
    train : iterable of Document
        Documents with annotated chains.
    mentions : {"gold", "predicted"}
        Link the annotated mentions, or detect mentions from the syntax.
    dev : iterable of Document, optional
        Documents to validate on. Without them, a search cross-validates on `train`.
    match, singletons, zeros : str
        How mentions of the response are matched with those of the key, as in `metaopt.Matching`.
    window : int or None
        Each mention is paired with this many preceding mentions (None for all), and with a few
        more distant ones that match its words or its rule-based entity.
    language : str, optional
        A code such as "en". By default the language is detected.
    annotate : str, optional
        A spaCy pipeline whose parses replace the syntax of the documents.
    features : str or sequence of str, optional
        The built-in features to use, by their names or by a set: "soon", "hoste", "plain" (none
        that rests on the rule-based entities), or a family such as "string". By default, all.
    extra_features : sequence of Feature or str
        Your own features, or their import paths. See `pair_feature`.
    encoder : str, optional
        A Hugging Face encoder, by its name on the hub or its folder, or a file of `fine_tune`.
        Networks over its states then find the predicted mentions, and add features. It needs the
        extra `neural`.

    Examples
    --------
    >>> import metaopt
    >>> train, _ = metaopt.sample_corpus()
    >>> task = metaopt.Coreference(train, features=["same_text", "head_match"])
    >>> [column.name for column in task.columns]
    ['same_text', 'head_match']
    """

    @keeps_warnings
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
        encoder: str | None = None,
    ) -> None:
        if not isinstance(annotate, str | None):
            raise UserError(
                "a model stores its pipeline by name, so annotate is the name of a spaCy package "
                "or folder. Save a pipeline of your own with nlp.to_disk(folder)."
            )
        matching = Matching(match, singletons, zeros)
        excluded = feature_sets.excluded_by(features)
        self._encoder = named_encoder(encoder) if encoder else None
        if self._encoder:
            self._encoder.check_task(features)
        training = as_documents(train)
        held_out = [] if dev is None else as_documents(dev)
        require_chains(training, "training")
        if held_out:
            given, held_out = len(held_out), leakage_checks.without_copies(held_out, training)
            if copies := given - len(held_out):
                self.division = (
                    f"{copies} of the dev documents repeat training ones, and are left out."
                )
            require_chains(held_out, "dev")
            leakage_checks.check_unseen(held_out, training, "dev")

        self.documents = training + held_out
        if self._encoder:
            self._encoder.check_unseen(self.documents)
        self._texts = leakage_checks.copy_groups(self.documents)
        self.training = tuple(range(len(training)))
        self.dev = tuple(range(len(training), len(self.documents)))
        need_at = partial(_memory_need, self.documents, mentions, len(extra_features))
        require_room(need_at, window)
        self.memory = need_at(window)
        parsed = annotation.annotate(self.documents, annotate) if annotate else self.documents
        annotation.warn_unless_universal(parsed, annotate)
        self._parsed = parsed if encoder else []
        # With an encoder each split finds its own mentions, and this table only describes the data.
        described = "gold" if encoder else mentions
        full_table = cached_table(parsed, described, language, window, extra_features)
        self._set_table(_without(full_table, excluded))
        has_singletons = _marks_singletons(training)
        self.settings = Settings(
            mentions=mentions,
            language=self.table.language,
            window=window,
            pipeline=annotate,
            has_syntax=bool(annotate) or any(map(has_syntax, training)),
            features=self.table.features,
            learned=tuple(each for each in LEARNED_FEATURES if each.name not in excluded),
            matching=matching,
            responds_with_singletons=mentions == "gold" or has_singletons,
            encoder=self._encoder.name if self._encoder else None,
        )
        used: list[Feature | LearnedFeature] = [*self.settings.features, *self.settings.learned]
        if self._encoder:
            self._encoder.warm_up(parsed, self.settings)  # here it may use all cores
            own = len(self.settings.features) - len(extra_features)
            used[own:own] = ENCODER_FEATURES
        self.columns = tuple(Column(f.name, f.nominal, f.values or None) for f in used)
        self.space = self._space(has_singletons)

    def __repr__(self) -> str:
        of_type = f" of {self.settings.np_type}" if self.settings.np_type else ""
        return (
            f"<Coreference: {len(self.training)} training and {len(self.dev)} dev documents, "
            f"{self.settings.mentions} mentions, {len(self.table.labels):,} pairs{of_type}>"
        )

    def specialists(self) -> dict[str, "Coreference"]:
        """Split the task by the NP type of the anaphor.

        Optimise each part for the metric "pairwise", and join their models with `CombinedModel`.

        Returns
        -------
        dict of str to Coreference
            The tasks for "pronouns", "proper-nouns" and "common-nouns".
        """
        return {np_type: self._specialist(np_type) for np_type in np_types.NP_TYPES}

    def prepare(self, train: Units, seed: int) -> Prepared:
        """Fit the mention model, and the networks over an encoder, for one training split.

        Parameters
        ----------
        train : tuple of int
            The indices of the training documents.
        seed : int

        Returns
        -------
        Prepared
            The source of the rows that learners are trained and validated on.
        """
        table, neural = self.table, None
        if self._encoder:
            neural, table = self._encoder.prepare(self._parsed, train, self.settings, seed)
            table = np_types.rows_of(self.settings.np_type, table)
        mention_model = MentionModel.fit(table, train, seed, self._texts)
        resolver = Resolver(self.settings, mention_model, neural)
        return _Prepared(self, resolver, table, mention_model.apply(table, held_in=True))

    def describe(self) -> dict[str, str]:
        """Identify the task, for journals and reports.

        Returns
        -------
        dict of str to str
            The settings, and digests of the documents and the feature values.
        """
        table, settings = self.table, self.settings
        content = map(content_digest, self.documents)
        arrays = (table.codes, table.cues, table.anaphor, table.antecedent)
        return {
            "task": "coreference",
            "data": digest(len(self.training), *content),
            "features": digest(self.columns, *arrays),
            "documents": str(len(self.training)),
            "pairs": str(self.n_rows),
            "mentions": settings.mentions,
            "language": settings.language,
            "window": str(settings.window),
            "annotate": str(settings.pipeline),
            "matching": str(settings.matching),
            **({"np_type": settings.np_type} if settings.np_type else {}),
            **({"encoder": str(self._encoder), "torch": version("torch")} if self._encoder else {}),
        }

    def start_for(self, metric: Metric) -> dict[str, Value]:
        """Return the starting values that are known to be good.

        Parameters
        ----------
        metric : Metric

        Returns
        -------
        dict
        """
        start: dict[str, Value] = {"decoding.decoder": "consistent"}
        if metric.reads == "anything" and "ranking" in self.space["sampling.scheme"]:
            share = min(max(round(_UNLIKELY_PAIRS / max(self.n_rows, 1), 2), 0.02), 0.3)
            start |= {"sampling.scheme": "ranking", "sampling.negatives": share}
            start["decoding.threshold"] = 0.2  # an anaphor's antecedents share one weight
            if self.settings.mentions == "predicted" and not self.settings.responds_with_singletons:
                start["mentions.threshold"] = 0.02  # the links then decide what is a mention
        return start

    def in_folds(self, count: int) -> tuple["Coreference", GivenFolds | None]:
        """Keep the copies and near copies of a text in one fold.

        Parameters
        ----------
        count : int

        Returns
        -------
        Coreference, and GivenFolds or None
            None if there are no copies, so that any folds will do.
        """
        texts, text_of = np.unique(self._texts, return_inverse=True)
        if len(texts) == len(text_of):
            return self, None
        if len(texts) < count:
            raise UserError(
                f"{count} folds need as many different texts, and the training documents are "
                f"copies or near copies of {len(texts)}. Add documents, or give a dev set."
            )
        task, fold_of = copy.copy(self), random_blocks(len(texts), count)[text_of]
        task.division = (
            f"The {len(text_of) - len(texts)} copies of texts stay with their originals."
        )
        sides = [(np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k)) for k in range(count)]
        return task, GivenFolds.of("folds of texts", sides, np.array(self.training))

    def check_metric(self, metric: Metric) -> None:
        """Raise `UserError` if the task is a specialist and the metric is not pairwise.

        Parameters
        ----------
        metric : Metric
        """
        if self.settings.np_type:
            np_types.require_pairwise(metric)

    def check_unseen(self, test: Any) -> None:
        """Raise `UserError` if test data has no chains, or mostly repeats the task's texts.

        Parameters
        ----------
        test : iterable of Document
        """
        documents = as_documents(test)
        require_chains(documents, "test")
        leakage_checks.check_unseen(documents, self.documents, "test")
        if self._encoder:
            self._encoder.check_unseen(documents)

    @property
    def uses_rules(self) -> bool:
        """Whether a learner can use the rule-based entities, through any built-in feature."""
        return any(column.name in feature_sets.ON_RULES for column in self.columns)

    def fingerprints(self, most: int | None = None) -> list[int]:
        """Hash the documents' words, so that a later search can tell which ones this one saw.

        Parameters
        ----------
        most : int, optional
            The most documents to hash.

        Returns
        -------
        list of int
        """
        step = -(-len(self.documents) // most) if most else 1
        return [int(digest(each.words)[:8], 16) for each in self.documents[::step]]

    def own_pairs(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Export the training data, for `OwnPairs` with `groups="document"` and `ordered=True`.

        The learned features are omitted, because they depend on the labels of a training split.

        Returns
        -------
        pairs, clusters : pandas.DataFrame
            The pairs with their features, and the mentions with their chains.
        """
        if self.settings.mentions == "predicted":
            raise UserError(
                "own pairs have the same items in key and response, which predicted mentions do "
                'not. Export a task with mentions = "gold".'
            )
        return _as_own_pairs(self.table, self.documents[: len(self.training)])

    def _set_table(self, table: PairTable) -> None:
        self.table, self.n_rows = table, int(table.row_starts[len(self.training)])
        self.positive_share = int(table.labels[: self.n_rows].sum()) / max(self.n_rows, 1)

    def _specialist(self, np_type: str) -> "Coreference":
        task = copy.copy(self)
        task._set_table(np_types.rows_of(np_type, self.table))
        if not task.positive_share:
            raise UserError(
                f"no training pair links an anaphor of the type {np_type}, so its specialist has "
                "nothing to learn. Add documents, or train one model for all NP types."
            )
        task.settings, task.usual_metric = replace(self.settings, np_type=np_type), "pairwise"
        return task

    def _space(self, marks_singletons: bool) -> Space:
        dimensions: dict[str, Dimension] = {}
        if self.settings.mentions == "predicted":
            # Without singletons, a candidate that finds no link is dropped, so keep more of them.
            start = 0.4 if marks_singletons else 0.02 if self._encoder else 0.15
            dimensions["mentions.threshold"] = Real(0.02, 0.9, default=start)
        for column in self.columns:
            dimensions[f"features.{column.name}"] = Choice([True, False], default=True)
        names = {column.name for column in self.columns}
        can_rank = self._encoder or names.issuperset(RANKING_FEATURES)
        schemes = ["soon", "ranking"] if can_rank else ["soon"]
        decoders = {"decoding.decoder": _Decoders(list(linking.DECODERS), default="closure")}
        return Space(dimensions | sampling.dimensions(*schemes) | linking.DIMENSIONS | decoders)


class _Decoders(Choice):
    """The baseline `rules` may be named, but it is no option, so no search chooses it."""

    def __contains__(self, value: Value) -> bool:
        return value == linking.RULES or value in self.options


@dataclass
class _Prepared(Prepared):
    task: Coreference
    reader: Resolver
    table: PairTable
    mention_scores: MentionScores

    def __post_init__(self) -> None:
        self.nbytes = self.mention_scores.keep.nbytes + self.mention_scores.codes.nbytes

    def rows(self, units: Units, values: Values) -> MentionRows:
        task, scores = self.task, self.mention_scores
        return MentionRows(self.table, task.documents, units, scores, task.settings, values)


def named_encoder(name: str) -> "Source":
    from metaopt.coreference.neural.sources import source_named

    return source_named(name)


def _without(table: PairTable, excluded: set[str]) -> PairTable:
    kept = [j for j, feature in enumerate(table.features) if feature.name not in excluded]
    if len(kept) == len(table.features):
        return table
    features = tuple(table.features[j] for j in kept)
    return replace(table, codes=table.codes.take(kept, axis=1), features=features)


def _memory_need(
    documents: list[Document], mentions: str, extra: int, window: int | None
) -> MemoryEstimate:
    pairs = count_pairs(documents, mentions, window)
    columns = len(BUILT_IN_FEATURES) + len(LEARNED_FEATURES) + extra
    return MemoryEstimate.of(pairs, table_bytes(pairs) + pairs * extra, columns)


def _marks_singletons(documents: list[Document]) -> bool:
    sizes = [len(chain) for document in documents for chain in document.chains]
    return sizes.count(1) > _MAX_STRAY_SINGLETONS * len(sizes)


def _as_own_pairs(
    table: PairTable, documents: Sequence[Document]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`documents` are the first documents of the table."""
    count = len(documents)
    rows, items = slice(table.row_starts[count]), slice(table.mention_starts[count])
    names = [document.name for document in documents]
    if len(set(names)) < count:
        names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
    document_of = pd.Categorical.from_codes(table.mention_documents[items], names)

    pairs = {"document": document_of[table.anaphor[rows]]}
    pairs |= {"antecedent": table.antecedent[rows], "anaphor": table.anaphor[rows]}
    for feature, codes in zip(table.features, table.codes[rows].T, strict=True):
        if feature.nominal:
            codes = pd.Categorical.from_codes(codes.astype(np.int16), feature.values)
        pairs[feature.name] = codes

    mentions = [(d, m) for d, each in zip(documents, table.mentions, strict=False) for m in each]
    clusters = {
        "document": document_of,
        "item": np.arange(len(mentions)),
        "cluster": table.key_chains[items],
        "text": [" ".join(document.words[m.start : m.end]) for document, m in mentions],
    }
    return pd.DataFrame(pairs), pd.DataFrame(clusters)
