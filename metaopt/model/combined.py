"""The specialists for the three NP types as one resolver."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from metaopt.coreference import linking
from metaopt.coreference.np_types import NP_TYPES
from metaopt.coreference.resolver import Resolver
from metaopt.errors import UserError
from metaopt.metrics import Comparison
from metaopt.model import storage
from metaopt.model.model import Model
from metaopt.tasks import Applied


class CombinedModel:
    """One model for each of `task.specialists()`, with the methods of a `Model`.

    Each links its own anaphors, with its own learner, features, threshold and decoder. The chains
    are the transitive closure of all their links.
    """

    def __init__(self, specialists: Iterable[Model]) -> None:
        models = list(specialists)
        np_types = list(map(_np_type, models))
        if sorted(np_types) != sorted(NP_TYPES):
            raise UserError(
                f"a combined model needs one model each for {', '.join(NP_TYPES)}, not for "
                f"{', '.join(np_types) or 'nothing'}. Optimise each of task.specialists()."
            )
        self.specialists = {each: models[np_types.index(each)] for each in NP_TYPES}
        first, *others = (linker.settings for linker in self._linkers())
        if different := sorted({name for each in others for name in first.differences(each)}):
            raise UserError(
                f"the specialists differ in their {', '.join(different)}, so they do not share "
                "their pairs. Take all three from one task.specialists()."
            )
        reader = _reader(models[0])
        self.reader = replace(reader, settings=replace(reader.settings, np_type=None))

    def resolve(self, data: Any, *, annotate: str | None = None) -> Any:
        return linking.respond(self._linkers(annotate), data)

    def evaluate(self, data: Any) -> dict[str, Any]:
        return self.scores(self.apply(data).comparison)

    def apply(self, data: Any) -> Applied:
        return linking.apply(self._linkers(), data)

    def scores(self, comparison: Comparison) -> dict[str, Any]:
        metrics = [model.metric for model in self.specialists.values() if model.metric]
        return self.reader.scores(comparison, metrics[:1])

    def describe(self) -> str | None:
        texts = {name: model.describe() for name, model in self.specialists.items()}
        return "\n\n".join(f"For {name}:\n{text}" for name, text in texts.items() if text) or None

    def save(self, path: str | os.PathLike[str]) -> None:
        storage.write_combined(path, {name: m._parts for name, m in self.specialists.items()})

    def __repr__(self) -> str:
        parts = ", ".join(f"{model!r} for {name}" for name, model in self.specialists.items())
        return f"<CombinedModel: {parts}>"

    def _linkers(self, annotate: str | None = None) -> list[linking.Linker]:
        readers = ((_reader(model), model) for model in self.specialists.values())
        return [
            (reader.parsing_with(annotate) if annotate else reader).linker(m.values, m._score)
            for reader, m in readers
        ]


def _np_type(model: Model) -> str:
    return _reader(model).settings.np_type or "all types"


def _reader(model: Model) -> Resolver:
    if not (isinstance(model, Model) and isinstance(model.reader, Resolver)):
        raise UserError(f"{model!r:.60} is no coreference model. Combine each result.model.")
    return model.reader


def load_model(path: str | os.PathLike[str], *, trust: bool = False) -> Model | CombinedModel:
    """A saved model.

    One with a foreign classifier, a user's features or a pipeline other than the default runs
    code of its own choosing, and loads only with `trust`.
    """
    models = [Model(*parts) for parts in storage.read(path, trust)]
    return models[0] if len(models) == 1 else CombinedModel(models)
