"""Download a public corpus from a fixed commit, and verify the digest of each file."""

import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

import requests
from filelock import FileLock
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import HTTPError

from metaopt._utils.progress import progress_bar
from metaopt.corpus.named import CORPORA
from metaopt.errors import UserError

HOST = "https://raw.githubusercontent.com"
_DIGESTS = Path(__file__).with_name("digests")  # as `sha256sum` writes them
_LITBANK_FOLDS = (
    "dbamman/lrec2020-coref/e30de53743d36d1ea2c9e7292c69477fa332713c/data/litbank_tenfold_splits"
)
_CONNECTIONS = 4
_MAX_BYTES = 1 << 26  # far above any corpus file; a longer download fails the digest check
_RETRY = Retry(2, backoff_factor=1, status_forcelist=(429, 500, 502, 503, 504))


def fetch(name: str, corpora: Path, host: str = HOST) -> bool:
    """Download a corpus to `corpora / name` atomically. Return False if it is already there.

    The files of a failed download stay in a hidden folder, and the next one continues from there.
    """
    target, scratch, digests = corpora / name, corpora / f".{name}.partial", digests_of(name)
    try:
        if target.exists() and any(target.iterdir()):
            _require_intact(target, digests)
            return False
        scratch.mkdir(parents=True, exist_ok=True)
        with FileLock(scratch / "lock"):
            if target.exists() and any(target.iterdir()):  # another process was quicker
                _require_intact(target, digests)
            else:
                _download_all(name, digests, scratch / name, host.rstrip("/"))
                (scratch / name).replace(target)
        shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise UserError(
            f"{error.filename or target}: {error.strerror}. Choose another folder with --to."
        ) from error
    return True


def digests_of(name: str) -> dict[str, str]:
    """Map the path of each file in the corpus folder to its SHA-256."""
    lines = (_DIGESTS / f"{name}.sha256").read_text(encoding="utf-8").splitlines()
    return {path: digest for digest, path in map(str.split, lines)}


def _require_intact(folder: Path, digests: dict[str, str]) -> None:
    for file, digest in digests.items():
        if not _is_intact(path := folder / file, digest):
            raise UserError(
                f"{path}: is missing or differs from the published file. Move or delete {folder}, "
                "and fetch again."
            )


def _is_intact(path: Path, digest: str) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == digest


def _download_all(name: str, digests: dict[str, str], folder: Path, host: str) -> None:
    def save(file: str) -> None:
        if _is_intact(folder / file, digests[file]):
            return
        data = _litbank_folds(host) if file == "folds.tsv" else _download(_url(name, file, host))
        if hashlib.sha256(data).hexdigest() != digests[file]:
            raise UserError(
                f"{name}/{file}: the file from {host} is not the published one: its SHA-256 "
                "differs. Check for a proxy or a login page, and try again."
            )
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(data)

    pool = ThreadPoolExecutor(_CONNECTIONS)
    try:
        with progress_bar(f"Fetching {name}", len(digests), unit="file") as bar:
            for _ in pool.map(save, digests):
                bar.update()
    finally:
        pool.shutdown(cancel_futures=True)


def _url(name: str, file: str, host: str) -> str:
    """The repositories keep all splits in one folder, and the licence at the root."""
    corpus = CORPORA[name]
    path = file if file == "LICENSE.txt" else f"{corpus.folder}/{PurePosixPath(file).name}"
    return f"{host}/{corpus.repository}/{corpus.commit}/{path}"


def _litbank_folds(host: str) -> bytes:
    """Build folds.tsv from the published lists of each fold's test and dev documents."""
    folds: dict[bytes, list[bytes]] = {}
    for split in ("test", "dev"):
        for fold in range(10):
            for file in _download(f"{host}/{_LITBANK_FOLDS}/{fold}/{split}.ids").split():
                folds.setdefault(file.removesuffix(b".tsv"), []).append(b"%d" % fold)
    rows = [b"\t".join([document, *folds[document]]) for document in sorted(folds)]
    return b"\n".join([b"document\ttest_fold\tdev_fold", *rows, b""])


def _download(url: str, attempts: int = 3) -> bytes:
    try:
        with requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, HTTPAdapter(max_retries=_RETRY))
            with session.get(url, stream=True, timeout=30) as response:
                response.raise_for_status()
                return response.raw.read(_MAX_BYTES, decode_content=True)
    except (OSError, HTTPError, ValueError) as error:
        # Retry stops at the headers, so it does not repeat a body that breaks off.
        if isinstance(error, HTTPError) and attempts > 1:
            return _download(url, attempts - 1)
        raise UserError(
            f"cannot download {url}: {error}. Check the address and the connection, and fetch "
            "again: the download continues where it stopped."
        ) from error
