"""One file over HTTP, with a few tries."""

import time
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import urlopen

from metaopt.errors import UserError

_MAX_BYTES = 1 << 26  # far above any file of the corpora; more then fails the digest
_TIMEOUT_SECONDS = 30
_PAUSES = (0.5, 2.0)


def download(url: str) -> bytes:
    if not url.startswith(("http://", "https://")):
        raise UserError(f"cannot download {url}: the address must start with https:// or http://.")
    pauses = iter(_PAUSES)
    while True:
        try:
            return _get(url)
        except (OSError, HTTPException, ValueError) as error:
            lasting = isinstance(error, HTTPError) and error.code < 500 and error.code != 429
            if lasting or (pause := next(pauses, None)) is None:
                raise UserError(
                    f"cannot download {url}: {error}. Nothing was kept. Check the connection and "
                    "try again, or copy the corpus from another machine."
                ) from error
            time.sleep(pause)


def _get(url: str) -> bytes:
    with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
        data: bytes = response.read(_MAX_BYTES)
        if response.length and len(data) < _MAX_BYTES:
            raise ConnectionError("the connection closed before the end of the file")
        return data
