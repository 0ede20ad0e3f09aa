"""The coreference task's table, in the form of a user's own pairs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from metaopt.coreference.table import PairTable
from metaopt.corpus import Document
from metaopt.errors import UserError


def as_own_pairs(
    table: PairTable, documents: Sequence[Document]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The pairs and the clusters of the table's first documents."""
    if table.predicted:
        raise UserError(
            "own pairs have the same items in key and response, which predicted mentions do not. "
            'Export a task with mentions = "gold".'
        )
    count = len(documents)
    rows, items = slice(table.row_starts[count]), slice(table.mention_starts[count])
    names = [document.name for document in documents]
    if len(set(names)) < count:
        names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
    homes = pd.Categorical.from_codes(table.mention_documents[items], names)

    pairs = {"document": homes[table.anaphor[rows]]}
    pairs |= {"antecedent": table.antecedent[rows], "anaphor": table.anaphor[rows]}
    for feature, codes in zip(table.features, table.codes[rows].T, strict=True):
        if feature.nominal:
            codes = pd.Categorical.from_codes(codes.astype(np.int16), feature.values)
        pairs[feature.name] = codes

    mentions = [(d, m) for d, each in zip(documents, table.mentions, strict=False) for m in each]
    clusters = {
        "document": homes,
        "item": np.arange(len(mentions)),
        "cluster": table.key_chains[items],
        "text": [" ".join(document.words[m.start : m.end]) for document, m in mentions],
    }
    return pd.DataFrame(pairs), pd.DataFrame(clusters)
