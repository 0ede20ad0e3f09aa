"""Parses kept on disk. Whatever goes wrong here costs only time."""

import gzip
import hashlib
import json
import sys
import zlib
from contextlib import suppress
from pathlib import Path

from metaopt._utils.files import write_bytes
from metaopt._utils.folders import cache_folder
from metaopt.coreference.annotation.parses import CONVERTER_VERSION, Parse, Tokens
from metaopt.corpus.document import Syntax
from metaopt.errors import UserError

FORMAT_VERSION = 1


def entry_for(tokens: Tokens, pipeline: str, version: str) -> Path:
    key = json.dumps([CONVERTER_VERSION, pipeline, version, vars(tokens)])
    name = hashlib.sha256(key.encode()).hexdigest()
    return cache_folder() / f"annotations-{FORMAT_VERSION}" / f"{name}.json.gz"


def load(entry: Path) -> Parse | None:
    """The stored parse, or None if it is missing or fails gzip's checksum."""
    try:
        stored = json.loads(gzip.decompress(entry.read_bytes()))
        layers = {name: tuple(map(sys.intern, words)) for name, words in stored["layers"].items()}
        syntax = Syntax(heads=tuple(stored["heads"]), **layers)
        return Parse(tuple(stored["sentence_starts"]), syntax)
    except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError):
        return None


def store(entry: Path, parse: Parse) -> None:
    names = ("lemmas", "upos", "xpos", "features", "relations", "names")
    stored = {
        "sentence_starts": parse.sentence_starts,
        "heads": parse.syntax.heads,
        "layers": {name: getattr(parse.syntax, name) for name in names},
    }
    with suppress(UserError):
        write_bytes(entry, gzip.compress(json.dumps(stored).encode(), compresslevel=3))
