import numpy as np
import pytest

import metaopt
from metaopt.learners import C45
from strategies import MMST2010
from tests.searching import quietly


def figure_2(documents, X, pairs, nominal, metric, M, delta):
    """Zhao and Ng's pseudocode, line by line. `pairs` holds (document, mention, mention)."""
    chain_of = [{m: chain for chain in d.chains for m in chain} for d in documents]
    L = [chain_of[k][a] is chain_of[k][b] for k, a, b in pairs]
    visited = []

    def train(W):
        return C45(min_leaf_weight=8, categorical_features=nominal).fit(X, L, sample_weight=W)

    def cluster(predicted):
        chain = {(k, m): {m} for k, d in enumerate(documents) for m in d.mentions}
        for (k, a, b), linked in zip(pairs, predicted, strict=True):
            if linked:
                merged = chain[k, a] | chain[k, b]
                chain.update({(k, m): merged for m in merged})
        return chain

    def state(W):
        C = train(W)
        chain = cluster(C.predict(X))
        response = [
            d.with_chains(tuple({tuple(sorted(chain[k, m])) for m in d.mentions}))
            for k, d in enumerate(documents)
        ]
        F = metaopt.score(documents, response, [metric])[metric]["f1"]
        visited.append((W, F))
        return W, C, F, False

    beam = [state([1.0] * len(pairs))]
    while not all(E for *_, E in beam):
        next_beam = []
        for W, C, F, E in beam:
            next_beam.append((W, C, F, True))
            if not E:
                predicted = C.predict(X)
                chain = cluster(predicted)
                W1, W2 = list(W), list(W)
                for n, (k, a, b) in enumerate(pairs):
                    if not L[n] and predicted[n]:
                        W1[n] = W[n] + delta
                    if L[n] and not predicted[n] and chain[k, a] != chain[k, b]:
                        W2[n] = W[n] + delta
                next_beam += [state(W1), state(W2)]
        beam = sorted(next_beam, key=lambda s: -round(s[2], 12))[:M]
    return visited, beam[0]


@pytest.mark.slow
@pytest.mark.parametrize(("metric", "beam_size", "delta"), [("muc", 3, 1.0), ("b3", 4, 0.7)])
def test_states_equal_a_direct_transcription_of_figure_2(small_task, metric, beam_size, delta):

    task, table = small_task, small_task.table
    rows = task.prepare(task.training, 0).rows(task.training, task.space.complete({}))
    mentions = [mention for own in table.mentions for mention in own]
    sides = zip(rows.groups, table.anaphor, table.antecedent, strict=True)
    pairs = [(k, mentions[a], mentions[b]) for k, a, b in sides]
    X, nominal = rows.features(range(len(task.columns))), [c.nominal for c in task.columns]
    visited, (weights, classifier, _, _) = figure_2(
        task.documents, X, pairs, nominal, metric, beam_size, delta
    )

    problem = metaopt.Problem(task, C45(min_leaf_weight=8), metric)
    result = quietly(problem, MMST2010(beam_size=beam_size, delta=delta))
    trainer = problem.trainer(0)

    assert len(visited) > 2 * beam_size + 1
    assert [trial.score for trial in result.trials] == pytest.approx([F for _, F in visited])
    for trial, (W, _) in zip(result.trials[1:], visited[1:], strict=True):
        assert trainer.weights(trial.candidate, task.training).tolist() == W
    assert trainer.weights(result.best.candidate, task.training).tolist() == weights
    assert np.array_equal(result.model.fitted.scores(X), classifier.predict_proba(X)[:, 1])
    assert result.best.scored_on == "train"


def test_a_plateau_ends_the_search(small_task):
    problem = metaopt.Problem(small_task, "c45", metric=lambda key, response: 0.5)
    result = quietly(problem, MMST2010(beam_size=3), max_trials=20)
    assert result.best == result.trials[0] and len(result.trials) < 20
