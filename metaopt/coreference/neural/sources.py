"""Where a task's networks come from: a fit for each split, or a file that `fine_tune` wrote."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from filelock import FileLock

from metaopt._utils.digests import file_digest
from metaopt.coreference import table_cache
from metaopt.coreference.encoder_features import ENCODER_FEATURES
from metaopt.coreference.neural.encoder import Encoder, load
from metaopt.coreference.neural.model import NeuralModel, built_in, text_digest
from metaopt.coreference.neural.states import word_states
from metaopt.coreference.settings import Settings
from metaopt.coreference.table import PairTable
from metaopt.corpus import Document
from metaopt.errors import UserError


def source_named(name: str) -> "Source":
    path = Path(name).expanduser()
    return FineTuned(path) if path.is_file() else Source(Encoder.named(name))


class Source:
    """A frozen encoder. All searches on a split share one fit of the networks, through the disk."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder, self.name = encoder, encoder.name

    def __repr__(self) -> str:
        return str(self.encoder)

    def check_task(self, features: Sequence[str] | None) -> None:
        """Raise `UserError` now, rather than after the documents are parsed."""
        load(self.encoder)

    def check_unseen(self, documents: Sequence[Document]) -> None:
        """Raise `UserError` if the encoder is known to have been trained on their chains."""

    def warm_up(self, documents: Sequence[Document], settings: Settings) -> None:
        """Fill the cache with what all splits share."""
        word_states(documents, self.encoder)

    def prepare(
        self, documents: Sequence[Document], train: Sequence[int], settings: Settings, seed: int
    ) -> tuple[NeuralModel, PairTable]:
        """Return the networks for a training split, and the table of all documents."""

        def fit() -> tuple[PairTable, bytes]:
            model, table = NeuralModel.fit(self.encoder, documents, train, settings, seed)
            return table, model.to_bytes()

        table, networks = _cached(fit, documents, settings, self.encoder.revision, train, seed)
        return replace(NeuralModel.from_bytes(networks, settings), encoder=self.encoder), table


class FineTuned(Source):
    def __init__(self, path: Path) -> None:
        try:
            self._model = NeuralModel.from_bytes(path.read_bytes())
            self._texts = frozenset(self._model.tuning.texts)  # type: ignore[union-attr]
        except UserError:
            raise
        except Exception as error:  # another file can raise almost any type of exception
            raise UserError(
                f"{path}: is not a file that fine_tune wrote. An encoder is such a file, a "
                "Hugging Face model's folder, or its name on the hub."
            ) from error
        super().__init__(self._model.encoder)
        self._path, self._digest = path, file_digest(path)

    def __repr__(self) -> str:
        return f"{self.encoder}, fine-tuned as {self._digest[:12]}"

    def check_task(self, features: Sequence[str] | None) -> None:
        if features is not None:
            raise UserError(f"{self._path}: its ranker reads all features. Leave out features.")

    def check_unseen(self, documents: Sequence[Document]) -> None:
        if seen := [each for each in documents if text_digest(each) in self._texts]:
            raise UserError(
                f"{seen[0].place()}: {self._path} was fine-tuned on this text ({len(seen)} of "
                f"{len(documents)} are such), so a learner would trust it too much, and a score "
                "would be too high. Use other documents."
            )

    def warm_up(self, documents: Sequence[Document], settings: Settings) -> None:
        self.prepare(documents, (), settings, 0)

    def prepare(
        self, documents: Sequence[Document], train: Sequence[int], settings: Settings, seed: int
    ) -> tuple[NeuralModel, PairTable]:
        def apply() -> tuple[PairTable, bytes]:
            return self._model.table(documents, settings), b""

        return self._model, _cached(apply, documents, settings, self._digest)[0]


def _cached(
    compute: Callable[[], tuple[PairTable, bytes]],
    documents: Sequence[Document],
    settings: Settings,
    *key: object,
) -> tuple[PairTable, bytes]:
    """Return the table, with the user's own features, and the networks that made it."""
    features = [*built_in(settings), *ENCODER_FEATURES]
    shared = settings.mentions, settings.language, settings.window, features, torch.__version__
    entry = table_cache.entry_for(documents, *key, *shared)
    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.with_suffix(".lock")):
        if (found := table_cache.load(entry, features)) is None:
            table_cache.store(entry, *(computed := compute()))
            found = table_cache.load(entry, features) or computed  # mapped, if possible
    return NeuralModel.with_own_features(found[0], documents, settings), found[1]
