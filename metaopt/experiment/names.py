"""The title and the folder of each search in an experiment."""

import re
from dataclasses import dataclass

from metaopt._utils.digests import digest


@dataclass(frozen=True)
class Names:
    dataset: str | None
    learner: str
    strategy: str
    seed: int
    fold: int | None

    @property
    def title(self) -> str:
        return " ".join(self._parts)

    @property
    def folder(self) -> str:
        return "_".join(map(as_file_name, self._parts))

    @property
    def _parts(self) -> list[str]:
        fold = None if self.fold is None else f"fold {self.fold}"
        parts = [self.dataset, self.learner, self.strategy, f"seed {self.seed}", fold]
        return [part for part in parts if part is not None]


def as_file_name(title: str) -> str:
    """A readable file name that is safe on any system, and distinct for distinct titles."""
    plain = re.sub(r"^(seed|fold) (\d+)$", r"\1\2", title)
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", plain):
        return plain
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', title)[:40].strip('-')}-{digest(title)[:6]}".lstrip("-")
