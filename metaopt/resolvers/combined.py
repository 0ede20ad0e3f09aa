"""Combine the specialists for the three NP types into one model."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from metaopt.coreference.annotation import Pipeline
from metaopt.coreference.np_types import NP_TYPES
from metaopt.coreference.resolver import Linker, Resolver, apply_linkers, resolve
from metaopt.errors import UserError
from metaopt.metrics import Comparison, Metric, MetricSpec
from metaopt.metrics.scoring import choose_metrics
from metaopt.model import storage
from metaopt.model.model import Model
from metaopt.tasks import Applied


class CombinedModel:
    """A coreference model made of one specialist for each NP type. It is used like a `Model`.

    Each specialist links the anaphors of its type, with its own learner, features, threshold and
    decoder. The chains are the transitive closure of all links.

    Parameters
    ----------
    specialists : iterable of Model
        One model for each task of `Coreference.specialists`, in any order.

    Examples
    --------
    >>> import metaopt
    >>> train, _ = metaopt.sample_corpus()
    >>> tasks = metaopt.Coreference(train).specialists().values()
    >>> problems = [metaopt.Problem(task, metric="pairwise") for task in tasks]
    >>> results = [metaopt.optimize(p, "soon", tracking=False, progress=False) for p in problems]
    >>> list(metaopt.CombinedModel(result.model for result in results).specialists)
    ['pronouns', 'proper-nouns', 'common-nouns']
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
        readers = list(map(_reader, models))
        first, *others = (each.settings for each in readers)
        if different := sorted({name for each in others for name in first.differences(each)}):
            raise UserError(
                f"the specialists differ in their {', '.join(different)}, so they do not share "
                "their pairs. Take all three from one task.specialists()."
            )
        if len({each.neural and each.neural.to_bytes() for each in readers}) > 1:
            raise UserError(
                "the specialists have different networks over their encoder, so they do not share "
                "their pairs. Optimise all three on one task, with one seed."
            )
        self.reader = replace(readers[0], settings=replace(first, np_type=None))

    def resolve(self, data: Any, *, annotate: "Pipeline | None" = None) -> Any:
        """Predict the chains of new texts or documents. Parameters and result: `Model.resolve`."""
        return resolve(self._linkers(annotate), data)

    def evaluate(
        self, data: Any, metrics: MetricSpec | Iterable[MetricSpec] = ()
    ) -> dict[str, Any]:
        """Score the model on annotated documents. Parameters and result: `Model.evaluate`."""
        return self._scores(choose_metrics(metrics), self.apply(data).comparison)

    def apply(self, data: Any) -> Applied:
        """Predict, and compare the response with the key. Parameters and result: `Model.apply`."""
        return apply_linkers(self._linkers(), data)

    def scores(self, comparison: Comparison) -> dict[str, Any]:
        """Compute the metrics of a comparison. Parameters and result: `Model.scores`."""
        return self._scores([], comparison)

    def describe(self) -> str | None:
        """Return the trees or rules of the specialists as text, or None if they have none."""
        texts = {name: model.describe() for name, model in self.specialists.items()}
        return "\n\n".join(f"For {name}:\n{text}" for name, text in texts.items() if text) or None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all three specialists to one file at `path`, which `load_model` reads."""
        storage.write_combined(path, {name: m._parts for name, m in self.specialists.items()})

    def __repr__(self) -> str:
        parts = ", ".join(f"{model!r} for {name}" for name, model in self.specialists.items())
        return f"<CombinedModel: {parts}>"

    def _scores(self, further: Iterable[Metric], comparison: Comparison) -> dict[str, Any]:
        own = [model.metric for model in self.specialists.values() if model.metric]
        return self.reader.scores(comparison, [*own[:1], *further])

    def _linkers(self, annotate: "Pipeline | None" = None) -> list[Linker]:
        readers = ((_reader(model), model) for model in self.specialists.values())
        return [
            Linker(reader.parsing_with(annotate) if annotate else reader, m.values, m._score)
            for reader, m in readers
        ]


def _np_type(model: Model) -> str:
    return _reader(model).settings.np_type or "all types"


def _reader(model: Model) -> Resolver:
    if not (isinstance(model, Model) and isinstance(model.reader, Resolver)):
        raise UserError(f"{model!r:.60} is not a coreference model. Combine each result.model.")
    return model.reader
