import csv
import subprocess
import sys

import matplotlib
import pytest

from metaopt import Problem
from metaopt.learners import C45
from metaopt.metrics.scale import SHARE
from metaopt.report import reweighting_figures
from metaopt.report.reweighting_figures import search_tree
from metaopt.results.study import overfitting_warning
from metaopt.search.result import Weights
from strategies import MMST2010, Chain, MMSTLinks
from strategies.trials import AS_PUBLISHED
from tests.searching import quietly, trial_of


@pytest.fixture(scope="module")
def problem(small_task):
    start = {name: own for name, own in AS_PUBLISHED.items() if name in small_task.space}
    return Problem(small_task, C45(min_leaf_weight=8), "b3", start=start)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_tuned_search_leaves_its_figures_and_their_tables(problem, tmp_path):
    tuned = MMST2010(tune=True, beam_sizes=(1, 2), deltas=(0.5, 1), max_depth=2)
    with matplotlib.rc_context({"text.usetex": True}):  # as some users' matplotlibrc has it
        result = quietly(problem, tuned, out=tmp_path)
    for name in ("search_tree", "tuning", "weights"):
        assert (tmp_path / "figures" / f"{name}.png").read_bytes().startswith(b"\x89PNG")

    final = [trial for trial in result.trials if trial.on == result.best.on]
    tree = rows(tmp_path / "tables" / "search_tree.csv")
    assert [float(row["score"]) for row in tree] == [trial.score for trial in final]
    for row, trial in zip(tree[1:], final[1:], strict=True):
        assert final[int(row["parent"])].candidate == trial.candidate.parent
    assert [final[int(r["number"])] for r in tree if r["is_best"] == "True"] == [result.best]

    labels = problem.task.table.labels
    weights = problem.trainer(0).weights(result.best.candidate, problem.task.training)
    counts = rows(tmp_path / "tables" / "weights.csv")
    assert sum(int(row["rows"]) for row in counts) == len(labels)
    for row in counts:
        own = weights[labels == (row["class"] == "positive")]
        assert (own == float(row["weight"])).sum() == int(row["rows"])
    (share,) = rows(tmp_path / "tables" / "positive_share.csv")
    assert float(share["before"]) == pytest.approx(labels.mean())
    assert float(share["after"]) == pytest.approx(weights[labels].sum() / weights.sum())


def test_a_state_is_one_fit_at_its_best_threshold_and_a_chains_other_trials_are_none(problem):
    result = quietly(problem, Chain(["downsample", MMSTLinks(max_depth=1)]))
    root, *children = search_tree(result)
    stepped = [trial for trial in result.trials if trial.candidate.steps]
    assert root.depth == 0 and {child.parent for child in children} == {0}
    assert len(children) == len({trial.candidate.fit_digest for trial in stepped})
    assert max(child.score for child in children) == max(trial.score for trial in stepped)


def test_many_different_weights_are_binned_and_none_is_lost():
    positive = {1 + n / 7: n + 1 for n in range(50)}
    figure = reweighting_figures.weights(Weights({1: 9}, {1: 99}), Weights(positive, {1: 99}))
    bars = figure.axes[0].containers[0]
    assert len(bars) == 12 and sum(bars.datavalues) == sum(positive.values())


@pytest.mark.slow
def test_a_search_without_weights_draws_nothing(problem, tmp_path):
    quietly(problem, "default", out=tmp_path)
    assert not (tmp_path / "figures").exists()
    check = "import sys, metaopt.report.search_files; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.filterwarnings("ignore::metaopt.Notice")
def test_an_earlier_searchs_files_do_not_pass_for_a_later_ones(problem, tmp_path):
    quietly(problem, "downsample", out=tmp_path, max_trials=20)
    (tmp_path / "tables/mine.csv").touch()
    assert len(list(tmp_path.glob("tables/*"))) == 2
    quietly(problem, "default", out=tmp_path)
    assert [path.name for path in tmp_path.glob("tables/*")] == ["mine.csv"]


def test_the_start_is_assessed_where_the_training_score_chose_the_winner(problem):
    result = quietly(problem, MMST2010(max_depth=1), assess=True)
    assert result.start_scores == {
        "train": trial_of(problem, {}, on="training").score,
        "folds": trial_of(problem, {}).score,
    }
    assert not quietly(problem, "soon", assess=True).start_scores


@pytest.mark.parametrize("kind", ["folds", "dev"])
@pytest.mark.parametrize(
    ("train", "held_out", "warns"),
    [(0.9, 0.5, True), (0.9, 0.6, True), (0.9, 0.61, False), (0.8, 0.6, False)],
)
def test_overfitting_is_a_training_gain_with_none_on_held_out_data(kind, train, held_out, warns):
    entry = {"learner": "c45", "strategy": "mmst", "seed": 0, "fold": None}
    entry["start_scores"] = {"train": 0.8, kind: 0.6}
    entry["scores"] = {"train": train, kind: held_out}
    warning = overfitting_warning(entry, SHARE)
    assert bool(warning) == warns
    assert not warns or "on validation data" in warning
