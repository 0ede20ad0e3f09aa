"""What a coreference model keeps of its task."""

import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from metaopt.coreference import linking
from metaopt.coreference.mention_model import MentionModel
from metaopt.coreference.settings import Settings
from metaopt.corpus import suffix_of, write_corpus
from metaopt.errors import UserError, notify
from metaopt.metrics import Comparison, Metric
from metaopt.metrics.scoring import STANDARD, choose_metrics, figures, signature
from metaopt.space import Values
from metaopt.tasks.task import Applied, Reader, Rows, Scores


@dataclass(frozen=True)
class Resolver(Reader):
    settings: Settings
    mention_model: MentionModel

    def respond(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> Any:
        if self.settings.np_type:
            notify(
                f"this model links only the anaphors that are {self.settings.np_type}, so its "
                "chains are partial. For whole ones, use the combined model of all three types."
            )
        return linking.respond([self.linker(values, score)], data)

    def apply(self, data: Any, values: Values, score: Callable[[Rows], Scores]) -> Applied:
        return linking.apply([self.linker(values, score)], data)

    def scores(self, comparison: Comparison, further: Sequence[Metric]) -> dict[str, Any]:
        """A specialist's chains are partial, so it gets no scores of clusters."""
        usual = choose_metrics(["pairwise"] if self.settings.np_type else [*STANDARD, "pairwise"])
        metrics = list({metric.name: metric for metric in (*further, *usual)}.values())
        scores = figures(metrics, [metric.counts(comparison) for metric in metrics])
        return {**scores, "signature": signature(self.settings.matching)}

    def write_response(self, response: Any, stem: Path) -> Path:
        path = stem.with_name(stem.name + suffix_of(response))
        try:
            write_corpus(response, path)
        except UserError as error:  # brackets cannot hold crossing mentions: lose no search to it
            path = path.with_suffix(".jsonlines")
            write_corpus(response, path)
            notify(f"{error} The response is in {path} instead.")
        return path

    def save(self, archive: zipfile.ZipFile) -> None:
        self.settings.save(archive)
        self.mention_model.save(archive, "mentions/")

    @classmethod
    def load(cls, archive: zipfile.ZipFile, trust: bool) -> "Resolver":
        return cls(Settings.load(archive, trust), MentionModel.load(archive, "mentions/"))

    def parsing_with(self, pipeline: str) -> "Resolver":
        return replace(self, settings=replace(self.settings, pipeline=pipeline))

    def linker(self, values: Values, score: Callable[[Rows], Scores]) -> linking.Linker:
        return linking.Linker(self.settings, self.mention_model, values, score)
