"""The named sets of built-in features, and which features rest on the rule-based entities."""

from collections.abc import Sequence

from metaopt.coreference.features import BUILT_IN_FEATURES, Feature
from metaopt.coreference.features.feature import FAMILIES
from metaopt.coreference.mention_model import LEARNED_FEATURES, LearnedFeature
from metaopt.errors import UserError, unknown_name

_ALL: tuple[Feature | LearnedFeature, ...] = (*BUILT_IN_FEATURES, *LEARNED_FEATURES)

ON_RULES = frozenset((
    "nearer_compatible", "nearer_subjects", "nearer_same_class", "salience_gap",
    "antecedent_entity_size", "antecedent_entity_rank", "anaphor_entity_size",
    "entity_gender_agreement", "antecedent_entity_is_subject", "possessors", "head_elsewhere",
    "antecedent_class", "class_agreement", "antecedent_gender", "same_entity",
    "nearer_same_entity", "speakers", "participant",
    *(feature.name for feature in LEARNED_FEATURES),  # the mention model reads the entities
))  # fmt: skip

_SOON = (
    "sentence_distance", "anaphor_form", "antecedent_form", "types", "number_agreement",
    "gender_agreement", "construction", "same_text", "alias", "class_agreement",
)  # fmt: skip
_HOSTE = (
    *_SOON, "mention_distance", "nesting", "same_form", "antecedent_length",
    "anaphor_modification", "anaphor_role", "antecedent_role", "parallelism", "same_core",
    "head_match", "shared_words", "anaphor_class", "antecedent_class", "quotation",
)  # fmt: skip

SETS: dict[str, Sequence[str]] = {
    "soon": _SOON,
    "hoste": _HOSTE,
    "plain": [feature.name for feature in _ALL if feature.name not in ON_RULES],
    **{family: [each.name for each in _ALL if each.family == family] for family in FAMILIES},
}


def excluded_by(features: Sequence[str] | None) -> set[str]:
    """Return the built-in features that are not among these names of features and of sets."""
    if features is None:
        return set()
    known, wanted = {feature.name for feature in _ALL}, set[str]()
    for name in [features] if isinstance(features, str) else features:
        if name not in known and name not in SETS:
            error = unknown_name("built-in feature or set", str(name), [*SETS, *sorted(known)])
            raise UserError(f"{error} List your own under extra_features.")
        wanted.update(SETS.get(name, [name]))
    if wanted.isdisjoint(feature.name for feature in BUILT_IN_FEATURES):
        raise UserError("features names no feature of pairs. Add one, or omit the list to use all.")
    return known - wanted
