"""What the small networks over an encoder's states share: their input layer, training and files."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from metaopt._utils.progress import track
from metaopt.coreference.mentions.columns import Array
from metaopt.coreference.neural.encoder import GLOBAL_STATE, precision

Built = TypeVar("Built")
Batch = TypeVar("Batch")
Rng = np.random.Generator

_WARM_UP = 0.05  # the share of the steps in which the learning rate rises


class StateReader(nn.Module):
    """Standardises the encoder's states, whose dimensions differ much in scale."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def calibrate(self, states: Sequence[Array]) -> None:
        sample = np.concatenate([each["state"][::10] for each in states]).astype(np.float32)
        self.mean = torch.from_numpy(sample.mean(axis=0))
        self.scale = torch.from_numpy(1 / (sample.std(axis=0) + np.float32(0.01)))

    def forward(self, states: Array | Tensor) -> Tensor:
        kind = precision()
        return (torch.as_tensor(states).to(kind) - self.mean.to(kind)) * self.scale.to(kind)


def initialised(build: Callable[[], Built], rng: Rng) -> Built:
    """PyTorch draws initial weights from one generator, which all threads share."""
    with GLOBAL_STATE, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(1 << 31)))
        return build()


def dropout(values: Tensor, share: float, rng: Rng | None) -> Tensor:
    """Draws from `rng`, so that fits on other threads cannot change the result."""
    if rng is None:
        return values
    draws = rng.bit_generator.random_raw(values.numel() // 8 + 1).view(np.uint8)
    kept = torch.from_numpy(draws[: values.numel()] >= int(256 * share)).view(values.shape)
    return values * (kept.view(torch.uint8).to(values) / (1 - share))


def mixed_precision() -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=precision() == torch.bfloat16)


def train(
    rates: Mapping[nn.Module, float],
    batches: Sequence[Batch],
    loss: Callable[[Batch], Tensor],
    description: str,
    max_norm: float | None = None,
) -> None:
    """Minimise the loss of each batch in turn. Each network's learning rate falls to 0."""
    groups = [{"params": list(network.parameters())} for network in rates]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    for step, batch in enumerate(track(batches, description, unit="batch")):
        done = (step + 0.5) / len(batches)
        for group, rate in zip(optimiser.param_groups, rates.values(), strict=True):
            group["lr"] = rate * min(done / _WARM_UP, 1 - done)
        with mixed_precision():
            value = loss(batch)
        optimiser.zero_grad()
        torch.autograd.backward(value)
        if max_norm:
            nn.utils.clip_grad_norm_([each for own in groups for each in own["params"]], max_norm)
        optimiser.step()


def shuffled_batches(sizes: Array, batch_size: int, epochs: int, rng: Rng) -> list[Array]:
    """Group the indices of `sizes` at random, so that each group's sizes sum to about a batch."""
    order = np.concatenate([rng.permutation(len(sizes)) for _ in range(epochs)])
    return consecutive_batches(order, sizes, batch_size)


def consecutive_batches(order: Array, sizes: Array, batch_size: int) -> list[Array]:
    number = np.cumsum(sizes[order]) // batch_size
    return np.split(order, np.flatnonzero(np.diff(number)) + 1) if len(order) else []
