"""Joint optimisation of features, parameters and sampling: Hoste and Daelemans (2005), on DEAP."""

import random
from statistics import fmean
from types import FunctionType

from deap import algorithms, base, tools

from metaopt import Search, SearchStrategy, Trial
from strategies.genome import Genes, Genome
from strategies.settings import Count, Groups, Positive, Probability, checked


@checked
class Genetic(SearchStrategy):
    """A genetic algorithm, with one genome for all `groups` of the space.

    `mutation` is each individual's chance to mutate, and each gene's chance within a mutant
    is `gene_mutation`. `sigma` is a numeric gene's Gaussian step, as a share of its range.

    Parents are the best genomes so far, as many as the share `elite` of a population; with 0,
    they are the last generation. `renew` changes a genome that would repeat a trial. The first
    generation has the starting features, unless `random_features` is set.
    """

    generations: Count = 30
    population: Count = 10
    crossover: Probability = 0.9
    tournament: Count = 2
    mutation: Probability = 0.2
    gene_mutation: Probability = 0.2
    sigma: Positive = 0.2
    groups: Groups = ("features", "learner", "sampling")
    elite: Probability = 0.4
    renew: bool = True
    random_features: bool = False

    def search(self, run: Search) -> Trial:
        genes = Genes(run, run.space.names(*self.groups), self.sigma)
        express = genes.express_anew if self.renew else genes.express
        generator = random.Random()
        select, vary, mate = (
            _drawing_from(generator, operator)
            for operator in (tools.selTournament, algorithms.varAnd, tools.cxUniform)
        )
        toolbox = base.Toolbox()
        toolbox.register("mate", mate, indpb=0.5)
        toolbox.register("mutate", genes.mutate, chance=self.gene_mutation)

        population = [genes.start()]
        population += [genes.random(self.random_features) for _ in range(self.population - 1)]
        parents: list[Genome] = []
        seen: list[Trial] = []
        for generation in range(self.generations):
            if generation:
                generator.seed(int(run.rng.integers(2**63)))
                chosen = select(parents, self.population, self.tournament)
                population = vary(chosen, toolbox, self.crossover, self.mutation)
            trials = run.evaluate([express(genome) for genome in population])
            for genome, trial in zip(population, trials, strict=True):
                genome.fitness.values = (trial.score,)
            parents = self._elite_of(parents + population) if self.elite else population
            seen += trials
            if scores := [trial.score for trial in trials if not trial.error]:
                spread = {"best": max(scores), "mean": fmean(scores), "worst": min(scores)}
                run.record("generations", generation=generation, **spread)
        return max(seen, key=lambda trial: trial.score)

    def _elite_of(self, genomes: list[Genome]) -> list[Genome]:
        """Equal scores mostly mean one model, which must not crowd out the rest: the last stays."""
        by_score = {genome.fitness.values: genome for genome in genomes}
        size = max(round(self.elite * self.population), 1)
        return [by_score[score] for score in sorted(by_score, reverse=True)[:size]]


@checked
class Genetic2005(Genetic):
    """The genetic algorithm as published: a random first generation, no elite, and repeats."""

    elite: Probability = 0.0
    renew: bool = False
    random_features: bool = True

    @property
    def name(self) -> str:
        return "genetic-2005"


def _drawing_from(generator: random.Random, operator: FunctionType) -> FunctionType:
    """A DEAP operator, and those that it calls, with a generator of its own.

    DEAP takes none, and the global one is shared with every other thread, such as Dask's.
    """
    scope = operator.__globals__ | {"random": generator}
    for name, value in operator.__globals__.items():
        if isinstance(value, FunctionType) and value.__globals__ is operator.__globals__:
            scope[name] = FunctionType(value.__code__, scope, name, value.__defaults__)
    return FunctionType(operator.__code__, scope, operator.__name__, operator.__defaults__)
