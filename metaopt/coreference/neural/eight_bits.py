"""Run an encoder's linear maps in eight bits, which is twice as fast as in bfloat16."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from metaopt._utils.jit import kernel
from metaopt.coreference.mentions.columns import Array
from metaopt.coreference.neural.adapters import layers_of

_SMOOTHING = 0.5


def to_eight_bits(network: Any, ids: list[int]) -> None:
    """`ids` is a text that shows which inputs are large. Only a CPU with AVX-512 VNNI gains."""
    if network.device.type != "cpu" or not torch.cpu.get_capabilities().get("avx512_vnni"):
        return
    layers, sizes = layers_of(network), {}
    linears = {name: each for name, each in layers.named_modules() if isinstance(each, nn.Linear)}

    def measure(linear: nn.Module, given: tuple[Tensor]) -> None:
        sizes[linear] = given[0].flatten(0, -2).float().abs().amax(0)

    for linear in linears.values():
        linear.register_forward_pre_hook(measure)
    network(torch.tensor([ids]))
    for name, linear in linears.items():
        layers.set_submodule(name, EightBitLinear(linear, sizes[linear]))


class EightBitLinear(nn.Module):
    """Each output has its own scale, and so has each word piece.

    A few inputs are always far larger than the others, which would then lose their precision. So
    they are divided, and their weights multiplied, as in SmoothQuant (Xiao et al. 2023).
    """

    def __init__(self, linear: nn.Linear, sizes: Tensor) -> None:
        super().__init__()
        self.factors = (
            (sizes / sizes.median()).nan_to_num(1, 1).clamp(min=1) ** -_SMOOTHING
        ).numpy()
        codes, self.scales = _rounded(_bits(linear.weight), 1 / self.factors)
        self.codes = torch.from_numpy(codes.T.copy())
        bias = torch.zeros(linear.out_features) if linear.bias is None else linear.bias
        self.bias = bias.detach().float().numpy()

    def forward(self, given: Tensor) -> Tensor:
        codes, scales = _rounded(_bits(given.flatten(0, -2)), self.factors)
        sums = torch._int_mm(torch.from_numpy(codes), self.codes)
        made = torch.empty(sums.shape, dtype=given.dtype)
        _rescale(sums.numpy(), scales, self.scales, self.bias, _bits(made))
        return made.view(*given.shape[:-1], -1)


def _bits(numbers: Tensor) -> Array:
    """NumPy lacks bfloat16, whose bits are the upper half of those of a float32."""
    kind = torch.uint16 if numbers.itemsize == 2 else torch.uint32
    return np.asarray(numbers.detach().contiguous().view(kind).numpy())


@kernel
def _rounded(bits: Array, factors: Array) -> tuple[Array, Array]:
    """Multiply the columns, and return whole numbers from -127 to 127 and each row's scale."""
    codes, scales = np.empty(bits.shape, np.int8), np.empty(len(bits), np.float32)
    shift, wide = np.uint32(32 - 8 * bits.itemsize), np.empty(bits.shape[1] + 1, np.uint32)
    numbers = wide.view(np.float32)
    for row in range(len(bits)):
        largest = np.uint32(0)  # without its sign, a larger number has larger bits
        for column in range(bits.shape[1]):
            wide[column] = np.uint32(bits[row, column]) << shift
        for column in range(bits.shape[1]):
            numbers[column] *= factors[column]
        for column in range(bits.shape[1]):
            largest = max(largest, np.uint32(wide[column] & np.uint32(0x7FFFFFFF)))
        wide[-1] = largest
        scales[row] = max(numbers[-1], 1e-12) / 127
        factor = np.float32(1) / scales[row]
        for column in range(bits.shape[1]):
            codes[row, column] = np.int32(np.rint(numbers[column] * factor))
    return codes, scales


@kernel
def _rescale(sums: Array, of_rows: Array, of_columns: Array, bias: Array, bits: Array) -> None:
    numbers = np.empty(sums.shape[1], np.float32)
    shift, wide = np.uint32(32 - 8 * bits.itemsize), numbers.view(np.uint32)
    half = np.uint32((1 << shift) >> 1)  # for rounding
    for row in range(len(sums)):
        for column in range(len(numbers)):
            scale = of_rows[row] * of_columns[column]
            numbers[column] = np.float32(sums[row, column]) * scale + bias[column]
        for column in range(len(numbers)):
            bits[row, column] = np.uint32(wide[column] + half) >> shift
