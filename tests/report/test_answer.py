import numpy as np
import pytest
from scipy.stats import norm

from metaopt.report.study.conditions import caveats, context
from metaopt.report.study.sections.importance import settings
from metaopt.report.study.sections.overtuning import overtuning
from metaopt.report.study.unseen import Unseen
from tests.report.studies import REVERSAL, opening, search, trial, write

pytestmark = pytest.mark.slow


def noisy(score, seed, documents=20):
    right = np.random.default_rng(seed).normal(0, 10, documents)
    return [[r, 100, r, 100] for r in (right - right.mean() + 100 * score).tolist()]


def expecting(learner, score, margin):
    expected = {"score": score, "low": score - margin, "high": score + margin}
    return search(learner, "genetic", 1 - score, trials=[0.0], expected=expected)


def test_a_reversal_is_reported_with_what_tuning_gains(tmp_path):
    headline, text = opening(write(tmp_path, REVERSAL).datasets[0])
    assert headline == "eager wins after optimisation"
    assert "On the test data (12 documents), eager leads lazy after optimisation by 6.00" in text
    assert "p = 0.002" in text  # 4·2/2¹²
    assert "+6.00 to +13.00 points" in text and "span 1.00 points, with lazy" in text
    assert "tuning gains more than the gap" in text


def test_validation_picks_the_strategy_and_the_test_data_names_the_winner(tmp_path):
    searches = [
        search("a", "genetic", 0.7, 0.40, trials=[0.1]),
        search("a", "optuna", 0.6, 0.99, trials=[0.1]),
        search("b", "genetic", 0.5, 0.80, trials=[0.1]),
    ]
    (dataset,) = write(tmp_path, searches).datasets
    headline, text = opening(dataset)
    assert headline == "b wins after optimisation"
    assert "by 40.00 points (95% interval +40.00 to +40.00" in text
    assert "different strategies (trials: a 4 and b 2)" in " ".join(caveats([dataset]))


def test_a_bad_trial_or_a_gain_on_validation_alone_does_not_exceed_the_gap(tmp_path):
    searches = [search(n, "default", s, s) for n, s in (("a", 0.5), ("b", 0.48))]
    searches += [search(n, "genetic", 0.9, s, trials=[0.0]) for n, s in (("a", 0.5), ("b", 0.49))]
    datasets = write(tmp_path, searches).datasets
    assert "more than the gap" not in opening(datasets[0])[1]
    _, table = overtuning(datasets)
    assert [row["Overtuning"].value for row in table.rows] == [40, 41]


def test_the_documents_needed_are_those_of_the_textbook_formula(tmp_path):
    a, b = noisy(0.52, 0), noisy(0.50, 1)
    searches = [search("a", "default", 0.5, a), search("b", "default", 0.5, b)]
    headline, text = opening(write(tmp_path, searches).datasets[0])
    assert headline == "No clear winner: the data cannot separate a from b"
    deviation = np.std(np.subtract(a, b)[:, 0])
    needed = ((norm.ppf(0.975) + norm.ppf(0.8)) * deviation / 2) ** 2
    assert int(text.partition("about ")[2].split()[0]) == pytest.approx(needed, rel=0.1)


def test_a_score_has_the_interval_of_its_standard_error(tmp_path):
    own = noisy(0.5, 0, documents=100)
    (dataset,) = write(tmp_path, [search("a", "default", 0.5, own)]).datasets
    low, high = Unseen(dataset).estimate(dataset.systems[0]).interval
    assert (high - low) / 2 == pytest.approx(1.96 * np.std(own, axis=0)[0] / 1000, rel=0.1)


@pytest.mark.parametrize(("margin", "start"), [(0.02, "b wins"), (0.1, "No clear winner")])
def test_without_test_data_the_expected_score_decides_and_is_named(tmp_path, margin, start):
    searches = [expecting("a", 0.6, margin), expecting("b", 0.7, margin)]
    headline, text = opening(write(tmp_path, searches).datasets[0])
    assert headline.startswith(start) and "There is no test data. By the expected score" in text


def test_budgets_blends_and_a_choice_of_learners_are_flagged(tmp_path):
    members = [{"weight": 0.5, "values": {"learner.name": name}} for name in ("c45", "kernel")]
    own = {"members": members, "start": {"learner.name": "bagging"}, "ended_by_budget": True}
    searches = [
        search("auto", "auto", 0.5, 0.5, **own),
        search("b", "auto", 0.5, 0.5, trials=[0.1, 0.2]),
    ]
    (dataset,) = write(tmp_path, searches).datasets
    assert not dataset.defaults and list(dataset.optimised) == ["auto", "b"]
    text = " ".join(caveats([dataset]))
    assert "cut short 1 of 2 searches (auto for auto)" in text and "Trials: auto 1 and b 3" in text
    assert "blends of several models, for auto" in text and "chose c45 and kernel" in text
    assert not list(caveats(write(tmp_path, REVERSAL).datasets))


def test_a_default_that_chose_among_trials_is_no_default(tmp_path):
    assert not write(tmp_path, [search("a", "default", 0.5, trials=[0.1])]).datasets[0].defaults


def test_a_caption_names_corpus_mentions_matching_metric_and_seeds(tmp_path):
    problem = {"task": "coreference", "validation": "dev", "mentions": "predicted"}
    study = write(
        tmp_path,
        [search("a", "default", 0.5, seed=seed, problem=problem) for seed in (1, 2)],
        data={"train": ["/home/x/gum/train"], "test": ["../gum/test"]},
    )
    study.results["settings"]["metric"] |= {"match": "head", "singletons": "drop"}
    assert context(study.datasets) == (
        "Data: gum/train, tested on gum/test; predicted mentions; head matching; singletons "
        "dropped; metric: pairwise F1; seeds 1 and 2."
    )


def test_the_setting_that_decides_the_score_is_the_one_that_mattered(tmp_path):
    draws = np.random.default_rng(0).random((60, 2)).tolist()
    trials = [trial(x, str(x), values={"learner.x": x, "learner.y": y}) for x, y in draws]
    (dataset,) = write(tmp_path, [search("a", "optuna", 1.0) | {"trials": trials}]).datasets
    ((row,),) = (table.rows for table in settings(dataset))
    assert (row["Setting"], row["Significant"]) == ("learner.x", "yes")
    assert float(row["Best values"].split()[0]) > 0.6 and row["Explained (%)"].value > 85
