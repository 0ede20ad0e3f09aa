"""How each named resolver is trained."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from metaopt._utils.folders import corpora_folder
from metaopt.coreference import fine_tune
from metaopt.coreference.annotation import annotate, default_pipeline
from metaopt.coreference.encoder_features import ENCODER_FEATURES
from metaopt.coreference.task import Coreference
from metaopt.corpus import Document, locate, read_corpus
from metaopt.errors import Notice
from metaopt.learners import get_learner
from metaopt.resolvers.named import Recipe
from metaopt.search.problem import Problem
from metaopt.space import Choice, Value

_BOOSTING: dict[str, Value] = {
    "n_estimators": 300,
    "early_stopping": False,
    "num_leaves": 63,
    "min_child_samples": 30,
    "reg_lambda": 150,
    "colsample_bytree": 0.4,
    "colsample_bynode": 1.0,
}


def problem_of(recipe: Recipe, tuned: Path) -> Problem:
    """A fine-tuned encoder is written to `tuned`, unless an interrupted build left it there."""
    pipeline = default_pipeline(recipe.language)
    if recipe.corpus == "openboek":  # it has no parts, so its last text chooses the threshold
        *train, last = _read(recipe.corpus)
        task = _task(recipe, train, dev=[last], annotate=pipeline, encoder=recipe.encoder)
        # Its models give singletons, so they must not keep every candidate.
        return _problem(task, start={"mentions.threshold": 0.02 if recipe.encoder else 0.1})
    train, dev = (_read(f"{recipe.corpus}/{part}") for part in ("train", "dev"))
    if recipe.encoder:
        if not tuned.exists():
            tuned.parent.mkdir(parents=True, exist_ok=True)
            marked = _read(f"{recipe.all_mentions}/train")
            fine_tune(recipe.encoder, train, tuned, all_mentions=marked, annotate=pipeline)
        task = _task(recipe, dev, annotate=pipeline, encoder=str(tuned))
        # So few documents can only calibrate the networks.
        own = {feature.name for feature in ENCODER_FEATURES}
        start = {f"features.{column.name}": column.name in own for column in task.columns}
        return _problem(task, "logistic", start)
    # Each text is learned with the corpus's trees and with spaCy's. Only spaCy's are validated on.
    task, cut = _task(recipe, [*train, *annotate(train + dev, pipeline), *dev]), 2 * len(train)
    task.settings = replace(task.settings, pipeline=pipeline)
    return _problem(task, folds=[(range(cut), range(cut, cut + len(dev)))])


def _task(recipe: Recipe, train: list[Document], **options: Any) -> Coreference:
    options |= {"singletons": "drop", "window": recipe.window, "language": recipe.language}
    return Coreference(train, "predicted", **options)


def _problem(
    task: Coreference,
    learner: str | None = None,
    start: Mapping[str, Value] | None = None,
    folds: Any = 3,
) -> Problem:
    return Problem(
        task,
        learner or get_learner("boosting").starting_at(_BOOSTING),
        "conll",
        folds=folds,
        space={"decoding.decoder": Choice(["consistent"])},
        start={"sampling.negatives": 0.04, **(start or {})},
    )


def _read(spec: str) -> list[Document]:
    with warnings.catch_warnings(action="ignore", category=Notice):  # not the user's to fix
        return read_corpus(locate(spec, corpora_folder()))
