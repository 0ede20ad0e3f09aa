"""The genomes of the genetic search: how they are drawn, mutated and read as candidates."""

from collections.abc import Iterable, Mapping

from deap import base

from metaopt import Candidate, Choice, Integer, Real, Search, Value

_RENEWALS = 50  # a small space runs out of new candidates
_MOST_FEATURES_SWITCHED = 0.4


class _Fitness(base.Fitness):
    weights = (1.0,)


class Genome(list[Value]):
    """One gene a dimension. That of an inactive dimension is carried along, unexpressed."""

    def __init__(self, genes: Iterable[Value]) -> None:
        super().__init__(genes)
        self.fitness = _Fitness()


class Genes:
    """The dimensions that one search varies, and the candidates that it has made of them."""

    def __init__(self, run: Search, names: list[str], sigma: float) -> None:
        self._run, self._names, self._sigma = run, names, sigma
        features = set(run.space.names("features"))
        self._features = [place for place, name in enumerate(names) if name in features]
        self._others = [place for place, name in enumerate(names) if name not in features]
        self._made: set[Mapping[str, Value]] = set()

    def start(self) -> Genome:
        values, space = self._run.start.values, self._run.space
        return Genome(values.get(name, space[name].default) for name in self._names)

    def random(self, features_too: bool) -> Genome:
        genome = self.start()
        for place in range(len(genome)) if features_too else self._others:
            genome[place] = self._run.space[self._names[place]].sample(self._run.rng)
        return genome

    def mutate(self, genome: Genome, chance: float) -> tuple[Genome]:
        self._change_some(genome, range(len(genome)), chance)
        return (genome,)

    def express(self, genome: Genome) -> Candidate:
        """The genome's candidate. A genome without features is given one first."""
        values = dict(zip(self._names, genome, strict=True))
        values = self._run.space.with_a_feature(values, self._run.rng)
        genome[:] = values.values()
        return self._run.start.replace(values)

    def express_anew(self, genome: Genome) -> Candidate:
        """Change the genome until its candidate is none that was made before."""
        for _ in range(_RENEWALS):
            candidate = self.express(genome)
            active = self._run.space.complete(candidate.values)
            if active not in self._made:
                self._made.add(active)
                return candidate
            self._nudge(genome)
        return self.express(genome)

    def _nudge(self, genome: Genome) -> None:
        """Features are many and most matter little, so together they count as half the genome."""
        rng = self._run.rng
        if self._others and rng.random() < 0.5:
            self._change(genome, self._others[rng.integers(len(self._others))])
        else:
            self._change_some(genome, self._features, rng.uniform(0, _MOST_FEATURES_SWITCHED))

    def _change_some(self, genome: Genome, places: Iterable[int], chance: float) -> None:
        for place in places:
            if self._run.rng.random() < chance:
                self._change(genome, place)

    def _change(self, genome: Genome, place: int) -> None:
        gene, dimension, rng = genome[place], self._run.space[self._names[place]], self._run.rng
        if isinstance(dimension, Integer | Real) and isinstance(gene, int | float):
            genome[place] = dimension.at(rng.normal(dimension.position(gene), self._sigma))
        elif isinstance(dimension, Choice):
            others = [option for option in dimension.options if option != gene] or [gene]
            genome[place] = others[rng.integers(len(others))]
