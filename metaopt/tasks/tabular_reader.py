"""The base class of the readers of tables and pairs: storage in a model, output and scoring."""

import json
import zipfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from metaopt._version import __version__
from metaopt.learners import Column
from metaopt.metrics import Comparison, Metric
from metaopt.metrics.pooling import is_undefined
from metaopt.metrics.scoring import figures, reported_metrics
from metaopt.tasks.columns import Encoder
from metaopt.tasks.columns.fields import Category, Field, Number
from metaopt.tasks.sheets import Sheet, Source, read_sheet, write_sheet
from metaopt.tasks.task import Reader

_FILE = "reader.json"  # holds the dataclass fields, so their names are part of the model format


@dataclass(frozen=True)
class TabularReader(Reader):
    encoder: Encoder
    groups: str | None
    decimal: str | None
    encoding: str | None = field(default=None, kw_only=True)
    missing: Sequence[str] | None = field(default=None, kw_only=True)
    columns_report: Mapping[str, str] = field(default_factory=dict, kw_only=True)

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.encoder.columns

    @property
    def input_types(self) -> dict[str, str]:
        """The kind of each column that new data must have, such as "number" or "date"."""
        return {f.name: f.kind.replace("quantity", "text") for f in self.encoder.fields}

    def read(self, source: Source, expected: Collection[str] | None = None) -> Sheet:
        """Read new data with the options of the training data."""
        return read_sheet(source, self.decimal, self.encoding, self.missing, expected=expected)

    def write_response(self, response: Any, stem: Path) -> Path:
        return write_sheet(response, stem)

    def save(self, archive: zipfile.ZipFile) -> None:
        own = {each.name: getattr(self, each.name) for each in fields(self)}
        own["encoder"] = self.encoder.save(archive)
        archive.writestr(_FILE, json.dumps(own, default=asdict))

    @staticmethod
    def _load_fields(archive: zipfile.ZipFile) -> dict[str, Any]:
        stored: dict[str, Any] = json.loads(archive.read(_FILE))
        if "encoder" in stored:
            return stored | {"encoder": Encoder.load(stored["encoder"], archive)}
        return _upgraded(stored)

    @staticmethod
    def _scores(
        comparison: Comparison, usual: Sequence[str], further: Sequence[Metric], settings: str
    ) -> dict[str, Any]:
        metrics = reported_metrics(usual, further)
        metrics = [metric for metric in metrics if not is_undefined(metric, comparison)]
        scores = figures(metrics, [metric.counts(comparison) for metric in metrics])
        return {**scores, "signature": f"{settings}|metaopt:{__version__}"}


def _upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """In formats 1 and 2, each column was one number or category, and a label held classes."""

    def upgraded(name: str, nominal: bool, values: list[str] | None) -> Field:
        if not nominal:
            return Number(name, is_empty=values is not None, is_parsed=True)
        known = tuple(values or ())
        return Category(name, known, is_parsed=set(known) <= {"true", "false"})

    columns = [upgraded(c["name"], c["nominal"], c["values"]) for c in stored.pop("columns")]
    if "classes" in stored:
        inputs = stored.get("inputs", {})
        stored["target"] = stored.pop("classes") | {"own_values": inputs.get("labels", [])}
        stored["inputs"] = {"columns": inputs.get("columns", [])}
    return stored | {"encoder": Encoder(tuple(columns))}
