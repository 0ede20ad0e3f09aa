"""A small neural network, whose smooth functions complement trees on large tables."""

from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.memory import fits_in_memory
from metaopt.learners.arrays import starts_of
from metaopt.learners.base import CategoricalFeatures
from metaopt.learners.dense import Layers
from metaopt.learners.estimators import Classifier, Estimator, Regressor
from metaopt.learners.inputs import Inputs
from metaopt.learners.parameters import require_number
from metaopt.learners.threads import thread_limit
from metaopt.learners.training import EarlyStopping, Learned, Limits, TrainingSet

Singles = NDArray[np.float32]

_BEND = 2.0
_EPOCH_ROWS = 100_000  # an epoch on a larger table is a sample of so many rows


@dataclass(eq=False, repr=False)
class _Network(Estimator):
    """`depth` layers of `width` rectifiers, trained by AdamW with a rate that rises and falls.

    It keeps the weights of the epoch that did best on some held-out rows.
    """

    _: KW_ONLY
    width: int = 128
    depth: int = 2
    epochs: int = 30
    learning_rate: float = 0.02
    weight_decay: float = 0.1
    categorical_features: CategoricalFeatures = None
    random_state: int = 0

    def check_parameters(self) -> None:
        super().check_parameters()
        require_number(self, "width", "depth", "epochs", whole=True, at_least=1)
        require_number(self, "learning_rate", above=0, at_most=1)
        require_number(self, "weight_decay", at_least=0, at_most=1)
        require_number(self, "random_state", whole=True, at_least=0)

    def _learn(self, data: TrainingSet, limits: Limits) -> Learned:
        random = np.random.default_rng(self.random_state)
        stopping = EarlyStopping(data, True, max(5, self.epochs // 2), random)
        inputs = Inputs.of(data.X, data.nominal, _BEND)
        if not fits_in_memory(4 * len(data.y) * len(inputs.scale)):
            raise MemoryError(f"a table of {len(data.y):,} rows and {len(inputs.scale):,} inputs")
        table = np.empty((len(data.y), len(inputs.scale)), np.float32)
        for rows in inputs.chunks(len(table)):
            table[rows] = inputs.apply(data.X[rows])
        targets = data.targets.astype(np.float32)
        weights = (data.weights / data.weights.mean()).astype(np.float32)
        net = _Net([table.shape[1], *[self.width] * self.depth, len(targets)], random)
        net.biases[-1][:, 0] = data.constant
        size = min(len(stopping.kept), _EPOCH_ROWS)
        steps = -(-size // np.clip(size // 32, 32, 256))
        progress = (np.arange(self.epochs * steps) + 0.5) / (self.epochs * steps)
        rates = self.learning_rate * np.minimum(10 * progress, (1 - progress) / 0.9)
        with thread_limit(1):  # BLAS sums in another order on more
            for epoch, own_rates in enumerate(rates.reshape(self.epochs, steps).tolist(), 1):
                batches = np.array_split(random.choice(stopping.kept, size, replace=False), steps)
                for batch, rate in zip(batches, own_rates, strict=True):
                    outputs = net.forward(table.take(batch, axis=0))
                    errors, _ = data.loss.slopes(outputs, targets.take(batch, axis=1))
                    net.backward(errors * (weights[batch] / len(batch)))
                    net.step(rate, self.weight_decay)
                is_over = stopping.is_over(epoch, net.forward(table[stopping.held]))
                if stopping.best_round == epoch:
                    best = net.layers(inputs)
                if is_over or limits.is_late:
                    break
        return Learned(best, stopping.held_out, not is_over and epoch < self.epochs)


@dataclass(eq=False, repr=False)
class Network(_Network, Classifier):
    """The network for classes."""


@dataclass(eq=False, repr=False)
class NetworkRegressor(_Network, Regressor):
    """The network for numbers."""


class _Net:
    """All parameters are views of one vector, so that a step takes few array operations.

    Each input has a learned gain, with which the network soon ignores a useless one.
    """

    def __init__(self, sizes: list[int], random: np.random.Generator) -> None:
        shapes = [(after, before) for before, after in pairwise(sizes)]
        shapes += [(sizes[0], 1), *((size, 1) for size in sizes[1:])]
        starts, depth = starts_of([rows * columns for rows, columns in shapes]), len(sizes) - 1
        self._all, self._ascent, self._mean, self._square = np.zeros((4, starts[-1]), np.float32)
        self._decaying, self._steps = self._all[: starts[depth + 1]], 0

        def parts(vector: Singles) -> tuple[list[Singles], Singles, list[Singles]]:
            views = [*map(np.reshape, np.split(vector, starts[1:-1]), shapes)]
            return views[:depth], views[depth], views[depth + 1 :]

        self.weights, self.gains, self.biases = parts(self._all)
        self._slopes = parts(self._ascent)
        self.gains[:] = 1
        for weights in self.weights:
            weights[:] = random.normal(0, weights.shape[1] ** -0.5, weights.shape)
        self.weights[-1] *= 0.1
        self.biases[0][:] = random.normal(0, 0.3, self.biases[0].shape)

    def forward(self, rows: Singles) -> Singles:
        """The outputs by output and row. `backward` needs what this keeps."""
        self._values: list[Any] = [rows.T]
        for depth, weights in enumerate([self.weights[0] * self.gains.T, *self.weights[1:]]):
            values = weights @ self._values[-1]
            values += self.biases[depth]
            is_last = depth == len(self.weights) - 1
            self._values.append(values if is_last else np.maximum(values, 0, out=values))
        return np.asarray(self._values.pop())

    def backward(self, errors: Singles) -> None:
        """Set the negative gradient of the parameters from that of the outputs."""
        of_weights, of_gains, of_biases = self._slopes
        for depth in reversed(range(len(self.weights))):
            np.matmul(errors, self._values[depth].T, out=of_weights[depth])
            np.matmul(errors, np.ones((errors.shape[1], 1), np.float32), out=of_biases[depth])
            if depth:
                errors = self.weights[depth].T @ errors
                errors *= self._values[depth] > 0
        of_gains[:, 0] = np.einsum("ij,ij->j", of_weights[0], self.weights[0])
        of_weights[0] *= self.gains.T

    def step(self, rate: float, decay: float) -> None:
        self._steps += 1
        ascent = self._ascent
        ascent += 1e-12  # keeps the means of unused parameters from becoming subnormal, and slow
        self._mean += 0.1 * (ascent - self._mean)
        self._square += max(0.03, 1 / self._steps) * (ascent * ascent - self._square)
        self._decaying *= 1 - rate * decay
        self._all += rate * self._mean / (np.sqrt(self._square) + 1e-8)

    def layers(self, inputs: Inputs) -> Layers:
        return Layers(
            inputs._replace(gain=self.gains[:, 0].astype(np.float64)),
            [weights.copy() for weights in self.weights],
            [bias[:, 0].copy() for bias in self.biases],
        )
