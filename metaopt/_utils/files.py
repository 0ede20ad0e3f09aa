"""Read and write text files, which may be compressed. Reads are limited, and writes are atomic."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from metaopt.errors import UserError

COMPRESSION_SUFFIXES = (".gz", ".xz", ".bz2")
MAX_FILE_BYTES = 1 << 30  # after decompression
MAX_LINE_CHARACTERS = 1 << 24  # jsonlines has a whole book on one line
_BLOCK = 1 << 24
_COMPRESSED = re.compile(rb"\x1f\x8b|\xfd7zXZ|BZh[1-9](1AY|\x17)")  # gzip, xz, bzip2
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def without_compression_suffix(name: str) -> str:
    """Return a file name without its final `.gz`, `.xz` or `.bz2`, which must be in lower case."""
    return name.rpartition(".")[0] if name.endswith(COMPRESSION_SUFFIXES) else name


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return the file's decompressed text, with every kind of line end turned into a line feed.

    A byte-order mark overrules `encoding`. Pass None if users have no option of that name.
    """
    return text_of(_read_bytes(path), path, encoding)


def text_of(data: bytes, path: Path, encoding: str | None) -> str:
    """Decode bytes as `read_text` does. Errors name `path`."""
    text = _decode(data, path, encoding)
    if "\r" not in text:
        return text
    # Windows turns "\r\n" into "\r\r\n" when it is written in text mode.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def peek(path: Path, size: int) -> str:
    """Return about `size` characters from the start of a file, ignoring encoding errors."""
    if path.exists() and not path.is_file():  # reading a pipe would block or consume it
        return ""
    return (
        next(_blocks(path, size), b"").replace(b"\0", b"").decode(errors="ignore").lstrip("\ufeff")
    )


def _blocks(path: Path, size: int) -> Iterator[bytes]:
    """Yield the file's decompressed content in blocks of `size` bytes."""
    try:
        # Opened by descriptor, the file has no name, so xopen cannot be misled by a wrong suffix.
        with (
            path.open("rb") as named,
            open(named.fileno(), "rb", closefd=False) as file,
            _decompressed(file) as stream,
        ):
            while block := stream.read(size):
                yield block
    except Exception as error:  # each decompressor has its own exception classes
        if isinstance(error, OSError) and error.strerror:
            raise UserError(f"{path}: cannot be read: {error.strerror}.") from error
        raise UserError(
            f"{path}: the compressed data is damaged ({error}). Copy the file again."
        ) from error


def _decompressed(file: io.BufferedReader) -> BinaryIO:
    # Plain files skip xopen: it takes 20 ms to import, and takes text starting "BZh" for bzip2.
    if not _COMPRESSED.match(file.peek(7)):
        return file
    from xopen import xopen

    return xopen(file, "rb", threads=0)


def _read_bytes(path: Path) -> bytes:
    blocks: list[bytes] = []
    since_line_end = 0
    for block in _blocks(path, _BLOCK):
        blocks.append(block)
        if max(path.stat().st_size, sum(map(len, blocks))) > MAX_FILE_BYTES:
            raise UserError(
                f"{path}: holds more than the limit of {MAX_FILE_BYTES:,} bytes. Split it into "
                "several files, and give their folder."
            )
        since_line_end = 0 if b"\n" in block or b"\r" in block else since_line_end + len(block)
        if since_line_end > 4 * MAX_LINE_CHARACTERS:  # too long in any encoding
            raise _too_long(path, sum(block.count(b"\n") for block in blocks) + 1)
    return b"".join(blocks)


def _decode(data: bytes, path: Path, given: str | None) -> str:
    marked = (name for mark, name in _BYTE_ORDER_MARKS if data.startswith(mark))
    encoding = next(marked, given or "utf-8")
    key = ' Or name its encoding: encoding = "{0}", or --encoding {0}.' if given else ""
    if encoding == "utf-8" and (zero := data.find(b"\0")) >= 0:
        line = data.count(b"\n", 0, zero) + 1
        raise UserError(
            f"{path}, line {line}: holds a zero byte, so this is a binary file, or UTF-16 without "
            "a byte-order mark. Give text saved as UTF-8; unpack an archive first."
            + key.format("utf-16-le")
        )
    try:
        text = data.decode(encoding)
    except LookupError:
        raise UserError(f'unknown encoding {encoding!r}. Give one such as "cp1252".') from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{path}, line {line}: the byte 0x{data[error.start]:02X} is not {encoding.upper()}, "
            "so the file has another encoding. Save it as UTF-8, for instance with "
            "`iconv -f WINDOWS-1252 -t UTF-8`." + key.format("cp1252")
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
    """Write UTF-8 atomically. A name that ends in `.gz`, `.xz` or `.bz2` is compressed."""
    data = text.encode()
    if (suffix := path.suffix.lower()) in COMPRESSION_SUFFIXES:
        from xopen import xopen

        buffer = io.BytesIO()
        with xopen(buffer, "wb", compresslevel=6, threads=0, format=suffix[1:]) as stream:
            stream.write(data)
        data = buffer.getvalue()
    write_bytes(path, data)


def write_bytes(path: Path, data: bytes) -> None:
    """Write atomically: after a failure, an existing file is unchanged."""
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
