"""Save views for MLflow's runs table, which by default shows no scores.

MLflow stores a view as JSON in a tag of the experiment. The format is internal to its user
interface, and the browser test detects when it changes.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from metaopt._utils.digests import digest

FIRST = "metaopt-searches"

_NAME, _DATASET, _GAIN = "attributes.`Run Name`", "attributes.`Dataset`", "metrics.`gain`"
_SEARCH_COLUMNS = (  # a narrow window shows only the first few
    *(f"metrics.`{key}`" for key in ("score_test", "expected", "score_folds", "score_dev")),
    *(f"tags.`{key}`" for key in ("warnings", "members", "optimistic")),
    *(f"metrics.`{key}`" for key in ("score_train", "trials", "seconds")),
    "tags.`division`",
)
_WIDTHS = {_DATASET: 200, "tags.`warnings`": 200, "tags.`members`": 300, "tags.`division`": 400}
_PIXELS_OF_A_LETTER, _PIXELS_OF_ICONS = 7, 130
_NOT_PLOTTED = ("features.dropped", "weights.steps", "learner", "strategy", "metric", "seed")


def save_views(client: Any, experiment: str) -> None:
    searches = client.search_runs([experiment], "tags.kind = 'search'")
    logged = {key for run in searches for key in run.data.metrics}
    tags = {key for run in searches for key in run.data.tags}
    filled = {*_columns("metrics", logged), *_columns("tags", tags)}
    table = _table([column for column in _SEARCH_COLUMNS if column in filled], searches)
    views: dict[str, tuple[str, dict[str, Any]]] = {
        # The page loads 100 runs at a time, so trials would hide the earlier searches.
        FIRST: ("Searches", table | {"searchFilter": "tags.kind != 'trial'"}),
        "metaopt-nested": ("Searches with their trials", table),
    }
    score = "score_dev" if "score_dev" in logged else "score_folds"
    for learner in sorted({run.data.params.get("learner", "") for run in searches}):
        if trials := _trials_view(client, experiment, learner, score):
            views[f"metaopt-{digest(learner)[:8]}"] = (f"Trials of {learner}", trials)
    for key, (name, state) in views.items():
        view = {"name": name, "createdAt": searches[0].info.start_time, "state": json.dumps(state)}
        client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{key}", json.dumps(view))


def _trials_view(client: Any, experiment: str, learner: str, score: str) -> dict[str, Any] | None:
    """Plot a learner's trials on validation as parallel coordinates.

    Scores on other data or folds would hide what the settings do, so the last axis is `gain`.
    """
    if not (quote := next((mark for mark in "'\"" if mark not in learner), None)):
        return None  # MLflow's filters cannot escape quotes
    query = f"tags.kind = 'trial' and params.learner = {quote}{learner}{quote}"
    query += f" and tags.scored_on = '{score.removeprefix('score_')}' and status = 'FINISHED'"
    trials = client.search_runs([experiment], query, max_results=100, order_by=[f"{_GAIN} DESC"])
    if not (axes := _axes([run.data.params for run in trials])):
        return None
    chart = {"type": "PARALLEL", "uuid": "plot", "metricSectionId": "trials", "showAllRuns": True}
    last = "gain" if "gain" in trials[0].data.metrics else score  # release 0.1 logged no gain
    return {
        "searchFilter": query,
        "orderByKey": _GAIN,  # in order of time, MLflow would fold them under their searches
        "orderByAsc": False,
        **_table([_GAIN, f"metrics.`{score}`", *_columns("params", axes)], trials),
        "runsHiddenMode": "SHOW_ALL",
        "runListHidden": True,
        "isAccordionReordered": True,  # or empty sections would come first
        "compareRunSections": [{"uuid": "trials", "name": "Trials", "display": True, "columns": 1}],
        "compareRunCharts": [chart | {"selectedParams": axes, "selectedMetrics": [last]}],
    }


def _axes(params: Sequence[dict[str, str]]) -> list[str]:
    """Return the parameters that vary and that all trials have. The plot omits incomplete runs."""
    shared = [key for key in sorted(params[0] if params else ()) if all(key in p for p in params)]
    return [key for key in shared if key not in _NOT_PLOTTED and len({p[key] for p in params}) > 1]


def _table(columns: Sequence[str], runs: Sequence[Any]) -> dict[str, Any]:
    """Show these columns in this order, and then the data set. MLflow would put that first."""
    shown = [*columns, _DATASET]
    widths = {column: 170 for column in shown if column.startswith("params.")} | _WIDTHS
    longest = max(len(run.info.run_name) for run in runs)
    widths[_NAME] = min(_PIXELS_OF_ICONS + _PIXELS_OF_A_LETTER * longest, 600)
    return {"selectedColumns": shown, "columnOrder": [_NAME, *shown], "columnWidths": widths}


def _columns(kind: str, keys: Iterable[str]) -> list[str]:
    return [f"{kind}.`{key}`" for key in keys]
