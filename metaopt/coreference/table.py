"""Choose the pairs of mentions, and build the table of their features."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike, NDArray

from metaopt._utils.progress import track
from metaopt.coreference.features import BUILT_IN_FEATURES, Feature, Pairs, choose_features
from metaopt.coreference.languages import choose_language
from metaopt.coreference.mentions.columns import Array, Columns, DocumentMentions, analyse_mentions
from metaopt.coreference.mentions.constraints import constraints
from metaopt.coreference.mentions.cues import cues
from metaopt.coreference.mentions.detection import CANDIDATES_PER_WORD, detect
from metaopt.coreference.syntax.tree import Tree
from metaopt.corpus.document import Document, Mention
from metaopt.errors import UserError, unknown_name
from metaopt.tasks.linking import Constraints

_MATCHES_PER_KEY = 2
_KEYS = ("text", "lemma", "entity", "last_name")
_BLOCK_ROWS = 1 << 15  # small enough for a block's columns to fit in the CPU cache


@dataclass(frozen=True, eq=False, repr=False)
class PairTable:
    """The mention pairs of some documents, with one byte per feature. `build_table` creates it.

    Rows are sorted by anaphor and then by antecedent. Mentions and chains are numbered
    consecutively across all documents.

    Attributes
    ----------
    codes : ndarray of shape (pairs, features)
    features : tuple of Feature
    anaphor, antecedent, labels : ndarray of shape (pairs,)
        The numbers of each pair's mentions, and whether they corefer.
    mentions : tuple of tuple of Mention
        The mentions of each document.
    row_starts, mention_starts : ndarray of shape (documents + 1,)
        The first row and the first mention of each document, followed by the total.
    key_chains : ndarray of shape (mentions,)
        Each mention's chain in the key, or -1 if it is not in the key.
    mention_types : ndarray of shape (mentions,)
        0 for a pronoun, 1 for a proper noun and 2 for a common noun.
    language : str
    predicted : bool
        Whether the mentions are predicted rather than gold.
    cues, forms, rivals : ndarray
        The input of the mention model. Spans with the same head have the same number in `rivals`.
    identities, claims, nearby : ndarray
        What the decoder `consistent` knows of each mention.
    entities : ndarray of shape (mentions,)
        Each mention's rule-based entity, numbered within its document.
    unpaired : tuple of DocumentMentions
        With `paired=False`, the attributes of the mentions, from which rows can be computed later.
    """

    codes: NDArray[np.uint8]
    features: tuple[Feature, ...]
    anaphor: NDArray[np.int32]
    antecedent: NDArray[np.int32]
    labels: NDArray[np.bool_]
    row_starts: NDArray[np.int64]
    mentions: tuple[tuple[Mention, ...], ...]
    mention_starts: NDArray[np.int64]
    key_chains: NDArray[np.int32]
    mention_types: NDArray[np.uint8]
    language: str
    predicted: bool
    cues: NDArray[np.uint16]
    forms: NDArray[np.uint8]
    rivals: NDArray[np.int32]
    identities: NDArray[np.int32]
    claims: NDArray[np.int32]
    nearby: NDArray[np.int32]
    entities: NDArray[np.int32]
    unpaired: tuple[DocumentMentions, ...] = ()

    @property
    def constraints(self) -> Constraints:
        return Constraints(self.identities, self.claims, self.nearby)

    @property
    def mention_documents(self) -> NDArray[np.intp]:
        """The index of each mention's document."""
        return np.repeat(np.arange(len(self.mentions)), np.diff(self.mention_starts))

    def with_features(self, features: Sequence[Feature], codes: NDArray[np.uint8]) -> "PairTable":
        """Return the table with further columns.

        Parameters
        ----------
        features : sequence of Feature
        codes : ndarray of shape (pairs, features)

        Returns
        -------
        PairTable
        """
        joined = np.hstack([self.codes, codes])
        return replace(self, codes=joined, features=(*self.features, *features))

    def __repr__(self) -> str:
        rows, columns = self.codes.shape
        return f"<PairTable: {len(self.mentions)} documents, {rows} pairs, {columns} features>"


