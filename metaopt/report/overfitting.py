"""The warning that a search gained on its training data alone."""

from collections.abc import Mapping
from typing import Any

from metaopt.tabular import percent


def overfitting_warning(entry: Mapping[str, Any]) -> str | None:
    """Where a search raised the training score, and not the score on folds or dev."""
    before, after = entry.get("start_scores", {}), entry["scores"]
    kinds = before.keys() & after.keys()
    held_out = next((kind for kind in ("dev", "folds") if kind in kinds), None)
    if held_out is None or "train" not in kinds:
        return None
    if after["train"] <= before["train"] or after[held_out] > before[held_out]:
        return None
    where = f"{entry['dataset']}, " if entry.get("dataset") else ""
    where += f"seed {entry['seed']}" + ("" if entry["fold"] is None else f", fold {entry['fold']}")
    train, unseen = (f"{percent(before[k])} to {percent(after[k])}" for k in ("train", held_out))
    return (
        f"Warning: {entry['strategy']} overfits {entry['learner']} ({where}). "
        f"The training score rose from {train}, but the score on {held_out} went from {unseen}. "
        'Use the strategy mmst-links, or give mmst the setting ranking = "held-out".'
    )
