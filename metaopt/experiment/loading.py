"""Load an experiment file, apply `--set KEY=VALUE` overrides, and validate it before any work."""

import re
import sys
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from metaopt._utils.files import read_text
from metaopt.coreference.np_types import require_pairwise
from metaopt.corpus import locate
from metaopt.corpus.named import table_base
from metaopt.corpus.paths import matches
from metaopt.errors import UserError, unknown_name
from metaopt.experiment.schema import FILE_KEYS, DataSection, ExperimentFile
from metaopt.experiment.spaces import learner_of
from metaopt.learners import Learner
from metaopt.learners.choice import LearnerChoice
from metaopt.metrics import Metric, get_metric
from metaopt.search import SearchStrategy, get_strategy
from metaopt.search.objectives import Objectives
from metaopt.tasks.sheets import Sheet, find_sheets, read_sheet
from metaopt.tasks.table.targets import find_label, likely_kind, stated_kind

Sheets = dict[tuple[Path, ...], Sheet]

FOLD, _DATASET = "{fold}", "{dataset}"
_PATH_KEYS = {f"data.{key}" for key in ("corpora", *FILE_KEYS)}
_METRIC_SETTINGS = {"beta", "costs", "precision", "recall", "quantile"}
_TABLE_FILE = re.compile(r".*\.(csv|tsv|arff|parquet|pq)(\.\w+)?", re.IGNORECASE)
_DOTTED_TABLES = {"start", "space"}


@dataclass(frozen=True)
class Experiment:
    """A validated experiment file. Its learners and strategies are keyed by their titles."""

    path: Path
    file: ExperimentFile
    metric: Metric
    learners: dict[str, Learner | LearnerChoice]
    strategies: dict[str, SearchStrategy]
    read_ahead: Sheets = field(default_factory=dict)  # by their files; a pipe can be read only once

    def strategies_for(self, learner: str) -> list[str]:
        entries = self.file.strategies
        return [entry.title for entry in entries if learner in (entry.learners or [learner])]


def load_experiment(path: Path, assignments: Sequence[str] = ()) -> Experiment:
    """Read the TOML file at `path`, and apply the KEY=VALUE `assignments` to it."""
    try:
        table = {"name": path.stem} | tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"{path}: is no valid TOML: {error}. Text needs quotes, a Windows path single ones."
        ) from error
    return experiment_of(with_overrides(table, assignments), path)


def with_overrides(table: dict[str, Any], assignments: Sequence[str]) -> dict[str, Any]:
    for assignment in assignments:
        _apply_override(table, assignment)
    return table


def experiment_of(table: dict[str, Any], path: Path) -> Experiment:
    """Validate the content of an experiment file. Its paths are relative to that of the file."""
    if isinstance(data := table.get("data"), dict):
        data.setdefault("task", _task_of(data, path.parent))
    try:
        file = ExperimentFile.model_validate(table)
    except ValidationError as error:
        raise UserError(f"{path}{_format_first_error(error, table)}") from error
    read_ahead: Sheets = {}
    file = _with_table_metric(path, file, read_ahead)

    # Allow imports of modules next to the file. Append, so that they shadow no package.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    with located(path, "metric"):
        settings = file.metric.model_dump(include=_METRIC_SETTINGS, exclude_none=True)
        metric = get_metric(file.metric.weights or file.metric.name, **settings)
        if file.data.np_types != "together":
            require_pairwise(metric)
    with located(path, "metric.objectives"):
        Objectives.of(metric, metric, file.metric.objectives or ())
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
    return Experiment(path, file, metric, learners, strategies, read_ahead)


def find_files(
    path: Path, data: DataSection, role: str, dataset: str | None, fold: int | None
) -> list[Path]:
    """The files under one key of [data], in the experiment file at `path`."""
    base = path.parent
    # If the folder does not exist, as on another machine, the fetched corpora are used.
    folder = base / Path(data.corpora).expanduser() if data.corpora else None
    folder = folder if folder and folder.is_dir() else None
    specs: list[str] = getattr(data, role) or []
    with located(path, f"data.{role}"):
        if fold is None and any(FOLD in spec for spec in specs):
            raise UserError(f"{FOLD} needs outer_folds under [validation].")
        has_dataset = any(_DATASET in spec for spec in specs)
        if dataset is None and has_dataset:
            raise UserError(f'{_DATASET} needs datasets = ["...", "..."] under [data].')
        if role == "train" and len(data.datasets or ()) > 1 and not has_dataset:
            raise UserError(f"all datasets would be these files. Put {_DATASET} in the path.")
        specs = [spec.replace(FOLD, str(fold)).replace(_DATASET, str(dataset)) for spec in specs]
        if data.task != "coreference":
            found = (find_sheets(spec, table_base(spec, base, folder)) for spec in specs)
            return [file for files in found for file in files]
        return [file for spec in specs for file in locate(spec, base, folder)]


