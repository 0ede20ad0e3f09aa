"""Finding and loading spaCy pipelines, each named by its package or its folder."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from metaopt.errors import UserError

if TYPE_CHECKING:
    from spacy.language import Language

DEFAULT_PIPELINES = {"en": "en_core_web_sm", "nl": "nl_core_news_md"}
INSTALL_SPACY = 'Run `pip install ".[text]"` in the checkout of metaopt, or `pip install spacy`'


def default_pipeline(language: str) -> str:
    """The usual pipeline for the language "en" or "nl"."""
    if language not in DEFAULT_PIPELINES:
        raise UserError(
            f"only {' and '.join(DEFAULT_PIPELINES)} have a default spaCy pipeline, "
            f"not {language!r}. Name one from https://spacy.io/models."
        )
    return DEFAULT_PIPELINES[language]


def pipeline_language(pipeline: str) -> str:
    """The code of an installed pipeline's language, such as "en"."""
    return _description(pipeline)[0]


def pipeline_version(pipeline: str) -> str:
    """A text that changes whenever the pipeline does."""
    _, version = _description(pipeline)
    if _package_folder(pipeline):
        return version
    # A pipeline that is trained again in its folder usually keeps its version.
    files = [path for path in Path(pipeline).rglob("*") if path.is_file()]
    return f"{version} {max(path.stat().st_mtime_ns for path in files)}"


@cache
def load_pipeline(pipeline: str) -> "Language":
    _description(pipeline)
    try:
        import spacy
    except ImportError as error:
        raise UserError(f"spaCy cannot be imported: {error}. {INSTALL_SPACY}.") from error
    try:
        nlp = spacy.load(pipeline if _package_folder(pipeline) else Path(pipeline))
    except (ImportError, OSError, ValueError) as error:
        raise UserError(
            f"the spaCy pipeline {pipeline!r} does not load: {error}\n"
            "Install it again; `python -m spacy validate` shows whether it suits this spaCy."
        ) from error
    if not nlp.has_pipe("parser"):
        raise UserError(
            f"the spaCy pipeline {pipeline!r} has no dependency parser. "
            f"Name one that has, such as {DEFAULT_PIPELINES['en']}."
        )
    return nlp


def _description(pipeline: str) -> tuple[str, str]:
    """The language and the version, read without importing spaCy or the pipeline."""
    path = (_package_folder(pipeline) or Path(pipeline)) / "meta.json"
    try:
        meta = json.loads(path.read_bytes())
        return str(meta["lang"]), str(meta["version"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(_how_to_get(pipeline)) from error


def _package_folder(pipeline: str) -> Path | None:
    spec = find_spec(pipeline) if pipeline.isidentifier() else None
    return Path(spec.origin).parent if spec and spec.origin else None


def _how_to_get(pipeline: str) -> str:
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
