"""The mention model, which learns from the chains to classify single mentions."""

import io
import zipfile
from dataclasses import dataclass
from enum import auto
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metaopt.coreference.categories import Category, Form
from metaopt.coreference.mentions.network import Floats, Network
from metaopt.coreference.table import PairTable
from metaopt.errors import UserError

_VERSION = 1  # increase it with any change to the cues, the targets or the network
_FILE = "mentions/mentions.npz"  # in a model's archive
_FOLDS = 3
_LEVELS = 10  # bins for a probability; more did not improve scores on dev data


class Target(Category):
    """The binary properties of a mention that the model predicts."""

    MENTION = auto()  # the corpus marks the candidate as a mention
    ANAPHORIC = auto()  # its chain has an earlier mention
    CONTINUED = auto()  # its chain has a later mention
    ANIMATE = auto()


@dataclass(frozen=True)
class LearnedFeature:
    """A pair feature that is a prediction of the mention model for one of the two mentions.

    Parameters
    ----------
    name, family, nominal, values
        As for `Feature`.
    column : int
        The number of the prediction to read.
    side : {"anaphor", "antecedent"}
    """

    name: str
    family: str
    column: int
    side: Literal["anaphor", "antecedent"]
    nominal: bool = False
    values: tuple[str, ...] = ()


LEARNED_FEATURES = (
    LearnedFeature("anaphor_is_mention", "syntactic", Target.MENTION.value, "anaphor"),
    LearnedFeature("antecedent_is_mention", "syntactic", Target.MENTION.value, "antecedent"),
    LearnedFeature("anaphor_is_anaphoric", "lexical", Target.ANAPHORIC.value, "anaphor"),
    LearnedFeature("antecedent_is_continued", "lexical", Target.CONTINUED.value, "antecedent"),
    LearnedFeature("anaphor_is_animate", "semantic", Target.ANIMATE.value, "anaphor"),
    LearnedFeature("antecedent_is_animate", "semantic", Target.ANIMATE.value, "antecedent"),
)


@dataclass(frozen=True, eq=False)
class MentionScores:
    """The predictions of a `MentionModel`, with one row per mention of a table."""

    keep: Floats  # the probability that the corpus marks the candidate; 1 for gold mentions
    codes: NDArray[np.uint8]  # probabilities in ten bins, in the columns of `LEARNED_FEATURES`


@dataclass(frozen=True, eq=False)
class MentionModel:
    """Predicts which candidates are mentions, and the learned features. Create it with `fit`."""

    _network: Network
    _trained_on: NDArray[np.intp]  # mention ids
    _out_of_fold: Floats  # the out-of-fold probabilities of those mentions

    @classmethod
    def fit(
        cls, table: PairTable, documents: ArrayLike, seed: int = 0, texts: ArrayLike | None = None
    ) -> "MentionModel":
        """Train on these documents of the table. `texts` gives copies of a text one number."""
        document_of = table.mention_documents
        rows = np.flatnonzero(np.isin(document_of, documents))
        cues, labels = table.cues[rows], _labels(table.key_chains[rows], table.forms[rows])
        folds = _folds((document_of if texts is None else np.take(texts, document_of))[rows])
        out_of_fold = np.empty(labels.shape, np.float32)
        for fold in range(_FOLDS):
            held = folds == fold
            network = Network.fit(cues[~held], labels[~held], seed)
            out_of_fold[held] = network.probabilities(cues[held])
        return cls(Network.fit(cues, labels, seed), rows, out_of_fold)

    def apply(self, table: PairTable, held_in: bool = False) -> MentionScores:
        """Set `held_in` for the table of `fit`: its training mentions get out-of-fold values."""
        probabilities = self._network.probabilities(table.cues)
        if held_in:
            probabilities[self._trained_on] = self._out_of_fold
        keep = probabilities[:, Target.MENTION]  # a view: changing it also changes the codes
        keep[:] = _one_per_head(keep, table.rivals) if table.predicted else 1
        codes = np.minimum(probabilities * _LEVELS, _LEVELS - 1).astype(np.uint8)
        return MentionScores(keep.copy(), codes)

    def save(self, archive: zipfile.ZipFile) -> None:
        """Store the network, without the out-of-fold predictions."""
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
        archive.writestr(_FILE, buffer.getvalue())

    @classmethod
    def load(cls, archive: zipfile.ZipFile) -> "MentionModel":
        stored = np.load(io.BytesIO(archive.read(_FILE)), allow_pickle=False)
        if stored["version"] != _VERSION:
            raise UserError(
                f"{archive.filename}: its mention model has format {stored['version']}, and this "
                f"metaopt reads format {_VERSION}. Train it again, or use the version that made it."
            )
        embeddings = np.zeros((stored["buckets"], stored["embeddings"].shape[1]), np.float32)
        embeddings[stored["used"]] = stored["embeddings"]
        nothing = np.empty((0, len(Target)), np.float32)
        network = Network(embeddings, stored["output"]).checked(len(Target))
        return cls(network, np.empty(0, np.intp), nothing)


def _labels(key_chains: NDArray[np.int32], forms: NDArray[np.uint8]) -> NDArray[np.int8]:
    """Return an array of mentions × targets with 1, 0, or -1 where the chains give no evidence."""
    marked, position = key_chains >= 0, np.arange(len(key_chains))
    own_chains = np.where(marked, key_chains, -1 - position)
    _, first, chain = np.unique(own_chains, return_index=True, return_inverse=True)
    last = np.zeros_like(first)
    np.maximum.at(last, chain, position)

    def another_has(*wanted: Form) -> NDArray[np.bool_]:
        has = np.isin(forms, wanted)
        return np.asarray(np.bincount(chain, has)[chain] > has)

    animate = another_has(Form.FIRST, Form.FIRST_PLURAL, Form.SECOND, Form.HE, Form.SHE)
    inanimate = another_has(Form.IT, Form.THIS, Form.THAT, Form.LOCATIVE, Form.CLAUSE)
    found = {
        Target.MENTION: marked,
        Target.ANAPHORIC: position > first[chain],
        Target.CONTINUED: position < last[chain],
        Target.ANIMATE: np.where(animate == inanimate, -1, animate),
    }
    return np.column_stack([found[target] for target in Target]).astype(np.int8)


def _folds(document_of: NDArray[np.intp]) -> NDArray[np.intp]:
    """Assign whole documents to folds, or consecutive mentions if there are too few documents."""
    documents, rank = np.unique(document_of, return_inverse=True)
    if len(documents) >= _FOLDS:
        return rank % _FOLDS
    return np.arange(len(rank)) * _FOLDS // max(len(rank), 1)


def _one_per_head(keep: Floats, rivals: NDArray[np.int32]) -> Floats:
    """Give the likeliest span of each head the summed probability of its spans, and the rest 0."""
    order = np.lexsort((-keep, rivals))
    winners = order[np.diff(rivals[order], prepend=-1) != 0]
    result = np.zeros_like(keep)
    result[winners] = np.minimum(np.bincount(rivals, keep)[rivals[winners]], 1)
    return result
