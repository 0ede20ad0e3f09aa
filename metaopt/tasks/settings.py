"""How documents become rows and how a response is judged, in memory and in a model file."""

import json
import zipfile
from dataclasses import asdict, dataclass

import cloudpickle

from metaopt.coreference import BUILT_IN_FEATURES, Feature
from metaopt.coreference.mention_model import LearnedFeature
from metaopt.errors import UserError
from metaopt.metrics import Matching

_BUILT_IN = {feature.name: feature for feature in BUILT_IN_FEATURES}


@dataclass(frozen=True)
class Settings:
    mentions: str
    language: str
    window: int | None
    pipeline: str | None  # the spaCy pipeline whose syntax replaces the documents' own
    features: tuple[Feature, ...]
    learned: tuple[LearnedFeature, ...]
    matching: Matching
    responds_with_singletons: bool

    def save(self, archive: zipfile.ZipFile) -> None:
        """Built-in features are stored by name. A user's own are code, and so are pickled."""
        stored = vars(self) | {
            "features": {feature.name: feature.values for feature in self.features},
            "learned": [asdict(feature) for feature in self.learned],
            "matching": asdict(self.matching),
        }
        archive.writestr("coreference.json", json.dumps(stored, indent=2, default=int))
        if own := {f.name: f for f in self.features if f.name not in _BUILT_IN}:
            archive.writestr("features.pickle", cloudpickle.dumps(own))

    @classmethod
    def load(cls, archive: zipfile.ZipFile, trust: bool) -> "Settings":
        stored = json.loads(archive.read("coreference.json"))
        known = _BUILT_IN | _own_features(archive, trust)
        for name, values in stored["features"].items():
            if name not in known or known[name].values != tuple(values):
                raise UserError(
                    f"{archive.filename}: the model needs the feature {name}, which this metaopt "
                    "lacks or codes differently. Upgrade metaopt, or train the model again."
                )
        parts = {
            "features": tuple(known[name] for name in stored["features"]),
            "learned": tuple(LearnedFeature(**fields) for fields in stored["learned"]),
            "matching": Matching(**stored["matching"]),
        }
        return cls(**stored | parts)


def _own_features(archive: zipfile.ZipFile, trust: bool) -> dict[str, Feature]:
    if "features.pickle" not in archive.namelist():
        return {}
    if not trust:
        raise UserError(
            f"{archive.filename} holds features as pickled code, which can do anything when it "
            "loads. If you trust its source, load it with trust=True (--trust in a command)."
        )
    try:
        return dict(cloudpickle.loads(archive.read("features.pickle")))
    except (ImportError, AttributeError) as error:
        raise UserError(
            f"{archive.filename}: a feature needs code that cannot be imported: {error}. Install "
            "the package that the model was trained with."
        ) from error
