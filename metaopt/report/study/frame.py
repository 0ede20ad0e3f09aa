"""An experiment's results as a data frame."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from metaopt.errors import notify
from metaopt.report.study.storage import load_study
from metaopt.search.result import flat_scores
from metaopt.search.trial import KINDS


def read_results(folder: str | os.PathLike[str], *, by_fold: bool = False) -> pd.DataFrame:
    """The results in the output folder of `metaopt run`, with a row for each search.

    Outer folds are pooled into one row, unless `by_fold`. Each kind of score has its own column.
    """
    root = Path(folder).expanduser().absolute()
    study = load_study(root)
    if not study.is_finished:
        notify(f"{folder}: the run has not finished, so results are missing. Run it again.")
    parts = [part for part in (study.results, study.results.get("combined")) if part]
    is_pooled = not by_fold and study.searches[0].fold is not None
    entries = [entry for part in parts for entry in part["pooled" if is_pooled else "results"]]
    kinds = [kind for kind in (*KINDS, "test") if any(kind in each["scores"] for each in entries)]
    return pd.DataFrame([_row(entry, kinds, root) for entry in entries])


def _row(entry: Mapping[str, Any], kinds: list[str], root: Path) -> dict[str, Any]:
    names = ("dataset", "learner", "strategy", "seed", "fold", "trials", "seconds")
    return {
        **{name: entry[name] for name in names if entry.get(name) is not None},
        **{f"score_{kind}": entry["scores"].get(kind) for kind in kinds},
        "optimistic": " ".join(f"score_{kind}" for kind in kinds if kind in entry["chosen_by"]),
        **flat_scores(entry["test"] or {}),
        **({"folder": str(root / entry["folder"])} if "folder" in entry else {}),
    }
