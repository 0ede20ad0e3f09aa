"""The mention model's neural network: one hidden layer over hashed cues, with binary outputs.

It learns the interactions of cues for all targets at once, much faster than a boosted model for
each target and fold would.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from metaopt._utils.jit import kernel

Floats = NDArray[np.float32]

_BUCKETS = 1 << 16
_WIDTH = 32
_EPOCHS = 3
_MIN_STEPS = 5000  # a small corpus is trained for more epochs
_LEARNING_RATE = 0.03
_DROPOUT = 0.25
_INITIAL_ACCUMULATOR = 1.0  # AdaGrad's; it keeps the updates of rare cues small


class Network(NamedTuple):
    embeddings: Floats  # buckets × width; zero for a cue never seen
    output: Floats  # targets × (width + 1)

    @classmethod
    def fit(cls, cues: NDArray[np.uint16], labels: NDArray[np.int8], seed: int) -> "Network":
        """`labels` has shape mentions × targets, and holds 1, 0, or -1 for unknown."""
        rng = np.random.default_rng(seed)
        embeddings = np.zeros((_BUCKETS, _WIDTH), np.float32)
        output = rng.normal(0, 0.2, (labels.shape[1], _WIDTH + 1)).astype(np.float32)
        squares = np.full(_BUCKETS, _INITIAL_ACCUMULATOR, np.float32)
        output_squares = np.ones_like(output)
        for _ in range(max(_EPOCHS, _MIN_STEPS // max(len(cues), 250))):
            order = rng.permutation(len(cues))
            kept = rng.random(cues.shape, np.float32) >= _DROPOUT
            _train_epoch(
                cues,
                labels,
                order,
                kept,
                embeddings,
                output,
                squares,
                output_squares,
                _LEARNING_RATE,
            )
        return cls(embeddings * np.float32(1 - _DROPOUT), output)

    def checked(self, targets: int) -> "Network":
        """Check the shapes of a loaded network, since the compiled code has no bounds checks."""
        if (self.embeddings.shape, self.output.shape) != (
            (_BUCKETS, _WIDTH),
            (targets, _WIDTH + 1),
        ):
            raise ValueError("the mention network has the wrong shape")
        return self

    def probabilities(self, cues: NDArray[np.uint16]) -> Floats:
        return np.asarray(expit(_logits(cues, self.embeddings, self.output)))


@kernel
def _train_epoch(
    cues: NDArray[np.uint16],
    labels: NDArray[np.int8],
    order: NDArray[np.int64],
    kept: NDArray[np.bool_],
    embeddings: Floats,
    output: Floats,
    squares: Floats,
    output_squares: Floats,
    rate: float,
) -> None:
    """One epoch of AdaGrad on the log loss."""
    hidden = np.empty(_WIDTH + 1, np.float32)
    hidden_gradient = np.empty(_WIDTH, np.float32)
    width = embeddings.shape[1]
    for row in order:
        for unit in range(width):
            hidden[unit], hidden_gradient[unit] = 0.1, 0.0
        hidden[width] = 1.0
        for column in range(cues.shape[1]):
            if kept[row, column]:
                embedding = embeddings[cues[row, column]]
                for unit in range(width):
                    hidden[unit] += embedding[unit]
        for unit in range(width):
            hidden[unit] = max(hidden[unit], np.float32(0))
        for target in range(labels.shape[1]):
            if labels[row, target] < 0:
                continue
            weights, sums = output[target], output_squares[target]
            logit = np.float32(0)
            for unit in range(width + 1):
                logit += weights[unit] * hidden[unit]
            error = np.float32(1 / (1 + np.exp(-logit)) - labels[row, target])
            for unit in range(width):
                hidden_gradient[unit] += error * weights[unit] * np.float32(hidden[unit] > 0)
            for unit in range(width + 1):
                gradient = error * hidden[unit]
                sums[unit] += gradient * gradient
                weights[unit] -= np.float32(rate) * gradient / np.sqrt(sums[unit])
        square = np.float32(0)
        for unit in range(width):
            square += hidden_gradient[unit] * hidden_gradient[unit]
        for column in range(cues.shape[1]):
            if kept[row, column]:
                cue = cues[row, column]
                squares[cue] += square / np.float32(width)
                step = np.float32(rate) / np.sqrt(squares[cue])
                embedding = embeddings[cue]
                for unit in range(width):
                    embedding[unit] -= step * hidden_gradient[unit]


@kernel
def _logits(cues: NDArray[np.uint16], embeddings: Floats, output: Floats) -> Floats:
    logits = np.empty((len(cues), len(output)), np.float32)
    hidden = np.empty(_WIDTH, np.float32)
    width = embeddings.shape[1]
    for row in range(len(cues)):
        for unit in range(width):
            hidden[unit] = 0.1
        for column in range(cues.shape[1]):
            embedding = embeddings[cues[row, column]]
            for unit in range(width):
                hidden[unit] += embedding[unit]
        for target in range(len(output)):
            logit = output[target, width]
            for unit in range(width):
                logit += output[target, unit] * max(hidden[unit], np.float32(0))
            logits[row, target] = logit
    return logits
