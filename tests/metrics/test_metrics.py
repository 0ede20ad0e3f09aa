"""Worked examples, and the ways to name or write a metric."""

import pickle
from functools import partial

import numpy as np
import pytest
from sklearn.metrics import fbeta_score

from metaopt.corpus import Mention, write_corpus
from metaopt.errors import UserError
from metaopt.metrics import METRICS, Comparison, Decisions, Metric, compare, get_metric, score
from tests.metrics.examples import lettered

KEY, RESPONSE = [lettered("abc defg")], [lettered("ab cd fghi")]
COMPARISON = compare(KEY, RESPONSE)


def value(spec, comparison=COMPARISON, beta=1.0):
    metric = get_metric(spec, beta)
    return metric.score(metric.counts(comparison).sum(axis=0))


def largest_overlap(key, response, scale=1):
    return scale * max(len(k & r) for k in key for r in response)


class WholeChains(Metric):
    def __init__(self, least=1):
        self.least = least

    def counts(self, comparison):
        table = comparison.overlap
        whole = (table.shared == table.response.cell_sizes) & (table.shared >= self.least)
        return np.column_stack([table.sum_cells(whole), table.sum_chains(table.response)])

    def score(self, totals):
        return totals[0] / totals[1]


@pytest.mark.parametrize(
    ("name", "recall", "precision"),
    [
        ("muc", 2 / 5, 2 / 5),
        ("b3", (5 / 3 + 5 / 4) / 7, (2 + 1 + 1) / 8),
        ("b3-all", (5 / 3 + 5 / 4 + 1 / 4) / 7, (2 + 1 + 1 + 2 / 4) / 8),  # e; h and i
        ("b3-0", (5 / 3 + 5 / 4) / 7, (2 + 1 + 2) / 6),  # fghi becomes fg
        ("mentions", 6 / 7, 6 / 8),
    ],
)
def test_worked_example(name, recall, precision):
    scores = score(KEY, RESPONSE, [name])[name]
    assert (scores["recall"], scores["precision"]) == pytest.approx((recall, precision))


def test_beta_weighs_recall_and_leaves_f1_alone():
    recall, precision = 6 / 7, 6 / 8
    scores = score(KEY, RESPONSE, [get_metric("mentions", beta=2)])["mentions"]
    assert scores["score"] == pytest.approx(5 * precision * recall / (4 * precision + recall))
    assert scores["f1"] == pytest.approx(0.8)
    parts = [value(name, beta=2) for name in ("muc", "b3", "ceafe")]
    assert value("conll", beta=2) == pytest.approx(np.mean(parts))


def test_a_weighted_mean_stays_additive_over_parts_of_any_width():
    weights = {"blanc": 1, "muc": 2, f"{__name__}:largest_overlap": 1}
    expected = (value("blanc") + 2 * value("muc") + 2) / 4
    mean = get_metric(weights)
    assert value(mean) == pytest.approx(expected)
    assert mean.score(3 * mean.counts(COMPARISON).sum(axis=0)) == pytest.approx(expected)
    assert not mean.per_document


@pytest.mark.parametrize("dtype", [bool, np.int8])
@pytest.mark.parametrize("beta", [0.5, 1, 3])
def test_pairwise_equals_scikit_learns_f_score(beta, dtype):
    rng = np.random.default_rng(0)
    labels, predicted = (rng.random((2, 500)) < 0.3).astype(dtype)
    groups = rng.integers(4, size=500)
    rows = Comparison.from_decisions(Decisions(labels, predicted, groups, 5))
    metric = get_metric("pairwise", beta)
    assert value(metric, rows) == pytest.approx(fbeta_score(labels, predicted, beta=beta))
    second = fbeta_score(labels[groups == 1], predicted[groups == 1], beta=beta)
    assert metric.score(metric.counts(rows)[1]) == pytest.approx(second)


def test_a_metric_refuses_what_it_cannot_score():
    classes = np.array([0, 1, 2])
    rows = Comparison.from_decisions(
        Decisions(classes, classes, classes * 0, 1, None, (*"abc",), False)
    )
    for spec, comparison, message in [
        ("muc", rows, "only row decisions"),
        ("pairwise", rows, "two classes"),
        ("pairwise", COMPARISON, "chains alone"),
        (lambda key, response: float("nan"), COMPARISON, "finite number"),
        (lambda key, response: None, COMPARISON, "finite number"),
    ]:
        with pytest.raises(UserError, match=message):
            value(spec, comparison)


def test_plain_cluster_ids_score_as_documents_do():
    key = [10**12] * 3 + [7] * 4 + [-1, -1]
    response = [5, 5, 0, 0, -1, 9, 9, 9, 9]
    assert value("conll", Comparison.from_clusters(key, response)) == pytest.approx(value("conll"))


def test_a_cluster_that_spans_groups_is_refused():
    with pytest.raises(UserError, match="two groups"):
        value("b3", Comparison.from_clusters([0, 1], [0, 0], groups=[0, 1]))


