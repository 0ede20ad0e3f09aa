import numpy as np
import pytest
from scipy.stats import norm

from metaopt.report.study.conditions import caveats, context, corpus, division
from metaopt.report.study.sections.importance import settings
from metaopt.report.study.sections.methods import methods
from metaopt.report.study.sections.overtuning import overtuning
from metaopt.report.study.sections.scores import scores
from metaopt.report.study.sections.spread import spreads
from metaopt.report.study.unseen import Unseen
from tests.report.studies import REVERSAL, counts, opening, page_text, search, trial, write

pytestmark = pytest.mark.slow


def noisy(score, seed, documents=20):
    right = np.random.default_rng(seed).normal(0, 10, documents)
    return [[r, 100, r, 100] for r in (right - right.mean() + 100 * score).tolist()]


def expecting(learner, score, margin):
    expected = {"score": score, "low": score - margin, "high": score + margin}
    return search(learner, "genetic", 1 - score, trials=[0.0], expected=expected)


def test_a_reversal_is_reported_with_what_tuning_gains(tmp_path):
    headline, text = opening(write(tmp_path, REVERSAL).datasets[0])
    assert headline == "eager wins after optimisation, which reverses the ranking"
    assert "(12 documents) and for these trained models, eager leads lazy after optimisa" in text
    assert "lazy is first at defaults, and eager once optimised. Both leads are signif" in text
    assert "+6.00 to +13.00 points" in text and "span 1.00 points" in text
    assert "tuning gains more than the gap" in text
    assert "strongest baseline is lazy at defaults (46.00%)" in text
    assert "Against it, eager after optimisation is better by 12" in text


def test_a_reversal_within_the_noise_is_called_that(tmp_path):
    searches = [*REVERSAL[1:], search("lazy", "default", 0.47, noisy(0.46, 0, 12))]
    text = opening(write(tmp_path, searches).datasets[0])[1]
    assert "Only the lead after optimisation is significant, so that may be chance" in text


def test_strategies_are_tested_against_one_another_and_harm_is_named(tmp_path):
    searches = [search("a", "default", 0.5, 0.5)]
    searches += [search("a", n, 0.6, s, trials=[0.1]) for n, s in (("x", 0.4), ("y", 0.6))]
    headline, text = opening(write(tmp_path, searches).datasets[0])
    assert (
        headline == "y wins" and "Significant harm, against the defaults: x costs a 10.00" in text
    )
    assert "Validation chose x" in text and "a significant loss for a" in text
    assert opening(write(tmp_path, searches[:2]).datasets[0])[0] == "x significantly harms a"
    searches += [each | {"learner": "b"} for each in searches]
    assert "y beats x for a and b" in opening(write(tmp_path, searches).datasets[0])[1]


def test_gains_count_from_the_rules_unless_another_baseline_is_chosen(tmp_path):
    rules = {"name": "rules", "scores": {"test": 0.63}, "expected": None, "test": None}
    searches = [each | {"baseline": rules, "baseline_counts": counts(0.63)} for each in REVERSAL]
    headline, text = opening(write(tmp_path, searches).datasets[0])
    assert headline.endswith("but is not better than the rules")
    assert "baseline is the rules (63.00%)" in text and "is worse by 5.00 points" in text
    assert "At defaults, lazy and eager score worse than the rules" in text
    for name in ("eager", "eager, default"):
        text = opening(write(tmp_path, searches, baseline=name).datasets[0])[1]
        assert "chosen baseline is eager at defaults (45.00%)" in text
        assert "the rules would score 63.00%" in text


def test_the_strategy_rules_is_no_learners_optimised_system(tmp_path):
    rules = [search(learner, "rules", 0.9, 0.5) for learner in ("lazy", "eager")]
    (dataset,) = write(tmp_path, [*rules, *REVERSAL]).datasets
    assert [system.title for system in dataset.systems[4:]] == ["rules"]
    assert "rules beats" not in opening(dataset)[1] and "beats rules" not in opening(dataset)[1]
    assert dataset.optimised["lazy"].strategy == "genetic"
    assert "baseline is the rules (50.00%)" in opening(dataset)[1]


