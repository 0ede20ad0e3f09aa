"""What a logged model takes and gives: its signature, and an input example that is made up.

Most columns have the type `any`. MLflow would refuse whole numbers for `double` and categoricals
for `string`, and would cut off the fractions in a request for `long`.
"""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from metaopt.coreference.resolver import Resolver
from metaopt.model import Model
from metaopt.tasks.pairs import PairsReader
from metaopt.tasks.table import TableReader
from metaopt.tracking.pyfunc import RowPredictor

if TYPE_CHECKING:
    from mlflow.models import ModelSignature

_MADE_UP: dict[str, Any] = {
    "number": 1.2345,
    "fraction": 1.2345,
    "quantity": 1.2345,
    "category": "a category",
    "date": "2000-01-02",
    "duration": "1 days",
    "text": "Some text.",
    "list": "a, b",
}
_COMMON = 5  # a value in this many rows tells nothing of any one


@dataclass(frozen=True)
class Interface:
    signature: "ModelSignature"
    example: pd.DataFrame | list[Any] | None
    config: dict[str, Any] = field(default_factory=dict)


def of_model(model: Model) -> Interface:
    reader = model.reader
    if isinstance(reader, Resolver):
        return _of_resolver(reader)
    assert isinstance(reader, TableReader | PairsReader)  # no other can be saved
    kinds = reader.input_types
    known = {c.name: c.values[0] for c in reader.columns if c.nominal and c.values}
    if isinstance(reader, PairsReader):
        layout = reader.layout
        ids = {layout.documents: 1, layout.blocks: 1, layout.left: 1, layout.right: 2}
        row = {name: number for name, number in ids.items() if name} | _made_up(kinds)
        inputs = _inputs(dict.fromkeys(row, "category"))
        return Interface(_signature(inputs, "same_cluster", np.array([True])), pd.DataFrame([row]))
    if _is_array(given := reader.inputs.columns):  # which has the unused columns too
        kinds = {name: kinds.get(name, "number") for name in given}
    classes = getattr(model, "classes_", None)
    signature = _signature(_inputs(kinds), reader.target.label, classes)
    return Interface(signature, _example(RowPredictor(model), kinds, known))


def of_estimator(estimator: Any, X: Any) -> Interface:
    """`X` is what it was fitted on."""
    from mlflow.types import Schema, TensorSpec

    classes = getattr(estimator, "classes_", None)
    classes = classes if isinstance(classes, np.ndarray) else None  # a list, for several outputs
    if issparse(X) or len(getattr(X, "shape", ())) > 2:
        tensor = Schema([TensorSpec(X.dtype, (-1, *X.shape[1:]))])
        example = np.full((1, *X.shape[1:]), _MADE_UP["number"], X.dtype).tolist()
        return Interface(_signature(tensor, "prediction", classes), example, {"columns": []})
    frame = X.to_pandas() if hasattr(X, "to_pandas") else X
    is_sequence = isinstance(X, pd.Series) or np.ndim(X[:1]) == 1
    frame = pd.DataFrame({"": list(X)} if is_sequence else frame).rename(columns=str)
    kinds = {name: _kind(column) for name, column in frame.items()}
    commonest = {name: _commonest(column) for name, column in frame.head(1000).items()}
    known = {name: value for name, value in commonest.items() if value is not None}
    signature = _signature(_inputs(kinds), "prediction", classes)
    columns = {} if _is_array(kinds) else kinds
    example = _example(RowPredictor(estimator, columns), kinds, known)
    in_order = list(map(list, columns.items()))  # YAML would sort a dict
    return Interface(signature, example, {"columns": in_order})


def _of_resolver(resolver: Resolver) -> Interface:
    """Without a pipeline it needs annotated documents, which no schema of inputs lets pass."""
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, Schema

    outputs, config = Schema([ColSpec(AnyType(), "document")]), {"annotate": ""}
    if not resolver.settings.pipeline:
        return Interface(ModelSignature(None, outputs), None, config)
    names: list[Any] = [0, "text"]  # MLflow gives the first name to a plain list of texts
    inputs = Schema([ColSpec(AnyType(), name, required=False) for name in names])
    example = pd.DataFrame({"text": ["Anna left. She ran."]})
    return Interface(ModelSignature(inputs, outputs), example, config)


def _inputs(kinds: Mapping[str, str]) -> Any:
    from mlflow.types.schema import AnyType, ColSpec, Schema

    types = ["double" if kind == "fraction" else AnyType() for kind in kinds.values()]
    names = [None] * len(kinds) if _is_array(kinds) or "" in kinds else kinds
    return Schema(list(map(ColSpec, types, names)))


def _signature(inputs: Any, output: str, classes: Any) -> "ModelSignature":
    """`classes` is None for a model of numbers."""
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    kind = "f" if classes is None else classes.dtype.kind
    types = {"b": "boolean", "i": "long", "u": "long", "f": "double"}
    outputs = Schema([ColSpec(types.get(kind, "string"), output)])
    if classes is None:
        return ModelSignature(inputs, outputs)
    return ModelSignature(
        inputs, outputs, ParamSchema([ParamSpec("probabilities", "boolean", False)])
    )


def _example(predictor: RowPredictor, kinds: dict[str, str], known: Mapping[str, Any]) -> Any:
    """The columns get their `known` values only if the model refuses made-up ones."""

    def as_input(row: dict[str, Any]) -> Any:
        if "" in row:
            return [row[""]]
        return [list(row.values())] if _is_array(kinds) else pd.DataFrame([row])

    row = _made_up(kinds)
    try:
        with warnings.catch_warnings(action="ignore"):
            if known:
                predictor.predict(as_input(row))
    except Exception:  # each library has its own exception for an unknown category
        row |= known
    return as_input(row)


def _made_up(kinds: Mapping[str, str]) -> dict[str, Any]:
    return {name: _MADE_UP[kind] for name, kind in kinds.items()}


def _is_array(names: Collection[str]) -> bool:
    return bool(names) and list(names) == list(map(str, range(len(names))))


def _kind(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    if column.dtype.kind == "f" and (column % 1).any():
        return "fraction"
    return {"M": "date", **dict.fromkeys("biuf", "number")}.get(column.dtype.kind, "text")


def _commonest(column: pd.Series) -> Any:
    counts = column.map(lambda cell: cell if np.isscalar(cell) else None).value_counts()
    return counts.index.tolist()[0] if len(counts) and counts.iloc[0] >= _COMMON else None
