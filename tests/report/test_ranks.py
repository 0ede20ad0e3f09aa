"""The oracles here follow the definitions, and use no library's test or distribution."""

import math
from itertools import combinations, product

import numpy as np
import pytest

from metaopt.errors import UserError
from metaopt.report.study.page import write_report
from metaopt.report.study.ranks import Ranking
from metaopt.report.study.sections.datasets import answer
from tests.report.studies import compiled, counts, exported, search, write


def midranks(values):
    return [sum(o < v for o in values) + (sum(o == v for o in values) + 1) / 2 for v in values]


def friedman(rows):
    """Conover's form, for three learners: χ² with two degrees of freedom is exponential."""
    ranks = np.array([midranks([-value for value in row]) for row in rows])
    statistic = 2 * ((ranks - 2).sum(axis=0) ** 2).sum() / ((ranks - 2) ** 2).sum()
    return ranks.mean(axis=0), statistic, math.exp(-statistic / 2)


def wilcoxon(differences):
    unequal = [each for each in differences if each]
    ranks = midranks([abs(each) for each in unequal])
    sums = np.array(list(product((-1, 1), repeat=len(unequal)))) @ ranks
    return np.mean(np.abs(sums) >= abs(np.sign(unequal) @ ranks))


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "levels", "size"), [(0, 10**6, 14), (1, 10**6, 6), (2, 6, 8)])
def test_the_statistics_equal_their_definitions(seed, levels, size):
    rows = np.random.default_rng(seed).integers(levels, size=(size, 3)) + np.arange(3) * levels // 3
    ranking = Ranking(dict(zip("abc", (rows.T / levels / 2).tolist(), strict=True)))
    means, *test = friedman(rows.tolist())
    assert [ranking.mean_ranks[name] for name in "abc"] == pytest.approx(means)
    assert ranking.friedman == pytest.approx(test)
    p = {
        frozenset(("abc"[i], "abc"[j])): wilcoxon((rows[:, i] - rows[:, j]).tolist())
        for i, j in combinations(range(3), 2)
    }
    for pair, found in ranking.pairs.items():
        own = p[frozenset(pair)]
        steps = [(3 - n) * each for n, each in enumerate(sorted(p.values())) if each <= own]
        assert (found.p, ranking.corrected[pair]) == pytest.approx((own, min(max(steps), 1)))


def test_equal_learners_share_a_bar_and_a_clear_winner_has_none():
    same = np.linspace(0.1, 0.5, 10)
    assert Ranking(dict.fromkeys("abc", same)).friedman == (0, 1)
    assert Ranking(dict.fromkeys("abc", same)).groups == [["a", "b", "c"]]
    assert Ranking({"a": same, "b": same * 2, "c": same}).groups == [["a", "c"]]


def benchmark(size):
    """a is best at defaults, and c after optimisation."""
    scores = {"a": (0.5, 0.5), "b": (0.4, 0.6), "c": (0.3, 0.7)}
    return [
        search(name, strategy, score, counts(score * (1 + n / 50), 1), dataset=f"d{n}", trials=more)
        for n in range(size)
        for name, own in scores.items()
        for strategy, score, more in zip(("default", "genetic"), own, ((), [0.1]), strict=True)
    ]


@pytest.mark.slow
def test_many_data_sets_open_with_the_winner_and_how_often_it_changes(tmp_path):
    (opening,) = answer(write(tmp_path, benchmark(7)).datasets)
    assert opening.headline == "c wins after optimisation, over 7 data sets"
    assert "p = 0.047" in opening.sentences[0]  # 3·2/2⁷
    assert (
        "reverses: at defaults, a has" in opening.sentences[1] and "7 of 7" in opening.sentences[1]
    )
    split = write(tmp_path, benchmark(7), data={"train": ["x"], "np_types": "separate"})
    assert next(answer(split.datasets)).headline.startswith("No overall winner")


@pytest.mark.slow
def test_few_data_sets_have_no_winner_and_their_tables_compile(tmp_path):
    (opening,) = answer(write(tmp_path, benchmark(2)).datasets)
    assert opening.headline.startswith("No clear") and "at least 7 data" in opening.sentences[0]
    write_report(tmp_path)
    assert [row["Optimised Mean rank"] for row in exported(tmp_path, "ranks")] == [
        "1.0",
        "2.0",
        "3.0",
    ]
    assert "Critical-difference diagrams" in compiled(tmp_path)


def test_one_learners_strategies_are_ranked_and_only_one_data_set_is_drawn(tmp_path):
    (opening,) = answer(write(tmp_path, [s for s in benchmark(6) if s["learner"] == "c"]).datasets)
    assert opening.headline == "genetic wins, over 6 data sets"
    write_report(tmp_path)
    assert not list(tmp_path.glob("report/answer-*")) and exported(tmp_path, "scores-d3")
    assert write_report(tmp_path, "d3").name == "report-d3.html"
    assert (tmp_path / "report-d3/answer-d3.pdf").exists()
    with pytest.raises(UserError, match="data set"):
        write_report(tmp_path, "d9")


def test_a_tie_at_defaults_is_no_reversal(tmp_path):
    tied = {"scores": {"folds": 0.1, "test": 0.1}, "test_counts": counts(0.1, 1)}
    searches = [s | tied if s["strategy"] == "default" else s for s in benchmark(2)]
    (opening,) = answer(write(tmp_path, searches).datasets)
    assert opening.sentences[1].startswith("At defaults, a, b and c share the best mean rank")
