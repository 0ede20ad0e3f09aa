"""Saving fitted learners in a zip archive: built-in ones as JSON and .npy, others as a pickle."""

import io
import json
import pickle
import pkgutil
import zipfile
from typing import Any, NamedTuple

import numpy as np

from metaopt.errors import UserError
from metaopt.learners.builtin import ESTIMATORS, builtin_name

FORMAT = 2  # an estimator upgrades the state of an older one in `__setstate__`

_PICKLE = "estimator.pickle"
_MOVED = {("metaopt.learners.foreign", "Foreign"): ("metaopt.learners.foreign", "SklearnAdapter")}

# The modules of the named tuples that a file may hold.
_RECORDS = {
    name: module
    for module, names in {
        "encoding": "Encoding",
        "onehot": "OneHot",
        "inputs": "Inputs",
        "bins": "Binning",
        "predictor": "Predictor Scale",
        "dense": "Layers Centres",
        "bagging.trees": "BaggedTrees BinnedForest",
        "ensembles.moves": "BoostedTrees",
        "ensembles.trees": "Trees Nodes",
        "c45.tree": "c45.Tree",
        "ripper.rulelist": "RuleList",
        "memory.tree": "memory.Tree",
        "memory.metric": "Metric",
        "memory.store": "Store Members",
    }.items()
    for name in names.split()
}


class Stored(NamedTuple):
    """A built-in estimator from a file. Making the estimator itself imports scikit-learn."""

    path: str
    state: dict[str, Any]

    def restored(self) -> Any:
        estimator = pkgutil.resolve_name(self.path)()
        estimator.__setstate__(dict(self.state))
        return estimator

    def checked(self, columns: int) -> Any:
        """Itself if its predictor reads a learner's table directly, and else the estimator."""
        if "predictor_" in self.state and self.state["encoding_"] is None:
            self.state["predictor_"].check(columns, len(self.state.get("classes_", [0])))
            return self
        estimator = self.restored()
        estimator.check_parameters()
        estimator.check_stored()
        return estimator


class _Unpickler(pickle.Unpickler):
    """Finds the classes that older pickles name."""

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(*_MOVED.get((module, name), (module, name)))


def save(archive: zipfile.ZipFile, prefix: str, model: Any, metadata: dict[str, Any]) -> None:
    """Write a model, which may be None, and its metadata."""
    arrays: list[Any] = []
    header = {"format": FORMAT, "facts": _encode(metadata, arrays)}
    if name := builtin_name(model):
        header |= {"learner": name, "state": _encode(model.__getstate__(), arrays)}
    elif model is not None:
        header["pickled"] = type(model.estimator).__name__
        archive.writestr(_member(prefix, _PICKLE), _pickled(model))
    archive.writestr(_member(prefix, "learner.json"), json.dumps(header))
    for number, array in enumerate(arrays):
        with archive.open(_member(prefix, f"{number}.npy"), "w", force_zip64=True) as file:
            np.save(file, array, allow_pickle=False)


def load(archive: zipfile.ZipFile, prefix: str, trust: bool) -> tuple[Any, dict[str, Any]]:
    where = archive.filename or "the model file"
    try:
        header = json.loads(archive.read(_member(prefix, "learner.json")))
        if header["format"] > FORMAT:
            raise UserError(
                f"{where} holds a learner in format {header['format']}, and this metaopt reads "
                f"up to format {FORMAT}. Upgrade metaopt, or train the model again."
            )
        metadata = _decode(header["facts"], archive, prefix, None)
        if name := header.get("learner"):
            stored = Stored(ESTIMATORS[name], _decode(header["state"], archive, prefix, name))
            return stored.checked(len(metadata.get("columns", ()))), metadata
        if "pickled" not in header:
            return None, metadata
        if not trust:
            raise UserError(
                f"{where} holds a pickled {header['pickled']}, and loading a pickle can run any "
                "code. If you trust its source, load it with trust=True (--trust in a command)."
            )
        return _Unpickler(io.BytesIO(archive.read(_member(prefix, _PICKLE)))).load(), metadata
    except UserError:
        raise
    except (ImportError, AttributeError) as error:
        raise UserError(
            f"{where} needs code that cannot be imported: {error}. Install the package that it "
            "was trained with."
        ) from error
    except (
        LookupError,
        TypeError,
        ValueError,
        EOFError,
        zipfile.BadZipFile,
        pickle.PickleError,
    ) as error:
        raise UserError(
            f"{where}: the learner is damaged ({error!r}). Copy the file or train the model again."
        ) from error


def _member(prefix: str, name: str) -> str:
    return f"{prefix.rstrip('/')}/{name}".lstrip("/")


def _pickled(model: Any) -> bytes:
    import cloudpickle  # also handles lambdas, and classes from a script or a notebook

    return bytes(cloudpickle.dumps(model))


def _encode(value: Any, arrays: list[Any]) -> Any:
    """JSON for a value. Every JSON object in it has a `kind`; arrays are appended to `arrays`."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"kind": "objects", "items": _encode(value.tolist(), arrays)}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"kind": "array", "number": len(arrays) - 1}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        fields = {name: _encode(item, arrays) for name, item in value._asdict().items()}
        return {"kind": "record", "name": type(value).__name__, "fields": fields}
    if isinstance(value, tuple):
        return {"kind": "tuple", "items": _encode(list(value), arrays)}
    if isinstance(value, dict):
        return {"kind": "dict", "items": [_encode(list(item), arrays) for item in value.items()]}
    raise UserError(f"cannot save {value!r} in a model file: give the learner plain values")


def _decode(stored: Any, archive: zipfile.ZipFile, prefix: str, learner: str | None) -> Any:
    def decode(value: Any) -> Any:
        match value:
            case list():
                return [decode(item) for item in value]
            case {"kind": "objects", "items": items}:
                return np.array(decode(items), dtype=object)
            case {"kind": "array", "number": int(number)}:
                with archive.open(_member(prefix, f"{number}.npy")) as file:
                    return np.lib.format.read_array(file, allow_pickle=False)
            case {"kind": "record", "name": name, "fields": dict(fields)}:
                return _record(name, learner)(
                    **{field: decode(item) for field, item in fields.items()}
                )
            case {"kind": "tuple", "items": items}:
                return tuple(decode(items))
            case {"kind": "dict", "items": items}:
                return dict(decode(items))
            case dict():
                raise ValueError(f"unknown kind of value {value.get('kind')!r}")
        return value

    return decode(stored)


def _record(name: str, learner: str | None) -> Any:
    """The named tuple that a file calls `name`."""
    module = _RECORDS.get(f"{learner}.{name}") or _RECORDS[name]
    return pkgutil.resolve_name(f"metaopt.learners.{module}:{name}")
