"""Check the input of a model, and parse it where it lacks the syntax that the model needs."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from metaopt._utils.progress import track
from metaopt.coreference.annotation import (
    annotate,
    default_pipeline,
    parse_text,
    pipeline_language,
    warn_unless_universal,
)
from metaopt.coreference.languages import UNDETERMINED, WITH_WORD_LISTS, choose_language
from metaopt.coreference.settings import Settings
from metaopt.corpus import Document
from metaopt.errors import UserError, notify

_MIN_WORDS_FOR_DETECTION = 30


def as_documents(data: Any) -> list[Document]:
    documents = [data] if isinstance(data, Document) else data
    documents = list(documents) if isinstance(documents, Iterable) else []
    if not documents or not all(isinstance(document, Document) for document in documents):
        raise UserError(
            f"expected one or more documents, not {data!r:.60}. "
            "Read them with metaopt.read_corpus(path)."
        )
    return documents


def prepare_input(data: Any, settings: Settings) -> tuple[list[Document], list[Document]]:
    """Return the input as documents, and the same documents with the syntax for the features."""
    if isinstance(data, pd.DataFrame):  # iterating over it would give its column names
        raise UserError(
            'expected text, not a data frame. Give its column of texts, as in frame["text"].'
        )
    if isinstance(data, Iterable) and not isinstance(data, str | Mapping):
        data = list(data)
    if texts := _as_texts(data):
        _require_mentions([], settings)
        pipeline = _pipeline(settings)
        documents = [parse_text(texts[id], pipeline, id) for id in track(texts, "Parsing")]
        parsed = documents
    else:
        documents = as_documents(data)
        _require_mentions(documents, settings)
        unparsed = [each for each in documents if _needs_parsing(each, settings)]
        parses = dict(
            zip(unparsed, annotate(unparsed, _pipeline(settings)) if unparsed else (), strict=True)
        )
        parsed = [parses.get(document, document) for document in documents]
    _check_language(documents, settings.language)
    warn_unless_universal(parsed, settings.pipeline)
    return documents, parsed


def has_syntax(document: Document) -> bool:
    """A tree in which every word is a root is a placeholder, and does not count."""
    syntax = document.syntax
    if syntax.heads is None:
        return syntax.parse_bits is not None
    return max(syntax.heads, default=0) >= 0 or len(syntax.heads) == len(document.sentence_starts)


def _as_texts(data: Any) -> dict[str, str]:
    """Return the texts by their ids, or an empty dict if the data is not text."""
    if isinstance(data, str):
        return {"text": data}
    if isinstance(data, list):
        data = {f"text-{number}": each for number, each in enumerate(data, 1)}
    if not isinstance(data, Mapping) or not any(isinstance(each, str) for each in data.values()):
        return {}
    for id, text in data.items():
        if not isinstance(text, str):
            raise UserError(f"{id} is {text!r:.60}, not a string. Convert it or leave it out.")
    return {str(id): text for id, text in data.items()}


def _needs_parsing(document: Document, settings: Settings) -> bool:
    if settings.pipeline:
        return True
    return settings.has_syntax and bool(document.words) and not has_syntax(document)


def _pipeline(settings: Settings) -> str:
    if settings.pipeline is None:
        try:
            pipeline = default_pipeline(settings.language)
        except UserError as error:
            raise UserError(
                f"the input has no syntax, and {error} Give it as --annotate PIPELINE "
                "(annotate=PIPELINE in Python)."
            ) from error
        pipeline_language(pipeline)  # raises before the notice if the pipeline is missing
        trained = "on its corpus's own syntax" if settings.has_syntax else "without syntax"
        notify(
            f"input without syntax is parsed by {pipeline}, and the model was trained {trained}. "
            f'A model trained with annotate = "{pipeline}" will do better.'
        )
        return pipeline
    language = pipeline_language(settings.pipeline)
    if settings.language not in (language, UNDETERMINED):
        notify(
            f"the pipeline {settings.pipeline} is for the language {language!r}, and the model "
            f"for {settings.language!r}. Expect poor chains."
        )
    return settings.pipeline


def _require_mentions(documents: list[Document], settings: Settings) -> None:
    if settings.mentions == "gold" and not any(each.chains for each in documents):
        raise UserError(
            "this model links mentions that are already marked, and the input marks none. "
            'Train a model with mentions = "predicted" to resolve plain text.'
        )


def _check_language(documents: list[Document], language: str) -> None:
    """Warn of documents in another language. Only languages with word lists can be detected."""
    mismatches = {}
    for document in documents:
        if len(document.words) >= _MIN_WORDS_FOR_DETECTION:
            found = choose_language(None, [document]).code
            if found != language and (found in WITH_WORD_LISTS or language in WITH_WORD_LISTS):
                mismatches[document.name] = found
    if mismatches:
        name, found = next(iter(mismatches.items()))
        seems = "another language" if found == UNDETERMINED else repr(found)
        others = f" (and {len(mismatches) - 1} more)" if len(mismatches) > 1 else ""
        notify(
            f"the model is for the language {language!r}, and document {name}{others} seems to be "
            f"in {seems}. Expect poor chains, or use a model trained on that language."
        )
