"""Save a search's model in its output folder."""

import zipfile
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from metaopt.errors import notify
from metaopt.model import Model
from metaopt.model.storage import READERS
from metaopt.search import Listener, Result

MODEL_FILE = "model.metaopt"


@dataclass(frozen=True)
class ModelFile(Listener):
    """If it `keeps_earlier`, another model of the same name moves to the folder `earlier`."""

    folder: Path
    keeps_earlier: bool

    def finished(self, result: Result) -> None:
        if not (isinstance(result.model, Model) and result.model.reader.kind in READERS):
            return
        path, new = self.folder / MODEL_FILE, self.folder / f".{MODEL_FILE}"
        try:
            result.model.save(new)
            if self.keeps_earlier and path.exists() and _contents(path) != _contents(new):
                names = (self.folder / "earlier" / f"model-{n}.metaopt" for n in count(1))
                kept = next(name for name in names if not name.exists())
                kept.parent.mkdir(exist_ok=True)
                path.rename(kept)
            new.replace(path)
        except Exception as error:  # a full disk, or a user's learner that cannot be pickled
            notify(f"{path} is not written: {error}")


def _contents(path: Path) -> list[tuple[str, int]] | None:
    """An archive also holds the time at which it was written."""
    try:
        with zipfile.ZipFile(path) as archive:
            return [(each.filename, each.CRC) for each in archive.infolist()]
    except zipfile.BadZipFile:
        return None
