"""From a strategy's name and settings to the strategy."""

import inspect
from typing import Any

from pydantic import ValidationError

from metaopt.errors import UserError, unknown_name
from metaopt.registry import Registry
from metaopt.search.search import SearchStrategy

STRATEGIES = Registry("strategy", "metaopt.strategies")


def get_strategy(
    spec: str | SearchStrategy | type[SearchStrategy], /, **settings: Any
) -> SearchStrategy:
    """The strategy for a name, an import path or a class, with these settings."""
    found = STRATEGIES.load(spec) if isinstance(spec, str) else spec
    if isinstance(found, SearchStrategy) and not settings:
        return found
    if not (isinstance(found, type) and issubclass(found, SearchStrategy)):
        raise UserError(f"{spec!r} is no strategy class. Subclass metaopt.SearchStrategy.")
    parameters = inspect.signature(found).parameters
    if all(each.kind is not each.VAR_KEYWORD for each in parameters.values()):
        for name in settings.keys() - parameters.keys():
            raise unknown_name(f"setting of {spec}", name, parameters)
    try:
        return found(**settings)
    except ValidationError as error:
        first = error.errors()[0]
        if cause := first.get("ctx", {}).get("error"):  # raised by the strategy's own check
            raise UserError(f"in the strategy {spec!r}: {cause}") from error
        if first["type"] == "missing":
            raise UserError(
                f"the strategy {spec!r} needs the setting {first['loc'][0]}."
            ) from error
        raise UserError(
            f"{first['loc'][0]} of the strategy {spec!r} is {first['input']!r}. {first['msg']}."
        ) from error
    except (TypeError, ValueError) as error:
        raise UserError(f"cannot make the strategy {spec!r}: {error}") from error
