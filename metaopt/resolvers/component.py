"""The spaCy component. spaCy imports this module for every pipeline, so it imports little."""

from collections.abc import Iterable, Iterator
from itertools import islice

from spacy.language import Language
from spacy.tokens import Doc, Span

_CHAINS = "metaopt_chains"  # in `user_data`, as numbers, so that a doc can be stored and sent


@Language.factory(
    "metaopt",
    default_config={"model": "en", "trust": False},
    assigns=["doc._.coref_chains", "doc._.coref_resolved"],
)
class Component:
    """Sets `doc._.coref_chains` and `doc._.coref_resolved`, from the doc's own parse."""

    def __init__(self, nlp: Language, name: str, model: str, trust: bool) -> None:
        from metaopt.errors import UserError
        from metaopt.resolvers.loading import load_model

        self.name, self.model = name, load_model(model, trust=trust)
        if self.model.reader.kind != "coreference":
            raise UserError(f"{model}: is no coreference model. Name one, such as en.")

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 64) -> Iterator[Doc]:
        docs = iter(docs)
        while batch := list(islice(docs, batch_size)):
            for doc, resolved in zip(batch, self.model.resolve(batch), strict=True):
                offsets = resolved.offsets
                doc.user_data[_CHAINS] = [
                    [(offsets[mention.start][0], offsets[mention.end - 1][1]) for mention in chain]
                    for chain in resolved.chains
                ]
                doc._.coref_resolved = resolved.resolved_text
                yield doc


def _chains(doc: Doc) -> list[list[Span | None]]:
    return [
        [doc.char_span(start, end, alignment_mode="expand") for start, end in chain]
        for chain in doc.user_data.get(_CHAINS, ())
    ]


Doc.set_extension("coref_chains", getter=_chains, force=True)
Doc.set_extension("coref_resolved", default=None, force=True)
