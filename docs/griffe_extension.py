"""Give each strategy its signature in the API reference, which is built without importing code."""

from typing import Any

import griffe


class ValidatedIsDataclass(griffe.Extension):
    """Griffe derives a constructor only for `@dataclass`, and `@validated` makes one too."""

    def on_class_instance(self, *, cls: griffe.Class, **_: Any) -> None:
        for decorator in cls.decorators:
            if decorator.callable_path == "strategies.settings.validated":
                decorator.value = griffe.ExprName("dataclass", parent="dataclasses")
