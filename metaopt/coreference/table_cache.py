"""A disk cache of memory-mapped pair tables. A table that cannot be read is built again."""

import json
import shutil
import uuid
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, fields
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from metaopt._utils.digests import digest, package_digest
from metaopt._utils.folders import cache_folder, evict
from metaopt.coreference.features import BUILT_IN_FEATURES, Feature, choose_features
from metaopt.coreference.table import PairTable, build_table, count_pairs
from metaopt.corpus import Document, Mention
from metaopt.corpus.document import EmptyNode

FORMAT = 1
MIN_PAIRS = 200_000  # smaller tables are quick to build, and are not cached
MAX_BYTES = 8 << 30
_FIELDS_OF_MENTION = attrgetter(*(field.name for field in fields(Mention)))


def cached_table(
    documents: Sequence[Document],
    mentions: str,
    language: str | None,
    window: int | None,
    extra_features: Sequence[str | Feature],
) -> PairTable:
    """Return the table of the built-in features and the user's extra features.

    Extra features are never cached, because no key could cover the files that they may read.
    """
    build = partial(build_table, documents, mentions, language=language, window=window)
    features = choose_features([*BUILT_IN_FEATURES, *extra_features])
    if count_pairs(documents, mentions, window) < MIN_PAIRS:
        return build(features=features)
    entry = entry_for(documents, mentions, language, window)
    if (found := load(entry, BUILT_IN_FEATURES)) is None:
        store(entry, table := build())
    else:
        table, _ = found
    own = features[len(BUILT_IN_FEATURES) :]
    return table.with_features(own, build(features=own).codes) if own else table


def entry_for(documents: Sequence[Document], *settings: object) -> Path:
    code = package_digest("coreference"), package_digest("corpus"), np.__version__
    key = digest(code, *settings, *map(content_digest, documents))
    return cache_folder() / f"tables-{FORMAT}" / key


def content_digest(document: Document) -> str:
    """Hash the content of a document, ignoring the file that it came from."""
    names = [field.name for field in fields(document) if field.name != "source"]
    return digest(*(getattr(document, name) for name in names))


def load(entry: Path, features: Sequence[Feature]) -> tuple[PairTable, bytes] | None:
    """Return what `store` was given, or None if it is absent or damaged."""
    try:
        check, _, text = (entry / "table.json").read_bytes().partition(b"\n")
        if int(check) != zlib.crc32(text):
            return None
        stored = json.loads(text)
        # Copy-on-write, since numba would compile every kernel again for read-only arrays.
        arrays = {
            name: np.asarray(np.load(entry / f"{name}.npy", mmap_mode="c", allow_pickle=False))
            for name in stored["arrays"]
        }
        if {name: _checksum(array) for name, array in arrays.items()} != stored["arrays"]:
            return None
        mentions = tuple(tuple(_mention(*each) for each in some) for some in stored["mentions"])
        networks = arrays.pop("networks").tobytes()
        parts = arrays | stored["plain"] | {"mentions": mentions, "features": tuple(features)}
        table = PairTable(**parts)
    except Exception:  # a damaged array header can raise many types of exception
        return None
    with suppress(OSError):
        entry.touch()
    return table, networks


def store(entry: Path, table: PairTable, networks: bytes = b"") -> None:
    """`networks` are those that computed the table's encoder features."""
    parts = {field.name: getattr(table, field.name) for field in fields(table)}
    arrays = {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}
    arrays["networks"] = np.frombuffer(networks, np.uint8)
    if (size := sum(array.nbytes for array in arrays.values())) > MAX_BYTES:
        return
    stored = {
        "arrays": {name: _checksum(array) for name, array in arrays.items()},
        "plain": {name: part for name, part in parts.items() if isinstance(part, str | int)},
        "mentions": [list(map(_FIELDS_OF_MENTION, some)) for some in table.mentions],
    }
    text = json.dumps(stored, default=_plain).encode()
    temporary = entry.with_name(f"{uuid.uuid4().hex}.draft")
    try:
        with suppress(OSError):
            temporary.mkdir(parents=True)
            evict(entry.parent, MAX_BYTES - size)
            if shutil.disk_usage(temporary).free < 2 * size:  # leave room for the journal
                return
            for name, array in arrays.items():
                np.save(temporary / f"{name}.npy", array, allow_pickle=False)
            (temporary / "table.json").write_bytes(b"%d\n%b" % (zlib.crc32(text), text))
            shutil.rmtree(entry, ignore_errors=True)
            temporary.rename(entry)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def _plain(value: Any) -> object:
    return astuple(value) if isinstance(value, EmptyNode) else int(value)


def _checksum(array: np.ndarray[Any, Any]) -> str:
    layout = array.dtype.str, array.shape, array.flags.c_contiguous
    return f"{layout} {zlib.crc32(np.ascontiguousarray(array).data)}"


def _mention(start: int, end: int, gaps: Any, empty: Any, head: Any, minimum: Any) -> Mention:
    head = _node(*head) if isinstance(head, list) else head
    nodes = tuple(_node(*node) for node in empty)
    return Mention(start, end, tuple(gaps), nodes, head, minimum and tuple(minimum))


def _node(sentence: int, label: Any, after: int, parents: Any) -> EmptyNode:
    return EmptyNode(sentence, tuple(label), after, tuple(map(tuple, parents)))
