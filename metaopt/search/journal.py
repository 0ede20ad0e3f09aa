"""The journal: finished trials on disk, from which a search is resumed.

A journal is JSON Lines: a header with the format's version and the search's identity, and then
one record for each trial, and for each note of how the search ended.
"""

import json
import math
import os
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from metaopt._utils.files import write_bytes
from metaopt.errors import UserError, notify
from metaopt.metrics import Counts
from metaopt.search.splits import Split
from metaopt.search.trial import Trial, trial_digest
from metaopt.space import Candidate

Record = dict[str, Any]
Records = Mapping[tuple[str, bool], Record]  # by the trial's digest, and whether it is aside

FORMAT = 3
_SYNC_SECONDS = 1.0
_REPLAYED = ("trial", "aside", "score", "error", "seconds", "elapsed", "max_seconds", "counts")
_OPTIONAL = ("split_sizes", "decoding", "note", "scores", "scored_on", "is_cut_short")


class Journal:
    """Stored trials. Without a path, nothing is written.

    Trials marked `aside` were evaluated after the search, and do not count against its budget.
    Each record is written at once, so it survives a killed process. Waiting for the disk takes
    longer than a fast trial, so a power cut may lose the trials of one second.
    """

    def __init__(
        self, records: Records, path: Path | None = None, header: Record | None = None
    ) -> None:
        self._records, self._path, self._header = records, path, header or {}
        self._synced = -math.inf

    def find(
        self,
        candidate: Candidate,
        on: tuple[Split, ...],
        *,
        aside: bool = False,
        is_tuned: bool = False,
    ) -> Trial | None:
        record = self._records.get((trial_digest(candidate, on, is_tuned), aside))
        if record is None:
            return None
        score = -math.inf if record["error"] else record["score"]
        counts = np.array(record["counts"], float, ndmin=2)
        times = record["seconds"], record["elapsed"]
        candidate = candidate.with_decoding(record["decoding"]) if is_tuned else candidate
        sizes = tuple(record.get("split_sizes", ()))
        scores = record.get("scores", {})
        details = record["error"], *times, is_tuned, sizes, scores
        return Trial(candidate, on, score, counts, *details, is_cut_short="is_cut_short" in record)

    def noted(self, key: str) -> Any:
        """What `note` stored under `key` in an earlier run, or None."""
        return self._records.get((key, True), {}).get("note")

    def note(self, key: str, content: Any) -> None:
        self._write({"trial": key, "aside": True, "error": None, "note": content})

    def max_seconds(self, trial: Trial) -> float:
        """The time budget under which a replayed trial ran."""
        return self._records[trial.digest, False]["max_seconds"] or math.inf

    def append(self, trial: Trial, max_seconds: float | None, *, aside: bool = False) -> None:
        if self._path is None:
            return
        record: Record = {
            "trial": trial.digest,
            "aside": aside,
            "score": None if trial.error else trial.score,
            "error": trial.error,
            "seconds": trial.seconds,
            "elapsed": trial.elapsed,
            "max_seconds": max_seconds,
            "values": dict(trial.candidate.values.items()),
            "steps": [repr(step) for step in trial.candidate.steps],
            "counts": _listed(trial.counts),
            "split_sizes": trial.split_sizes,
            "scored_on": trial.scored_on,
        }
        if len(trial.scores) > 1:
            record["scores"] = trial.scores
        if trial.is_cut_short:
            record["is_cut_short"] = True
        if trial.is_tuned:
            record["decoding"] = trial.candidate.decoding
        self._write(record)

    def _write(self, record: Record) -> None:
        if self._path is None:
            return
        record["check"] = _checksum(record)
        try:
            with self._path.open("ab", buffering=0) as file:
                size = file.tell()
                data = _lines([record] if size else [self._header, record])
                try:
                    while data:
                        data = data[file.write(data) :]
                    if time.monotonic() - self._synced >= _SYNC_SECONDS:
                        os.fsync(file.fileno())
                        self._synced = time.monotonic()
                except OSError:
                    file.truncate(size)
                    raise
        except OSError as error:
            raise UserError(
                f"{self._path}: cannot write the journal: {error.strerror}. The trials in it are "
                "safe. Make room on the disk, and run the same command again to resume."
            ) from error

    def clear(self) -> None:
        if self._path is not None:
            self._path.unlink(missing_ok=True)


def header_of(identity: Mapping[str, str], family: str, fingerprints: list[int]) -> Record:
    return {"format": FORMAT, "search": identity, "family": family, "fingerprints": fingerprints}


def write_journal(path: Path, header: Record, records: Iterable[Record]) -> None:
    write_bytes(path, _lines([header, *records]))


def read_header(path: Path) -> Record:
    with path.open("rb") as file:
        return _upgraded(_parsed(file.readline()))


def _upgraded(header: Record) -> Record:
    """Up to format 2, `mmst` was the published form, and racing had two kinds."""
    if header.get("format") in (1, 2) and (identity := header.get("search")):
        if identity.get("strategy") == "mmst":
            identity["strategy"] = "mmst-2010"
        if identity.get("racing") == "each-fold":
            identity["racing"] = "True"
    return header


def read_identity(path: Path) -> dict[str, str]:
    return read_header(path).get("search") or {}


def read_records(path: Path, *, repair: bool = True) -> Records:
    """Without `repair` the file is left as it is, since another search may be writing to it."""
    data = path.read_bytes()
    whole = data[: data.rfind(b"\n") + 1]
    if repair and whole != data:  # the writer died in the middle of a record
        os.truncate(path, len(whole))
    lines = [_parsed(line) for line in whole.splitlines()]
    if lines and lines[0].get("format", FORMAT) not in range(1, FORMAT + 1):
        raise UserError(
            f"{path}, line 1: the journal has format {lines[0]['format']}, and this metaopt reads "
            f"formats up to {FORMAT}. Upgrade metaopt, or choose another output folder."
        )
    records = {}
    for number, line in enumerate(lines[1:], 2):
        if line.get("check") == _checksum(line):
            records[line["trial"], line["aside"]] = line
        elif repair:
            notify(f"{path}, line {number}: the record is damaged, so its trial runs again.")
    return records


def _listed(counts: Counts) -> Any:
    """Whole counts as integers, whose JSON is shorter and quicker to write."""
    is_whole = np.all((counts == np.trunc(counts)) & (np.abs(counts) < 2**53))
    return (counts.astype(np.int64) if is_whole else counts).tolist()


def _lines(records: Iterable[Record]) -> bytes:
    """The check for circular references is slow on counts, which have a list for each row."""
    return "".join(
        json.dumps(record, default=repr, check_circular=False) + "\n" for record in records
    ).encode()


def _checksum(record: Record) -> int:
    fields = [*map(record.get, _REPLAYED), *(record[name] for name in _OPTIONAL if name in record)]
    return zlib.crc32(json.dumps(fields, check_circular=False).encode())


def _parsed(line: bytes) -> Record:
    try:
        record = json.loads(line)
    except ValueError:
        return {}
    return record if isinstance(record, dict) else {}


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Lock a folder against other searches. The lock ends with the process."""
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise UserError(
            f"{folder} is in use by another search. Wait for it, or choose another output folder."
        ) from None
    except OSError as error:
        raise UserError(
            f"{folder}: cannot write there: {error.strerror}. Choose another output folder."
        ) from error
    try:
        yield
    finally:
        lock.release()
