"""What code changes as it runs, read from its bytecode. A log or a cache is no setting."""

import dis
from collections.abc import Iterator
from functools import cache
from types import CodeType, FunctionType

_STORES = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR", "STORE_SUBSCR", "DELETE_SUBSCR")
_MUTATORS = ("append", "extend", "insert", "add", "update", "setdefault", "pop", "clear")
_CONSTRUCTORS = ("__init__", "__post_init__")


def state_of(kind: type) -> set[str]:
    """The attributes that its methods change once it is made."""
    members = [member for each in kind.__mro__ for member in vars(each).values()]
    functions = [each.fget if isinstance(each, property) else each for each in members]
    codes = [each.__code__ for each in functions if isinstance(each, FunctionType)]
    return set().union(*(changed_by(code) for code in codes if code.co_name not in _CONSTRUCTORS))


@cache
def changed_by(code: CodeType) -> frozenset[str]:
    """The names that lead to what it changes: of `self.log[key] = 1`, `self` and `log`."""
    steps = [
        (step, (place.lineno, place.col_offset))
        for each in nested(code)
        for step in dis.get_instructions(each)
        if (place := step.positions) and place.col_offset is not None
    ]
    starts = {start for step, start in steps if step.opname in _STORES or step.argval in _MUTATORS}
    return frozenset(s.argval for s, start in steps if start in starts and type(s.argval) is str)


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)
