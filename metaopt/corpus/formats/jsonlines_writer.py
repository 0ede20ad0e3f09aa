"""Writes jsonlines: a document's own record, or a new one, with its chains in `clusters`."""

import json
from collections.abc import Iterator, Sequence

from metaopt.corpus.document import Document
from metaopt.corpus.formats.brackets import require_plain_spans
from metaopt.corpus.formats.jsonlines import PREDICTED, Record, id_and_part, key_of, words_of


def write(documents: Sequence[Document]) -> Iterator[str]:
    for document in documents:
        require_plain_spans(document, "jsonlines")
        source = document.source
        record = json.loads(source.text) if source and source.format == "jsonlines" else {}
        # A word that the tokeniser dropped has no offset in the source's own terms.
        if not record or len(words_of(record).tokens_of) != len(document.words):
            record = _new_record(document)
        if id_and_part(key_of(record)) != (document.id, document.part):
            record["doc_key"] = f"{document.id}_{document.part}"
        tokens_of = words_of(record).tokens_of
        record = {key: value for key, value in record.items() if key not in PREDICTED}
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
