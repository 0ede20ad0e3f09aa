"""Low-rank adapters of an encoder's top layers (Hu et al. 2022), and the encoder with them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from metaopt.errors import UserError

_RANK = 32
_SHARE_OF_LAYERS = 5 / 9


class Adapters(nn.ModuleList):
    """For each linear map of the top layers, two thin ones whose product is added to it."""

    def __init__(self, shapes: list[tuple[int, int]]) -> None:
        super().__init__(
            nn.Sequential(nn.Linear(given, _RANK, bias=False), nn.Linear(_RANK, made, bias=False))
            for made, given in shapes
        )
        self.shapes = shapes
        for _, up in self._factors():
            nn.init.zeros_(up)

    @classmethod
    def of(cls, network: Any) -> "Adapters":
        layers = layers_of(network)
        top = _linear_maps(layers[-max(round(_SHARE_OF_LAYERS * len(layers)), 1) :])
        if not top:
            raise UserError(
                f"the architecture {network.config.model_type} has no layers of linear maps to "
                "fine-tune. Choose a text encoder such as FacebookAI/roberta-base."
            )
        return cls([(each.out_features, each.in_features) for each in top])

    def attach(self, network: Any) -> None:
        """Add the adapters to the network's outputs, so that they can be trained."""

        def add(down: Tensor, up: Tensor, _: nn.Module, given: Any, made: Tensor) -> Tensor:
            return made + functional.linear(functional.linear(given[0], down), up)

        self.to(network.device)
        for linear, (down, up) in self._places(network):
            linear.register_forward_hook(partial(add, down, up))

    @torch.no_grad()
    def merge_into(self, network: Any) -> None:
        for linear, (down, up) in self._places(network):
            linear.weight.copy_(linear.weight.float() + (up @ down).to(network.device))

    def _factors(self) -> Iterator[tuple[Tensor, ...]]:
        return (tuple(each.parameters()) for each in self)

    def _places(self, network: Any) -> Iterator[tuple[nn.Linear, tuple[Tensor, ...]]]:
        return zip(_linear_maps(layers_of(network))[-len(self) :], self._factors(), strict=True)


def _linear_maps(module: nn.Module) -> list[nn.Linear]:
    return [each for each in module.modules() if isinstance(each, nn.Linear)]


def layers_of(network: Any) -> nn.ModuleList:
    lists = (each for each in network.modules() if isinstance(each, nn.ModuleList))
    return next(lists, nn.ModuleList())
