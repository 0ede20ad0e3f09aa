"""Train a learner for the metric it will be judged by.

The public names load on first use, so that scoring a file imports no MLflow, numba or scikit-learn.
"""

import importlib
from typing import TYPE_CHECKING, Any

from metaopt._utils.shadowing import warn_of_shadow as _warn_of_shadow
from metaopt._version import __version__ as __version__

if TYPE_CHECKING:
    from metaopt import learners as learners
    from metaopt.coreference import pair_feature as pair_feature
    from metaopt.coreference.task import Coreference as Coreference
    from metaopt.corpus import Document as Document
    from metaopt.corpus import Mention as Mention
    from metaopt.corpus import read_corpus as read_corpus
    from metaopt.corpus import sample_corpus as sample_corpus
    from metaopt.corpus import write_corpus as write_corpus
    from metaopt.errors import Notice as Notice
    from metaopt.errors import UserError as UserError
    from metaopt.learners import get_learner as get_learner
    from metaopt.metrics import Comparison as Comparison
    from metaopt.metrics import Matching as Matching
    from metaopt.metrics import Metric as Metric
    from metaopt.metrics import get_metric as get_metric
    from metaopt.metrics import score as score
    from metaopt.model import Model as Model
    from metaopt.optimization import optimize as optimize
    from metaopt.report.resolved import to_json as to_json
    from metaopt.report.resolved.changes import compare_responses as compare_responses
    from metaopt.resolvers.combined import CombinedModel as CombinedModel
    from metaopt.resolvers.loading import load_model as load_model
    from metaopt.results.storage import read_results as read_results
    from metaopt.search import BudgetSpent as BudgetSpent
    from metaopt.search import Expected as Expected
    from metaopt.search import Problem as Problem
    from metaopt.search import Result as Result
    from metaopt.search import Search as Search
    from metaopt.search import SearchStrategy as SearchStrategy
    from metaopt.search import Split as Split
    from metaopt.search import Trial as Trial
    from metaopt.search import get_strategy as get_strategy
    from metaopt.searchcv.estimators import BlendClassifier as BlendClassifier
    from metaopt.searchcv.estimators import BlendRegressor as BlendRegressor
    from metaopt.searchcv.search import MetaSearchCV as MetaSearchCV
    from metaopt.space import Candidate as Candidate
    from metaopt.space import Choice as Choice
    from metaopt.space import Dimension as Dimension
    from metaopt.space import Integer as Integer
    from metaopt.space import Outcome as Outcome
    from metaopt.space import Real as Real
    from metaopt.space import Space as Space
    from metaopt.space import Step as Step
    from metaopt.space import Value as Value
    from metaopt.tasks import OwnPairs as OwnPairs
    from metaopt.tasks import Table as Table
    from metaopt.tasks import Task as Task


_warn_of_shadow()

_PUBLIC = {
    "coreference": "pair_feature",
    "coreference.task": "Coreference",
    "corpus": "Document Mention read_corpus sample_corpus write_corpus",
    "errors": "Notice UserError",
    "learners": "get_learner",
    "metrics": "Comparison Matching Metric get_metric score",
    "model": "Model",
    "optimization": "optimize",
    "report.resolved": "to_json",
    "report.resolved.changes": "compare_responses",
    "results.storage": "read_results",
    "resolvers.combined": "CombinedModel",
    "resolvers.loading": "load_model",
    "search": "BudgetSpent Expected Problem Result Search SearchStrategy Split Trial get_strategy",
    "searchcv.estimators": "BlendClassifier BlendRegressor",
    "searchcv.search": "MetaSearchCV",
    "space": "Candidate Choice Dimension Integer Outcome Real Space Step Value",
    "tasks": "OwnPairs Table Task",
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name in _PUBLIC:
            return importlib.import_module(f"metaopt.{name}")
        if name in _HOMES:
            return getattr(__getattr__(_HOMES[name]), name)
        raise AttributeError(f"module 'metaopt' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "learners", "__version__"]
