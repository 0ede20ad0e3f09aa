"""Write the folder of a logged model. MLflow's own writers take seconds to infer its needs."""

import json
import platform
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle

from metaopt._utils.digests import digest
from metaopt._utils.files import write_bytes, write_text
from metaopt.execution.pickling import Pickler
from metaopt.learners.foreign import SklearnAdapter
from metaopt.model import Model
from metaopt.search import Problem
from metaopt.tracking import pyfunc
from metaopt.tracking.models import interfaces
from metaopt.tracking.models.environment import ENVIRONMENTS, modules_in, write_environment

_MODEL, _ESTIMATOR = "model.metaopt", "model.pkl"
_EXAMPLE, _REQUEST = "input_example.json", "serving_input_example.json"


def holds_rows(model: Any) -> bool:
    """`model` is a `Model`, or that of a `MetaSearchCV`, which holds the user's bare estimators."""
    fits = [member.fitted for member, _ in model.members or [(model, 1.0)]]
    if isinstance(model, Model):
        return any(fit.holds_rows for fit in fits)
    estimators = (fit.estimator for fit in fits if fit.estimator is not None)
    return any(SklearnAdapter(each, (), 0, False).may_hold_rows for each in estimators)


def write_model(model: Any, problem: Problem, folder: Path, is_local: bool) -> None:
    """`is_local` says that the files stay on this machine, where large ones cost little."""
    from mlflow import __version__ as mlflow_version
    from mlflow.models import Model as Description

    flavours: dict[str, dict[str, Any]] = {}
    if isinstance(model, Model):
        Pickler().with_own_code(partial(model.save, folder / _MODEL))
        data, interface = _MODEL, interfaces.of_model(model)
        with zipfile.ZipFile(folder / data) as archive:
            pickles = [archive.read(n) for n in archive.namelist() if n.endswith(".pickle")]
        modules = {"metaopt"}.union(*map(modules_in, pickles))
    elif (estimator := model.estimator) is not None:
        data, interface = _ESTIMATOR, interfaces.of_estimator(estimator, vars(problem.task)["X"])
        pickled = Pickler().with_own_code(partial(cloudpickle.dumps, estimator))
        write_bytes(folder / data, pickled)
        modules = modules_in(pickled)
        flavours["sklearn"] = _sklearn_flavour()
    else:
        return
    write_environment(folder, modules, getattr(model, "reader", None), is_local)
    description = Description(mlflow_version=mlflow_version, signature=interface.signature)
    flavours["python_function"] = {
        "loader_module": _write_loader(folder / "code"),
        "code": "code",
        "data": data,
        "env": ENVIRONMENTS,
        "python_version": platform.python_version(),
        "config": {"trust": True} | interface.config,  # what `model_config` may set
    }
    for name, settings in flavours.items():
        description.add_flavor(name, **settings)
    if interface.example is not None:
        description.saved_input_example_info = _write_example(interface.example, folder)
    description.save(folder / "MLmodel")


def _sklearn_flavour() -> dict[str, Any]:
    """With this, `mlflow.sklearn.load_model` gives the estimator itself."""
    from sklearn import __version__

    stored = {"pickled_model": _ESTIMATOR, "serialization_format": "cloudpickle"}
    return stored | {"sklearn_version": __version__}


def _write_loader(folder: Path) -> str:
    """Return the module's name, which differs for each version, since a process imports it once."""
    source = Path(pyfunc.__file__).read_bytes()
    write_bytes(folder / f"{(name := f'loader_{digest(source)[:8]}')}.py", source)
    return name


def _write_example(example: Any, folder: Path) -> dict[str, str]:
    """The example is a data frame with names, or else a list."""
    facts = {"artifact_path": _EXAMPLE, "serving_input_path": _REQUEST}
    if isinstance(example, list):
        key, content, facts["type"] = "inputs", example, "json_object"
    else:
        key = "dataframe_split"
        content = json.loads(example.to_json(orient="split", index=False, date_format="iso"))
        facts |= {"type": "dataframe", "pandas_orient": "split"}
    write_text(folder / _EXAMPLE, json.dumps(content))
    write_text(folder / _REQUEST, json.dumps({key: content}))
    return facts
