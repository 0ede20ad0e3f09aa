"""Small trained models, and ways to alter their files."""

import json
import zipfile
from functools import cache
from importlib.util import find_spec

import pytest

import metaopt
from tests.searching import quietly

TEXT = (
    "Anna Berg opened the café in 2019. She says that it feeds the whole street.\n\n"
    "Her brother bakes the bread, and he sells it at the café with his son.\n"
)

needs_pipeline = pytest.mark.skipif(
    not (find_spec("spacy") and find_spec("en_core_web_sm")), reason="needs en_core_web_sm"
)


@cache
def trained(mentions="predicted", learner="c45", **settings):
    task = metaopt.Coreference(metaopt.sample_corpus()[0][:8], mentions, **settings)
    return quietly(metaopt.Problem(task, learner), "soon", jobs=1).model


def rewrite(path, member, change):
    """Apply `change` to the JSON of one member of a model file."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    stored = json.loads(members[member])
    change(stored)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {member: json.dumps(stored)}).items():
            archive.writestr(name, content)


def chains_of(documents):
    return [document.chains for document in documents]
