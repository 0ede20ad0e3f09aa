"""`metaopt fit`: train one model on a table or a corpus, without an experiment file."""

import json
import sys
import textwrap
from collections import defaultdict
from collections.abc import Mapping
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from metaopt._utils.files import without_compression_suffix, write_text
from metaopt.cli.options import AsJson, prints_to_stderr
from metaopt.cli.run import Assignments, Jobs, Out, resumable
from metaopt.errors import UserError

_FILE = "experiment.toml"
_BUDGET = {"max_seconds": 60, "max_trials": 100}
_NAMES_SHOWN = 8


def fit(
    data: Annotated[
        str, Argument(help="A table or a corpus: a file, folder, glob or corpus name.")
    ],
    label: Annotated[str | None, Option(help="The column to predict.")] = None,
    metric: Annotated[
        str | None,
        Option(
            help="What to optimise; see metaopt list metrics. Default: rmse, accuracy or conll."
        ),
    ] = None,
    test: Annotated[str | None, Option(help="Data on which to score the model once.")] = None,
    seconds: Annotated[
        float | None, Option(help="The time to search for. Default: 60, or 100 trials.")
    ] = None,
    out: Out = None,
    jobs: Jobs = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Train the best model that auto finds for a table or a corpus, and say what to expect."""
    with resumable(), prints_to_stderr():
        from metaopt.experiment import run_experiment
        from metaopt.experiment.loading import experiment_of, with_overrides
        from metaopt.experiment.names import as_file_name
        from metaopt.report.closing import closing_table
        from metaopt.resolvers.loading import load_model

        name = Path(without_compression_suffix(Path(data).name)).stem.strip("*") or "fit"
        name = (name == "train" and Path(data).parent.name) or name  # as in gum/train
        table: dict[str, Any] = {"name": name, "data": {"label": label} if label else {}}
        table |= {"metric": {"name": metric}} if metric else {}
        table["budget"] = dict(_BUDGET) if seconds is None else {"max_seconds": seconds}
        files = [f"data.{k}={_toml(v)}" for k, v in {"train": data, "test": test}.items() if v]
        table = with_overrides(table, [*files, *(assignments or [])])
        try:
            experiment = experiment_of(table, Path(_FILE))
            folder = out or Path("results", as_file_name(experiment.file.name.lower()))
            results = run_experiment(experiment, folder, jobs=jobs)
        except UserError as error:
            raise UserError(_for_the_command(str(error))) from error
        file = _write_beside_others(folder / _FILE, _as_file(table))
        model = results["results"][0]["model"]
        columns = load_model(model, trust=True).reader.columns_report
    if as_json:
        print(json.dumps(results | {"columns": columns, "model": model}, indent=2, default=str))
        return
    print(*_column_lines(columns), closing_table(results), sep="\n")
    which = " of the first outer fold" * bool(results["pooled"])
    print(f"The model{which} is {model}\nThe report is {results['report']}")
    print(f"To change a setting, edit {file} and give it to metaopt run.", file=sys.stderr)


def _write_beside_others(path: Path, text: str) -> Path:
    """The user may have edited an earlier file, so one that differs stays as it is."""
    names = chain([path], (path.with_stem(f"{path.stem}-{number}") for number in count(2)))
    free = next(each for each in names if not each.exists() or each.read_bytes() == text.encode())
    write_text(free, text)
    return free


def _for_the_command(message: str) -> str:
    """The message is written for an experiment file, which the user has not seen."""
    if message.startswith(_FILE):
        message = message.partition(": ")[2]
    if ' = "' not in message:
        return message
    if "as in label = " in message:
        return message.replace("label = ", "--label ")
    return f"{message} Here, write --set data.KEY=VALUE."


def _column_lines(report: Mapping[str, str]) -> list[str]:
    by_fate = defaultdict(list)
    for name, fate in report.items():
        by_fate["category" if fate.startswith("category of") else fate].append(name)
    lines = []
    for fate, names in sorted(by_fate.items(), key=lambda each: not each[0].startswith("the ")):
        more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        line = f"{fate[0].upper()}{fate[1:]}: {', '.join(names[:_NAMES_SHOWN])}{more}"
        lines.append(textwrap.fill(line, 100, subsequent_indent="  "))
    return [*lines, ""] if lines else []


def _as_file(table: Mapping[str, Any]) -> str:
    def lines(entries: Mapping[str, Any]) -> str:
        return "".join(f"{_key(key)} = {_toml(value)}\n" for key, value in entries.items())

    sections = {key: value for key, value in table.items() if isinstance(value, dict)}
    top = lines({key: value for key, value in table.items() if key not in sections})
    return "\n".join([top, *(f"[{key}]\n{lines(entries)}" for key, entries in sections.items())])


def _key(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else _toml(key)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_key(k)} = {_toml(v)}' for k, v in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
