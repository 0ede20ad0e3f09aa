"""What a search did to the instance weights, as tables and figures."""

from dataclasses import asdict
from pathlib import Path

from metaopt.report.search_tree import search_tree
from metaopt.report.tables import Row, write_csv
from metaopt.search import Result
from metaopt.search.result import Weights


def write_reweighting(result: Result, folder: Path) -> None:
    """Nothing, unless the search tried weights."""
    if result.weights is None:
        return
    from metaopt.report import reweighting_figures as draw
    from metaopt.report.plotting import save_figure

    tables, figures = folder / "tables", folder / "figures"
    before, after = result.weights
    shares: Row = {"before": before.positive_share, "after": after.positive_share}
    write_csv(tables / "weights.csv", _weight_rows(after))
    write_csv(tables / "positive_share.csv", [shares])
    save_figure(draw.weights(before, after), figures / "weights.png")

    metric = result.model.metric.name if result.model.metric else "Score"
    if states := search_tree(result):
        write_csv(tables / "search_tree.csv", [asdict(state) for state in states])
        save_figure(draw.tree(states, metric), figures / "search_tree.png")
    if curves := result.tables.get("mmst_tuning"):
        baselines = result.tables.get("mmst_baselines", ())
        save_figure(draw.tuning(curves, baselines, metric), figures / "tuning.png")


def _weight_rows(weights: Weights) -> list[Row]:
    return [
        {"class": name, "weight": weight, "rows": rows}
        for name, side in asdict(weights).items()
        for weight, rows in side.items()
    ]
