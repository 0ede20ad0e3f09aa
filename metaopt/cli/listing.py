"""`metaopt list`: show the components that an experiment file can name."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from metaopt._utils.files import write_text
from metaopt._utils.folders import cache_folder
from metaopt._utils.formatting import text_table
from metaopt._utils.registry import Registry
from metaopt.errors import UserError, notify, unknown_name

Row = list[str]


def list_parts(
    kind: Annotated[
        str | None, Argument(help="Only learners, strategies, metrics or features.")
    ] = None,
) -> None:
    """Show the learners with their search spaces, the strategies, the metrics and the features."""
    tables = {
        "learners": (["Learner", "Parameter", "Start", "Space"], _learners),
        "strategies": (["Strategy", "What it does, and its settings"], _strategies),
        "metrics": (["Metric", "What it scores"], _metrics),
        "features": (["Feature", "Family", "Description"], _features),
    }
    if kind is not None and kind not in tables:
        raise unknown_name("kind of component", kind, tables)
    if (kept := _cache_file(kind)) and kept.exists():
        print(kept.read_text(encoding="utf-8"))
        return
    chosen = tables.values() if kind is None else [tables[kind]]
    text = "\n\n".join(
        text_table(titles, list(rows()), left=len(titles)) for titles, rows in chosen
    )
    print(text)
    if kept:
        with suppress(UserError):  # the cache may be read-only
            write_text(kept, text)


def _cache_file(kind: str | None) -> Path | None:
    """Loading every part takes seconds. Other packages' parts may change, so they are not kept."""
    from importlib.metadata import distributions

    from metaopt._utils.digests import digest, package_digest

    points = [
        each
        for package in distributions()
        for each in package.entry_points
        if each.group.startswith("metaopt.")
    ]
    if any(not each.value.startswith("strategies.") for each in points):
        return None
    key = digest(kind, *map(repr, points), *map(package_digest, (".", "../strategies")))
    return cache_folder() / "lists" / f"{key}.txt"


def _learners() -> Iterator[Row]:
    from metaopt.learners import LEARNERS, get_learner

    for name, learner in _loaded(LEARNERS, get_learner):
        yield [name, "", "", ""]
        for key, dimension in learner.space.items():
            values = dimension.describe().replace("learner.", "")
            yield ["", key.removeprefix("learner."), str(dimension.default), values]


def _strategies() -> Iterator[Row]:
    from metaopt.search import STRATEGIES

    for name, strategy in _loaded(STRATEGIES, STRATEGIES.load):
        yield [name, _summary(strategy)]
        for key, setting in inspect.signature(strategy).parameters.items():
            default = "(required)" if setting.default is setting.empty else repr(setting.default)
            yield ["", f"  {key} = {default}"]


def _metrics() -> Iterator[Row]:
    from metaopt.metrics import METRICS

    return ([name, _summary(metric)] for name, metric in _loaded(METRICS, METRICS.load))


def _features() -> Iterator[Row]:
    from metaopt.coreference import FEATURES, LEARNED_FEATURES

    for name, feature in _loaded(FEATURES, FEATURES.load):
        yield [name, feature.family, feature.description]
    for learned in LEARNED_FEATURES:
        yield [learned.name, learned.family, "Learned from the training documents of each fit."]


def _loaded(registry: Registry, load: Callable[[str], Any]) -> Iterator[tuple[str, Any]]:
    for name in registry.names():
        try:
            yield name, load(name)
        except UserError as error:  # one broken plug-in must not hide the rest
            notify(str(error))


def _summary(part: object) -> str:
    """Return the first line of the docstring. An inherited one would describe the base class."""
    return (part.__doc__ or "").strip().partition("\n")[0]
