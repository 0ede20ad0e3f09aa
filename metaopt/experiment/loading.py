"""Reading an experiment file, and finding its mistakes before any work starts."""

import sys
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from metaopt._utils.files import read_text
from metaopt.coreference.np_types import require_pairwise
from metaopt.errors import UserError, unknown_name
from metaopt.experiment.overrides import override
from metaopt.experiment.schema import ExperimentFile
from metaopt.experiment.spaces import learner_of
from metaopt.learners import Learner
from metaopt.metrics import Metric, get_metric
from metaopt.search import SearchStrategy, get_strategy


@dataclass(frozen=True)
class Experiment:
    """A file's settings, with the parts that it names. Learners and strategies go by title."""

    path: Path
    file: ExperimentFile
    metric: Metric
    learners: dict[str, Learner]
    strategies: dict[str, SearchStrategy]

    def strategies_for(self, learner: str) -> list[str]:
        entries = self.file.strategies
        return [entry.title for entry in entries if learner in (entry.learners or [learner])]


def load_experiment(path: Path, assignments: Sequence[str] = ()) -> Experiment:
    try:
        table = {"name": path.stem} | tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"{path}: is no valid TOML: {error}. Text needs quotes, a Windows path single ones."
        ) from error
    for assignment in assignments:
        override(table, assignment)
    try:
        file = ExperimentFile.model_validate(table)
    except ValidationError as error:
        raise UserError(f"{path}{_first_mistake(error, table)}") from error

    # An import path may name a module beside the file. Last, so that it shadows nothing.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    with located(path, "metric"):
        metric = get_metric(file.metric.weights or file.metric.name, file.metric.beta)
        if file.data.np_types != "together":
            require_pairwise(metric)
    learners, strategies = {}, {}
    for number, learner in enumerate(file.learners):
        with located(path, f"learners.{number}"):
            learners[learner.title] = learner_of(learner)
    for number, strategy in enumerate(file.strategies):
        with located(path, f"strategies.{number}"):
            strategies[strategy.title] = get_strategy(strategy.name, **strategy.settings)
            for title in set(strategy.learners or ()) - learners.keys():
                raise unknown_name("learner of this file", title, learners)
    _require_distinct(path, "learners", [entry.title for entry in file.learners])
    _require_distinct(path, "strategies", [entry.title for entry in file.strategies])
    _require_distinct(path, "seeds", file.seeds)
    if file.data.datasets:
        _require_distinct(path, "data.datasets", file.data.datasets)
    return Experiment(path, file, metric, learners, strategies)


@contextmanager
def located(path: Path, key: str) -> Iterator[None]:
    """Give a mistake its file and key."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{path}, at {key}: {error}") from error


def _first_mistake(error: ValidationError, table: Any) -> str:
    mistake = error.errors()[0]
    keys = []
    for step in mistake["loc"]:  # beyond the file's own keys come the names of types
        if isinstance(table, dict):
            keys.append(str(step))
            table = table.get(step)
        elif isinstance(table, list) and isinstance(step, int):
            keys.append(str(step))
            table = table[step]
    place = f", at {'.'.join(keys)}" if keys else ""
    given, context = mistake["input"], mistake.get("ctx", {})
    match mistake["type"]:
        case "value_error":
            return f"{place}: {context['error']}"
        case "missing":
            return f"{place}: this key is missing. Add it."
        case "literal_error":
            known = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            return f"{place}: {unknown_name('value', str(given), known)}"
        case "list_type" if isinstance(given, dict):
            return f"{place}: this is a list. Write [[{keys[-1]}]], with double brackets."
        case "model_type":
            return f"{place}: {given!r} should be a table. Write [{keys[-1]}], and its keys below."
    return f"{place}: {given!r} will not do. {mistake['msg']}."


def _require_distinct(path: Path, key: str, titles: Sequence[object]) -> None:
    title, count = Counter(titles).most_common(1)[0]
    if count > 1:
        mend = "Remove one."
        if key in ("learners", "strategies"):
            mend = 'Give each its own label = "...".'
        raise UserError(f"{path}, at {key}: {title!r} is listed {count} times. {mend}")
