"""Find, load and run spaCy pipelines. A pipeline is named by its package or its folder."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from metaopt.coreference.annotation.english import to_universal
from metaopt.coreference.annotation.tree import Node, Tree
from metaopt.corpus.document import Syntax
from metaopt.errors import UserError

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Span

DEFAULT_PIPELINES = {"en": "en_core_web_sm", "nl": "nl_core_news_md"}
INSTALL_SPACY = 'Run `pip install ".[text]"` in the checkout of metaopt, or `pip install spacy`'

# Part of the cache's key: increase it whenever the same pipeline would give other annotations.
CONVERTER_VERSION = 1
WINDOW = 2000  # words parsed at once, which bounds the parser's memory
# The pipelines were trained on ASCII quotation marks, and misparse "It’s" and "[1]".
_TO_ASCII = str.maketrans("‘’“”[]", "''\"\"()")


@dataclass(frozen=True)
class Tokens:
    """The complete input of a pipeline."""

    words: tuple[str, ...]
    spaces: tuple[bool, ...]  # whether white space follows the word
    breaks: tuple[int, ...]  # the words that are known to start a sentence
    find_sentences: bool  # whether the pipeline may add to those


@dataclass(frozen=True)
class Parse:
    sentence_starts: tuple[int, ...]
    syntax: Syntax


def default_pipeline(language: str) -> str:
    if language not in DEFAULT_PIPELINES:
        raise UserError(
            f"only {' and '.join(DEFAULT_PIPELINES)} have a default spaCy pipeline, "
            f"not {language!r}. Name one from https://spacy.io/models."
        )
    return DEFAULT_PIPELINES[language]


def pipeline_language(pipeline: str) -> str:
    """Return the language code of an installed pipeline, such as "en"."""
    return _metadata(pipeline)[0]


def pipeline_version(pipeline: str) -> str:
    """Return a string that changes whenever the pipeline changes."""
    _, version = _metadata(pipeline)
    if _package_folder(pipeline):
        return version
    # A pipeline that is trained again in its folder usually keeps its version.
    files = [path for path in Path(pipeline).rglob("*") if path.is_file()]
    return f"{version} {max(path.stat().st_mtime_ns for path in files)}"


@cache
def load_pipeline(pipeline: str) -> "Language":
    _metadata(pipeline)
    try:
        import spacy
    except ImportError as error:
        raise UserError(f"spaCy cannot be imported: {error}. {INSTALL_SPACY}.") from error
    try:
        nlp = spacy.load(pipeline if _package_folder(pipeline) else Path(pipeline))
    except (ImportError, OSError, ValueError) as error:
        raise UserError(
            f"the spaCy pipeline {pipeline!r} does not load: {error}\n"
            "Install it again; `python -m spacy validate` shows whether it is compatible."
        ) from error
    if not nlp.has_pipe("parser"):
        raise UserError(
            f"the spaCy pipeline {pipeline!r} has no dependency parser. "
            f"Name one with a parser, such as {DEFAULT_PIPELINES['en']}."
        )
    return nlp


def parse(tokens: Tokens, nlp: "Language", advance: Callable[[int], object]) -> Parse:
    """Parse the tokens, a window at a time. `advance` is called with each sentence's length."""
    is_clearnlp = "pobj" in nlp.pipe_labels["parser"]
    starts: list[int] = []
    heads: list[int] = []
    layers: list[list[str]] = [[] for _ in range(6)]
    for sentence in _sentences(tokens, nlp):
        tree = _tree(sentence)
        if is_clearnlp:
            to_universal(tree)
        starts.append(len(heads))
        for node in tree:
            heads.append(starts[-1] + node.head.index if node.head else -1)
            for layer, value in zip(layers, _labels(node), strict=True):
                layer.append(sys.intern(value))
        advance(len(tree))
    lemmas, upos, xpos, features, relations, names = map(tuple, layers)
    syntax = Syntax(lemmas, upos, xpos, features, tuple(heads), relations, names=names)
    return Parse(tuple(starts), syntax)


def _metadata(pipeline: str) -> tuple[str, str]:
    """Read the language and the version without importing spaCy or the pipeline."""
    path = (_package_folder(pipeline) or Path(pipeline)) / "meta.json"
    try:
        meta = json.loads(path.read_bytes())
        return str(meta["lang"]), str(meta["version"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(_installation_advice(pipeline)) from error


def _package_folder(pipeline: str) -> Path | None:
    spec = find_spec(pipeline) if pipeline.isidentifier() else None
    return Path(spec.origin).parent if spec and spec.origin else None


def _installation_advice(pipeline: str) -> str:
    if pipeline in DEFAULT_PIPELINES:
        return f"{pipeline!r} is a language. Name its pipeline, {DEFAULT_PIPELINES[pipeline]}."
    if not pipeline.isidentifier():
        return (
            f"{pipeline!r} is not a spaCy pipeline. Give a package's name, such as "
            f"{DEFAULT_PIPELINES['en']}, or a folder that holds a pipeline's meta.json."
        )
    download = f"`python -m spacy download {pipeline}`"
    if not find_spec("spacy"):
        return f"the pipeline {pipeline!r} needs spaCy. {INSTALL_SPACY}, and then {download}."
    return f"the spaCy pipeline {pipeline!r} is not installed. Run {download}."


def _sentences(tokens: Tokens, nlp: "Language") -> "Iterator[Span]":
    from spacy.tokens import Doc

    breaks = {0, *tokens.breaks, len(tokens.words)}
    otherwise = None if tokens.find_sentences else False
    start = 0
    while start < len(tokens.words):
        end = min(start + WINDOW, len(tokens.words))
        while not tokens.find_sentences and end not in breaks:
            end += 1
        doc = Doc(
            nlp.vocab,
            words=[word.translate(_TO_ASCII) for word in tokens.words[start:end]],
            spaces=list(tokens.spaces[start:end]),
            sent_starts=[index in breaks or otherwise for index in range(start, end)],
        )
        sentences = list(nlp(doc).sents)
        if end not in breaks and len(sentences) > 1:
            sentences.pop()  # it may be incomplete, so the next window starts with it
        yield from sentences
        start += sentences[-1].end


def _tree(sentence: "Span") -> Tree:
    tree = [
        Node(
            index=index,
            word=token.lower_,
            lemma=token.lemma_ or token.text,
            upos=token.pos_,
            xpos=token.tag_,
            features=dict(token.morph.to_dict()),
            relation="root" if token.dep_ == "ROOT" else token.dep_,
            name=f"{token.ent_iob_ if index else 'B'}-{token.ent_type_}" if token.ent_type else "O",
        )
        for index, token in enumerate(sentence)
    ]
    for node, token in zip(tree, sentence, strict=True):
        if token.head.i != token.i:
            node.attach(tree[token.head.i - sentence.start])
    return tree


def _labels(node: Node) -> Sequence[str]:
    names = sorted(node.features, key=str.lower)
    features = "|".join(f"{name}={node.features[name]}" for name in names)
    return node.lemma, node.upos, node.xpos, features, node.relation, node.name
