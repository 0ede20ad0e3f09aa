"""Ripper against Weka's JRip: exactly where neither splits its rows, and else over seeds."""

import re

import numpy as np
import pytest
from sklearn.metrics import f1_score, recall_score
from sklearn.model_selection import StratifiedKFold, cross_val_score

from metaopt.coreference import build_table
from metaopt.corpus import read_corpus
from metaopt.learners import Ripper
from metaopt.learners.ripper.induction import Induction
from tests.learners.references import (
    UCI_TABLES,
    as_frame,
    needs_weka,
    read_uci,
    run_weka,
    weka_model,
    weka_predictions,
    write_arff,
)

pytestmark = pytest.mark.slow

MARGIN = 0.015
SEEDS = range(1, 4)


@needs_weka
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", UCI_TABLES)
def test_unpruned_rules_cover_what_jrips_do(shared, tmp_path, monkeypatch, name, weighted):
    X, y = read_uci(shared, name)
    weights = np.random.default_rng(0).integers(2, 9, len(y)) / 2 if weighted else None
    printed = weka_model(
        "rules.JRip", write_arff(tmp_path / "t.arff", X, y, weights), "-P", "-N", 1
    )
    monkeypatch.setattr(Induction, "_split", lambda _, sample: (sample, sample.rows & 0))
    text = Ripper(passes=0).fit(X, y, weights).to_text()
    expected = np.array(re.findall(r"=(\d+) \(([\d.]+)/([\d.]+)\)", printed), float)
    found = np.array(re.findall(r"(\d+) \(covers ([\d.]+), ([\d.]+)", text), float)
    assert len(expected) > 1
    assert found.tolist() == expected.tolist()


@needs_weka
@pytest.mark.parametrize("name", ["breast.w", "car", "cmc"])
def test_is_as_accurate_as_jrip(shared, tmp_path, name):
    X, y = read_uci(shared, name)
    table = write_arff(tmp_path / "t.arff", X, y)
    ours, theirs = [], []
    for seed in SEEDS:
        folds = StratifiedKFold(10, shuffle=True, random_state=seed)
        ours.append(cross_val_score(Ripper(random_state=seed), X, y, cv=folds).mean())
        printed = run_weka("rules.JRip", "-t", table, "-x", 10, "-s", seed, "-S", seed, "-v")
        theirs.append(int(re.findall(r"Correctly Classified Instances\s+(\d+)", printed)[-1]))
    print(f"{name}: Ripper {np.mean(ours):.1%}, JRip {np.mean(theirs) / len(y):.1%}")
    assert np.mean(ours) >= np.mean(theirs) / len(y) - MARGIN


@pytest.fixture(scope="module")
def pairs(shared):
    """Near pairs, which hold enough links for a small sample to give a steady F1."""
    news = read_corpus(shared / "corpora/gum/train/GUM_news_*")
    table = build_table(news, mentions="gold", window=5)
    X = as_frame(table.codes, [feature.nominal for feature in table.features])
    held_out = np.repeat(np.arange(len(news)) % 2 == 1, np.diff(table.row_starts))
    train = np.random.default_rng(0).permutation(np.flatnonzero(~held_out))[:4000]
    return X.iloc[train], table.labels[train], X[held_out], table.labels[held_out]


@needs_weka
def test_has_jrips_f1_on_pairs(pairs, tmp_path):
    X, y, X_new, y_new = pairs
    files = write_arff(tmp_path / "a.arff", X, y), write_arff(tmp_path / "b.arff", X_new, y_new)
    theirs = [f1_score(y_new, weka_predictions("rules.JRip", *files, "-S", s)[0]) for s in SEEDS]
    ours = [f1_score(y_new, Ripper(random_state=s).fit(X, y).predict(X_new)) for s in range(20)]
    print(f"pairs: Ripper {np.mean(ours):.1%}, JRip {np.mean(theirs):.1%}")
    assert np.mean(ours) >= np.mean(theirs) - MARGIN


def test_lower_loss_ratio_raises_recall_on_pairs(pairs):
    X, y, X_new, y_new = pairs
    recalls = []
    for ratio in (2, 1, 0.5, 0.1):
        models = [Ripper(loss_ratio=ratio, random_state=seed).fit(X, y) for seed in range(10)]
        recalls.append(np.mean([recall_score(y_new, model.predict(X_new)) for model in models]))
    print("recall at loss ratios 2, 1, 0.5 and 0.1:", np.round(recalls, 3))
    assert (np.diff(recalls) > 0).all()
