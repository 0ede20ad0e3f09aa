"""Load a logged model, and answer MLflow's requests with it.

Each logged model holds a copy of this file, which must work where metaopt is not installed.
Earlier releases' models name this module, so neither it nor `_load_pyfunc` may be renamed.
"""

import atexit
import pickle
import shutil
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

PACKAGES = "packages"  # copies of the packages that no index has, as NAME.tar.gz


def _load_pyfunc(path: str, model_config: dict[str, Any]) -> Any:
    from mlflow.environment_variables import MLFLOW_ALLOW_PICKLE_DESERIALIZATION

    file = Path(path)
    trust = model_config["trust"] is True and MLFLOW_ALLOW_PICKLE_DESERIALIZATION.get()
    _add_missing_packages(file.with_name(PACKAGES))
    if file.suffix != ".metaopt":
        if not trust:
            raise ValueError(f"{path} is a pickle, which is not allowed here.")
        return RowPredictor(pickle.loads(file.read_bytes()), dict(model_config["columns"]))
    import metaopt

    try:
        model = metaopt.load_model(path, trust=trust)
    except metaopt.UserError as error:
        advice = "trust=True (--trust in a command)", 'model_config={"trust": True}'
        raise metaopt.UserError(str(error).replace(*advice)) from None
    if model.reader.kind == "coreference":
        return _TextPredictor(model, model_config["annotate"] or None)
    if "annotate" in model_config:  # release 0.1 logged it, and its clients expect the same answers
        return _Resolving(model)
    return _PairPredictor(model) if model.reader.kind == "pairs" else RowPredictor(model)


def _add_missing_packages(folder: Path) -> None:
    """An installed package is preferred, so that loading a model never hides it."""
    for archive in folder.glob("*.tar.gz"):
        if find_spec(archive.name.partition(".")[0]) is None:
            sys.path.append(place := tempfile.mkdtemp(prefix="metaopt-"))
            atexit.register(shutil.rmtree, place, ignore_errors=True)
            with tarfile.open(archive) as packed:
                packed.extraction_filter = getattr(tarfile, "data_filter", None)
                packed.extractall(place)


@dataclass(frozen=True)
class _Predictor:
    model: Any

    def get_raw_model(self) -> Any:
        return self.model


class _Resolving(_Predictor):
    def predict(self, data: Any) -> Any:
        return self.model.resolve(data)


@dataclass(frozen=True)
class RowPredictor(_Predictor):
    """A bare estimator needs the form of its fit, so `columns` has the kind of each of them.

    An array has none, and a plain sequence has one without a name.
    """

    columns: dict[str, str] | None = None

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> Any:
        X = self._input(data)
        if not (params or {}).get("probabilities"):
            return self.model.predict(X)
        if not (hasattr(self.model, "predict_proba") and hasattr(self.model, "classes_")):
            raise ValueError("this model gives no probabilities.")
        return pd.DataFrame(self.model.predict_proba(X), columns=map(str, self.model.classes_))

    def _input(self, data: Any) -> Any:
        if not isinstance(data, pd.DataFrame | dict | list):  # a tensor or a sparse matrix
            return data
        frame = _as_frame(data)
        if self.columns is None:
            return frame
        if "" in self.columns:
            return frame.iloc[:, 0].tolist()
        if not self.columns:  # the keys of a JSON object have no order
            is_numbered = all(str(name).isdecimal() for name in frame)
            return np.array(frame[sorted(frame, key=int)] if is_numbered else frame)
        return pd.DataFrame({name: _as(kind, frame[name]) for name, kind in self.columns.items()})


@dataclass(frozen=True)
class _PairPredictor(_Predictor):
    def predict(self, data: Any, params: dict[str, Any] | None = None) -> Any:
        pairs = self.model.resolve(_as_frame(data), probabilities=True)
        if (params or {}).get("probabilities"):
            return pairs[["probability"]]
        return pairs["same_cluster"].to_numpy()


@dataclass(frozen=True)
class _TextPredictor(_Predictor):
    annotate: str | None

    def predict(self, data: Any) -> Any:
        """Return the JSON of each document."""
        import metaopt

        if isinstance(data, list) and data and isinstance(data[0], dict):
            data = pd.DataFrame(data)
        if isinstance(data, dict) and "text" in data:
            data = data["text"]
        elif isinstance(data, pd.DataFrame):
            frame = _as_frame(data)
            if "text" not in frame and frame.shape[1] != 1:
                raise metaopt.UserError("give texts, or a data frame with a column called 'text'.")
            data = frame["text"] if "text" in frame else frame.iloc[:, 0]
        texts = data.tolist() if hasattr(data, "tolist") else data
        return metaopt.to_json(self.model.resolve(texts, annotate=self.annotate))["documents"]


def _as_frame(data: Any) -> pd.DataFrame:
    """MLflow turns a dict whose columns are all lists of text into one row of lists."""
    frame = pd.DataFrame(data)
    if frame.shape[1] and len(frame) == 1 and all(isinstance(c, list) for c in frame.iloc[0]):
        return pd.DataFrame(frame.iloc[0].to_dict())
    return frame


def _as(kind: str, column: pd.Series) -> pd.Series:
    """Undo what JSON has done to a column."""
    if kind == "date":
        return pd.to_datetime(column, format="ISO8601")
    if kind == "category":
        return column.astype("category")
    return pd.to_numeric(column) if kind in ("number", "fraction") else column.fillna(np.nan)
