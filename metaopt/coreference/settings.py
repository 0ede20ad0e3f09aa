"""The settings of a coreference task, and how a model file stores them."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from metaopt._utils.digests import digest
from metaopt.coreference.annotation.pipelines import CONVERTER_VERSION, DEFAULT_PIPELINES, Pipeline
from metaopt.coreference.features import BUILT_IN_FEATURES, Feature
from metaopt.coreference.languages import NOT_FOR_FEATURES, WITH_WORD_LISTS, get_language
from metaopt.coreference.mention_model import LEARNED_FEATURES, LearnedFeature
from metaopt.errors import UserError, notify
from metaopt.metrics import Matching

# Increase it whenever a document would get other candidates, cues, pairs or feature values.
FEATURES_VERSION = 1
FALLBACK_VERSION = 2  # likewise, if only languages without word lists are affected

_BUILT_IN = {feature.name: feature for feature in BUILT_IN_FEATURES}
_LEARNED = {feature.name: feature for feature in LEARNED_FEATURES}
_TRUST = "If you trust its source, load it with trust=True (--trust in a command)."


@dataclass(frozen=True)
class Settings:
    mentions: str
    language: str
    window: int | None
    pipeline: "Pipeline | None"  # the spaCy pipeline whose syntax replaces the documents' own
    has_syntax: bool  # False for a model trained on bare tokens
    features: tuple[Feature, ...]
    learned: tuple[LearnedFeature, ...]
    matching: Matching
    responds_with_singletons: bool
    np_type: str | None = None  # a specialist links only the anaphors of this type
    versions: Mapping[str, object] | None = None  # of a loaded model; kept when it is saved again
    encoder: str | None = None

    def differences(self, other: "Settings") -> list[str]:
        """Name the settings that prevent two specialists from sharing a pair table."""
        ours, theirs = (
            vars(each) | {"features": [feature.name for feature in each.features]}
            for each in (self, other)
        )
        own = ("learned", "np_type", "versions")
        return [name for name in ours if name not in own and ours[name] != theirs[name]]

    def save(self, archive: zipfile.ZipFile) -> None:
        """Store built-in features by name, and pickle the user's own."""
        stored = vars(self) | {
            "pipeline": self.pipeline and _absolute(str(self.pipeline)),
            "features": {feature.name: feature.values for feature in self.features},
            "learned": {feature.name: feature.column for feature in self.learned},
            "matching": asdict(self.matching),
            "versions": self.versions or self._current_versions(),
        }
        archive.writestr("coreference.json", json.dumps(stored, indent=2, default=int))
        if own := {f.name: f for f in self.features if _BUILT_IN.get(f.name) != f}:
            archive.writestr("features.pickle", cloudpickle.dumps(own))

    @classmethod
    def load(cls, archive: zipfile.ZipFile, trust: bool) -> "Settings":
        stored = json.loads(archive.read("coreference.json"))
        if not trust and stored["pipeline"] not in (None, *DEFAULT_PIPELINES.values()):
            raise UserError(
                f"{archive.filename} names the spaCy pipeline {stored['pipeline']!r}, and loading "
                f"a pipeline runs its code. {_TRUST}"
            )
        known = _BUILT_IN | _own_features(archive, trust)
        _require_same_coding(
            archive, stored["features"], {n: list(f.values) for n, f in known.items()}
        )
        _require_same_coding(archive, stored["learned"], {n: f.column for n, f in _LEARNED.items()})
        parts = {
            "features": tuple(known[name] for name in stored["features"]),
            "learned": tuple(_LEARNED[name] for name in stored["learned"]),
            "matching": Matching(**stored["matching"]),
        }
        settings = cls(**stored | parts)
        now = settings._current_versions()
        if changed := [name for name in now if stored["versions"].get(name) != now[name]]:
            made_by = json.loads(archive.read("model.json"))["metaopt"]
            notify(
                f"{archive.filename}: the built-in {' and '.join(changed)} have changed since "
                f"metaopt {made_by} made this model, so its results may differ, and be worse. "
                "Train it again, or use that version."
            )
        return settings

    def _current_versions(self) -> dict[str, object]:
        """Return the versions of the code and word lists that determine a model's input."""
        versions = {"features": FEATURES_VERSION, "lexicons": _lexicon_digest(self.language)}
        if self.language not in WITH_WORD_LISTS:
            versions["features for other languages"] = FALLBACK_VERSION
        return versions | ({"conversions of trees": CONVERTER_VERSION} if self.pipeline else {})


def _lexicon_digest(code: str) -> str:
    """Hash the entries of the word lists, ignoring comments and order."""
    entries = []
    for name, part in vars(get_language(code)).items():
        if name in NOT_FOR_FEATURES:
            continue
        if isinstance(part, Mapping):
            entries += [(name, word, json.dumps(value)) for word, value in part.items()]
        else:
            entries += [(name, word, "") for word in ([part] if isinstance(part, str) else part)]
    return digest(sorted(entries))


def _absolute(pipeline: str) -> str:
    folder = Path(pipeline)
    return str(folder.resolve()) if (folder / "meta.json").is_file() else pipeline


def _require_same_coding(
    archive: zipfile.ZipFile, stored: dict[str, Any], known: dict[str, Any]
) -> None:
    for name, coding in stored.items():
        if name not in known or known[name] != coding:
            raise UserError(
                f"{archive.filename}: the model needs the feature {name}, which this metaopt "
                "lacks or encodes differently. Use the version that made it, or train it again."
            )


def _own_features(archive: zipfile.ZipFile, trust: bool) -> dict[str, Feature]:
    if "features.pickle" not in archive.namelist():
        return {}
    if not trust:
        raise UserError(
            f"{archive.filename} holds features as pickled code, which can do anything when it "
            f"loads. {_TRUST}"
        )
    try:
        return dict(cloudpickle.loads(archive.read("features.pickle")))
    except (ImportError, AttributeError) as error:
        raise UserError(
            f"{archive.filename}: a feature needs code that cannot be imported: {error}. Install "
            "the package that the model was trained with."
        ) from error
