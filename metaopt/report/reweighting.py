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
    from metaopt.report.plotting import as_png, figure_style

    before, after = result.weights
    shares: Row = {"before": before.positive_share, "after": after.positive_share}
    tables = {"weights": _weight_rows(after), "positive_share": [shares]}
    metric = result.model.metric.name if result.model.metric else "Score"
    with figure_style():
        figures = {"weights": as_png(draw.weights(before, after))}
        if states := search_tree(result):
            tables["search_tree"] = [asdict(state) for state in states]
            figures["search_tree"] = as_png(draw.tree(states, metric))
        if curves := result.tables.get("mmst_tuning"):
            baselines = result.tables.get("mmst_baselines", ())
            figures["tuning"] = as_png(draw.tuning(curves, baselines, metric))
    files = {f"tables/{name}.csv": csv_file(rows) for name, rows in tables.items()}
    return files | {f"figures/{name}.png": image for name, image in figures.items()}


def _weight_rows(weights: Weights) -> list[Row]:
    return [
        {"class": name, "weight": weight, "rows": rows}
        for name, side in asdict(weights).items()
        for weight, rows in side.items()
    ]
