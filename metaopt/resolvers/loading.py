"""Load a model of any kind, by its path or its name."""

import os
from typing import TYPE_CHECKING

from metaopt.model import Model, storage
from metaopt.resolvers.named import locate_model

if TYPE_CHECKING:
    from metaopt.resolvers.combined import CombinedModel


def load_model(path: str | os.PathLike[str], *, trust: bool = False) -> "Model | CombinedModel":
    """Load a model that `Model.save` or `CombinedModel.save` wrote.

    Parameters
    ----------
    path : str or path-like
        A file, or a name such as "en" of a model that `metaopt model build` has built.
    trust : bool
        Allow the file to run code. This is required if the model has a pickled classifier, a
        user's own features, or a spaCy pipeline other than the default ones.

    Returns
    -------
    Model or CombinedModel
    """
    models = [Model._of(parts) for parts in storage.read(locate_model(path), trust)]
    if len(models) == 1:
        return models[0]
    from metaopt.resolvers.combined import CombinedModel  # a table's model needs no coreference

    return CombinedModel(models)
