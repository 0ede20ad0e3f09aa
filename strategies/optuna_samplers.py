"""Make any Optuna sampler from its name, and seed it, so that its search can be resumed."""

import copy
import hashlib
import logging
import pkgutil
import random
import re
import threading
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from metaopt import UserError

_NAMES = {
    "tpe": "TPESampler",
    "random": "RandomSampler",
    "qmc": "QMCSampler",
    "cmaes": "CmaEsSampler",
    "gp": "GPSampler",
    "nsga2": "NSGAIISampler",
    "nsga3": "NSGAIIISampler",
    "grid": "GridSampler",
    "brute-force": "BruteForceSampler",
}


def new_sampler(spec: Any, seed: int) -> Any:
    """Return a sampler of its own for one search. `seed` applies unless the user gave one."""
    from optuna import samplers

    if spec is None:
        return samplers.TPESampler(seed=seed)
    settings = dict(spec) if isinstance(spec, Mapping) else {"name": spec}
    found = settings.pop("name", None)
    try:
        found = _load(found) if isinstance(found, str) else found
        sampler = found(**settings) if isinstance(found, type) else _copy(found)
    except (TypeError, ImportError, AttributeError) as error:
        raise UserError(f"cannot make the sampler {spec!r}: {error}") from error
    if not isinstance(sampler, samplers.BaseSampler):
        raise UserError(
            f"{spec!r} is no sampler. Give an Optuna sampler, its name, or a table such as "
            '{name = "nsga2", population_size = 20}.'
        )
    _seed(sampler, seed)
    return sampler


def describe(spec: Any) -> Any:
    """Return the sampler as a setting. An object's repr has its address, and not its settings."""
    if isinstance(spec, Mapping):
        return {name: describe(value) for name, value in spec.items()}
    if not hasattr(spec, "__dict__") or callable(spec):
        return getattr(spec, "__qualname__", spec)
    _seed(spec := _copy(spec), 0)
    state = repr([_state(part) for part in _parts(spec, set())])
    return f"{type(spec).__name__} #{hashlib.sha256(state.encode()).hexdigest()[:12]}"


def _load(name: str) -> Any:
    from optuna import samplers

    if ":" in name:
        return pkgutil.resolve_name(name)
    for short, full in _NAMES.items():
        if _simplified(name) in (_simplified(short), _simplified(full)):
            return getattr(samplers, full)
    raise UserError(
        f"there is no sampler {name!r}. Choose one of {', '.join(_NAMES)}, or write module:Class."
    )


def _simplified(name: str) -> str:
    return re.sub(r"[\W_]|sampler$", "", name.lower())


def _copy(sampler: Any) -> Any:
    """Some samplers hold a lock, which cannot be copied."""
    kinds = {type(new()): new for new in (threading.Lock, threading.RLock)}
    locks = {
        id(part): kinds[type(part)]() for part in _parts(sampler, set()) if type(part) in kinds
    }
    return copy.deepcopy(sampler, locks)


def _seed(sampler: Any, seed: int) -> None:
    """Optuna has no public way to seed a sampler that exists, so set its private generators."""
    seeds = np.random.default_rng(seed)
    for part in list(_parts(sampler, set())):
        kinds = {kind.__name__ for kind in type(part).__mro__}
        if "LazyRandomState" in kinds and part._rng is None:
            part.rng.seed(int(seeds.integers(2**32)))
        elif "QMCSampler" in kinds and part._seed >= 2**32:  # it drew 64 bits for itself
            part._seed = int(seeds.integers(2**32))


def _parts(value: Any, seen: set[int]) -> Iterator[Any]:
    """Yield an object and all that it holds."""
    yield value
    if isinstance(value, logging.Logger):  # it leads to all loggers
        return
    if isinstance(value, Mapping):
        held = [each for item in value.items() for each in item]
    elif isinstance(value, list | tuple):
        held = list(value)
    elif hasattr(value, "__dict__") and not hasattr(value, "__qualname__"):
        held = list(vars(value).values())
    else:
        return
    if id(value) not in seen:
        seen.add(id(value))
        for each in held:
            yield from _parts(each, seen)


def _state(part: Any) -> object:
    if isinstance(part, np.random.RandomState | np.random.Generator | random.Random):
        return part.random()
    if isinstance(part, int | float | str | np.number | np.ndarray | None):
        return part
    return getattr(part, "__qualname__", type(part).__qualname__)
