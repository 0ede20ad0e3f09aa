import bz2
import gzip
import lzma
import os

import pytest

from metaopt._utils import files
from metaopt.corpus import read_corpus, write_corpus
from metaopt.corpus.texts import read_texts
from metaopt.errors import UserError
from tests.corpus import samples

pytestmark = pytest.mark.filterwarnings("error::metaopt.errors.Notice")

CODECS = {".gz": gzip, ".xz": lzma, ".bz2": bz2}
TEXT = samples.conll()
every_suffix = pytest.mark.parametrize("suffix", CODECS)


def compressed(path, text):
    path.write_bytes(CODECS[path.suffix].compress(text.encode()))
    return path


@every_suffix
def test_the_content_decides_and_not_the_name(tmp_path, suffix):
    for name, data in [
        ("a.txt", CODECS[suffix].compress(TEXT.encode())),
        (f"a{suffix}", TEXT.encode()),
        ("b.xz", CODECS[suffix].compress(TEXT.encode())),
    ]:
        (tmp_path / name).write_bytes(data)
        assert files.read_text(tmp_path / name) == TEXT


def test_text_that_starts_like_bzip2_is_text(tmp_path):
    (tmp_path / "a.csv").write_text("BZhours,label\n")
    assert files.read_text(tmp_path / "a.csv") == "BZhours,label\n"


@every_suffix
def test_concatenated_streams_are_read_from_a_pipe(tmp_path, suffix):
    reader, writer = os.pipe()
    os.write(writer, CODECS[suffix].compress(b"a\n") + CODECS[suffix].compress(b"b\n"))
    os.close(writer)
    assert files.read_text(tmp_path / f"/dev/fd/{reader}") == "a\nb\n"
    os.close(reader)


@every_suffix
def test_a_folder_gives_ids_without_the_suffix(tmp_path, suffix):
    compressed(tmp_path / f"story.conll{suffix}", samples.conll(header=""))
    assert [document.id for document in read_corpus(tmp_path)] == ["story"]
    texts = [compressed(tmp_path / f"{name}.txt{suffix}", "Hello.") for name in "ab"]
    assert read_texts(texts) == {"a": "Hello.", "b": "Hello."}


@every_suffix
def test_ace_finds_its_compressed_text(tmp_path, suffix):
    expected = read_corpus(samples.save(tmp_path, samples.apf(), "ferry.apf.xml"))
    for path in list(tmp_path.iterdir()):
        compressed(path.with_name(path.name + suffix), path.read_text())
        path.unlink()
    assert samples.essence(read_corpus(tmp_path)) == samples.essence(expected)


@every_suffix
def test_the_suffix_chooses_the_compression_and_the_format(tmp_path, suffix):
    path = tmp_path / f"out.jsonlines{suffix}"
    write_corpus(samples.read(tmp_path, TEXT), path)
    assert CODECS[suffix].decompress(path.read_bytes()).startswith(b'{"doc_key"')


@every_suffix
@pytest.mark.parametrize("damage", [lambda d: d[:-20], lambda d: d[:30] + b"\xff" * 9 + d[39:]])
def test_damaged_data_is_an_error(tmp_path, suffix, damage):
    path = compressed(tmp_path / f"a{suffix}", TEXT)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=f"a{suffix}: the compressed data is damaged"):
        read_corpus(path)


@every_suffix
def test_the_size_limit_applies_after_decompression(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 2000)
    with pytest.raises(UserError, match="limit of 2,000 bytes"):
        read_corpus(compressed(tmp_path / f"a{suffix}", TEXT + "\n" * 100_000))