def test_validation_picks_the_strategy_and_the_test_data_names_the_winner(tmp_path):
    searches = [
        search("a", "genetic", 0.7, 0.40, trials=[0.1]),
        search("a", "optuna", 0.6, 0.99, trials=[0.1]),
        search("b", "genetic", 0.5, 0.80, trials=[0.1]),
    ]
    (dataset,) = write(tmp_path, searches).datasets
    headline, text = opening(dataset)
    assert headline == "b wins after optimisation"
    assert "by 40.00 points (95% interval 40.00 to 40.00" in text
    assert "different strategies (trials: a 4 and b 2)" in " ".join(caveats([dataset]))


def test_a_bad_trial_or_a_gain_on_validation_alone_does_not_exceed_the_gap(tmp_path):
    searches = [search(n, "default", s, s) for n, s in (("a", 0.5), ("b", 0.48))]
    searches += [search(n, "genetic", 0.9, s, trials=[0.0]) for n, s in (("a", 0.5), ("b", 0.49))]
    datasets = write(tmp_path, searches).datasets
    assert "more than the gap" not in opening(datasets[0])[1]
    (picture,) = overtuning(datasets)
    points = [line.get_xydata()[0] for line in picture.draw().axes[0].lines[:2]]
    np.testing.assert_allclose(points, [[40, 0], [42, 1]], atol=1e-9)


def test_the_documents_needed_are_those_of_the_textbook_formula(tmp_path):
    a, b = noisy(0.52, 0), noisy(0.50, 1)
    searches = [search("a", "default", 0.5, a), search("b", "default", 0.5, b)]
    headline, text = opening(write(tmp_path, searches).datasets[0])
    assert headline == "No clear winner: the data cannot separate a from b"
    deviation = np.std(np.subtract(a, b)[:, 0])
    needed = ((norm.ppf(0.975) + norm.ppf(0.8)) * deviation / 2) ** 2
    assert int(text.partition("about ")[2].split()[0]) == pytest.approx(needed, rel=0.1)


def test_one_fit_on_little_data_needs_a_larger_lead(tmp_path):
    def tested(training):
        problem = {"task": "coreference", "validation": "3 folds", "documents": str(training)}
        own = {"a": noisy(0.58, 0), "b": noisy(0.50, 1)}
        searches = [search(n, "default", 0.5, each, problem=problem) for n, each in own.items()]
        (dataset,) = write(tmp_path, searches).datasets
        return Unseen(dataset).lead(*dataset.systems), opening(dataset)[1]

    (much, _), (little, text) = tested(20_000), tested(10)
    assert little.error == pytest.approx(3**0.5 * much.error, rel=0.01)
    assert much.is_significant and not little.is_significant and "times as much data" in text
    assert "with its variance multiplied by 3." in page_text(tmp_path)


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


def test_only_what_is_unfair_is_flagged(tmp_path):
    members = [{"weight": 0.5, "values": {}}] * 2
    searches = [
        search("a", "auto", 0.5, 0.5, members=members, ended_by_budget=True),
        search("b", "grid", 0.5, 0.5, trials=[0.1, 0.2], ended_by_budget=True),
    ]
    assert list(caveats(write(tmp_path, searches).datasets)) == [
        "The budget stopped grid before its own end.",
        "Budgets are unequal: the learners got different strategies (trials: a 1 and b 3).",
        "The models of auto are blends, and the others are single.",
    ]
    assert not list(caveats(write(tmp_path, searches[:1]).datasets))
    assert not list(caveats(write(tmp_path, REVERSAL).datasets))


def test_other_folds_are_named_and_kept_out_of_the_spread(tmp_path):
    five = {"problem": {"task": "coreference", "validation": "5 folds"}}
    searches = [search("a", "optuna", 0.6, trials=[0.4, 0.5], **five)]
    searches += [search("a", "genetic-2005", 0.9, trials=[0.1]), search("a", "default", 0.7)]
    (dataset,) = write(tmp_path, searches).datasets
    assert (
        division([dataset])
        == "Validated on 5 folds (optuna) and 3 folds (genetic-2005 and default)."
    )
    searches[2] = search("a", "default", 0.45, **five) | {"scores": {"folds": 0.8}}  # once tuned
    found = spreads(write(tmp_path, searches).datasets[0])["a"]
    assert (found.worst, found.default, found.best) == (0.4, 0.45, 0.6)


