"""Fine-tuning as users call it. The work is done in `neural`, which needs PyTorch."""

import os
from collections.abc import Iterable
from pathlib import Path

from metaopt._utils.files import write_bytes
from metaopt.corpus import Document
from metaopt.errors import UserError


def fine_tune(
    encoder: str,
    train: Iterable[Document],
    path: str | os.PathLike[str],
    *,
    all_mentions: Iterable[Document] = (),
    language: str | None = None,
    annotate: str | None = None,
    epochs: int = 8,
    seed: int = 0,
) -> None:
    """Fine-tune an encoder with a span detector and a ranker, and write all three to one file.

    Give the file as the `encoder` of a `Coreference` task on other documents.

    Parameters
    ----------
    encoder : str
        A Hugging Face encoder, by its name on the hub or its folder.
    train : iterable of Document
        Documents with annotated chains.
    path : path
        The file to write.
    all_mentions : iterable of Document
        If `train` marks no singletons: any of its texts, with all mentions marked.
    language, annotate : str, optional
        As for `Coreference`.
    epochs : int
        The number of passes over `train`.
    seed : int
    """
    from metaopt.coreference import annotation
    from metaopt.coreference.inputs import as_documents, require_chains
    from metaopt.coreference.languages import choose_language
    from metaopt.coreference.neural.encoder import Encoder
    from metaopt.coreference.neural.finetuning import fine_tuned

    documents, file = [each for each in as_documents(train) if each.words], Path(path).expanduser()
    require_chains(documents, "training")
    if not (isinstance(epochs, int) and epochs >= 1):
        raise UserError(f"epochs is {epochs!r}. Give a whole number, at least 1.")
    if os.path.lexists(file) or not os.access(file.absolute().parent, os.W_OK):
        raise UserError(f"{file}: exists, or its folder cannot be written to. Name a new file.")
    by_words = {document.words: document for document in all_mentions}
    others = [by_words.get(document.words) for document in documents]
    if by_words and not any(others):
        raise UserError("no document of all_mentions has the same words as one of train.")
    named, code = Encoder.named(encoder), choose_language(language, documents).code
    parsed = annotation.annotate(documents, annotate) if annotate else documents
    write_bytes(file, fine_tuned(named, parsed, others, code, epochs, seed).to_bytes())
