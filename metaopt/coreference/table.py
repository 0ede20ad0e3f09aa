"""The table of mention pairs, one byte a feature."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike, NDArray

from metaopt._utils.progress import track
from metaopt.coreference.features import BUILT_IN_FEATURES, Feature, Pairs, choose_features
from metaopt.coreference.languages import choose_language
from metaopt.coreference.mentions.cues import cues
from metaopt.coreference.mentions.described import Array, Described, describe
from metaopt.coreference.mentions.detection import CANDIDATES_PER_WORD, detect
from metaopt.coreference.pairing import Pairing, pairs_in_window
from metaopt.coreference.syntax.tree import Tree
from metaopt.corpus.document import Document, Mention
from metaopt.errors import UserError, unknown_name


@dataclass(frozen=True, eq=False, repr=False)
class PairTable:
    """Rows are sorted by anaphor, then antecedent. Mention ids count through all documents."""

    codes: NDArray[np.uint8]  # rows × features
    features: tuple[Feature, ...]
    anaphor: NDArray[np.int32]
    antecedent: NDArray[np.int32]
    labels: NDArray[np.bool_]
    row_starts: NDArray[np.int64]  # documents + 1
    mentions: tuple[tuple[Mention, ...], ...]
    mention_starts: NDArray[np.int64]  # documents + 1
    key_chains: NDArray[np.int32]  # counted through all documents; -1 where not in the key
    mention_types: NDArray[np.uint8]  # 0 pronoun, 1 proper, 2 common
    language: str
    predicted: bool
    # For the mention model:
    cues: NDArray[np.uint16]
    forms: NDArray[np.uint8]
    rivals: NDArray[np.int32]  # the same number for the spans of which at most one is a mention
    unpaired: tuple[Described, ...] = ()  # in a table without rows, all that they are made from

    @property
    def mention_documents(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.mentions)), np.diff(self.mention_starts))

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
) -> PairTable:
    """Pair each mention with the `window` before it (None for all), and with far string matches.

    `mentions` is "gold" or "predicted". `language` is a code, or None to detect it. `features`
    holds names, import paths and Feature objects, or is None for all that are built in.
    Unless `paired`, the table has its mentions and no rows.
    """
    _check(mentions, window)
    documents, predicted = list(documents), mentions == "predicted"
    chosen, lexicon = choose_features(features), choose_language(language, documents)
    described, all_cues = [], []
    for document in track(documents, "Describing mentions"):
        tree = Tree(document, lexicon)
        spans = _candidates(document, tree) if predicted else _gold_spans(document)
        described.append(describe(document, tree, spans, predicted))
        all_cues.append(cues(tree, described[-1].columns))
    pairings = [Pairing(each.columns, window) for each in described if paired]
    mention_starts = _starts(len(each.mentions) for each in described)
    row_starts = _starts(pairing.size for pairing in pairings)
    key_chains = _key_chains(documents, described)

    size = int(row_starts[-1])
    codes, labels = np.empty((size, len(chosen)), np.uint8), np.empty(size, np.bool_)
    anaphor, antecedent = np.empty(size, np.int32), np.empty(size, np.int32)
    rows = slice(0, 0)
    for index in track(range(len(pairings)), "Computing pair features"):
        for later, earlier in pairings[index].blocks():
            rows = slice(rows.stop, rows.stop + len(later))
            pairs = Pairs(described[index], later, earlier)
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
        mentions=tuple(each.mentions for each in described),
        mention_starts=mention_starts,
        key_chains=key_chains,
        mention_types=_joined(described, "type", np.uint8),
        language=lexicon.code,
        predicted=predicted,
        unpaired=() if paired else tuple(described),
        cues=np.ascontiguousarray(np.vstack(all_cues or [np.empty((0, 0), np.uint16)])),
        forms=_joined(described, "form", np.uint8),
        rivals=_joined(described, "primary", np.int32)
        + np.repeat(mention_starts[:-1], np.diff(mention_starts)).astype(np.int32),
    )


def count_pairs(
    documents: Iterable[Document], mentions: str = "gold", window: int | None = 1000
) -> int:
    """About how many rows `build_table` would make. Far matches, a few a mention, are left out."""
    _check(mentions, window)
    counts = (
        len(_gold_spans(each)) if mentions == "gold" else int(CANDIDATES_PER_WORD * len(each.words))
        for each in documents
    )
    return sum(pairs_in_window(count, window) for count in counts)


def table_bytes(pairs: int) -> int:
    """The memory for so many rows: the built-in features, two mention ids and a label each."""
    return pairs * (len(BUILT_IN_FEATURES) + 4 + 4 + 1)


def _check(mentions: str, window: int | None) -> None:
    if mentions not in ("gold", "predicted"):
        raise unknown_name("kind of mentions", str(mentions), ("gold", "predicted"))
    if window is not None and not (isinstance(window, int | np.integer) and window >= 1):
        raise UserError(f"the window is {window!r}. Give a whole number of mentions, at least 1.")


def _gold_spans(document: Document) -> list[Mention]:
    """Each span once, without whatever else the corpus marks on it."""
    return sorted({Mention(m.start, m.end, m.gaps, m.empty) for m in document.mentions})


def _candidates(document: Document, tree: Tree) -> list[Mention]:
    if document.words and not tree.parsed:
        raise UserError(
            f"document {document.name} has no syntax, which predicted mentions need. Set "
            'annotate = "en_core_web_sm" (or another spaCy pipeline) under [data], or use '
            'mentions = "gold".'
        )
    return detect(tree)


def _key_chains(documents: list[Document], described: list[Described]) -> NDArray[np.int32]:
    ids: list[int] = []
    chains_before = 0
    for document, each in zip(documents, described, strict=True):
        # A span that is marked twice goes to the longer of its chains.
        chains = enumerate(sorted(document.chains, key=len), chains_before)
        chain_of = {mention: number for number, chain in chains for mention in chain}
        ids += [chain_of.get(mention, -1) for mention in each.mentions]
        chains_before += len(document.chains)
    return np.array(ids, np.int32)


def _joined(described: list[Described], column: str, dtype: DTypeLike) -> Array:
    return np.concatenate(
        [np.empty(0, dtype), *(each.columns[column] for each in described)]
    ).astype(dtype)


def _starts(sizes: Iterable[int]) -> NDArray[np.int64]:
    return np.cumsum([0, *sizes], dtype=np.int64)
