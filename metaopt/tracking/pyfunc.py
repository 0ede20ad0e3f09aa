"""Save and load a model in MLflow's `python_function` format.

Logged models name this module as their loader, so neither it nor `_load_pyfunc` may be renamed.
"""

import json
import platform
import uuid
from dataclasses import dataclass
from functools import singledispatch
from pathlib import Path
from typing import Any

from metaopt._utils.files import write_text
from metaopt._version import __version__
from metaopt.coreference.resolver import Resolver
from metaopt.errors import UserError
from metaopt.model import Model
from metaopt.report.resolved import to_json
from metaopt.resolvers.combined import CombinedModel
from metaopt.resolvers.loading import load_model

_FILE = "model.metaopt"


@singledispatch
def write_model(model: Any, folder: Path) -> None:
    """Write the files directly, because MLflow's writer takes seconds to infer the requirements."""
    model.save(folder / _FILE)
    flavour = {
        "loader_module": __name__,
        "data": _FILE,
        "python_version": platform.python_version(),
        "config": {"trust": False, "annotate": ""},  # what `model_config` may set
    }
    description = {"flavors": {"python_function": flavour}, "model_uuid": uuid.uuid4().hex}
    write_text(folder / "MLmodel", json.dumps(description, indent=2) + "\n")  # JSON is YAML
    has_encoder = isinstance(model.reader, Resolver) and model.reader.neural
    package = "metaopt-coref[neural]" if has_encoder else "metaopt-coref"
    write_text(folder / "requirements.txt", f"{package}=={__version__}\n")


@dataclass(frozen=True)
class _Predictor:
    model: Model | CombinedModel
    annotate: str | None

    def predict(self, data: Any) -> Any:
        """Return the JSON of each document for coreference, and the predictions for other tasks."""
        if not isinstance(self.model.reader, Resolver):
            return self.model.resolve(data)
        responses = self.model.resolve(_texts(data), annotate=self.annotate)
        return to_json(responses)["documents"]

    def get_raw_model(self) -> Model | CombinedModel:
        return self.model


def _load_pyfunc(path: str, model_config: dict[str, Any]) -> _Predictor:
    try:
        model = load_model(path, trust=model_config["trust"] is True)
    except UserError as error:
        message = str(error).replace(
            "trust=True (--trust in a command)", 'model_config={"trust": True}'
        )
        raise UserError(message) from None
    return _Predictor(model, model_config["annotate"] or None)


def _texts(data: Any) -> Any:
    """Extract the texts from the data frame, array or dict that MLflow's server passes."""
    if hasattr(data, "columns"):
        names = list(data.columns)
        if "text" not in names and len(names) != 1:
            raise UserError(f"the data frame has the columns {names}. Call one of them 'text'.")
        data = data["text" if "text" in names else names[0]]
    elif isinstance(data, dict) and "text" in data:
        data = data["text"]
    return data.tolist() if hasattr(data, "tolist") else data
