"""A document's mentions as columns, one value a mention."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt.coreference.mentions.profile import Profile, profile
from metaopt.coreference.syntax.tree import Tree
from metaopt.corpus.document import Document, Mention

Array = NDArray[Any]
Columns = dict[str, Array]


@dataclass(frozen=True, eq=False)
class Described:
    document: Document  # without its chains and source, so that no feature can read the answer
    mentions: tuple[Mention, ...]
    columns: Columns


def describe(document: Document, tree: Tree, spans: list[Mention]) -> Described:
    heads = [m.head if isinstance(m.head, int) else tree.head_of(m) for m in spans]
    profiles = [profile(tree, span, head) for span, head in zip(spans, heads, strict=True)]
    values = np.array(profiles, np.int32).reshape(-1, len(Profile._fields)).T.copy()
    columns = dict(zip(Profile._fields, values, strict=True))
    mentions = tuple(
        Mention(m.start, m.end, m.gaps, m.empty, head if m.end > m.start else m.empty[0])
        for m, head in zip(spans, heads, strict=True)
    )
    return Described(replace(document, chains=(), source=None), mentions, columns)
