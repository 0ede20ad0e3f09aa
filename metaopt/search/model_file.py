"""Models on disk: a zip archive of JSON and arrays, with a format version."""

import io
import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

from metaopt import __version__
from metaopt.corpus.storage import write_bytes
from metaopt.errors import UserError
from metaopt.learners import Fitted, load_fitted
from metaopt.space import Values
from metaopt.tasks import READERS, Reader

FORMAT = 1


def write(
    path: str | os.PathLike[str],
    reader: Reader,
    fitted: Fitted,
    values: Values,
    columns: tuple[int, ...],
) -> None:
    kind = next((name for name, known in READERS.items() if isinstance(reader, known)), None)
    if kind is None:
        raise UserError(f"{path}: only the models of built-in tasks can be saved. Pickle this one.")
    header = {"format": FORMAT, "metaopt": __version__, "task": kind}
    header |= {"values": dict(values), "columns": columns}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("model.json", json.dumps(header, indent=2, default=repr))
        reader.save(archive)
        fitted.save(archive, "learner/")
    write_bytes(Path(path).expanduser(), content.getvalue())


def read(path: str | os.PathLike[str], trust: bool) -> dict[str, Any]:
    """The fields of a `Model`."""
    try:
        with zipfile.ZipFile(Path(path).expanduser()) as archive:
            header = json.loads(archive.read("model.json"))
            if header["format"] != FORMAT:
                raise UserError(
                    f"{path}: the model has format {header['format']}, and this metaopt reads "
                    f"format {FORMAT}. Upgrade metaopt."
                )
            return {
                "reader": READERS[header["task"]].load(archive, trust),
                "fitted": load_fitted(archive, "learner/", trust),
                "values": Values(header["values"]),
                "columns": tuple(header["columns"]),
            }
    except UserError:
        raise
    except OSError as error:
        raise UserError(
            f"{path}: cannot be read: {error.strerror}. Name the model.metaopt of a search."
        ) from error
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{path}: is no metaopt model, or is damaged ({error}). Name the model.metaopt of a "
            "search, or copy it again."
        ) from error
