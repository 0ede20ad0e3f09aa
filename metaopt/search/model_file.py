"""Models on disk: a zip archive of JSON and arrays, with a format version."""

import io
import json
import operator
import os
import pickle
import zipfile
from pathlib import Path
from typing import Any

from metaopt import __version__
from metaopt.corpus.storage import write_bytes
from metaopt.errors import UserError
from metaopt.learners import Fitted, load_fitted
from metaopt.space import Values
from metaopt.tasks import READERS, Reader

FORMAT = 1
_NAME_ONE = "Name the model.metaopt of a search, or a file written by model.save"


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
        content = Path(path).expanduser().open("rb")
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}. {_NAME_ONE}.") from error
    with content:
        _require_archive(path, content.peek(2)[:2])
        try:
            with zipfile.ZipFile(content) as archive:
                return _fields(path, archive, trust)
        except UserError:
            raise
        except Exception as error:  # damage shows in as many ways as there are parts to read
            raise UserError(
                f"{path}: the model is damaged ({type(error).__name__}: {str(error)[:200]}). "
                "Copy the file again, or train the model again."
            ) from error


def _require_archive(path: object, start: bytes) -> None:
    if start.startswith(pickle.PROTO):
        raise UserError(
            f"{path}: is a pickle, which metaopt does not load as a model. Save models with "
            "model.save(path)."
        )
    if start != b"PK":
        raise UserError(f"{path}: is {'no metaopt model' if start else 'empty'}. {_NAME_ONE}.")


def _fields(path: object, archive: zipfile.ZipFile, trust: bool) -> dict[str, Any]:
    header = json.loads(archive.read("model.json")) if "model.json" in archive.namelist() else {}
    if "metaopt" not in header:
        raise UserError(f"{path}: is a zip archive, but no metaopt model. {_NAME_ONE}.")
    if header["format"] != FORMAT or header["task"] not in READERS:
        raise UserError(
            f"{path}: holds a {header.get('task')} model in format {header['format']}, from "
            f"metaopt {header['metaopt']}. This is metaopt {__version__}, which reads format "
            f"{FORMAT} for: {', '.join(READERS)}. Upgrade metaopt."
        )
    reader = READERS[header["task"]].load(archive, trust)
    fitted, columns = load_fitted(archive, "learner/", trust), tuple(header["columns"])
    # Kernels index by these, unchecked.
    if len(columns) != len(fitted.columns) or any(operator.index(c) < 0 for c in columns):
        raise ValueError("its columns are not its learner's")
    values = Values(header["values"])
    return {"reader": reader, "fitted": fitted, "values": values, "columns": columns}