def test_a_default_that_chose_among_trials_is_no_default(tmp_path):
    assert not write(tmp_path, [search("a", "default", 0.5, trials=[0.1])]).datasets[0].defaults


def test_a_caption_names_the_corpus_its_size_and_the_scoring(tmp_path):
    problem = {
        "task": "coreference",
        "validation": "dev",
        "mentions": "predicted",
        "documents": "9",
    }
    study = write(tmp_path, [search("a", "default", 0.5, 0.5, problem=problem)])
    study.results["settings"]["metric"] |= {"match": "head", "singletons": "drop"}
    assert context(study.datasets) == (
        "Data: corpus (9 training documents, 12 test documents); predicted mentions; head "
        "matching; singletons dropped. Metric: pairwise F1 in percent."
    )


@pytest.mark.parametrize(
    ("paths", "name"),
    [
        (["/home/x/gum/train"], "gum"),
        (["ontogum/train/GUM_news_*"], "ontogum GUM news"),
        (["gum/train/GUM_news_*", "gum/train/GUM_bio_[a-f]*.conllu"], "gum GUM"),
        (["litbank/fold{fold}/train"], "litbank"),
        ([r"C:\Users\x\houses-train.csv.gz"], "houses"),
        (["train.csv"], "study"),
        (["sales/*.csv"], "sales"),
    ],
)
def test_data_is_named_without_folders_or_patterns(tmp_path, paths, name):
    study = write(tmp_path, [search("a", "default", 0.5)], data={"train": paths})
    assert corpus(study.datasets) == name


def test_the_setting_that_decides_the_score_is_the_one_that_mattered(tmp_path):
    draws = np.random.default_rng(0).random((60, 2)).tolist()
    trials = [trial(x, str(x), values={"learner.x": x, "learner.y": y}) for x, y in draws]
    (dataset,) = write(
        tmp_path, [search("a", "optuna", 1.0) | {"trials": trials}, search("a", "default", 0.5)]
    ).datasets
    ((row,),) = (table.rows for table in settings(dataset))
    assert row["Setting"] == "learner.x"
    assert float(row["Best values"].split()[0]) > 0.6 and row["Explained (%)"].value > 85


def test_no_ranking_reverses_without_a_deficit_at_defaults(tmp_path):
    tied = [search("lazy", "default", 0.47, 0.45), *REVERSAL[1:]]
    without_default = [*REVERSAL[:2], REVERSAL[3]]
    for searches in (tied, without_default):
        assert opening(write(tmp_path, searches).datasets[0])[0] == "eager wins after optimisation"


def test_strategies_that_beat_the_default_are_not_said_to_equal_it(tmp_path):
    others = [each | {"strategy": "optuna"} for each in REVERSAL[1::2]]
    text = opening(write(tmp_path, [*REVERSAL, *others]).datasets[0])[1]
    assert "Among the strategies other than the defaults, no difference is significant" in text


def test_a_default_with_tuned_decoding_is_starred_and_described_as_that(tmp_path):
    tuned = {"chosen_by": ["folds"], "start": {"decoding.threshold": 0.2}}
    datasets = write(tmp_path, [each | tuned for each in REVERSAL]).datasets
    (paragraph,) = methods(datasets)
    assert "default tuned only the decoding, and started from a threshold of" in paragraph.text
    assert next(scores(datasets[0])).is_optimistic("Default, folds")


def test_the_methods_state_only_what_holds_on_every_data_set(tmp_path):
    def on(language, threshold):
        problem = {"task": "coreference", "validation": "dev", "window": "9", "language": language}
        best = {"decoding.decoder": "closest", "decoding.threshold": threshold}
        return search("a", "default", 0.5, dataset=language, problem=problem, best=best)

    (paragraph,) = methods(write(tmp_path, [on("en", 0.2), on("nl", 0.5)]).datasets)
    assert "(language: en and nl)" in paragraph.text
    assert "searched nothing, and used the decoder closest. " in paragraph.text
