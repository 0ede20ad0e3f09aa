"""Read and write the jsonlines of neural resolvers: one object per document, inclusive offsets."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

from metaopt.corpus.document import Document, Mention, Source
from metaopt.corpus.formats import fastcoref
from metaopt.corpus.formats.brackets import require_plain_spans
from metaopt.corpus.formats.names import read_key
from metaopt.corpus.formats.reading import ReadContext, is_list_of, layer, quoted

Record = dict[str, Any]
# Resolvers write their output beside the gold `clusters`, so these keys take precedence.
_PREDICTED = ("predicted_clusters", "predict_clusters", "prediction_clusters", "pred_clusters")
_MARKERS = frozenset(("[CLS]", "[SEP]", "[PAD]", "<s>", "</s>", "<pad>"))
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]]*")  # also accepts one JSON array of documents
_COREFERENCE = re.compile(r"cluster|coref|chain|mention|^entit|^pred(?!icate)|_pred", re.IGNORECASE)
_MIN_MENTIONS_TO_JUDGE = 10
_SURROGATE = re.compile("[\ud800-\udfff]")


class Words(NamedTuple):
    """The words of a record. The record's offsets count tokens, which may be word pieces."""

    words: list[str]
    sentence_starts: list[int]
    word_of: Sequence[int]  # for each token
    tokens_of: dict[int, list[int]]  # for each word, without markers such as [CLS]


def read(text: str, context: ReadContext) -> Iterator[Document]:
    decoder, position, line = json.JSONDecoder(), 0, 1
    lengths: list[int] = []
    while (gap := _BETWEEN_RECORDS.match(text, position)) and gap.end() < len(text):
        line += gap[0].count("\n")
        context.document = ""
        try:
            record, position = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            message = f"is not valid JSON at column {error.colno}: {error.msg}."
            raise context.error(error.lineno, message) from error
        except (RecursionError, ValueError) as error:
            raise context.error(
                line, "the JSON is too deeply nested, or a number too long."
            ) from error
        if not isinstance(record, dict):
            raise context.error(line, "each document must be a JSON object.")
        source = text[gap.end() : position]
        yield (document := _document(record, source, line, context))
        lengths += (mention.end - mention.start for mention in document.mentions)
        line += source.count("\n")
    if len(lengths) >= _MIN_MENTIONS_TO_JUDGE and min(lengths) > 1:
        message = "no mention is one word long, so the ends look exclusive. They must be inclusive"
        context.warnings.add(message, str(context.path))


def _document(record: Record, text: str, line: int, context: ReadContext) -> Document:
    key = _key_of(record)
    id, part = read_key(key) if key else (context.default_id(line, 0), 0)
    context.document = key
    source = Source(context.path, "jsonlines", line, text, named=bool(key))
    document = Document(id, (), (), part=part, source=source)
    clusters = _clusters(record, line, context)
    if _is_fastcoref(record):
        document = fastcoref.fill(document, record, clusters, line, context)
    else:
        try:
            found = _words_of(record)
        except ValueError as error:
            raise context.error(line, str(error)) from error
        document = replace(
            document,
            words=tuple(found.words),
            sentence_starts=tuple(found.sentence_starts),
            chains=context.chains(_mentions(x, found.word_of, line, context) for x in clusters),
            speakers=_speakers(record, found),
        )
    if _SURROGATE.search("".join((key, *document.words, *(document.speakers or ())))):
        raise context.error(line, "a string holds half of a \\uD800 pair. Write the file as UTF-8.")
    return document


def _is_fastcoref(record: Record) -> bool:
    text = record.get("text")
    has_text = isinstance(text, str) or is_list_of(str, text)
    return has_text and "clusters" in record and not {"sentences", "tokens"} & record.keys()


def _key_of(record: Record) -> str:
    keys = (record.get(name) for name in ("doc_key", "doc_id", "document_id"))
    return next((str(key) for key in keys if key is not None), "")


def _words_of(record: Record) -> Words:
    sentences = record.get("sentences", [record.get("tokens")])
    if not (isinstance(sentences, list) and all(is_list_of(str, each) for each in sentences)):
        keys = quoted(", ".join(record))
        raise ValueError(f'"sentences" must be a list of lists of words. The keys are {keys}.')
    tokens = [token for sentence in sentences for token in sentence]
    starts = sorted({0, *accumulate(map(len, sentences))} - {len(tokens)})
    if "subtoken_map" not in record:
        return Words(tokens, starts, range(len(tokens)), {i: [i] for i in range(len(tokens))})

    word_of = _map(record, "subtoken_map", len(tokens))
    tokens_of: dict[int, list[int]] = {}
    for index, token in enumerate(tokens):
        if token not in _MARKERS:
            tokens_of.setdefault(word_of[index], []).append(index)
    words = [
        _join([tokens[index] for index in tokens_of.get(word, ())])
        for word in range(max(word_of, default=-1) + 1)
    ]
    if is_list_of(str, record.get("tokens")) and len(record["tokens"]) == len(words):
        words = record["tokens"]  # as they were before the tokeniser changed their case
    if "sentence_map" in record:
        sentence_of = _map(record, "sentence_map", len(tokens))
        firsts = {sentence_of[indices[0]]: word for word, indices in reversed(tokens_of.items())}
        starts = list(firsts.values())
    else:
        starts = [word_of[start] for start in starts]
    return Words(words, sorted({0, *starts}) if words else [], word_of, tokens_of)


