"""Rewrite the parts of docs/reference that are generated from the code. `make docs` runs this.

A generated part lies between `<!-- generated: NAME [ARGUMENT] -->` and `<!-- end -->`, where NAME
is a key of `GENERATORS`. The parts are committed, so that the pages can be read without building
the site. A test fails when they are out of date.
"""

import importlib
import inspect
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typer.main import get_command

import metaopt
from metaopt import SearchStrategy, get_learner, get_strategy
from metaopt.cli import app
from metaopt.coreference import BUILT_IN_FEATURES
from metaopt.coreference.encoder_features import ENCODER_FEATURES
from metaopt.experiment import schema
from metaopt.learners import LEARNERS
from metaopt.metrics import METRICS
from metaopt.search import STRATEGIES

REFERENCE = Path(__file__).with_name("reference")
WITH_MEMBERS = (metaopt.Model, metaopt.Result)
_PART = re.compile(r"(<!-- generated: (\w+) ?(\S*) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(" ".join(c.split()).replace("|", r"\|") for c in cells) + " |"

    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


def as_toml(value: Any) -> str:
    """A default as it is written in an experiment file."""
    if isinstance(value, tuple) and len(value) > 5:  # such as the values of δ, in even steps
        return f"`[{value[0]}, {value[1]}, …, {value[-1]}]`"
    return f"`{json.dumps(value, default=lambda named: named.name)}`"


def summary(documented: object) -> str:
    return inspect.cleandoc(documented.__doc__ or "").partition("\n\n")[0]


def commands() -> str:
    """An option that several commands share is explained once."""
    named = dict(_named_commands("metaopt", get_command(app)))
    del named["metaopt predict"]  # the page says that it is `resolve`
    uses = Counter(_row(each) for command in named.values() for each in command.params)
    shared = [row for row, count in uses.items() if count > 1 and row[0].startswith("`--")]
    parts = ["## Options of several commands", table(["Option", "Meaning"], shared)]
    for name, command in named.items():
        parts += [f"## `{name}`", inspect.cleandoc(command.help)]
        parts.append(f"`{' '.join([name, *map(_synopsis, command.params)])}`")
        if own := [row for row in map(_row, command.params) if row not in shared]:
            parts.append(table(["Argument or option", "Meaning"], own))
    return "\n\n".join(parts)


def _named_commands(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from _named_commands(f"{name} {word}", subcommand)


def _row(parameter: Any) -> tuple[str, str]:
    return f"`{_usage(parameter)}`", _help(parameter)


def _synopsis(parameter: Any) -> str:
    if parameter.param_type_name == "option":
        return f"[{parameter.opts[0]}]"
    return _usage(parameter) if parameter.required else f"[{_usage(parameter)}]"


def _usage(parameter: Any) -> str:
    placeholder = parameter.metavar or parameter.name.upper()
    if parameter.param_type_name == "argument":
        return placeholder.rstrip(".") + ("..." if parameter.nargs == -1 else "")
    flags = " / ".join([*parameter.opts, *parameter.secondary_opts])
    return flags if parameter.is_flag else f"{flags} {placeholder}"


def _help(parameter: Any) -> str:
    sentences = [parameter.help or ""]
    if choices := getattr(parameter.type, "choices", None):
        sentences.append(f"One of {', '.join(f'`{choice}`' for choice in choices)}.")
    if parameter.default is not None and not isinstance(parameter.default, bool):
        sentences.append(f"Default: `{parameter.default}`.")
    return " ".join(sentences)


def keys(section: str) -> str:
    fields = getattr(schema, section).model_fields
    rows = ([f"`{key}`", _default(field), _meaning(field)] for key, field in fields.items())
    return table(["Key", "Default", "Meaning"], rows)


def _default(field: FieldInfo) -> str:
    is_empty = field.default in (None, [], {}) or isinstance(field.default, BaseModel)
    return "" if field.is_required() or is_empty else as_toml(field.default)


def _meaning(field: FieldInfo) -> str:
    if get_origin(field.annotation) is Literal:
        return f"{field.description} One of {', '.join(map(as_toml, get_args(field.annotation)))}."
    return field.description or ""


def strategies() -> str:
    def row(name: str, strategy: SearchStrategy) -> list[str]:
        settings = inspect.signature(type(strategy)).parameters.values()
        defaults = (
            f"`{each.name}`: {'not set' if each.default is None else as_toml(each.default)}"
            for each in settings
        )
        return [f"`{name}`", f"`{type(strategy).__name__}`", "<br>".join(defaults)]

    rows = (row(name, get_strategy(name)) for name in _built_in_strategies())
    return table(["Name", "Class", "Settings and their defaults"], rows)


def _built_in_strategies() -> list[str]:
    names = STRATEGIES.names()
    return [name for name in names if STRATEGIES.load(name).__module__.startswith("strategies.")]


def learners() -> str:
    def rows() -> Iterator[list[str]]:
        for name in LEARNERS.built_in:
            for number, (key, dimension) in enumerate(get_learner(name).space.items()):
                values = dimension.describe().replace("learner.", "").replace(" | ", ", ")
                parameter = f"`{key.removeprefix('learner.')}`"
                yield ["" if number else f"`{name}`", parameter, as_toml(dimension.default), values]

    return table(["Learner", "Parameter", "Starting value", "Values searched"], rows())


def metrics() -> str:
    rows = ([f"`{name}`", summary(METRICS.load(name))] for name in METRICS.built_in)
    return table(["Name", "What it measures"], rows)


def features() -> str:
    rows = ([f"`{each.name}`", each.family, each.description] for each in BUILT_IN_FEATURES)
    return table(["Feature", "Family", "Meaning"], rows)


def encoder_features() -> str:
    rows = ([f"`{each.name}`", each.description] for each in ENCODER_FEATURES)
    return table(["Feature", "Meaning"], rows)


def api(module: str) -> str:
    """Each public name that `metaopt` itself does not export too, with its call and summary."""
    package, lines = importlib.import_module(module), []
    for name in sorted(package.__all__, key=str.lower):
        public = getattr(package, name)
        if package is metaopt or getattr(metaopt, name, None) is not public:
            lines.append(f"- {_entry(name, public)}")
        if inspect.isclass(public) and public in WITH_MEMBERS:
            members = [member for member in dir(public) if not member.startswith("_")]
            found = {member: getattr(public, member) for member in members}
            lines += [f"    - {_entry(*each)}" for each in found.items() if _summary_of(each[1])]
    return "\n".join(lines)


def _entry(name: str, public: Any) -> str:
    return f"`{name}{_signature(public)}` {_summary_of(public)}".rstrip()


def _summary_of(public: object) -> str:
    """Empty for a constant or a type alias, whose docstring is that of its type."""
    is_defined = inspect.isclass(public) or inspect.isroutine(public)
    return " ".join(summary(public).split()) if is_defined or isinstance(public, property) else ""


def _signature(public: Any) -> str:
    """Without the types, which would triple its length. Empty for what only metaopt constructs."""
    if not (inspect.isfunction(public) or inspect.isclass(public)):
        return ""
    if inspect.isclass(public) and issubclass(public, Exception):
        return ""
    parameters = inspect.signature(public).parameters
    if any(name.startswith("_") for name in parameters):
        return ""
    bare = [each.replace(annotation=each.empty) for each in parameters.values()]
    shown = [
        each.replace(default=...) if re.search(r"<\w+>|\w\(", repr(each.default)) else each
        for each in bare
        if each.name != "self"
    ]
    return str(inspect.Signature(shown)).replace("Ellipsis", "...")  # defaults that are objects


GENERATORS: dict[str, Callable[..., str]] = {
    generate.__name__: generate
    for generate in (commands, keys, strategies, learners, metrics, features, encoder_features, api)
}


def regenerated(page: str) -> str:
    def fill(part: re.Match[str]) -> str:
        start, name, argument, end = part.groups()
        return f"{start}\n{GENERATORS[name](*argument.split())}\n\n{end}"

    return _PART.sub(fill, page)


if __name__ == "__main__":
    for path in sorted(REFERENCE.rglob("*.md")):
        path.write_text(regenerated(path.read_text("utf-8")), "utf-8")
