"""Encode documents in overlapping windows, and cache the state of each word on disk."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import torch

from metaopt._utils.digests import digest
from metaopt._utils.folders import cache_folder, evict
from metaopt._utils.progress import progress_bar
from metaopt.coreference.annotation.corpus import ESCAPES
from metaopt.coreference.mentions.columns import Array
from metaopt.coreference.neural.encoder import Encoder, load
from metaopt.corpus import Document
from metaopt.errors import UserError

VERSION = 1  # increase it whenever a document would get other states
MAX_BYTES = 8 << 30
_WINDOW = 512  # pieces
_LEFT_CONTEXT, _RIGHT_CONTEXT = 0.25, 0.05  # shares of a window that only serve as context
_ATTENDED = 4


def word_states(documents: Sequence[Document], encoder: Encoder) -> list[Array]:
    """Return a memory-mapped record for each word of each document.

    `state` joins a low and the top layer of the encoder. For each attention head, `back` has the
    distances of the earlier words that the word attends to most, and `attention` their weights.
    """
    folder = cache_folder() / f"states-{VERSION}"
    sizes = [len(document.words) for document in documents]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # One file for all documents, since each mapped file counts against a limit of the system.
        with (
            progress_bar("Encoding", sum(sizes), unit="word", unit_scale=True) as bar,
            TemporaryFile(dir=folder) as joined,
        ):
            for document in documents:
                records = _cached(folder, document.words or (".",), encoder, bar.update)
                records[: len(document.words)].tofile(joined)
            joined.seek(records.itemsize * sum(sizes))
            joined.write(b"\0" * records.itemsize)  # an empty file cannot be mapped
            joined.flush()
            states = np.asarray(np.memmap(joined, records.dtype, "c"))
    except OSError as error:
        raise UserError(
            f"{folder}: the encoder's states cannot be stored: {error.strerror}. Make room, or "
            "name another folder in the environment variable METAOPT_CACHE."
        ) from error
    return np.split(states, np.cumsum(sizes))[:-1]


def _cached(
    folder: Path, words: Sequence[str], encoder: Encoder, advance: Callable[[int], object]
) -> Array:
    entry = folder / f"{digest(encoder.revision, words)}.npy"
    with suppress(OSError, ValueError, EOFError):
        records: Array = np.load(entry, mmap_mode="r", allow_pickle=False)
        entry.touch()
        advance(len(words))
        return records
    _make_room(folder, time.monotonic() // 60)
    draft = entry.with_name(f"{os.urandom(8).hex()}.draft")
    try:
        with draft.open("wb") as file:
            for records in _encode(words, *load(encoder)):
                if not file.tell():
                    header = np.lib.format.header_data_from_array_1_0(records)
                    np.lib.format.write_array_header_1_0(file, header | {"shape": (len(words),)})
                file.write(records.tobytes())
                advance(len(records))
        draft.replace(entry)
    finally:
        draft.unlink(missing_ok=True)
    return np.asarray(np.load(entry, mmap_mode="r", allow_pickle=False))


@lru_cache(maxsize=1)
def _make_room(folder: Path, minute: float) -> None:
    """Runs at most once a minute, because listing many files is slower than encoding a text."""
    evict(folder, MAX_BYTES)


def _encode(words: Sequence[str], tokeniser: Any, network: Any) -> Iterator[Array]:
    """Yield the records of consecutive words. A word has the state of its first piece."""
    pieces, word_of = _pieces(words, tokeniser)
    firsts = np.flatnonzero(np.diff(word_of, prepend=-1))
    sample = tokeniser(".")
    own = [place for place, word in enumerate(sample.word_ids()) if word is not None]
    before, after = sample.input_ids[: own[0]], sample.input_ids[own[-1] + 1 :]
    # RoBERTa reserves two of its positions.
    positions = getattr(network.config, "max_position_embeddings", _WINDOW + 2)
    size = min(_WINDOW, positions - 2, tokeniser.model_max_length) - len(before) - len(after)
    done = 0
    while done < len(words):
        start = max(0, min(firsts[done] - int(_LEFT_CONTEXT * size), len(pieces) - size))
        stop = start + size
        margin = int(_RIGHT_CONTEXT * size) if stop < len(pieces) else 0
        new = firsts[done : np.searchsorted(firsts, stop - margin)] - start
        ids = [*before, *pieces[start:stop].tolist(), *after]
        yield _window_records(network, ids, len(before), word_of[start:stop], new)
        done += len(new)


def _pieces(words: Sequence[str], tokeniser: Any) -> tuple[Array, Array]:
    """Return the pieces and the word of each. Every word gets at least one piece."""
    distinct = list(set(words))
    texts = [[ESCAPES.get(word, word).replace("_", " ")] for word in distinct]
    split = tokeniser(
        texts,
        is_split_into_words=True,
        add_special_tokens=False,
        split_special_tokens=True,
        truncation=False,
        verbose=False,
    )
    unknown = [tokeniser.unk_token_id or 0]
    known = {word: ids or unknown for word, ids in zip(distinct, split.input_ids, strict=True)}
    pieces = np.array([piece for word in words for piece in known[word]])
    return pieces, np.repeat(np.arange(len(words)), [len(known[word]) for word in words])


@torch.inference_mode()
def _window_records(network: Any, ids: list[int], shift: int, word_of: Array, new: Array) -> Array:
    """`new` has the first pieces of the wanted words, and `shift` counts leading special tokens."""
    tensor = torch.tensor([ids], device=network.device)
    output = network(tensor, output_hidden_states=True, output_attentions=True)
    layers, rows = output.hidden_states, torch.from_numpy(new + shift)
    chosen = layers[len(layers) // 3], layers[-1]
    state = torch.cat([layer[0, rows] for layer in chosen], 1).float().clamp(-6e4, 6e4)

    is_earlier = torch.from_numpy(np.arange(len(word_of)) < new[:, None]).to(network.device)
    count = min(_ATTENDED, len(word_of))
    tops = [
        (layer[0, :, rows, shift : shift + len(word_of)] * is_earlier).float().topk(count)
        for layer in output.attentions
    ]
    weights, places = (torch.cat(each).transpose(0, 1).cpu() for each in zip(*tops, strict=True))

    shape = (weights.shape[1], _ATTENDED)
    layout = [("state", "f2", state.shape[1]), ("back", "i2", shape), ("attention", "u1", shape)]
    records = np.zeros(len(new), layout)
    records["state"] = state.cpu().numpy()
    records["back"][..., :count] = word_of[new, None, None] - word_of[places.numpy()]
    records["attention"][..., :count] = (255 * weights.sqrt()).round().numpy()
    return records
