import numpy as np
import pytest
from scipy.stats import permutation_test, t, ttest_1samp, ttest_rel

from metaopt.metrics.significance import holm
from metaopt.report.study.questions import units_needed
from tests.report.studies import METRIC, counts, search, write


def test_holm_gives_the_textbook_values():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.9]) == [1.0, 1.0]
    assert holm([]) == []


def test_holm_rejects_what_the_step_down_procedure_does():
    rng = np.random.default_rng(0)
    for _ in range(100):
        p, rejected = (rng.random(6) ** 4).tolist(), set()
        for rank, value in enumerate(sorted(p)):
            if value >= 0.05 / (6 - rank):
                break
            rejected.add(value)
        assert {raw for raw, own in zip(p, holm(p), strict=True) if own < 0.05} == rejected


@pytest.mark.parametrize("tests", [1, 4, 20])
def test_the_documents_needed_are_the_fewest_that_could_do(tests):
    needed = units_needed(tests)
    assert tests * 2 / 2**needed < 0.05 <= tests * 2 / 2 ** (needed - 1)


def of(right):
    return [[r, 100, r, 100] for r in np.asarray(right, float).tolist()]


def test_p_is_scipys_on_one_test_set(tmp_path):
    right = np.random.default_rng(0).integers(30, 70, size=(2, 8))
    searches = [
        search(name, "default", 0.5, of(own)) for name, own in zip("ab", right, strict=True)
    ]
    (test,) = write(tmp_path, searches).datasets[0].significance["tests"]
    expected = permutation_test(
        list(right / 100), lambda a, b: a.mean() - b.mean(), permutation_type="samples"
    )
    assert (test["difference"], test["p"]) == pytest.approx((expected.statistic, expected.pvalue))


@pytest.mark.parametrize("key", ["seed", "fold"])
def test_models_that_disagree_get_the_t_test_between_them(tmp_path, key):
    """Within each repetition, every document has the same lead."""
    scores = {"a": [0.60, 0.48, 0.71, 0.55], "b": [0.50] * 4}
    searches = [
        search(name, "default", 0.5, counts(score, 200), **{key: number})
        for name, own in scores.items()
        for number, score in enumerate(own)
    ]
    (test,) = write(tmp_path, searches).datasets[0].significance["tests"]
    assert test["p"] == pytest.approx(ttest_rel(*scores.values()).pvalue, rel=0.02)


def test_seeds_are_not_more_documents_but_outer_folds_are(tmp_path):
    def p(key):
        searches = [
            search(learner, "default", score, counts(score, 3), **{key: number})
            for number in range(3)
            for learner, score in (("a", 0.9), ("b", 0.1))
        ]
        return write(tmp_path / key, searches).datasets[0].significance["tests"][0]["p"]

    assert (p("seed"), p("fold")) == (2 / 2**3, 2 / 2**9)


def test_each_outer_fold_chooses_its_own_strategy(tmp_path):
    """Fold 1's validation holds fold 0's test documents, so it must have no say there."""
    searches = [
        search("a", "genetic", 0.51, 0.2, trials=[0.1], fold=0),
        search("a", "optuna", 0.50, 0.8, trials=[0.1], fold=0),
        search("a", "genetic", 0.10, 0.8, trials=[0.1], fold=1),
        search("a", "optuna", 0.90, 0.4, trials=[0.1], fold=1),
    ]
    scores = write(tmp_path, searches, metric=METRIC).datasets[0].significance["scores"]
    assert [s["by_seed"] for s in scores if s["strategy"] is None] == [[pytest.approx(0.3)]]


def test_outer_folds_widen_the_test_for_their_shared_training_data(tmp_path):
    leads = np.random.default_rng(0).normal(0, 10, (5, 20))
    leads += 2.2 - leads.mean(axis=1, keepdims=True)
    searches = [
        search(learner, "default", 0.5, of(own), fold=fold)
        for fold, some in enumerate(leads)
        for learner, own in (("a", 50 + some), ("b", 50 + 0 * some))
    ]
    found = write(tmp_path, searches).datasets[0].significance
    (test,), error = found["tests"], leads.std() * np.sqrt((1 + 5 / 8) / 100)
    assert ttest_1samp(leads.ravel(), 0).pvalue < 0.05 < test["p"]
    assert test["p"] == pytest.approx(2 * t.sf(2.2 / error, 99), rel=0.2)
    for each in (test, found["scores"][0]):
        assert 100 * (each["high"] - each["low"]) == pytest.approx(2 * 1.96 * error, rel=0.1)


def test_a_winner_needs_no_correction_and_a_repeated_test_counts_once(tmp_path):
    """Six documents allow no p below 1/32."""
    scores = {"a": 0.9, "b": 0.5, "c": 0.5, "d": 0.4}
    searches = [search(name, "default", own, counts(own, 6)) for name, own in scores.items()]
    tests = write(tmp_path, searches).datasets[0].significance["tests"]
    found = {t["first"]["learner"] + t["second"]["learner"]: t["p_holm"] * 32 for t in tests}
    assert found == {"ab": 1, "ac": 1, "ad": 1, "bc": 32, "bd": 3, "cd": 3}
