from dataclasses import replace

import pytest

import metaopt
from metaopt.coreference.annotation import warn_unless_universal
from tests.resolving import trained

TIGER = {"nsubj": "sb", "obj": "oa", "det": "nk", "amod": "nk"}


def in_tiger(document):
    relations = tuple(TIGER.get(label, label) for label in document.syntax.relations)
    return replace(document, syntax=replace(document.syntax, relations=relations))


@pytest.mark.filterwarnings("error::metaopt.errors.Notice")
def test_other_relations_are_named_with_their_pipeline(sample):
    warn_unless_universal(sample[0], None)
    with pytest.warns(metaopt.Notice, match="de_core_news_sm are not Universal .* nk, sb"):
        warn_unless_universal(map(in_tiger, sample[0]), "de_core_news_sm")


@pytest.mark.slow
def test_training_and_resolving_warn_of_other_relations(sample):
    documents, model = [in_tiger(each) for each in sample[0][:2]], trained()
    for use in (metaopt.Coreference, model.resolve):
        with pytest.warns(metaopt.Notice, match="the corpus are not Universal"):
            use(documents)
