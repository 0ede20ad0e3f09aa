"""The networks over an encoder's states: they find the mentions, and add features to the pairs."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self, TypeVar

import numpy as np
import safetensors.torch
import torch
from filelock import FileLock
from scipy.special import logit
from torch import nn

from metaopt._utils.progress import track
from metaopt.coreference import table_cache
from metaopt.coreference.encoder_features import ENCODER_FEATURES, encoder_codes
from metaopt.coreference.features import BUILT_IN_FEATURES, Feature
from metaopt.coreference.languages import get_language
from metaopt.coreference.mentions.columns import Array
from metaopt.coreference.mentions.cues import detector_cues
from metaopt.coreference.neural import spans, training
from metaopt.coreference.neural.encoder import Encoder
from metaopt.coreference.neural.ranker import Candidates, Example, Mentions, Ranker
from metaopt.coreference.neural.spans import Sentence, SpanDetector
from metaopt.coreference.neural.states import word_states
from metaopt.coreference.rows import plausible_pairs
from metaopt.coreference.settings import Settings
from metaopt.coreference.syntax.tree import Tree
from metaopt.coreference.table import PairTable, build_table
from metaopt.corpus import Document, Mention
from metaopt.errors import UserError

Network = TypeVar("Network", bound=nn.Module)
FORMAT = 1  # of the stored networks, and of the states that they read
_FOLDS = 3


@dataclass(frozen=True, eq=False)
class NeuralModel:
    """One span detector and one ranker for each fold of the training documents.

    A training document is scored by the networks that did not see it, so that its labels do not
    leak into its features. Any other document gets the mean of all.
    """

    encoder: Encoder
    detectors: list[SpanDetector]  # none for gold mentions
    rankers: list[Ranker]

    @classmethod
    def fit(
        cls,
        encoder: Encoder,
        documents: Sequence[Document],
        train: Sequence[int],
        settings: Settings,
        seed: int,
    ) -> tuple[Self, PairTable]:
        """Train on some of the documents, and return the table of all of them too."""
        if len(train) < 2:
            raise UserError(
                "an encoder needs at least two training documents in each split, because one is "
                "scored by networks trained on the others. Add documents, or use more folds."
            )
        folds = [train[fold::_FOLDS] for fold in range(min(_FOLDS, len(train)))]
        fold_of = {unit: fold for fold, units in enumerate(folds) for unit in units}
        held_out = [fold_of.get(unit) for unit in range(len(documents))]
        others = [[unit for unit in train if fold_of[unit] != fold] for fold in range(len(folds))]
        states, generator = word_states(documents, encoder), np.random.default_rng(seed)
        width, heads = states[0].dtype["state"].shape[0], states[0].dtype["back"].shape[0]
        model = cls(encoder, [], [])

        sentences = _sentences(documents, states, settings)
        for units in others if settings.mentions == "predicted" else ():
            (rng,) = generator.spawn(1)
            detector = training.initialised(lambda: SpanDetector(width), rng)
            detector.reader.calibrate([states[unit] for unit in units])
            detector.fit([each for unit in units for each in sentences[unit]], rng)
            model.detectors.append(detector)
        table, candidates = model._pairs(documents, states, sentences, settings, held_out)

        parts = (
            np.split(each, table.row_starts[1:-1])
            for each in (table.labels, plausible_pairs(table))
        )
        examples = list(map(Example, candidates, *parts))
        for units in others:
            (rng,) = generator.spawn(1)
            ranker = training.initialised(lambda: Ranker(width, heads, _categories(settings)), rng)
            ranker.reader.calibrate([states[unit] for unit in units])
            ranker.fit([examples[unit] for unit in units], rng)
            model.rankers.append(ranker)
        return model, model._ranked(table, candidates, held_out)

    def table(self, document: Document, settings: Settings) -> PairTable:
        """Return the pairs of a new document, with all their features."""
        states = word_states([document], self.encoder)
        sentences = _sentences([document], states, settings)
        table = self._ranked(*self._pairs([document], states, sentences, settings, [None]), [None])
        return _with_own_features(table, [document], settings)

    def to_bytes(self) -> bytes:
        """Return a line of JSON, followed by the weights as safetensors."""
        facts = {
            "format": FORMAT,
            "encoder": asdict(self.encoder),
            "width": len(self.rankers[0].reader.mean),
            "heads": self.rankers[0].heads,
            "folds": len(self.rankers),
        }
        weights = safetensors.torch.save(self._networks().state_dict())
        return json.dumps(facts).encode() + b"\n" + weights

    @classmethod
    def from_bytes(cls, data: bytes, settings: Settings) -> Self:
        header, _, weights = data.partition(b"\n")
        facts, rng = json.loads(header), np.random.default_rng(0)
        if facts["format"] != FORMAT:
            raise UserError(
                f"the model's networks have format {facts['format']}, and this metaopt reads "
                f"format {FORMAT}. Upgrade metaopt."
            )
        width, heads, folds = facts["width"], facts["heads"], range(facts["folds"])
        model = cls(
            Encoder(**facts["encoder"]),
            [
                training.initialised(lambda: SpanDetector(width), rng)
                for _ in (folds if settings.mentions == "predicted" else ())
            ],
            [
                training.initialised(lambda: Ranker(width, heads, _categories(settings)), rng)
                for _ in folds
            ],
        )
        model._networks().load_state_dict(safetensors.torch.load(weights))
        return model

    def _networks(self) -> nn.Module:
        return nn.ModuleList([*self.detectors, *self.rankers])

    def _pairs(
        self,
        documents: Sequence[Document],
        states: Sequence[Array],
        sentences: Sequence[list[Sentence]],
        settings: Settings,
        held_out: Sequence[int | None],
    ) -> tuple[PairTable, list[Candidates]]:
        found: list[tuple[list[Mention], Array]] = []
        if self.detectors:
            for some, fold in zip(track(sentences, "Finding mentions"), held_out, strict=True):
                found.append(spans.find_mentions(some, _unbiased(self.detectors, fold)))
        mentions = [each for each, _ in found] or None
        table = _table(documents, settings, _built_in(settings), mentions)
        logits = np.zeros((len(table.key_chains), spans.TARGETS), np.float32)
        if found:
            logits[:] = logit(np.concatenate([each for _, each in found]).clip(1e-4, 1 - 1e-4))
            table = replace(table, cues=np.hstack([table.cues, detector_cues(logits, table.forms)]))
        return table, [_candidates(table, unit, each, logits) for unit, each in enumerate(states)]

    def _ranked(
        self, table: PairTable, candidates: Sequence[Candidates], held_out: Sequence[int | None]
    ) -> PairTable:
        codes = [np.empty((0, len(ENCODER_FEATURES)), np.uint8)]
        for pairs, fold in zip(track(candidates, "Ranking antecedents"), held_out, strict=True):
            if len(pairs.anaphor):
                each = [ranker.probabilities(pairs) for ranker in _unbiased(self.rankers, fold)]
                detected = pairs.mentions.logits[:, 0]
                links = np.mean(each, axis=0)
                codes.append(encoder_codes(pairs.anaphor, pairs.antecedent, links, detected))
        return table.with_features(ENCODER_FEATURES, np.concatenate(codes))


def fit_or_load(
    encoder: Encoder,
    documents: Sequence[Document],
    train: Sequence[int],
    settings: Settings,
    seed: int,
) -> tuple[NeuralModel, PairTable]:
    """`NeuralModel.fit`, cached on disk, so that all searches on a split share one fit."""
    features = [*_built_in(settings), *ENCODER_FEATURES]
    key = settings.mentions, settings.language, settings.window, features, torch.__version__
    entry = table_cache.entry_for(documents, encoder.revision, train, seed, *key)
    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.with_suffix(".lock")):
        if (found := table_cache.load(entry, features)) is None:
            model, table = NeuralModel.fit(encoder, documents, train, settings, seed)
            table_cache.store(entry, table, networks := model.to_bytes())
            found = table_cache.load(entry, features) or (table, networks)  # mapped, if possible
    table, networks = found
    model = replace(NeuralModel.from_bytes(networks, settings), encoder=encoder)
    return model, _with_own_features(table, documents, settings)


def _with_own_features(
    table: PairTable, documents: Sequence[Document], settings: Settings
) -> PairTable:
    """Add the user's features, which the ranker does not read."""
    if own := [feature for feature in settings.features if feature not in BUILT_IN_FEATURES]:
        return table.with_features(own, _table(documents, settings, own, table.mentions).codes)
    return table


