"""Joint optimisation of features, parameters and sampling: Hoste and Daelemans (2005), on DEAP."""

import random
from statistics import fmean
from types import FunctionType

from deap import algorithms, base, tools

from metaopt import Candidate, Choice, Integer, Real, Search, SearchStrategy, Trial, Value
from strategies.settings import Count, Groups, Positive, Probability, checked


class _Fitness(base.Fitness):
    weights = (1.0,)


class _Genome(list[Value]):
    """One gene a dimension. That of an inactive dimension is carried along, unexpressed."""

    def __init__(self, genes: list[Value]) -> None:
        super().__init__(genes)
        self.fitness = _Fitness()


@checked
class Genetic(SearchStrategy):
    """A generational genetic algorithm, with one genome for all `groups` of the space.

    `mutation` is each individual's chance to mutate, and each gene's chance within a mutant
    is `gene_mutation`. `sigma` is a numeric gene's Gaussian step, as a share of its range.
    """

    generations: Count = 30
    population: Count = 10
    crossover: Probability = 0.9
    tournament: Count = 2
    mutation: Probability = 0.2
    gene_mutation: Probability = 0.2
    sigma: Positive = 0.2
    groups: Groups = ("features", "learner", "sampling")

    def search(self, run: Search) -> Trial:
        genes = _Genes(run, run.space.names(*self.groups))
        generator = random.Random()
        select, vary, mate = (
            _drawing_from(generator, operator)
            for operator in (tools.selTournament, algorithms.varAnd, tools.cxUniform)
        )
        toolbox = base.Toolbox()
        toolbox.register("mate", mate, indpb=0.5)
        toolbox.register("mutate", genes.mutate, chance=self.gene_mutation, sigma=self.sigma)

        population = [genes.start(), *(genes.random() for _ in range(self.population - 1))]
        seen: list[Trial] = []
        for generation in range(self.generations):
            if generation:
                generator.seed(int(run.rng.integers(2**63)))
                parents = select(population, self.population, self.tournament)
                population = vary(parents, toolbox, self.crossover, self.mutation)
            trials = run.evaluate([genes.express(genome) for genome in population])
            for genome, trial in zip(population, trials, strict=True):
                genome.fitness.values = (trial.score,)
            seen += trials
            if scores := [trial.score for trial in trials if not trial.error]:
                spread = {"best": max(scores), "mean": fmean(scores), "worst": min(scores)}
                run.record("generations", generation=generation, **spread)
        return max(seen, key=lambda trial: trial.score)


class _Genes:
    """Between genomes and candidates."""

    def __init__(self, run: Search, names: list[str]) -> None:
        self._run, self._names = run, names
        self._dimensions = [run.space[name] for name in names]

    def start(self) -> _Genome:
        values, space = self._run.start.values, self._run.space
        return _Genome([values.get(name, space[name].default) for name in self._names])

    def random(self) -> _Genome:
        return _Genome([dimension.sample(self._run.rng) for dimension in self._dimensions])

    def mutate(self, genome: _Genome, chance: float, sigma: float) -> tuple[_Genome]:
        rng = self._run.rng
        for place, dimension in enumerate(self._dimensions):
            if rng.random() >= chance:
                continue
            gene = genome[place]
            if isinstance(dimension, Integer | Real) and isinstance(gene, int | float):
                genome[place] = dimension.at(rng.normal(dimension.position(gene), sigma))
            elif isinstance(dimension, Choice):
                others = [option for option in dimension.options if option != gene] or [gene]
                genome[place] = others[rng.integers(len(others))]
        return (genome,)

    def express(self, genome: _Genome) -> Candidate:
        """The genome's candidate. A genome without features is given one first."""
        values = dict(zip(self._names, genome, strict=True))
        genome[:] = self._run.space.with_a_feature(values, self._run.rng).values()
        return self._run.start.replace(dict(zip(self._names, genome, strict=True)))


def _drawing_from(generator: random.Random, operator: FunctionType) -> FunctionType:
    """A DEAP operator, and those that it calls, with a generator of its own.

    DEAP takes none, and the global one is shared with every other thread, such as Dask's.
    """
    scope = operator.__globals__ | {"random": generator}
    for name, value in operator.__globals__.items():
        if isinstance(value, FunctionType) and value.__globals__ is operator.__globals__:
            scope[name] = FunctionType(value.__code__, scope, name, value.__defaults__)
    return FunctionType(operator.__code__, scope, operator.__name__, operator.__defaults__)
