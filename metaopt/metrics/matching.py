"""The settings that decide which mentions are scored, and which two count as the same."""

from dataclasses import dataclass

from metaopt.errors import unknown_name

_CHOICES = {
    "match": ("exact", "head", "partial"),
    "singletons": ("keep", "drop"),
    "zeros": ("dependent", "linear"),
}


@dataclass(frozen=True)
class Matching:
    """Scores compare only where these settings are equal."""

    match: str = "exact"
    singletons: str = "keep"  # dropped on both sides alike, before any matching
    zeros: str = "dependent"

    def __post_init__(self) -> None:
        for setting, choices in _CHOICES.items():
            if getattr(self, setting) not in choices:
                raise unknown_name(f"{setting} setting", str(getattr(self, setting)), choices)

    @property
    def signature(self) -> str:
        return "|".join(f"{setting}:{getattr(self, setting)}" for setting in _CHOICES)

    def __str__(self) -> str:
        return self.signature
