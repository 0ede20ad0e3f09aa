"""DEAP's genetic operators, with a random generator of their own.

The operators call the global `random` module and accept no generator. Seeding that module would
change the user's random state, and any other thread (Dask's, or a second search) could draw from
it between two calls, so a seed would no longer determine the search.

The workaround is to copy each function with other globals, in which the name `random` is our
generator. DEAP itself is not modified. This relies on the operators being Python functions whose
modules say `import random`; tests/strategies/test_genetic.py fails if that stops being true.
"""

import random
from types import FunctionType

from deap import algorithms, tools


class SeededOperators:
    """Tournament selection, variation and uniform crossover, which all draw from `generator`."""

    def __init__(self) -> None:
        self.generator = random.Random()
        self.select = _with_generator(tools.selTournament, self.generator)
        self.vary = _with_generator(algorithms.varAnd, self.generator)
        self.mate = _with_generator(tools.cxUniform, self.generator)


def _with_generator(operator: FunctionType, generator: random.Random) -> FunctionType:
    scope = operator.__globals__ | {"random": generator}
    # Copy the other functions of its module too: selTournament draws through selRandom.
    for name, value in operator.__globals__.items():
        if isinstance(value, FunctionType) and value.__globals__ is operator.__globals__:
            scope[name] = FunctionType(value.__code__, scope, name, value.__defaults__)
    return FunctionType(operator.__code__, scope, operator.__name__, operator.__defaults__)
