"""`--set KEY=VALUE`: changes to an experiment file from the command line."""

import re
import tomllib
from pathlib import Path
from typing import Any

from metaopt.corpus.paths import matches
from metaopt.errors import UserError
from metaopt.experiment.schema import FILE_KEYS

_PATH_KEYS = {f"data.{key}" for key in ("corpora", *FILE_KEYS)}
_DOTTED_TABLES = {"start", "space"}


def override(table: dict[str, Any], assignment: str) -> None:
    """Set a dotted key. An entry of a list is named by its number from 0, its name or its label."""
    key, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals or not key:
        raise UserError(f"--set {assignment}: write KEY=VALUE, such as budget.max_trials=20.")
    value = _from_here(_parsed(text), text) if key in _PATH_KEYS else _parsed(text)
    steps = key.split(".", 1 if key.partition(".")[0] in _DOTTED_TABLES else -1)
    place: Any = table
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        if not isinstance(place, dict | list):
            raise UserError(f"--set {assignment}: {place!r} is a value, with no key {step!r}.")
        slot: Any = _position(place, step, assignment) if isinstance(place, list) else step
        if following is None:
            place[slot] = value
        elif isinstance(place, dict):
            place = place.setdefault(slot, {})
        else:
            place[slot] = {"name": place[slot]} if isinstance(place[slot], str) else place[slot]
            place = place[slot]


def _parsed(text: str) -> Any:
    """A TOML value; what is none is a string, so that the shell needs no double quoting."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _from_here(paths: Any, text: str) -> Any:
    """A path typed in a shell is relative to that shell's folder, if it exists there."""
    if isinstance(paths, list):
        return [_from_here(path, str(path)) for path in paths]
    path = paths if isinstance(paths, str) else text
    is_here = path and matches(re.sub(r"\{(fold|dataset)\}", "*", path), Path.cwd())
    return str(Path(path).expanduser().absolute()) if is_here else path


def _position(entries: list[Any], step: str, assignment: str) -> int:
    for position, entry in enumerate(entries):
        title = entry.get("label", entry.get("name")) if isinstance(entry, dict) else entry
        if step in (str(position), title):
            return position
    raise UserError(
        f"--set {assignment}: the list has no entry {step!r}. Give a name from it, or a number "
        f"from 0 to {len(entries) - 1}."
    )
