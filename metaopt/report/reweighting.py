"""What a search did to the instance weights, as tables and figures."""

from dataclasses import asdict

from metaopt.report.files import Files, Row, csv_file
from metaopt.report.search_tree import search_tree
from metaopt.search import Result
from metaopt.search.result import Weights


def reweighting_files(result: Result) -> Files:
    """None, unless the search tried weights."""
    if result.weights is None:
        return {}
    from metaopt.report import reweighting_figures as draw
    from metaopt.report.plotting import as_png

    before, after = result.weights
    shares: Row = {"before": before.positive_share, "after": after.positive_share}
    files = {
        "tables/weights.csv": csv_file(_weight_rows(after)),
        "tables/positive_share.csv": csv_file([shares]),
        "figures/weights.png": as_png(draw.weights(before, after)),
    }
    metric = result.model.metric.name if result.model.metric else "Score"
    if states := search_tree(result):
        files["tables/search_tree.csv"] = csv_file([asdict(state) for state in states])
        files["figures/search_tree.png"] = as_png(draw.tree(states, metric))
    if curves := result.tables.get("mmst_tuning"):
        baselines = result.tables.get("mmst_baselines", ())
        files["figures/tuning.png"] = as_png(draw.tuning(curves, baselines, metric))
    return files


def _weight_rows(weights: Weights) -> list[Row]:
    return [
        {"class": name, "weight": weight, "rows": rows}
        for name, side in asdict(weights).items()
        for weight, rows in side.items()
    ]