def _table(
    documents: Sequence[Document],
    settings: Settings,
    features: Sequence[Feature],
    mentions: Sequence[Sequence[Mention]] | None,
) -> PairTable:
    return build_table(
        documents,
        settings.mentions,
        language=settings.language,
        window=settings.window,
        features=features,
        spans=mentions,
    )


def _built_in(settings: Settings) -> list[Feature]:
    return [feature for feature in settings.features if feature in BUILT_IN_FEATURES]


def _categories(settings: Settings) -> list[int]:
    return [len(feature.values) for feature in _built_in(settings)]


def _unbiased(networks: list[Network], held_out: int | None) -> list[Network]:
    """The networks that were not trained on a document of this fold."""
    return networks if held_out is None else [networks[held_out]]


def _sentences(
    documents: Sequence[Document], states: Sequence[Array], settings: Settings
) -> list[list[Sentence]]:
    if settings.mentions != "predicted":
        return []
    language = get_language(settings.language)
    return [
        list(spans.sentences(document, Tree(document, language), own))
        for document, own in zip(track(documents, "Listing spans"), states, strict=True)
    ]


def _candidates(table: PairTable, unit: int, states: Array, logits: Array) -> Candidates:
    rows = slice(*table.row_starts[unit : unit + 2])
    first, stop = table.mention_starts[unit : unit + 2].astype(np.int32)
    # A zero mention has no words, and takes the state of the word before it.
    places = [
        (m.start, m.end - 1, m.head) if m.end > m.start else (max(m.start - 1, 0),) * 3
        for m in table.mentions[unit]
    ]
    mentions = Mentions(states, np.array(places, np.int64).reshape(-1, 3), logits[first:stop])
    anaphor, antecedent = table.anaphor[rows] - first, table.antecedent[rows] - first
    return Candidates(mentions, anaphor, antecedent, table.codes[rows])
