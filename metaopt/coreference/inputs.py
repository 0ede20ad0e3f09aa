"""Check the input of a model, and parse it where it lacks the syntax that the model needs."""

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache as cache_result
from functools import partial
from typing import TYPE_CHECKING, Any

from metaopt._utils.progress import track
from metaopt.coreference.annotation import (
    Pipeline,
    annotate,
    default_pipeline,
    parse_text,
    pipeline_language,
    pipeline_name,
    reuse_parse,
    warn_unless_universal,
)
from metaopt.coreference.languages import UNDETERMINED, WITH_WORD_LISTS, choose_language
from metaopt.coreference.settings import Settings
from metaopt.corpus import Document
from metaopt.errors import UserError, notify

if TYPE_CHECKING:
    from spacy.tokens import Doc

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


def require_chains(documents: list[Document], role: str) -> None:
    if not any(len(chain) > 1 for document in documents for chain in document.chains):
        raise UserError(
            f"{documents[0].place()}: no {role} document marks any coreference, so every score "
            "would be 0. Use files with Entity= attributes or a coreference column."
        )


def prepare_input(
    data: Any, settings: Settings, cache: bool = False
) -> tuple[list[Document], list[Document]]:
    """Return the input as documents, and the same documents with the syntax for the features."""
    if is_single(data):
        data = [data] if isinstance(data, Document) else {"text": data}
    elif hasattr(data, "columns"):  # iterating over a data frame would give its column names
        raise UserError(
            'expected text, not a data frame. Give its column of texts, as in frame["text"].'
        )
    elif isinstance(data, Iterable) and not isinstance(data, Mapping):
        data = list(data)
    if (texts := _as_texts(data)) is not None:
        _require_mentions([], settings)
        pipeline = cache_result(partial(_pipeline, settings))  # a parsed doc needs none
        parsed = documents = [_parsed(texts[id], id, pipeline) for id in track(texts, "Parsing")]
    else:
        documents = as_documents(data)
        _require_mentions(documents, settings)
        unparsed = [each for each in documents if _needs_parsing(each, settings)]
        found = annotate(unparsed, _pipeline(settings), cache) if unparsed else []
        parses = dict(zip(unparsed, found, strict=True))
        parsed = [parses.get(document, document) for document in documents]
    _check_language(documents, settings.language)
    warn_unless_universal(parsed, pipeline_name(settings.pipeline) if settings.pipeline else None)
    return documents, parsed


def is_single(data: Any) -> bool:
    return isinstance(data, Document) or _is_text(data)


def has_syntax(document: Document) -> bool:
    """A tree in which every word is a root is a placeholder, and does not count."""
    syntax = document.syntax
    if syntax.heads is None:
        return syntax.parse_bits is not None
    return max(syntax.heads, default=0) >= 0 or len(syntax.heads) == len(document.sentence_starts)


def _is_text(data: Any) -> bool:
    """Whether it is a string or a spaCy `Doc`, which cannot exist before spaCy is imported."""
    spacy_tokens = sys.modules.get("spacy.tokens")
    return isinstance(data, (str, spacy_tokens.Doc) if spacy_tokens else str)


def _as_texts(data: Any) -> "dict[str, str | Doc] | None":
    """Return the texts by their ids, or None if the data is not text."""
    if isinstance(data, list):
        data = {f"text-{number}": each for number, each in enumerate(data, 1)}
    if not isinstance(data, Mapping) or (data and not any(map(_is_text, data.values()))):
        return None
    for id, text in data.items():
        if not _is_text(text):
            raise UserError(f"{id} is {text!r:.60}, not a string. Convert it or leave it out.")
    return {str(id): text for id, text in data.items()}


def _parsed(text: "str | Doc", id: str, pipeline: Callable[[], Pipeline]) -> Document:
    if isinstance(text, str):
        return parse_text(text, pipeline(), id)
    return reuse_parse(text, id) or parse_text(text.text, pipeline(), id)


def _needs_parsing(document: Document, settings: Settings) -> bool:
    if settings.pipeline:
        return True
    return settings.has_syntax and bool(document.words) and not has_syntax(document)


def _pipeline(settings: Settings) -> Pipeline:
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
            f"the pipeline {pipeline_name(settings.pipeline)} is for the language {language!r}, "
            f"and the model for {settings.language!r}. Expect poor chains."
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
