"""A small network over hashed cues, which learns several yes-or-no questions at once.

One hidden layer gives the cues' interactions, words included, in a fraction of the time that a
boosted model for each question and fold would take.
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
_FEWEST_STEPS = 5000  # a tiny corpus gets more epochs
_RATE = 0.03
_DROPOUT = 0.25
_DAMPING = 1.0  # keeps the steps of rare cues small


class Network(NamedTuple):
    embeddings: Floats  # buckets × width; zero for a cue never seen
    output: Floats  # questions × (width + 1)

    @classmethod
    def fit(cls, cues: NDArray[np.uint16], answers: NDArray[np.int8], seed: int) -> "Network":
        """`answers` is mentions × questions: 1, 0, or -1 where it is not known."""
        rng = np.random.default_rng(seed)
        embeddings = np.zeros((_BUCKETS, _WIDTH), np.float32)
        output = rng.normal(0, 0.2, (answers.shape[1], _WIDTH + 1)).astype(np.float32)
        squares = np.full(_BUCKETS, _DAMPING, np.float32)
        output_squares = np.ones_like(output)
        for _ in range(max(_EPOCHS, _FEWEST_STEPS // max(len(cues), 250))):
            order = rng.permutation(len(cues))
            seen = rng.random(cues.shape, np.float32) >= _DROPOUT
            _descend(cues, answers, order, seen, embeddings, output, squares, output_squares, _RATE)
        return cls(embeddings * np.float32(1 - _DROPOUT), output)

    def checked(self, questions: int) -> "Network":
        """For one from a file: the kernels trust these shapes."""
        if (self.embeddings.shape, self.output.shape) != (
            (_BUCKETS, _WIDTH),
            (questions, _WIDTH + 1),
        ):
            raise ValueError("the mention network has another shape")
        return self

    def probabilities(self, cues: NDArray[np.uint16]) -> Floats:
        return np.asarray(expit(_logits(cues, self.embeddings, self.output)))


@kernel
def _descend(
    cues: NDArray[np.uint16],
    answers: NDArray[np.int8],
    order: NDArray[np.int64],
    seen: NDArray[np.bool_],
    embeddings: Floats,
    output: Floats,
    squares: Floats,
    output_squares: Floats,
    rate: float,
) -> None:
    """One epoch of AdaGrad on the log loss."""
    hidden = np.empty(_WIDTH + 1, np.float32)
    slope = np.empty(_WIDTH, np.float32)
    width = embeddings.shape[1]
    for row in order:
        for unit in range(width):
            hidden[unit], slope[unit] = 0.1, 0.0
        hidden[width] = 1.0
        for column in range(cues.shape[1]):
            if seen[row, column]:
                embedding = embeddings[cues[row, column]]
                for unit in range(width):
                    hidden[unit] += embedding[unit]
        for unit in range(width):
            hidden[unit] = max(hidden[unit], np.float32(0))
        for question in range(answers.shape[1]):
            if answers[row, question] < 0:
                continue
            weights, sums = output[question], output_squares[question]
            logit = np.float32(0)
            for unit in range(width + 1):
                logit += weights[unit] * hidden[unit]
            error = np.float32(1 / (1 + np.exp(-logit)) - answers[row, question])
            for unit in range(width):
                slope[unit] += error * weights[unit] * np.float32(hidden[unit] > 0)
            for unit in range(width + 1):
                gradient = error * hidden[unit]
                sums[unit] += gradient * gradient
                weights[unit] -= np.float32(rate) * gradient / np.sqrt(sums[unit])
        square = np.float32(0)
        for unit in range(width):
            square += slope[unit] * slope[unit]
        for column in range(cues.shape[1]):
            if seen[row, column]:
                cue = cues[row, column]
                squares[cue] += square / np.float32(width)
                step = np.float32(rate) / np.sqrt(squares[cue])
                embedding = embeddings[cue]
                for unit in range(width):
                    embedding[unit] -= step * slope[unit]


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
        for question in range(len(output)):
            logit = output[question, width]
            for unit in range(width):
                logit += output[question, unit] * max(hidden[unit], np.float32(0))
            logits[row, question] = logit
    return logits
