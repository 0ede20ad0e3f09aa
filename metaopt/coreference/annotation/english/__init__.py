"""From the ClearNLP trees of spaCy's English pipelines to Universal Dependencies, as in GUM."""

from metaopt.coreference.annotation.english import clauses, labels, phrases, punctuation, words
from metaopt.coreference.annotation.tree import Tree

STEPS = (
    phrases.mend_coordination,
    phrases.mend_fixed_expressions,
    clauses.mend_free_relatives,
    phrases.mend_prepositions,
    phrases.mend_quantities,
    phrases.mend_dates,
    phrases.mend_names,
    clauses.mend_parataxis,
    clauses.mend_empty_subjects,
    clauses.mend_copulas,
    labels.relabel,
    punctuation.reattach,
    words.retag,
)


def to_universal(tree: Tree) -> None:
    for step in STEPS:
        step(tree)