def build_table(
    documents: Iterable[Document],
    mentions: str = "gold",
    *,
    language: str | None = None,
    window: int | None = 1000,
    features: Sequence[str | Feature] | None = None,
    paired: bool = True,
    spans: Sequence[Sequence[Mention]] | None = None,
) -> PairTable:
    """Pair the mentions of each document, and compute the features of the pairs.

    Parameters
    ----------
    documents : iterable of Document
    mentions : {"gold", "predicted"}
        Use the annotated mentions, or detect candidates from the syntax.
    language : str, optional
        A code such as "en". By default the language is detected.
    window : int or None
        Each mention is paired with this many preceding mentions (None for all), and with a few
        more distant ones that match its words or its rule-based entity.
    features : sequence of str or Feature, optional
        Names, import paths or `Feature` objects. By default, all built-in features.
    paired : bool
        If False, the table has mentions but no rows.
    spans : sequence of sequence of Mention, optional
        The sorted mentions of each document, if they are already known.

    Returns
    -------
    PairTable

    Examples
    --------
    >>> import metaopt
    >>> train, _ = metaopt.sample_corpus()
    >>> table = build_table(train[:2], features=["same_text", "sentence_distance"])
    >>> table.codes.shape == (len(table.labels), 2)
    True
    """
    _check_arguments(mentions, window)
    documents, predicted = list(documents), mentions == "predicted"
    chosen, lexicon = choose_features(features), choose_language(language, documents)
    analysed, all_cues, known = [], [], []
    for index, document in enumerate(track(documents, "Analysing mentions")):
        tree = Tree(document, lexicon)
        if spans is not None:
            own = [replace(mention, head=None) for mention in spans[index]]
        else:
            own = _predicted_spans(document, tree) if predicted else _gold_spans(document)
        analysed.append(analyse_mentions(document, tree, own, predicted and spans is None))
        all_cues.append(cues(tree, analysed[-1].columns))
        known.append(constraints(tree, analysed[-1]))
    candidates = [CandidatePairs(each.columns, window) for each in analysed if paired]
    mention_starts = _starts(len(each.mentions) for each in analysed)
    row_starts = _starts(each.size for each in candidates)
    key_chains = _key_chains(documents, analysed)

    size = int(row_starts[-1])
    codes, labels = np.empty((size, len(chosen)), np.uint8), np.empty(size, np.bool_)
    anaphor, antecedent = np.empty(size, np.int32), np.empty(size, np.int32)
    rows = slice(0, 0)
    for index in track(range(len(candidates)), "Computing pair features"):
        for later, earlier in candidates[index].blocks():
            rows = slice(rows.stop, rows.stop + len(later))
            pairs = Pairs(analysed[index], later, earlier)
            codes[rows] = np.array([feature.codes(pairs) for feature in chosen]).T
            anaphor[rows] = later + mention_starts[index]
            antecedent[rows] = earlier + mention_starts[index]
            chain = key_chains[anaphor[rows]]
            labels[rows] = (chain >= 0) & (chain == key_chains[antecedent[rows]])

    return PairTable(
        codes=codes,
        features=chosen,
        anaphor=anaphor,
        antecedent=antecedent,
        labels=labels,
        row_starts=row_starts,
        mentions=tuple(each.mentions for each in analysed),
        mention_starts=mention_starts,
        key_chains=key_chains,
        mention_types=_concatenated(analysed, "type", np.uint8),
        language=lexicon.code,
        predicted=predicted,
        unpaired=() if paired else tuple(analysed),
        cues=np.ascontiguousarray(np.vstack(all_cues or [np.empty((0, 0), np.uint16)])),
        identities=np.concatenate([each.identities for each in known] or [anaphor]),
        claims=np.concatenate([each.claims for each in known] or [np.empty((0, 0, 2), np.int32)]),
        nearby=np.concatenate([each.nearby for each in known] or [anaphor]),
        entities=_concatenated(analysed, "entity", np.int32),
        forms=_concatenated(analysed, "form", np.uint8),
        rivals=_concatenated(analysed, "primary", np.int32)
        + np.repeat(mention_starts[:-1], np.diff(mention_starts)).astype(np.int32),
    )


def count_pairs(
    documents: Iterable[Document], mentions: str = "gold", window: int | None = 1000
) -> int:
    """Estimate the rows of `build_table`, less the few pairs beyond the window."""
    _check_arguments(mentions, window)
    counts = (
        len(_gold_spans(each)) if mentions == "gold" else int(CANDIDATES_PER_WORD * len(each.words))
        for each in documents
    )
    return sum(_pairs_in_window(count, window) for count in counts)


