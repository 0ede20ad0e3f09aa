"""Encode documents in overlapping windows, and cache the state of each word on disk."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from metaopt._utils.digests import digest
from metaopt._utils.folders import cache_folder, evict
from metaopt._utils.jit import kernel
from metaopt._utils.progress import progress_bar
from metaopt.coreference.annotation.corpus import ESCAPES
from metaopt.coreference.mentions.columns import Array
from metaopt.coreference.neural.encoder import GLOBAL_STATE, Encoder, load
from metaopt.corpus import Document
from metaopt.errors import UserError

MAX_BYTES = 8 << 30
_WINDOW = 512  # pieces; a power of two
# The shares of a window that only serve as context, on the left and on the right, by version.
_CONTEXT = {1: (0.25, 0.05), 2: (0.1, 0.02)}
_ATTENDED = 4


class Window(NamedTuple):
    ids: list[int]
    shift: int  # the number of special tokens at the start
    word_of: Array  # each piece's word
    new: Array  # the first pieces of the words that get their states from this window


def word_states(documents: Sequence[Document], encoder: Encoder) -> list[Array]:
    """Return a memory-mapped record for each word of each document.

    `state` joins a low and the top layer of the encoder. For each attention head, `back` has the
    distances of the earlier words that the word attends to most, and `attention` their weights.
    """
    folder = cache_folder() / f"states-{encoder.version}"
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


def uncached_states(words: Sequence[str], tokeniser: Any, network: Any, version: int) -> Array:
    """Like `word_states`, for one text, of which nothing is written to disk."""
    parts = []
    with progress_bar("Encoding", len(words), unit="word", unit_scale=True) as bar:
        for records in _encode(words or (".",), tokeniser, network, version):
            parts.append(records)
            bar.update(len(records))
    return np.concatenate(parts)[: len(words)]


def width_and_heads(states: Array) -> tuple[int, int]:
    """Return the length of a word's state, and the number of attention heads."""
    return states.dtype["state"].shape[0], states.dtype["back"].shape[0]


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
            for records in _encode(words, *load(encoder), encoder.version):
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


def _encode(words: Sequence[str], tokeniser: Any, network: Any, version: int) -> Iterator[Array]:
    """Yield the records of consecutive words."""
    for window in windows(words, tokeniser, network, version):
        yield _window_records(network, window)


def windows(words: Sequence[str], tokeniser: Any, network: Any, version: int) -> Iterator[Window]:
    """A word has the state of its first piece, in the one window where it is `new`."""
    with GLOBAL_STATE:  # a tokeniser keeps the settings of its last call
        pieces, word_of = _pieces(words, tokeniser, version)
        whole, own = (tokeniser(".", add_special_tokens=each).input_ids for each in (True, False))
    firsts, shift = np.flatnonzero(np.diff(word_of, prepend=-1)), whole.index(own[0])
    before, after = whole[:shift], whole[shift + len(own) :]
    # RoBERTa reserves two of its positions, and a network without a limit reports none, or -1.
    limits = getattr(network.config, "max_position_embeddings", 0) - 2, tokeniser.model_max_length
    size = min(each for each in (_WINDOW, *limits) if each > 0) - len(before) - len(after)
    done, (left, right) = 0, (int(share * size) for share in _CONTEXT[version])
    while done < len(words):
        start = firsts[done] - left
        start = max(0, start if version > 1 else min(start, len(pieces) - size))
        stop = start + size
        margin = right if stop < len(pieces) else 0
        new = firsts[done : np.searchsorted(firsts, stop - margin)] - start
        yield Window(
            [*before, *pieces[start:stop].tolist(), *after], shift, word_of[start:stop], new
        )
        done += len(new)


def _pieces(words: Sequence[str], tokeniser: Any, version: int) -> tuple[Array, Array]:
    """Return the pieces and the word of each. Every word gets at least one piece.

    A piece that is only the space before a word counts with the word before it.
    """
    distinct = list(set(words))
    texts = [ESCAPES.get(word, word).replace("_", " ") for word in distinct]
    split = tokeniser(
        [f" {text}" if version > 1 else [text] for text in texts],
        is_split_into_words=version == 1,
        add_special_tokens=False,
        split_special_tokens=True,
        truncation=False,
        verbose=False,
    )
    unknown = [tokeniser.unk_token_id or 0]
    known = {word: ids or unknown for word, ids in zip(distinct, split.input_ids, strict=True)}
    pieces = np.array([piece for word in words for piece in known[word]])
    sizes = np.array([len(known[word]) for word in words])
    word_of, firsts = np.repeat(np.arange(len(words)), sizes), (sizes.cumsum() - sizes)[sizes > 1]
    if version > 1:
        spaces = [p for p in np.unique(pieces[firsts]).tolist() if not tokeniser.decode(p).strip()]
        word_of[firsts[np.isin(pieces[firsts], spaces)]] -= 1
    return pieces, word_of


@torch.inference_mode()
def _window_records(network: Any, window: Window) -> Array:
    state, back, attention = window_states(network, window)
    shape = back.shape[1:]
    layout = [("state", "f2", state.shape[1]), ("back", "i2", shape), ("attention", "u1", shape)]
    records = np.zeros(len(window.new), layout)
    records["state"], records["back"] = state.clamp(-6e4, 6e4).half().numpy(), back
    records["attention"] = attention.round().numpy()
    return records


def window_states(network: Any, window: Window) -> tuple[Tensor, Array, Tensor]:
    """Return the three fields of `word_states` for the new words, with gradients if any."""
    ids, shift, word_of, new = window
    tensor = torch.tensor([ids], device=network.device)
    output = network(tensor, output_hidden_states=True, output_attentions=True)
    layers, rows = output.hidden_states, torch.from_numpy(new + shift)
    state = torch.cat([layer[0, rows] for layer in (layers[len(layers) // 3], layers[-1])], 1)

    places, weights = [], []
    for layer in output.attentions:
        # NumPy lacks bfloat16, but positive numbers have the same order as their bits.
        bits = layer[0].detach().cpu().view(torch.int16 if layer.itemsize == 2 else torch.int32)
        places.append(_most_attended(bits.contiguous().numpy(), new, shift))
        heads = np.arange(len(bits))[:, None]
        cells = (heads * len(ids) + (new + shift)[:, None, None]) * len(ids) + places[-1] + shift
        weights.append(layer.reshape(-1)[torch.from_numpy(cells)])
    attended = np.concatenate(places, axis=1)
    attention = 255 * (torch.cat(weights, 1).float().cpu() + 1e-6).sqrt()
    back = word_of[new, None, None] - word_of[attended]
    return state.float().cpu(), back, attention * torch.from_numpy(attended >= 0)


@kernel
def _most_attended(weights: Array, new: Array, shift: int) -> Array:
    """For each new piece and each head, the earlier pieces with the highest weights, or -1."""
    places = np.empty((len(new), len(weights), _ATTENDED), np.int64)
    keys, widen = np.empty(_WINDOW, np.int32), 32 - 8 * weights.itemsize
    for head in range(len(weights)):
        for row, piece in enumerate(new):
            own = weights[head, piece + shift, shift:]
            for place in range(piece):  # with the place in its lowest bits, a maximum finds both
                keys[place] = (own[place] << widen) & -_WINDOW | place
            for rank in range(_ATTENDED):
                best = np.int32(-1)
                for place in range(piece):
                    best = max(best, keys[place])
                places[row, head, rank] = best % _WINDOW if best >= 0 else -1
                keys[best % _WINDOW] = -1
    return places
