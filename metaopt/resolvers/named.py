"""The resolvers that users can build and load by name, such as `en`."""

import os
from pathlib import Path
from typing import NamedTuple

from metaopt._utils.folders import cache_folder
from metaopt.errors import UserError


class Recipe(NamedTuple):
    language: str
    corpus: str  # a named corpus
    window: int
    minutes: int  # the time to build it on two cores with bfloat16, without downloads
    encoder: str | None = None
    all_mentions: str | None = None  # a corpus with the singletons, to fine-tune the encoder with

    @property
    def corpora(self) -> list[str]:
        return [self.corpus, *filter(None, [self.all_mentions])]


RECIPES = {
    "en": Recipe("en", "ontogum", window=150, minutes=2),
    "en-large": Recipe("en", "ontogum", 100, 40, "FacebookAI/roberta-base", all_mentions="gum"),
    "nl": Recipe("nl", "openboek", window=100, minutes=2),
    "nl-large": Recipe("nl", "openboek", 120, 8, "FacebookAI/xlm-roberta-base"),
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