def table_bytes(pairs: int) -> int:
    """The memory for the built-in features, the two mention numbers and the label of all rows."""
    return pairs * (len(BUILT_IN_FEATURES) + 4 + 4 + 1)


class CandidatePairs:
    """Pairs each anaphor with the `window` preceding mentions and the nearest matches beyond."""

    def __init__(
        self, columns: Columns, window: int | None, is_anaphor: NDArray[np.bool_] | None = None
    ) -> None:
        anaphors = np.arange(len(columns["start"]))
        self._near = anaphors if window is None else np.minimum(anaphors, window)
        far = [_far_matches(columns[key], anaphors - self._near) for key in _KEYS]
        self._far = np.sort(np.hstack(far), axis=1)
        self._far[:, 1:][self._far[:, 1:] == self._far[:, :-1]] = -1
        if is_anaphor is not None:
            self._near, self._far[~is_anaphor] = self._near * is_anaphor, -1
        self._counts = self._near + (self._far >= 0).sum(axis=1)
        self.size = int(self._counts.sum())

    def blocks(self) -> Iterator[tuple[Array, Array]]:
        """Yield anaphors and antecedents in order. All pairs of an anaphor are in one block."""
        block = np.cumsum(self._counts) // _BLOCK_ROWS
        cuts = np.flatnonzero(np.diff(block, prepend=-1, append=-1))
        for start, stop in pairwise(cuts.tolist()):
            counts, far = self._counts[start:stop], self._far[start:stop]
            anaphor = np.repeat(np.arange(start, stop), counts)
            back = np.repeat(np.cumsum(counts), counts) - np.arange(len(anaphor))
            antecedent = anaphor - back
            antecedent[back > self._near[anaphor]] = far[far >= 0]
            if len(anaphor):
                yield anaphor, antecedent


def _far_matches(keys: Array, limits: Array) -> Array:
    """Return each mention's last few matches of its key before its limit, padded with -1."""
    size = len(keys)
    groups = keys.astype(np.int64) * size
    ordered = np.sort(groups + np.arange(size))
    places = np.searchsorted(ordered, groups + limits)[:, None] - np.arange(1, _MATCHES_PER_KEY + 1)
    found = ordered[np.maximum(places, 0)] - groups[:, None]
    return np.where((places >= 0) & (found >= 0) & (keys != 0)[:, None], found, -1)


def _pairs_in_window(mentions: int, window: int | None) -> int:
    reach = mentions if window is None else min(window, mentions)
    return reach * (reach - 1) // 2 + (mentions - reach) * reach


def _check_arguments(mentions: str, window: int | None) -> None:
    if mentions not in ("gold", "predicted"):
        raise unknown_name("kind of mentions", str(mentions), ("gold", "predicted"))
    if window is not None and not (isinstance(window, int | np.integer) and window >= 1):
        raise UserError(f"the window is {window!r}. Give a whole number of mentions, at least 1.")


def _gold_spans(document: Document) -> list[Mention]:
    """Return each annotated span once, without the head or other annotation."""
    return sorted({Mention(m.start, m.end, m.gaps, m.empty) for m in document.mentions})


def _predicted_spans(document: Document, tree: Tree) -> list[Mention]:
    if document.words and not tree.parsed:
        raise UserError(
            f"document {document.name} has no syntax, which predicted mentions need. Set "
            'annotate = "en_core_web_sm" (or another spaCy pipeline) under [data], name an '
            'encoder, or use mentions = "gold".'
        )
    return detect(tree)


def _key_chains(documents: list[Document], analysed: list[DocumentMentions]) -> NDArray[np.int32]:
    ids: list[int] = []
    chains_before = 0
    for document, each in zip(documents, analysed, strict=True):
        # A span that is in two chains is assigned to the longer one.
        chains = enumerate(sorted(document.chains, key=len), chains_before)
        chain_of = {mention: number for number, chain in chains for mention in chain}
        ids += [chain_of.get(mention, -1) for mention in each.mentions]
        chains_before += len(document.chains)
    return np.array(ids, np.int32)


def _concatenated(analysed: list[DocumentMentions], column: str, dtype: DTypeLike) -> Array:
    return np.concatenate(
        [np.empty(0, dtype), *(each.columns[column] for each in analysed)]
    ).astype(dtype)


def _starts(sizes: Iterable[int]) -> NDArray[np.int64]:
    return np.cumsum([0, *sizes], dtype=np.int64)
