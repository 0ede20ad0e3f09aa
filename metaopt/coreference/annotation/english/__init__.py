"""Convert the ClearNLP trees of spaCy's English pipelines to Universal Dependencies, as in GUM."""

from metaopt.coreference.annotation.english import heads, labels
from metaopt.coreference.annotation.tree import Tree

STEPS = (
    heads.convert_coordination,
    heads.convert_fixed_expressions,
    heads.convert_free_relatives,
    heads.convert_prepositions,
    heads.convert_quantities,
    heads.convert_dates,
    heads.convert_names,
    heads.convert_parataxis,
    heads.convert_expletives,
    heads.convert_copulas,
    labels.relabel,
    heads.attach_punctuation,
    labels.retag,
)


def to_universal(tree: Tree) -> None:
    for step in STEPS:
        step(tree)