def _map(record: Record, key: str, tokens: int) -> list[int]:
    values: list[int] = record[key]
    if not (is_list_of(int, values) and len(values) == tokens and values == sorted(values)):
        raise ValueError(f'"{key}" must hold a number for each of {tokens} word pieces, in order.')
    if values and not 0 <= values[0] <= values[-1] < 2 * tokens:
        raise ValueError(f'"{key}" must count from 0, and runs from {values[0]} to {values[-1]}.')
    return values


def _join(pieces: list[str]) -> str:
    """Join the pieces of WordPiece, SentencePiece or byte-pair encoding into a word."""
    rest = [piece.removeprefix("##") for piece in pieces[1:]]
    return "".join(pieces[:1] + rest).lstrip("▁Ġ") or "_"


def _speakers(record: Record, found: Words) -> tuple[str, ...] | None:
    nested = record.get("speakers")
    if not (is_list_of(list, nested) and nested):
        return None
    speakers = [speaker for sentence in nested for speaker in sentence]
    if len(speakers) != len(found.word_of):
        return None
    firsts = (speakers[found.tokens_of.get(start, [0])[0]] for start in found.sentence_starts)
    return layer("" if each in (None, "-", "[SPL]") else str(each) for each in firsts)


def _clusters(record: Record, line: int, context: ReadContext) -> list[list[Any]]:
    key = next((key for key in (*_PREDICTED, "clusters") if key in record), None)
    unread = [
        f'"{name}"'
        for name, value in record.items()
        if name not in (key, fastcoref.STRINGS) and value and _COREFERENCE.search(name)
    ]
    if key is None:
        if unread:
            cause = f'{unread[0]} is not read. Chains must be in "clusters", as [first, last] words'
            advice = " (from Stanza, save CoNLL-U)" if "coref_chains" in record else ""
            context.report_broken(line, f"{cause} counted from the document's start{advice}")
        message = f'documents without "clusters" have no mentions (keys: {", ".join(record)})'
        context.warnings.add(message, context.place(line))
        return []
    if unread:
        advice = ", so use another file as key" if '"clusters"' in unread else ""
        message = f'"{key}" was read, and {", ".join(unread)} beside it was not{advice}'
        context.warnings.add(message, str(context.path))
    clusters: list[list[Any]] = record[key]
    if not is_list_of(list, clusters):
        raise context.error(line, f'"{key}" must be a list of lists of [first, last] offsets.')
    return [[_whole(span) for span in cluster] for cluster in clusters]


def _whole(span: Any) -> Any:
    """Offsets may come from an array of floats."""
    is_whole = is_list_of(float, span) and all(offset.is_integer() for offset in span)
    return [int(offset) for offset in span] if is_whole else span


def _mentions(
    cluster: list[Any], word_of: Sequence[int], line: int, context: ReadContext
) -> Iterator[tuple[Mention, int]]:
    for span in cluster:
        if is_list_of(int, span) and len(span) == 2 and 0 <= span[0] <= span[1] < len(word_of):
            yield Mention(word_of[span[0]], word_of[span[1]] + 1), line
        else:
            cause = f"is not [first, last] with inclusive offsets from 0 to {len(word_of) - 1}"
            context.report_broken(line, f"the mention {quoted(json.dumps(span))} {cause}")


def write(documents: Sequence[Document]) -> Iterator[str]:
    """Yield each document's original record, or a new one, with its chains in `clusters`."""
    for document in documents:
        require_plain_spans(document, "jsonlines")
        source = document.source
        record = json.loads(source.text) if source and source.format == "jsonlines" else {}
        # A word that the tokeniser dropped has no token offset in the original record.
        if (
            not record
            or _is_fastcoref(record)
            or len(_words_of(record).tokens_of) != len(document.words)
        ):
            record = _new_record(document)
        if read_key(_key_of(record)) != (document.id, document.part):
            record["doc_key"] = f"{document.id}_{document.part}"
        tokens_of = _words_of(record).tokens_of
        record = {
            key: value
            for key, value in record.items()
            if key not in (*_PREDICTED, fastcoref.STRINGS)
        }
        record["clusters"] = [
            [[tokens_of[mention.start][0], tokens_of[mention.end - 1][-1]] for mention in chain]
            for chain in document.chains
        ]
        yield json.dumps(record)


def _new_record(document: Document) -> Record:
    sentences = document.sentences
    speakers = document.speakers or [""] * len(sentences)
    return {
        "doc_key": f"{document.id}_{document.part}",
        "sentences": [[document.words[word] for word in words] for words in sentences],
        "speakers": [
            [who or "-"] * len(words) for who, words in zip(speakers, sentences, strict=True)
        ],
    }
