"""Everything that is learned from labels about single mentions."""

import io
import zipfile
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metaopt.coreference.mentions.network import Floats, Network
from metaopt.coreference.mentions.questions import Question, answers
from metaopt.coreference.table import PairTable
from metaopt.errors import UserError

_VERSION = 1  # raise it with any change to the cues, the questions or the network
_FOLDS = 3
_LEVELS = 10  # finer codes gain nothing on dev data


@dataclass(frozen=True)
class LearnedFeature:
    """A pair column: one column of `MentionScores.codes`, read for one side of the pair."""

    name: str
    family: str
    column: int
    side: Literal["anaphor", "antecedent"]
    nominal: bool = False
    values: tuple[str, ...] = ()


LEARNED_FEATURES = (
    LearnedFeature("anaphor_is_mention", "syntactic", Question.MENTION.value, "anaphor"),
    LearnedFeature("antecedent_is_mention", "syntactic", Question.MENTION.value, "antecedent"),
    LearnedFeature("anaphor_is_anaphoric", "lexical", Question.ANAPHORIC.value, "anaphor"),
    LearnedFeature("antecedent_is_continued", "lexical", Question.CONTINUED.value, "antecedent"),
    LearnedFeature("anaphor_is_animate", "semantic", Question.ANIMATE.value, "anaphor"),
    LearnedFeature("antecedent_is_animate", "semantic", Question.ANIMATE.value, "antecedent"),
)


@dataclass(frozen=True, eq=False)
class MentionScores:
    keep: Floats  # the probability that the corpus marks the candidate; 1 for gold mentions
    codes: NDArray[np.uint8]  # mentions × the columns that LEARNED_FEATURES names


@dataclass(frozen=True, eq=False)
class MentionModel:
    """The mention filter and the learned features."""

    _network: Network
    _trained_on: NDArray[np.intp]  # mention ids
    _out_of_fold: Floats  # their probabilities

    @classmethod
    def fit(cls, table: PairTable, documents: ArrayLike, seed: int = 0) -> "MentionModel":
        """Learn from the labels of these documents, given by their indices in the table."""
        document_of = table.mention_documents
        rows = np.flatnonzero(np.isin(document_of, documents))
        cues, truth = table.cues[rows], answers(table.key_chains[rows], table.forms[rows])
        folds = _folds(document_of[rows])
        out_of_fold = np.empty(truth.shape, np.float32)
        for fold in range(_FOLDS):
            held = folds == fold
            network = Network.fit(cues[~held], truth[~held], seed)
            out_of_fold[held] = network.probabilities(cues[held])
        return cls(Network.fit(cues, truth, seed), rows, out_of_fold)

    def apply(self, table: PairTable, held_in: bool = False) -> MentionScores:
        """Score every mention. `held_in` says that this is the table that it was fitted on."""
        probabilities = self._network.probabilities(table.cues)
        if held_in:
            probabilities[self._trained_on] = self._out_of_fold
        keep = probabilities[:, Question.MENTION]  # a view, so the codes follow it
        keep[:] = _compete(keep, table.rivals) if table.predicted else 1
        codes = np.minimum(probabilities * _LEVELS, _LEVELS - 1).astype(np.uint8)
        return MentionScores(keep.copy(), codes)

    def save(self, archive: zipfile.ZipFile, prefix: str) -> None:
        """Store what new documents need, which leaves out the out-of-fold values."""
        used = np.flatnonzero(self._network.embeddings.any(axis=1))
        buffer = io.BytesIO()
        np.savez(
            buffer,
            version=_VERSION,
            buckets=len(self._network.embeddings),
            used=used,
            embeddings=self._network.embeddings[used],
            output=self._network.output,
        )
        archive.writestr(f"{prefix}mentions.npz", buffer.getvalue())

    @classmethod
    def load(cls, archive: zipfile.ZipFile, prefix: str) -> "MentionModel":
        stored = np.load(io.BytesIO(archive.read(f"{prefix}mentions.npz")), allow_pickle=False)
        if stored["version"] != _VERSION:
            raise UserError(
                f"{archive.filename}: its mention model has format {stored['version']}, and this "
                f"metaopt reads format {_VERSION}. Train it again, or use the metaopt that made it."
            )
        embeddings = np.zeros((stored["buckets"], stored["embeddings"].shape[1]), np.float32)
        embeddings[stored["used"]] = stored["embeddings"]
        nothing = np.empty((0, len(Question)), np.float32)
        network = Network(embeddings, stored["output"]).checked(len(Question))
        return cls(network, np.empty(0, np.intp), nothing)


def _folds(document_of: NDArray[np.intp]) -> NDArray[np.intp]:
    """Whole documents where there are enough of them, or else stretches of text."""
    documents, rank = np.unique(document_of, return_inverse=True)
    if len(documents) >= _FOLDS:
        return rank % _FOLDS
    return np.arange(len(rank)) * _FOLDS // max(len(rank), 1)


def _compete(keep: Floats, rivals: NDArray[np.int32]) -> Floats:
    """Of the spans of one head, the likeliest takes the probability of them all."""
    order = np.lexsort((-keep, rivals))
    winners = order[np.diff(rivals[order], prepend=-1) != 0]
    result = np.zeros_like(keep)
    result[winners] = np.minimum(np.bincount(rivals, keep)[rivals[winners]], 1)
    return result