def sheet_of(files: list[Path], data: DataSection) -> Sheet:
    return read_sheet(files, data.decimal, data.encoding, data.missing)


def _with_table_metric(path: Path, file: ExperimentFile, read_ahead: Sheets) -> ExperimentFile:
    """The usual metric of a table depends on its label. The first data set decides."""
    data, given = file.data, file.metric.model_fields_set
    if data.task != "table" or given & {"name", "weights"}:
        return file
    with located(path, "data"):
        kind = stated_kind(data.target, data.positive, data.order)
    dataset = data.datasets[0] if data.datasets else None
    fold = 0 if file.validation.outer_folds else None
    files = []
    with suppress(UserError):  # a run reports it
        files = find_files(path, data, "train", dataset, fold)
    if files and kind is None and "beta" not in given:
        with located(path, "data"):
            sheet = sheet_of(files, data)
            kind = likely_kind(sheet, find_label(sheet, data.label_of(dataset)))
        read_ahead[tuple(files)] = sheet
    name = "fbeta" if "beta" in given else "rmse" if kind == "numbers" else "accuracy"
    return file.model_copy(update={"metric": file.metric.model_copy(update={"name": name})})


def _task_of(data: dict[str, Any], base: Path) -> str:
    if any(key.endswith("_clusters") for key in data):
        return "pairs"
    train = data.get("train")
    spec = str(train[0] if isinstance(train, list) and train else train)
    found = _all_matches(spec, base)
    is_table = any(_TABLE_FILE.fullmatch(str(name)) for name in (spec, *found[-1:]))
    return "table" if is_table or "label" in data else "coreference"


def _all_matches(spec: str, base: Path) -> list[Path]:
    """The files of every fold and data set."""
    return matches(re.sub(r"\{(fold|dataset)\}", "*", spec), base) if spec else []


@contextmanager
def located(path: Path, key: str) -> Iterator[None]:
    """Prefix any `UserError` with the file and the key that caused it."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{path}, at {key}: {error}") from error


def _format_first_error(error: ValidationError, table: Any) -> str:
    detail = error.errors()[0]
    keys = []
    for step in detail["loc"]:  # pydantic appends type names to the file's keys
        if isinstance(table, dict):
            keys.append(str(step))
            table = table.get(step)
        elif isinstance(table, list) and isinstance(step, int):
            keys.append(str(step))
            table = table[step]
    place = f", at {'.'.join(keys)}" if keys else ""
    given, context = detail["input"], detail.get("ctx", {})
    match detail["type"]:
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
    return f"{place}: {given!r} is not valid. {detail['msg']}."


def _require_distinct(path: Path, key: str, titles: Sequence[object]) -> None:
    title, count = Counter(titles).most_common(1)[0]
    if count > 1:
        fix = "Remove one."
        if key in ("learners", "strategies"):
            fix = 'Give each its own label = "...".'
        raise UserError(f"{path}, at {key}: {title!r} is listed {count} times. {fix}")


def _apply_override(table: dict[str, Any], assignment: str) -> None:
    """Set a dotted key. A list entry is selected by its index from 0, its name or its label."""
    key, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals or not key:
        raise UserError(f"--set {assignment}: write KEY=VALUE, such as budget.max_trials=20.")
    value = _resolve_from_cwd(_parse_value(text), text) if key in _PATH_KEYS else _parse_value(text)
    steps = key.split(".", 1 if key.partition(".")[0] in _DOTTED_TABLES else -1)
    place: Any = table
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        if not isinstance(place, dict | list):
            raise UserError(f"--set {assignment}: {place!r} is a value, with no key {step!r}.")
        slot: Any = _entry_index(place, step, assignment) if isinstance(place, list) else step
        if following is None:
            place[slot] = value
        elif isinstance(place, dict):
            place = place.setdefault(slot, {})
        else:
            place[slot] = {"name": place[slot]} if isinstance(place[slot], str) else place[slot]
            place = place[slot]


def _parse_value(text: str) -> Any:
    """Parse a TOML value. Anything else is a string, so users need no nested quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _resolve_from_cwd(paths: Any, text: str) -> Any:
    """Resolve a path against the working directory if it exists there."""
    if isinstance(paths, list):
        return [_resolve_from_cwd(path, str(path)) for path in paths]
    path = paths if isinstance(paths, str) else text
    return str(Path(path).expanduser().absolute()) if _all_matches(path, Path.cwd()) else path


def _entry_index(entries: list[Any], step: str, assignment: str) -> int:
    for position, entry in enumerate(entries):
        title = entry.get("label", entry.get("name")) if isinstance(entry, dict) else entry
        if step in (str(position), title):
            return position
    raise UserError(
        f"--set {assignment}: the list has no entry {step!r}. Give a name from it, or a number "
        f"from 0 to {len(entries) - 1}."
    )
