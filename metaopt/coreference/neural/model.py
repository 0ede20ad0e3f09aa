"""The networks over an encoder's states: they find the mentions, and add features to the pairs."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import safetensors.torch
from scipy.special import logit
from torch import nn

from metaopt._utils.digests import digest
from metaopt._utils.progress import track
from metaopt.coreference.encoder_features import ENCODER_FEATURES, encoder_codes
from metaopt.coreference.features import BUILT_IN_FEATURES, Feature
from metaopt.coreference.languages import get_language
from metaopt.coreference.mentions.columns import Array
from metaopt.coreference.mentions.cues import detector_cues
from metaopt.coreference.neural import spans, training
from metaopt.coreference.neural.adapters import Adapters
from metaopt.coreference.neural.eight_bits import to_eight_bits
from metaopt.coreference.neural.encoder import GLOBAL_STATE, Encoder, load, load_anew
from metaopt.coreference.neural.ranker import Candidates, Example, Mentions, Ranker
from metaopt.coreference.neural.spans import Sentence, SpanDetector
from metaopt.coreference.neural.states import uncached_states, width_and_heads, windows, word_states
from metaopt.coreference.rows import plausible_pairs
from metaopt.coreference.settings import Settings
from metaopt.coreference.syntax.tree import Tree
from metaopt.coreference.table import PairTable, build_table
from metaopt.corpus import SAMPLE_FOLDER, Document, Mention, read_corpus
from metaopt.errors import UserError

Network = TypeVar("Network", bound=nn.Module)
FORMAT = 2  # adds fine-tuning, and the version of the encoder's states, to format 1
_FOLDS = 3
# The least probability of a candidate. A fine-tuned detector is surer of itself.
_LEAST, _LEAST_IF_TUNED = 0.02, 0.005


class Tuning(NamedTuple):
    adapters: Adapters
    texts: list[str]  # the digests of the documents that it was trained on


@dataclass(frozen=True, eq=False)
class NeuralModel:
    """One span detector and one ranker for each fold of the training documents.

    A training document is scored by the networks that did not see it, so that its labels do not
    leak into its features. Any other document gets the mean of all. A fine-tuned model has one
    of each, and scores only documents that it did not see.
    """

    encoder: Encoder
    detectors: list[SpanDetector]  # none for gold mentions
    rankers: list[Ranker]
    tuning: Tuning | None = None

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
        width, heads = width_and_heads(states[0])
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
            ranker = training.initialised(lambda: Ranker(width, heads, built_in(settings)), rng)
            ranker.reader.calibrate([states[unit] for unit in units])
            ranker.fit([examples[unit] for unit in units], rng)
            model.rankers.append(ranker)
        return model, model._ranked(table, candidates, held_out)

    def table(
        self, documents: Sequence[Document], settings: Settings, cache: bool = False
    ) -> PairTable:
        """Return the pairs of new documents, with the built-in features and the encoder's."""
        if cache and not self.tuning:
            states = word_states(documents, self.encoder)
        else:
            with GLOBAL_STATE:
                loaded = self._adapted if self.tuning else load(self.encoder)
            texts = (document.words for document in track(documents, "Encoding"))
            states = [uncached_states(words, *loaded, self.encoder.version) for words in texts]
        sentences, unseen = _sentences(documents, states, settings), [None] * len(documents)
        return self._ranked(*self._pairs(documents, states, sentences, settings, unseen), unseen)

    @cached_property
    def _adapted(self) -> tuple[Any, Any]:
        assert self.tuning
        tokeniser, network = load_anew(self.encoder)
        self.tuning.adapters.merge_into(network)
        (sample,) = read_corpus(SAMPLE_FOLDER / "train" / "news_ferry.conllu")
        window = next(windows(sample.words, tokeniser, network, self.encoder.version))
        to_eight_bits(network, window.ids)
        return tokeniser, network

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name != "_adapted"}

    @staticmethod
    def with_own_features(
        table: PairTable, documents: Sequence[Document], settings: Settings
    ) -> PairTable:
        """Add the user's features, which the ranker does not read."""
        if own := [feature for feature in settings.features if feature not in BUILT_IN_FEATURES]:
            return table.with_features(own, _table(documents, settings, own, table.mentions).codes)
        return table

    def to_bytes(self) -> bytes:
        """Return a line of JSON, followed by the weights as safetensors."""
        facts = {
            "format": FORMAT,
            "encoder": asdict(self.encoder),
            "width": len(self.rankers[0].reader.mean),
            "heads": self.rankers[0].heads,
            "folds": len(self.rankers),
        }
        if self.tuning:
            facts["tuning"] = {"shapes": self.tuning.adapters.shapes, "texts": self.tuning.texts}
        weights = safetensors.torch.save(self._networks().state_dict())
        return json.dumps(facts).encode() + b"\n" + weights

    @staticmethod
    def from_bytes(data: bytes, settings: Settings | None = None) -> "NeuralModel":
        """A fine-tuned model needs no `settings`: it finds mentions, and reads all features."""
        header, _, weights = data.partition(b"\n")
        facts = json.loads(header)
        if facts["format"] > FORMAT:
            raise UserError(
                f"the model's networks have format {facts['format']}, and this metaopt reads "
                f"formats up to {FORMAT}. Upgrade metaopt."
            )
        width, heads, folds = facts["width"], facts["heads"], range(facts["folds"])
        tuned, features = facts.get("tuning"), built_in(settings) if settings else BUILT_IN_FEATURES
        detects = tuned or settings is None or settings.mentions == "predicted"

        def built() -> NeuralModel:
            return NeuralModel(
                Encoder(**{"version": 1} | facts["encoder"]),
                [SpanDetector(width, spans.TARGETS + bool(tuned)) for _ in folds if detects],
                [Ranker(width, heads, features) for _ in folds],
                tuned and Tuning(Adapters(tuned["shapes"]), tuned["texts"]),
            )

        model = training.initialised(built, np.random.default_rng(0))
        model._networks().load_state_dict(safetensors.torch.load(weights))
        return model

    def _networks(self) -> nn.Module:
        adapters = [self.tuning.adapters] if self.tuning else []
        return nn.ModuleList([*self.detectors, *self.rankers, *adapters])

    def _pairs(
        self,
        documents: Sequence[Document],
        states: Sequence[Array],
        sentences: Sequence[list[Sentence]],
        settings: Settings,
        held_out: Sequence[int | None],
    ) -> tuple[PairTable, list[Candidates]]:
        found: list[tuple[list[Mention], Array]] = []
        if settings.mentions == "predicted":
            least = _LEAST_IF_TUNED if self.tuning else _LEAST
            for some, fold in zip(track(sentences, "Finding mentions"), held_out, strict=True):
                found.append(spans.find_mentions(some, _unbiased(self.detectors, fold), least))
        mentions = [each for each, _ in found] or None
        table = _table(documents, settings, built_in(settings), mentions)
        logits = np.zeros((len(table.key_chains), spans.TARGETS), np.float32)
        if found:
            logits[:] = logit(np.concatenate([each for _, each in found]).clip(1e-4, 1 - 1e-4))
            table = replace(table, cues=np.hstack([table.cues, detector_cues(logits, table.forms)]))
        return table, [candidates_of(table, unit, each, logits) for unit, each in enumerate(states)]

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


def text_digest(document: Document) -> str:
    return digest("".join(document.words))[:16]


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


def built_in(settings: Settings) -> list[Feature]:
    return [feature for feature in settings.features if feature in BUILT_IN_FEATURES]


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
        list(spans.sentences(document, Tree(document, language), own["state"]))
        for document, own in zip(track(documents, "Listing spans"), states, strict=True)
    ]


def candidates_of(table: PairTable, unit: int, states: Any, logits: Array) -> Candidates:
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
