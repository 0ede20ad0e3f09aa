"""Find, load and run spaCy pipelines. A pipeline is a package, a folder or an object."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from metaopt.coreference.annotation.english import to_universal
from metaopt.coreference.annotation.tree import Node, Tree
from metaopt.corpus.document import Syntax
from metaopt.errors import UserError
from metaopt.learners.threads import thread_limit

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Span

Pipeline: TypeAlias = "str | Language"

COMPONENT = "metaopt"  # the name of our factory of spaCy components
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


def pipeline_name(pipeline: Pipeline) -> str:
    return pipeline if isinstance(pipeline, str) else "{lang}_{name}".format_map(pipeline.meta)


def pipeline_language(pipeline: Pipeline) -> str:
    """Return the language code of an installed pipeline, such as "en"."""
    return _metadata(pipeline)[0] if isinstance(pipeline, str) else str(pipeline.lang)


def pipeline_version(pipeline: str) -> str:
    """Return a string that changes whenever the pipeline changes."""
    _, version = _metadata(pipeline)
    if _package_folder(pipeline):
        return version
    # A pipeline that is trained again in its folder usually keeps its version.
    files = [path for path in Path(pipeline).rglob("*") if path.is_file()]
    return f"{version} {max(path.stat().st_mtime_ns for path in files)}"


def import_spacy_lightly(pipeline: "Pipeline | None") -> None:
    """spaCy imports PyTorch if it is installed, which takes longer than resolving a page does.

    The default pipelines do not use it. This is for commands only: in a user's process, spaCy
    could afterwards not run a pipeline that does.
    """
    if pipeline in DEFAULT_PIPELINES.values() and "torch" not in sys.modules:
        sys.modules["torch"] = cast(Any, None)
        try:
            with suppress(ImportError):  # loading the pipeline reports it
                import spacy  # noqa: F401
        finally:
            del sys.modules["torch"]


def load_pipeline(pipeline: Pipeline) -> "Language":
    nlp = _loaded(pipeline) if isinstance(pipeline, str) else pipeline
    if not nlp.has_pipe("parser"):
        raise UserError(
            f"the spaCy pipeline {pipeline_name(pipeline)!r} has no dependency parser. "
            f"Name one with a parser, such as {DEFAULT_PIPELINES['en']}."
        )
    return nlp


@cache
def _loaded(pipeline: str) -> "Language":
    _metadata(pipeline)
    try:
        import spacy
        from thinc.api import use_ops
    except ImportError as error:
        raise UserError(f"spaCy cannot be imported: {error}. {INSTALL_SPACY}.") from error
    # With NumPy's matrix product instead of spaCy's own, parsing takes a quarter less time.
    is_default = pipeline in DEFAULT_PIPELINES.values()
    try:
        with use_ops("numpy", use_blis=False) if is_default else nullcontext():
            return spacy.load(pipeline if _package_folder(pipeline) else Path(pipeline))
    except (ImportError, OSError, ValueError) as error:
        raise UserError(
            f"the spaCy pipeline {pipeline!r} does not load: {error}\n"
            "Install it again; `python -m spacy validate` shows whether it is compatible."
        ) from error


def parse(tokens: Tokens, nlp: "Language", advance: Callable[[int], object]) -> Parse:
    """Parse the tokens, a window at a time. `advance` is called with each sentence's length."""
    with thread_limit(1):  # its matrices are so small that more threads only cost time
        return converted(_sentences(tokens, nlp), "pobj" in nlp.pipe_labels["parser"], advance)


def converted(
    sentences: "Iterable[Span]", is_clearnlp: bool, advance: Callable[[int], object]
) -> Parse:
    """Return the syntax of spaCy's sentences in Universal Dependencies, without white space."""
    starts: list[int] = []
    heads: list[int] = []
    layers: list[list[str]] = [[] for _ in range(6)]
    for tree in filter(None, map(_tree, sentences)):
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
    ours = [name for name in nlp.pipe_names if nlp.get_pipe_meta(name).factory == COMPONENT]
    start = 0
    while start < len(tokens.words):
        end = min(start + WINDOW, len(tokens.words))
        while not tokens.find_sentences and end not in breaks:
            end += 1
        doc = Doc(
            nlp.vocab,
            words=[word.translate(_TO_ASCII).strip() or "_" for word in tokens.words[start:end]],
            spaces=list(tokens.spaces[start:end]),
            sent_starts=[index in breaks or otherwise for index in range(start, end)],
        )
        sentences = list(nlp(doc, disable=ours).sents)
        if end not in breaks and len(sentences) > 1:
            sentences.pop()  # it may be incomplete, so the next window starts with it
        yield from sentences
        start += sentences[-1].end


def _tree(sentence: "Span") -> Tree:
    tokens = [token for token in sentence if not token.is_space]
    nodes = {
        token.i: Node(
            index=index,
            word=token.lower_.translate(_TO_ASCII),
            lemma=token.lemma_ or token.text,
            upos=token.pos_,
            xpos=token.tag_,
            features=dict(token.morph.to_dict()),
            relation="root" if token.dep_ == "ROOT" else token.dep_,
            name=f"{token.ent_iob_ if index else 'B'}-{token.ent_type_}" if token.ent_type else "O",
        )
        for index, token in enumerate(tokens)
    }
    for token in tokens:
        if head := next((nodes[each.i] for each in token.ancestors if each.i in nodes), None):
            nodes[token.i].attach(head)
    return list(nodes.values())


def _labels(node: Node) -> Sequence[str]:
    names = sorted(node.features, key=str.lower)
    features = "|".join(f"{name}={node.features[name]}" for name in names)
    return node.lemma, node.upos, node.xpos, features, node.relation, node.name
