"""The resolvers that users can build and load by name, such as `en`."""

import os
from pathlib import Path
from typing import NamedTuple

from metaopt._utils.folders import cache_folder
from metaopt.errors import UserError


class Recipe(NamedTuple):
    language: str
    corpus: str  # a named corpus
    encoder: str | None
    window: int
    trees: int
    minutes: int  # the time to build it on two cores, without downloads


RECIPES = {
    "en": Recipe("en", "ontogum", None, window=150, trees=250, minutes=2),
    "en-large": Recipe("en", "ontogum", "FacebookAI/roberta-base", 200, trees=200, minutes=20),
    "nl": Recipe("nl", "openboek", None, window=100, trees=150, minutes=2),
    "nl-large": Recipe("nl", "openboek", "FacebookAI/xlm-roberta-base", 120, trees=200, minutes=8),
}


def file_of(name: str) -> Path:
    return cache_folder() / "models" / f"{name}.metaopt"


def locate_model(path: str | os.PathLike[str]) -> str | os.PathLike[str]:
    """Return the file of a named model. A file of the same name takes precedence."""
    name = os.fspath(path)
    if name not in RECIPES or Path(name).is_file():
        return path
    if not file_of(name).is_file():
        raise UserError(
            f"the model {name} is not built yet. Run `metaopt model build {name}`, which takes "
            f"about {RECIPES[name].minutes} minutes."
        )
    return file_of(name)
