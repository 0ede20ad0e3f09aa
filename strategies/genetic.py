"""The genetic algorithm of Hoste and Daelemans (2005), built on DEAP."""

from collections.abc import Iterable, Mapping
from statistics import fmean

from deap import base, tools

from metaopt import Candidate, Choice, Integer, Real, Search, Trial, Value
from strategies import portfolios
from strategies.seeded_deap import SeededOperators
from strategies.settings import Count, Groups, Limit, Positive, Probability, validated
from strategies.trials import (
    Optimiser,
    Published,
    best_trial,
    counts_features,
    features_of_any_number,
)

_MAX_ATTEMPTS = 50  # to find a new candidate; a small space may have none left
_MAX_SHARE_OF_FEATURES_SWITCHED = 0.4


@validated
class Genetic(Optimiser):
    """A genetic algorithm over features, the learner's parameters and sampling together.

    The start is in the first generation, and the best trial of all generations wins. The
    result's table "generations" has each generation's best, mean and worst score.

    With several objectives it is NSGA-II (Deb et al., 2002): the `population` best so far, by
    their front and then their distance from its other members, are the parents. `elite` is unused.

    Parameters
    ----------
    generations : int, optional
        By default the budget ends the search, or else 30 generations do.
    population : int, default=10
        The number of individuals in each generation.
    crossover : float between 0 and 1, default=0.9
        The probability that two parents exchange genes, by uniform crossover.
    tournament : int, default=2
        Each parent is the best of this many individuals, drawn at random.
    mutation : float between 0 and 1, default=0.2
        The probability that an individual mutates.
    gene_mutation : float between 0 and 1, default=0.2
        The probability that each gene of a mutating individual changes.
    sigma : float, default=0.2
        The standard deviation of a numeric gene's mutation, as a share of its range.
    groups : sequence of str, default=("features", "learner", "sampling")
        The groups of dimensions to search: any of "mentions", "features", "learner", "sampling"
        and "decoding".
    elite : float between 0 and 1, default=0.4
        Parents are drawn from the best individuals so far, one for each distinct score, up to
        this share of `population`. With 0, they are drawn from the last generation.
    renew : bool, default=True
        Mutate an individual that would repeat an earlier trial until it is new.
    random_features : bool, default=False
        Draw the first generation's features at random. Otherwise it has the starting features.

    Examples
    --------
    >>> import metaopt
    >>> train, _ = metaopt.sample_corpus()
    >>> problem = metaopt.Problem(metaopt.Coreference(train[:3]), "c45")
    >>> strategy = Genetic(generations=2, population=3)
    >>> result = metaopt.optimize(problem, strategy, tracking=False, progress=False)
    >>> len(result.trials)
    6
    >>> list(result.to_frame("generations"))
    ['generation', 'best', 'mean', 'worst']
    """

    generations: Limit = None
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
        genes = _Genes(run, run.space.names(*self.groups), self.sigma)
        to_candidate = genes.new_candidate if self.renew else genes.candidate
        operators, toolbox = SeededOperators(), base.Toolbox()
        toolbox.register("mate", operators.mate, indpb=0.5)
        toolbox.register("mutate", genes.mutate, probability=self.gene_mutation)

        population = [genes.of(candidate) for candidate in (run.start, *self._known(run))]
        while len(population) < self.population:
            population.append(genes.random(self.random_features))
        parents: list[_Genome] = []
        is_nsga2 = len(run.objectives) > 1
        history: list[Trial] = []
        for generation in run.rounds(self.generations, 30):
            if generation:
                operators.generator.seed(int(run.rng.integers(2**63)))
                selected = operators.select(parents, self.population, self.tournament, "standing")
                population = operators.vary(selected, toolbox, self.crossover, self.mutation)
            trials = run.evaluate([to_candidate(genome) for genome in population])
            for genome, trial in zip(population, trials, strict=True):
                genome.rate(trial)
            if is_nsga2:
                parents = _by_nsga2(parents + population, self.population)
            else:
                parents = self._elite_of(parents + population) if self.elite else population
            history += trials
            if scores := [trial.score for trial in trials if not trial.error]:
                summary = {"best": max(scores), "mean": fmean(scores), "worst": min(scores)}
                run.record("generations", generation=generation, **summary)
        return best_trial(history)

    def _known(self, run: Search) -> list[Candidate]:
        """The first generation's individuals that are not drawn at random, besides the start."""
        return portfolios.openers(run, max(self.population // 2 - 1, 0))

    def _elite_of(self, genomes: list["_Genome"]) -> list["_Genome"]:
        """Keep only the last genome of each score: equal scores usually mean the same model."""
        by_score = {genome.fitness.values: genome for genome in genomes}
        size = max(round(self.elite * self.population), 1)
        return [by_score[score] for score in sorted(by_score, reverse=True)[:size]]


def _by_nsga2(genomes: list["_Genome"], size: int) -> list["_Genome"]:
    """Select the survivors, and rank them for the crowded tournament."""
    scored = {each.fitness.values: each for each in genomes if len(each.fitness.values) > 1}
    survivors: list[_Genome] = tools.selNSGA2(list(scored.values()), size) if scored else []
    for rank, front in enumerate(tools.sortNondominated(survivors, len(survivors))):
        for genome in front:
            genome.standing = -rank, genome.fitness.crowding_dist
    return survivors or genomes[-size:]


@validated
class Genetic2005(Published, Genetic):
    """The genetic algorithm with the settings of Hoste and Daelemans (2005).

    It has all the settings of `Genetic`. Four have other defaults.

    Parameters
    ----------
    generations : int or None, default=30
    elite : float between 0 and 1, default=0.0
        With 0, parents are drawn from the last generation.
    renew : bool, default=False
        With False, an individual may repeat an earlier trial.
    random_features : bool, default=True
        Draw the first generation's features at random.
    """

    generations: Limit = 30
    elite: Probability = 0.0
    renew: bool = False
    random_features: bool = True

    @property
    def name(self) -> str:
        return "genetic-2005"

    def _known(self, run: Search) -> list[Candidate]:
        return [trial.candidate for trial in run.history[1 : self.population // 2]]


class _Fitness(base.Fitness):  # type: ignore[misc]  # DEAP has no type annotations
    weights: tuple[float, ...] = (1.0,)


class _Genome(list[Value]):
    """One gene for each dimension. The gene of an inactive dimension is kept, but has no effect."""

    def __init__(self, genes: Iterable[Value]) -> None:
        super().__init__(genes)
        self.fitness = _Fitness()
        self.standing: tuple[float, ...] = ()  # what a tournament compares

    def rate(self, trial: Trial) -> None:
        self.fitness.weights = (1.0,) * len(trial.fitness)
        self.fitness.values = self.standing = trial.fitness


class _Genes:
    """Draws and mutates the genomes of one search, and turns them into candidates."""

    def __init__(self, run: Search, names: list[str], sigma: float) -> None:
        self._run, self._names, self._sigma = run, names, sigma
        features = set(run.space.names("features"))
        self._feature_genes = [index for index, name in enumerate(names) if name in features]
        self._other_genes = [index for index, name in enumerate(names) if name not in features]
        self._tried: set[Mapping[str, Value]] = set()
        self._is_frugal = counts_features(run)

    def of(self, candidate: Candidate) -> _Genome:
        values, space = candidate.values, self._run.space
        return _Genome(values.get(name, space[name].default) for name in self._names)

    def random(self, random_features: bool) -> _Genome:
        genome = self.of(self._run.start)
        for index in range(len(genome)) if random_features else self._other_genes:
            genome[index] = self._run.space[self._names[index]].sample(self._run.rng)
        if self._is_frugal:
            drawn = features_of_any_number(self._run)
            genome[:] = map(drawn.get, self._names, genome)
        return genome

    def mutate(self, genome: _Genome, probability: float) -> tuple[_Genome]:
        """Mutate in place, and return a tuple, as DEAP expects."""
        self._mutate_genes(genome, range(len(genome)), probability)
        return (genome,)

    def candidate(self, genome: _Genome) -> Candidate:
        """The genome's candidate. If all its features are off, one is switched on in place."""
        values = dict(zip(self._names, genome, strict=True))
        values = self._run.space.with_a_feature(values, self._run.rng)
        genome[:] = values.values()
        return self._run.start.replace(values)

    def new_candidate(self, genome: _Genome) -> Candidate:
        """Mutate the genome in place until its candidate has not been tried."""
        for _ in range(_MAX_ATTEMPTS):
            candidate = self.candidate(genome)
            active = self._run.space.complete(candidate.values)
            if active not in self._tried:
                self._tried.add(active)
                return candidate
            self._mutate_duplicate(genome)
        return self.candidate(genome)

    def _mutate_duplicate(self, genome: _Genome) -> None:
        """Change several features or one other gene, equally often: most features matter little."""
        rng = self._run.rng
        if self._other_genes and rng.random() < 0.5:
            self._mutate_gene(genome, self._other_genes[rng.integers(len(self._other_genes))])
        else:
            share = rng.uniform(0, _MAX_SHARE_OF_FEATURES_SWITCHED)
            self._mutate_genes(genome, self._feature_genes, share)

    def _mutate_genes(self, genome: _Genome, indices: Iterable[int], probability: float) -> None:
        # Where few features are the aim, as many are switched on as off, and not many more.
        unused = {i for i in self._feature_genes if not genome[i]} if self._is_frugal else set()
        balance = min(len(self._feature_genes) / max(len(unused), 1) - 1, 1)
        for index in indices:
            if self._run.rng.random() < probability * (balance if index in unused else 1):
                self._mutate_gene(genome, index)

    def _mutate_gene(self, genome: _Genome, index: int) -> None:
        gene, dimension, rng = genome[index], self._run.space[self._names[index]], self._run.rng
        if isinstance(dimension, Integer | Real) and isinstance(gene, int | float):
            genome[index] = dimension.at(rng.normal(dimension.position(gene), self._sigma))
        elif isinstance(dimension, Choice):
            others = [option for option in dimension.options if option != gene] or [gene]
            genome[index] = others[rng.integers(len(others))]