def test_a_subclass_needs_only_counts_and_score():
    assert score(KEY, RESPONSE, [WholeChains])["wholechains"] == {"score": pytest.approx(1 / 3)}
    assert value(WholeChains(least=3)) == 0


def test_an_entry_point_gives_a_metric_its_name(tmp_path, monkeypatch):
    (tmp_path / "outside_metric.py").write_text("def f(key, response):\n    return len(response)\n")
    (info := tmp_path / "outside-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: outside\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[metaopt.metrics]\nchains = outside_metric:f\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert score(KEY, RESPONSE, ["chains"])["chains"] == {"score": 3}


SETTINGS = {
    "cost": {"costs": {}},
    "recall_at_precision": {"precision": 0.9},
    "precision_at_recall": {"recall": 0.9},
}


def test_reprs_are_stable_and_tell_all_settings_apart():
    specs = [WholeChains, WholeChains(2), largest_overlap, partial(largest_overlap, scale=2)]
    specs += [{"muc": 1, "b3": 1}, {"muc": 1, "b3": 2}]
    metrics = [get_metric(spec) for spec in specs]
    metrics += [get_metric(name, **SETTINGS.get(name, {})) for name in METRICS.built_in]
    metrics += [get_metric(name, 2) for name in ("muc", "b3", "conll", "pairwise", "fbeta")]
    reprs = list(map(repr, metrics))
    assert len(set(reprs)) == len(reprs)
    assert reprs == [repr(pickle.loads(pickle.dumps(metric))) for metric in metrics]
    assert "0x" not in "".join(reprs)
    assert repr(get_metric({"b3": 2, "muc": 2})) == repr(get_metric({"muc": 1, "b3": 1}))


def test_functions_of_one_name_differ_by_code_and_by_what_they_capture():
    def scaled(factor):
        return lambda key, response: factor * len(key)

    functions = [scaled(1), scaled(2), lambda k, r: len(k), lambda k, r: len(r)]
    assert len({repr(get_metric(function)) for function in functions}) == 4


def test_every_built_in_metric_answers_to_its_name():
    assert all(get_metric(name, **SETTINGS.get(name, {})).name == name for name in METRICS.built_in)


@pytest.mark.parametrize(
    ("spec", "beta", "message"),
    [
        ("ceaf-e", 1, "Did you mean 'ceafe'"),
        ("muc", 0, "beta must be"),
        ("muc", float("nan"), "beta must be"),
        ({}, 1, "empty"),
        ({"muc": -1}, 1, "above 0"),
        ("math:pi", 1, "not a metric"),
        (lambda key: 1, 1, "two arguments"),
        (largest_overlap, 2, "beta cannot"),
        (WholeChains, 2, "beta cannot"),
        (Metric, 1, "Define `counts`"),
    ],
)
def test_a_wrong_metric_is_explained(spec, beta, message):
    with pytest.raises(UserError, match=message):
        get_metric(spec, beta)


def test_a_function_differs_by_the_constants_and_functions_of_its_module():
    def described(limit, offset):
        module = {"__name__": "mine"}
        exec(
            f"LIMITS = {{'size': {limit}}}\n"
            f"def size(chain): return len(chain) + {offset}\n"
            "def f(key, response): return sum(size(c) > LIMITS['size'] for c in response)",
            module,
        )
        return repr(get_metric(module["f"]))

    assert described(1, 0) == described(1, 0)
    assert len({described(1, 0), described(2, 0), described(1, 1)}) == 3


def test_a_subclass_by_entry_point_is_reported_under_that_name(tmp_path, monkeypatch):
    (info := tmp_path / "outside-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: outside\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[metaopt.metrics]\nwhole = {__name__}:WholeChains\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert list(score(KEY, RESPONSE, ["whole"])) == ["whole", "signature"]


@pytest.mark.parametrize("keepdims", [False, True])
def test_counts_must_have_a_row_for_each_document(keepdims):
    class Summed(WholeChains):
        def counts(self, comparison):
            return super().counts(comparison).sum(axis=0, keepdims=keepdims)

    documents = [lettered("ab", "one"), lettered("ab", "two")]
    with pytest.raises(UserError, match="one row for each document"):
        score(documents, documents, [Summed])


def test_score_takes_paths_one_document_and_one_metric(tmp_path):
    write_corpus(KEY[0], tmp_path / "key.conll")
    for spec in ("muc", {"muc": 1, "b3": 3}, largest_overlap, WholeChains):
        assert score(tmp_path / "key.conll", RESPONSE[0], spec) == score(KEY, RESPONSE, [spec])
    with pytest.raises(UserError, match=r"Matching\(match"):
        score(KEY, RESPONSE, matching="head")
    with pytest.raises(UserError, match="a list where a Document belongs"):
        score(KEY, [[(0, 1), (1, 2)]])


@pytest.mark.parametrize("mention", [Mention(3, 3), Mention(26, 27)])
def test_a_mention_that_is_no_span_of_the_text_is_refused(mention):
    with pytest.raises(UserError, match="not a span of its 26 words"):
        score(KEY, [RESPONSE[0].with_chains(((Mention(0, 1), mention),))])
