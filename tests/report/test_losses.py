"""A loss is shown as the positive number that it is, and the lower one wins."""

import re

import pytest

from metaopt.metrics import get_metric
from metaopt.report.study.sections.curves import best_so_far
from metaopt.report.study.sections.datasets import answer
from tests.report.studies import exported, opening, page_text, search, write

pytestmark = pytest.mark.slow

MAE = get_metric("mae")


def erring(learner, strategy, folds, test, **others):
    """Results hold values, and a strategy's own tables hold scores."""
    own = {"scores": {"folds": folds, "test": test}, "test_counts": [[10 * test, 10]] * 12}
    return search(learner, strategy, folds, **own, **others)


def study(size=1.0, **others):
    generations = [{"best": -30 * size, "mean": -40 * size, "worst": -50 * size}] * 2
    more = {"trials": [90 * size], "tables": {"generations": generations}}
    return [
        erring(name, strategy, size * folds, size * test, **others, **(more if folds < 40 else {}))
        for name, strategy, folds, test in [
            ("a", "default", 50, 51),
            ("a", "genetic", 30, 31),
            ("a", "optuna", 35, 60),
            ("b", "default", 45, 46),
            ("b", "genetic", 38, 39),
        ]
    ]


def test_the_lowest_loss_wins_and_none_is_negative_or_a_percentage(tmp_path):
    (dataset,) = write(tmp_path, study(), metric=MAE).datasets
    headline, text = opening(dataset)
    assert headline == "a wins after optimisation, which reverses the ranking"
    assert "by 8.00 (95% interval 8.00 to 8.00" in text and "gains +7.00 to +20.00 (" in text
    assert "optuna costs a 9.00" in text and "b at defaults (46.00)." in text
    assert dataset.significance["scores"][0]["by_seed"] == [51]
    page = page_text(tmp_path)
    assert "MAE (lower is better)" in page and not re.search(r"percent|points|\d\d%[^ ]", page)
    assert [float(row["Test"]) for row in exported(tmp_path, "scores")] == [51, 31, 60, 46, 39]
    assert r"\textbf{31.00}\rlap{$^\dagger$}" in (tmp_path / "report/scores.tex").read_text()
    row = exported(tmp_path, "spread")[0]
    assert (row["Worst"], row["Best (optimistic after a search)"]) == ("90.0", "30.0")
    (curves,) = best_so_far(dataset)
    assert curves.draw().axes[0].lines[0].get_ydata().tolist() == [90, 30]
    for name in ("answer", "spread", "generations", "best-so-far-folds"):
        drawn = (tmp_path / f"report/{name}.svg").read_text()
        assert "lower is better" in drawn and "−" not in drawn and "%" not in drawn


def test_losses_on_several_data_sets_are_compared_in_relative_terms(tmp_path):
    searches = [each for n in range(8) for each in study(10.0**n, dataset=f"d{n}")]
    (found,) = answer(write(tmp_path, searches, metric=MAE).datasets)
    assert found.headline == "a wins after optimisation, over 8 data sets"
    assert "-19.57 to +43.48 percent".replace("-", "−") in found.sentences[2]  # of the median, 46
