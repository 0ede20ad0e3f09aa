import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from metaopt.metrics.assignment import best_pairing, best_totals


@pytest.mark.parametrize("density", [0.03, 0.1, 0.4, 1.0])
@pytest.mark.parametrize("tied", [False, True])
def test_the_optimum_equals_scipys(density, tied):
    rng = np.random.default_rng(0)
    for _ in range(40):
        shape = rng.integers(1, 30, 2)
        matrix = rng.integers(1, 4, shape).astype(float) if tied else rng.random(shape)
        matrix *= rng.random(shape) < density
        rows, columns = np.nonzero(matrix)
        weights = matrix[rows, columns]
        best = matrix[linear_sum_assignment(-matrix)].sum()

        chosen = best_pairing(rows.tolist(), columns.tolist(), weights.tolist())
        assert len(set(rows[chosen])) == len(set(columns[chosen])) == len(chosen)
        assert weights[chosen].sum() == pytest.approx(best)
        assert best_totals(rows, columns, weights, rows * 0 + 1, 2) == pytest.approx([0, best])


def test_a_large_tangle_equals_the_dense_optimum():
    rng = np.random.default_rng(1)
    matrix = rng.random((400, 300)) * (rng.random((400, 300)) < 0.04)
    rows, columns = np.nonzero(matrix)
    totals = best_totals(rows, columns, matrix[rows, columns], rows * 0, 1)
    assert totals == pytest.approx([matrix[linear_sum_assignment(-matrix)].sum()])


def test_a_long_path_is_solved():
    edges = np.arange(20_001)
    totals = best_totals(edges // 2, (edges + 1) // 2, np.ones(len(edges)), edges * 0, 1)
    assert totals == [10_001]
