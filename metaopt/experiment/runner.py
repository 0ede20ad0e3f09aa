"""Run an experiment's searches: every learner with every strategy and seed."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from metaopt.cluster import connected, queued
from metaopt.errors import Notice
from metaopt.experiment.data import DataSplit, data_splits
from metaopt.experiment.loading import Experiment, located
from metaopt.experiment.names import Names, as_file_name
from metaopt.experiment.outputs import Results
from metaopt.experiment.spaces import dimensions
from metaopt.optimization import optimize
from metaopt.search import Budget, Problem, Result, SearchStrategy
from metaopt.search.journal import exclusive
from metaopt.search.plan import Plan
from metaopt.search.resuming import dry_run
from metaopt.tasks import Task


def run_experiment(
    experiment: Experiment,
    out: Path | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Run or resume the searches, and return the content of `results.json`."""
    file = experiment.file
    out = (out or Path("results", as_file_name(file.name))).absolute()
    with exclusive(out), _client(experiment, scheduler, out) as client:
        results = Results(experiment, out)
        for data in data_splits(experiment):
            specialists: dict[Names, list[Result]] = defaultdict(list)
            for names, problem in _searches(experiment, data):
                result = optimize(
                    problem,
                    experiment.strategies[names.strategy],
                    seed=names.seed,
                    racing=file.validation.racing,
                    jobs=jobs,
                    client=client,
                    test=data.test,
                    assess=True,
                    out=out / names.folder,
                    name=names.title,
                    tracking=file.name,
                    child_runs=file.tracking.child_runs,
                    **file.budget.model_dump(),
                )
                results.add(names, result, problem)
                if names.dataset in data.specialists:
                    specialists[replace(names, dataset=data.named("combined"))].append(result)
            for names, winners in specialists.items():
                results.combine(names, winners, data.test)
        return results.finish()


def _searches(experiment: Experiment, data: DataSplit) -> list[tuple[Names, Problem]]:
    """The searches on one data set and fold. All are checked before the first starts."""
    searches, seeds = [], experiment.file.seeds
    for dataset, task in data.tasks.items():
        pairs = _pairs(experiment, task)
        for seed, (problem, strategy) in product(seeds, pairs):
            names = Names(dataset, problem.learner.name, strategy, seed, data.fold)
            searches.append((names, problem))
    return searches


def _pairs(experiment: Experiment, task: Task) -> list[tuple[Problem, str]]:
    """Each learner's problem with the title of each of its strategies."""
    file, pairs = experiment.file, []
    for learner in experiment.learners.values():
        with located(experiment.path, "space or start"):
            space = dimensions(file.space, task.space | learner.space)
            folds, metric = file.validation.folds, experiment.metric
            problem = Problem(task, learner, metric, folds=folds, space=space, start=file.start)
        for title in experiment.strategies_for(learner.name):
            with located(experiment.path, f"strategies.{title}, for {learner.name}"):
                _check_strategy(experiment.strategies[title], problem, file.seeds[0])
            pairs.append((problem, title))
    return pairs


def _check_strategy(strategy: SearchStrategy, problem: Problem, seed: int) -> None:
    """Raise now if the strategy, or a step of a chain, does not fit the problem."""
    with warnings.catch_warnings(action="ignore", category=Notice):
        dry_run(Plan(problem, strategy, seed, Budget()))
    steps = getattr(strategy, "steps", ())
    for step in steps if isinstance(steps, tuple) else ():
        if isinstance(step, SearchStrategy):
            _check_strategy(step, problem, seed)


@contextmanager
def _client(experiment: Experiment, scheduler: str | None, out: Path) -> Iterator[Any]:
    """The Dask client of all searches, or None. An address overrides the file's [cluster]."""
    with ExitStack() as stack:
        client, cluster = None, experiment.file.cluster
        if scheduler is not None:
            client = stack.enter_context(connected(scheduler))
        elif cluster is not None:
            with located(experiment.path, "cluster"):
                client = stack.enter_context(queued(logs=out / "workers", **cluster.model_dump()))
        yield client
