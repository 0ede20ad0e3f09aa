"""The base class of the readers of tables and pairs: storage in a model, output and scoring."""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from metaopt._version import __version__
from metaopt.learners import Column
from metaopt.metrics import Comparison, Metric
from metaopt.metrics.pooling import is_undefined
from metaopt.metrics.scoring import choose_metrics, figures
from metaopt.tasks.sheets import Sheet, Source, read_sheet, write_sheet
from metaopt.tasks.task import Reader

_FILE = "reader.json"  # holds the dataclass fields, so their names are part of the model format


@dataclass(frozen=True)
class TabularReader(Reader):
    columns: tuple[Column, ...]
    groups: str | None
    decimal: str | None
    encoding: str | None = field(default=None, kw_only=True)
    missing: Sequence[str] | None = field(default=None, kw_only=True)

    def read(self, source: Source) -> Sheet:
        """Read new data with the options of the training data."""
        return read_sheet(source, self.decimal, self.encoding, self.missing)

    def write_response(self, response: Any, stem: Path) -> Path:
        return write_sheet(response, stem)

    def save(self, archive: zipfile.ZipFile) -> None:
        archive.writestr(_FILE, json.dumps(asdict(self)))

    @staticmethod
    def _load_fields(archive: zipfile.ZipFile) -> dict[str, Any]:
        fields: dict[str, Any] = json.loads(archive.read(_FILE))
        return fields | {"columns": tuple(Column(**column) for column in fields["columns"])}

    @staticmethod
    def _scores(
        comparison: Comparison, usual: Sequence[str], further: Sequence[Metric], settings: str
    ) -> dict[str, Any]:
        metrics = list({each.name: each for each in (*choose_metrics(usual), *further)}.values())
        metrics = [metric for metric in metrics if not is_undefined(metric, comparison)]
        scores = figures(metrics, [metric.counts(comparison) for metric in metrics])
        return {**scores, "signature": f"{settings}|metaopt:{__version__}"}
