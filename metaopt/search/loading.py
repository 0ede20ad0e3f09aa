"""From a model file to a model of either kind."""

import os

from metaopt.search import model_file
from metaopt.search.combined import CombinedModel
from metaopt.search.model import Model


def load_model(path: str | os.PathLike[str], *, trust: bool = False) -> Model | CombinedModel:
    """A saved model.

    One with a foreign classifier, a user's features or a pipeline other than the default runs
    code of its own choosing, and loads only with `trust`.
    """
    models = [Model(**fields) for fields in model_file.read(path, trust)]
    return models[0] if len(models) == 1 else CombinedModel(models)
