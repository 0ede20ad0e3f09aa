"""The model file: a zip archive of JSON and arrays, with a format version."""

import io
import json
import operator
import os
import pickle
import pkgutil
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from metaopt._utils.files import write_bytes
from metaopt._version import __version__
from metaopt.errors import UserError
from metaopt.learners import Fitted
from metaopt.learners.fitted import load_fitted
from metaopt.space import Values
from metaopt.tasks import Reader

FORMAT = 3  # a later format only adds settings, which an earlier release would ignore
_COMBINED = "combined"
_ADVICE = "Name the model.metaopt of a search, or a file written by model.save"

# A model file names its reader by one of these keys, so it cannot load an arbitrary class.
READERS = {
    "coreference": "metaopt.coreference.resolver:Resolver",
    "table": "metaopt.tasks.table:TableReader",
    "pairs": "metaopt.tasks.pairs:PairsReader",
}


class Parts(NamedTuple):
    """The fields of a `Model` that are stored."""

    reader: Reader
    fitted: Fitted
    values: Values
    columns: tuple[int, ...]
    members: tuple[tuple["Parts", float], ...] = ()


def write(path: str | os.PathLike[str], model: Parts) -> None:
    write_bytes(Path(path).expanduser(), _to_bytes(path, model))


def write_combined(path: str | os.PathLike[str], specialists: Mapping[str, Parts]) -> None:
    """Write an archive that contains the model file of each specialist."""
    members = {f"{name}.metaopt": _to_bytes(path, model) for name, model in specialists.items()}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        _write_header(archive, _COMBINED, specialists=list(members))
        for name, member in members.items():
            archive.writestr(name, member)
    write_bytes(Path(path).expanduser(), content.getvalue())


def _to_bytes(path: object, model: Parts) -> bytes:
    if (kind := model.reader.kind) not in READERS:
        raise UserError(f"{path}: only the models of built-in tasks can be saved. Pickle this one.")
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        members = [_settings(member) | {"weight": weight} for member, weight in model.members]
        _write_header(archive, kind, **_settings(model), members=members)
        model.reader.save(archive)
        for number, (member, _) in enumerate(model.members or [(model, 1.0)]):
            member.fitted.save(archive, _learner_folder(number))
    return content.getvalue()


def _settings(model: Parts) -> dict[str, Any]:
    return {"values": dict(model.values), "columns": model.columns}


def _learner_folder(member: int) -> str:
    return f"learner-{member + 1}/" if member else "learner/"


def _write_header(archive: zipfile.ZipFile, task: str, **further: Any) -> None:
    header = {"format": FORMAT, "metaopt": __version__, "task": task, **further}
    archive.writestr("model.json", json.dumps(header, indent=2, default=repr))


def read(path: str | os.PathLike[str], trust: bool) -> list[Parts]:
    """Return the parts of a model, or of each specialist of a combined model."""
    try:
        content = Path(path).expanduser().open("rb")
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}. {_ADVICE}.") from error
    with content:
        _require_archive(path, content.peek(2)[:2])
        try:
            with zipfile.ZipFile(content) as archive:
                header = _header(path, archive)
                if header["task"] != _COMBINED:
                    return [_parts(archive, header, trust)]
                return [_specialist(path, archive.read(n), trust) for n in header["specialists"]]
        except UserError:
            raise
        except Exception as error:  # a damaged file can raise almost any type of exception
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
        raise UserError(f"{path}: is {'no metaopt model' if start else 'empty'}. {_ADVICE}.")


def _header(path: object, archive: zipfile.ZipFile) -> dict[str, Any]:
    has_header = "model.json" in archive.namelist()
    header: dict[str, Any] = json.loads(archive.read("model.json")) if has_header else {}
    if "metaopt" not in header:
        raise UserError(f"{path}: is a zip archive, but no metaopt model. {_ADVICE}.")
    if header["format"] not in range(1, FORMAT + 1) or header["task"] not in (*READERS, _COMBINED):
        raise UserError(
            f"{path}: holds a {header.get('task')} model in format {header['format']}, from "
            f"metaopt {header['metaopt']}. This is metaopt {__version__}, which reads formats "
            f"up to {FORMAT} for: {', '.join(READERS)}. Upgrade metaopt."
        )
    return header


def _specialist(path: object, content: bytes, trust: bool) -> Parts:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        archive.filename = str(path)  # for error messages
        return _parts(archive, _header(path, archive), trust)


def _parts(archive: zipfile.ZipFile, header: dict[str, Any], trust: bool) -> Parts:
    reader = pkgutil.resolve_name(READERS[header["task"]]).load(archive, trust)

    def one(number: int, settings: dict[str, Any]) -> Parts:
        fitted = load_fitted(archive, _learner_folder(number), trust)
        columns = tuple(settings["columns"])
        # Compiled code uses these as indices without bounds checks.
        if len(columns) != len(fitted.columns) or any(operator.index(c) < 0 for c in columns):
            raise ValueError("its columns do not match those of its learner")
        return Parts(reader, fitted, Values(settings["values"]), columns)

    listed = enumerate(header.get("members", ()))
    if members := tuple((one(number, each), float(each["weight"])) for number, each in listed):
        return members[0][0]._replace(values=Values(header["values"]), members=members)
    return one(0, header)
