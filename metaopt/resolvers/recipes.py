"""The problem on which a named resolver is trained."""

import warnings

from metaopt._utils.folders import corpora_folder
from metaopt.coreference.annotation import default_pipeline
from metaopt.coreference.task import Coreference
from metaopt.corpus import Document, locate, read_corpus
from metaopt.errors import Notice
from metaopt.learners import get_learner
from metaopt.resolvers.named import Recipe
from metaopt.search.problem import Problem
from metaopt.space import Choice, Real, Value

_BOOSTING = {"min_child_samples": 30, "reg_lambda": 150, "colsample_bytree": 0.4}
_START: dict[str, Value] = {
    "sampling.scheme": "ranking",
    "sampling.negatives": 0.04,
    "decoding.threshold": 0.2,
}


def problem_of(recipe: Recipe) -> Problem:
    train, dev = _documents(recipe.corpus)
    task = Coreference(
        train,
        "predicted",
        dev=dev,
        singletons="drop",
        window=recipe.window,
        language=recipe.language,
        annotate=default_pipeline(recipe.language),
        encoder=recipe.encoder,
    )
    space = {"decoding.decoder": Choice(["best-first"]), "decoding.threshold": Real(0.05, 0.5)}
    learner = get_learner("boosting").starting_at(_BOOSTING | {"n_estimators": recipe.trees})
    start = _START | {"mentions.threshold": 0.02 if recipe.encoder else 0.1}
    return Problem(task, learner, "conll", space=space, start=start)


def _documents(corpus: str) -> tuple[list[Document], list[Document]]:
    """Return the training and the dev documents. OpenBoek's last text serves as its dev set."""

    def read(spec: str) -> list[Document]:
        with warnings.catch_warnings(action="ignore", category=Notice):  # not the user's to fix
            return read_corpus(locate(spec, corpora_folder()))

    if corpus == "openboek":
        *train, last = read(corpus)
        return train, [last]
    return read(f"{corpus}/train"), read(f"{corpus}/dev")
