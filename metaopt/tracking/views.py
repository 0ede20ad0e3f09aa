"""Save views for MLflow's runs table, which by default shows no scores.

MLflow stores a view as JSON in a tag of the experiment. The format is internal to its user
interface, and the browser test detects when it changes.
"""

import json
from collections.abc import Sequence
from typing import Any

from metaopt._utils.digests import digest

FIRST = "metaopt-searches"

_SCORES = ("score_train", "score_folds", "score_dev", "score_test")
_NOT_PLOTTED = ("features.dropped", "weights.steps", "learner", "metric", "seed")


def save_views(client: Any, experiment: str) -> None:
    searches = client.search_runs([experiment], "tags.kind = 'search'")
    logged = {key for run in searches for key in run.data.metrics}
    metrics = [key for key in (*_SCORES, "trials", "seconds") if key in logged]
    columns = [*_columns("metrics", metrics), *_columns("tags", ["optimistic"])]
    views: dict[str, tuple[str, dict[str, Any]]] = {
        # The page loads 100 runs at a time, so trials would hide the earlier searches.
        FIRST: ("Searches", {"searchFilter": "tags.kind = 'search'", "selectedColumns": columns}),
        "metaopt-nested": ("Searches with their trials", {"selectedColumns": columns}),
    }
    score = "score_dev" if "score_dev" in logged else "score_folds"
    for learner in sorted({run.data.params.get("learner", "") for run in searches}):
        if trials := _trials_view(client, experiment, learner, score):
            views[f"metaopt-{digest(learner)[:8]}"] = (f"Trials of {learner}", trials)
    for key, (name, state) in views.items():
        view = {"name": name, "createdAt": searches[0].info.start_time, "state": json.dumps(state)}
        client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{key}", json.dumps(view))


def _trials_view(client: Any, experiment: str, learner: str, score: str) -> dict[str, Any] | None:
    """Plot a learner's best validation trials as parallel coordinates."""
    if not (quote := next((mark for mark in "'\"" if mark not in learner), None)):
        return None  # MLflow's filters cannot escape quotes
    query = f"tags.kind = 'trial' and params.learner = {quote}{learner}{quote}"
    query += f" and tags.scored_on = '{score.removeprefix('score_')}' and status = 'FINISHED'"
    order = f"metrics.`{score}`"
    trials = client.search_runs([experiment], query, max_results=100, order_by=[f"{order} DESC"])
    if not (axes := _axes([run.data.params for run in trials])):
        return None
    chart = {"type": "PARALLEL", "uuid": "plot", "metricSectionId": "trials", "showAllRuns": True}
    return {
        "searchFilter": query,
        "orderByKey": order,
        "orderByAsc": False,
        "selectedColumns": [order, *_columns("params", axes)],
        "runsHiddenMode": "SHOW_ALL",
        "compareRunSections": [{"uuid": "trials", "name": "Trials", "display": True, "columns": 1}],
        "compareRunCharts": [chart | {"selectedParams": axes, "selectedMetrics": [score]}],
    }


def _axes(params: Sequence[dict[str, str]]) -> list[str]:
    """Return the parameters that vary and that all trials have. The plot omits incomplete runs."""
    shared = [key for key in sorted(params[0] if params else ()) if all(key in p for p in params)]
    return [key for key in shared if key not in _NOT_PLOTTED and len({p[key] for p in params}) > 1]


def _columns(kind: str, keys: Sequence[str]) -> list[str]:
    return [f"{kind}.`{key}`" for key in keys]
