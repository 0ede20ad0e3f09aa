"""Text in and out of files: gzip, encodings, line ends, limits, and writes that are atomic."""

import codecs
import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from metaopt.errors import UserError

MAX_FILE_BYTES = 1 << 30  # after unpacking
MAX_LINE_CHARACTERS = 1 << 24  # jsonlines has a whole book on one line
_BLOCK = 1 << 24
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path) -> str:
    """The file's text, with "\\n" for every kind of line end."""
    text = _decode(_read_bytes(path), path)
    if "\r" not in text:
        return text
    # "\r\r\n" is what Windows makes of "\r\n" written in text mode.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def peek(path: Path, size: int) -> str:
    """The start of a file, roughly and whatever its encoding."""
    if path.exists() and not path.is_file():  # a pipe would wait, or lose what is read
        return ""
    with _opened(path) as stream:
        return stream.read(size).replace(b"\0", b"").decode(errors="ignore").lstrip("\ufeff")


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedIOBase]:
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path}: the gzip data is damaged ({error}). Copy it again.") from error
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}.") from error


def _read_bytes(path: Path) -> bytes:
    too_large = UserError(
        f"{path}: holds more than the limit of {MAX_FILE_BYTES:,} bytes. Split it into several "
        "files, and give their folder."
    )
    blocks: list[bytes] = []
    with _opened(path) as stream:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise too_large
        unbroken = 0  # bytes in the blocks since the last line end
        while block := stream.read(_BLOCK):
            blocks.append(block)
            if sum(map(len, blocks)) > MAX_FILE_BYTES:
                raise too_large
            unbroken = 0 if b"\n" in block or b"\r" in block else unbroken + len(block)
            if unbroken > 4 * MAX_LINE_CHARACTERS:  # too long in any encoding
                raise _too_long(path, sum(block.count(b"\n") for block in blocks) + 1)
    return b"".join(blocks)


def _decode(data: bytes, path: Path) -> str:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8")
    if encoding == "utf-8" and (zero := data.find(b"\0")) >= 0:
        line = data.count(b"\n", 0, zero) + 1
        raise UserError(
            f"{path}, line {line}: holds a zero byte, so this is a binary file, or UTF-16 without "
            "a byte-order mark. Give text saved as UTF-8; unpack an archive first."
        )
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{path}, line {line}: the byte 0x{data[error.start]:02X} is not {encoding.upper()}, "
            "so the file has another encoding. Save it as UTF-8, for instance with "
            "`iconv -f WINDOWS-1252 -t UTF-8`."
        ) from error
    _check_line_lengths(text, path)
    # Files joined with `cat` have a byte-order mark at the start of each.
    return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")


def _check_line_lengths(text: str, path: Path) -> None:
    start = 0
    while len(text) - start > MAX_LINE_CHARACTERS:
        end = max(text.rfind(mark, start, start + MAX_LINE_CHARACTERS + 1) for mark in "\r\n")
        if end < 0:
            raise _too_long(path, text.count("\n", 0, start) + 1)
        start = end + 1


def _too_long(path: Path, line: int) -> UserError:
    return UserError(
        f"{path}, line {line}: is longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
        "Check that this is the right file, and split the document if it is."
    )


def write_text(path: Path, text: str) -> None:
    """Write all or nothing, packed if the name ends in .gz."""
    data = text.encode()
    if path.suffix.lower() == ".gz":
        data = gzip.compress(data, compresslevel=6, mtime=0)
    write_bytes(path, data)


def write_bytes(path: Path, data: bytes) -> None:
    """Write all or nothing."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            path.write_bytes(data)
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{os.urandom(8).hex()}.partial")
        try:
            partial.write_bytes(data)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"{path}: cannot be written: {error.strerror}.") from error
