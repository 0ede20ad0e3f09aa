"""Run an experiment's searches: every learner with every strategy and seed."""

import warnings
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from metaopt._utils.digests import digest, file_digest
from metaopt.cluster import connected, queued
from metaopt.coreference.table_cache import content_digest
from metaopt.coreference.task import Coreference
from metaopt.errors import Notice, UserError, notify
from metaopt.experiment.data import DataSplit, Source, sources
from metaopt.experiment.finished import Finished, environment_digest
from metaopt.experiment.folder import keep_earlier_results
from metaopt.experiment.loading import Experiment, located
from metaopt.experiment.names import Names, as_file_name
from metaopt.experiment.outputs import Finding, Results
from metaopt.experiment.scheduling import Scheduler
from metaopt.experiment.search import PlannedSearch
from metaopt.experiment.spaces import dimensions, option
from metaopt.optimization import wanted_cores
from metaopt.own_code import code_digest
from metaopt.report.progress import StudyProgress
from metaopt.search import Budget, Problem, SearchStrategy
from metaopt.search.history import Earlier, best_earlier, read_history
from metaopt.search.journal import exclusive
from metaopt.search.plan import Plan
from metaopt.search.resuming import dry_run
from metaopt.tasks import Task
from metaopt.tracking import check_store, destination_of
from metaopt.tracking.study import log_study

# These say which searches there are and where they run, and change the outputs of none.
_NOT_OF_ONE_SEARCH: dict[str, Any] = {
    **dict.fromkeys(("seeds", "learners", "strategies", "baseline", "cluster"), True),
    "data": {"datasets"},
}


def run_experiment(
    experiment: Experiment,
    out: Path | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    at_once: bool = True,
) -> dict[str, Any]:
    """Run or resume the searches, and return the content of `results.json`.

    Without `at_once`, they take turns in this process, which is quicker for a few tiny ones.
    """
    file, cores = experiment.file, wanted_cores(jobs)
    out = (out or Path("results", as_file_name(file.name))).absolute()
    with exclusive(out):
        found, of_file = sources(experiment), cache(file_digest)
        digests = [source.digest(of_file) for source in found]
        with _client(experiment, scheduler, out) as client:
            study = _Study(experiment, out, found, digests)
            study.run(cores, client, _cluster_threads(experiment, client, scheduler), at_once)
        results = study.results.finish()
        log_study(study.destination, out, results)
        return results


class _Study:
    def __init__(
        self, experiment: Experiment, out: Path, found: list[Source], digests: list[str]
    ) -> None:
        self._experiment, self._out = experiment, out
        self._sources = list(zip(found, digests, strict=True))
        self._data = {source.title: content for source, content in self._sources}
        with located(experiment.path, "history"):
            folders = [
                experiment.path.parent / Path(f).expanduser() for f in experiment.file.history
            ]
            self._history = read_history(folders, out)
        self.destination = destination_of(True, usual=experiment.file.name)
        self.results = Results(experiment, out, self._data)
        settings = experiment.file.model_dump(exclude=_NOT_OF_ONE_SEARCH)
        self._common = digest(
            environment_digest(),
            settings,
            self.destination.experiment,
            self.destination.experiment_id,
        )
        self._unreported: deque[tuple[Names, Future[Finding], tuple[Names, Any]]] = deque()

    def run(self, cores: int, client: Any, cluster_threads: int, at_once: bool) -> None:
        data = self._sources[0][0].load()
        searches = self._searches(data, self._sources[0][1])
        total = len(searches) * len(self._sources)
        if client is not None:  # workers log nothing, so a faulty store would show only at the end
            check_store(self.destination)
        keep_earlier_results(self._out, self._experiment.file, self._data)
        progress = StudyProgress(self._experiment.file.name, self._experiment.metric.name, total)
        scheduler = Scheduler(
            total if at_once else 1, cores, client, cluster_threads, progress, self._report
        )
        finished, left = Finished(), total
        with ExitStack() as stack:
            stack.callback(self._save)
            stack.enter_context(closing(scheduler))
            stack.enter_context(closing(progress))
            for number, (source, content) in enumerate(self._sources):
                if number:
                    del data, searches
                    data = scheduler.load(source.load)
                    searches = self._searches(data, content)
                for search in searches:
                    names, left = search.names, left - 1
                    if outcome := finished.recall(search.folder, search.key):
                        for warning in outcome.entry["warnings"]:
                            notify(warning)
                        progress.ended(names.title, outcome.summary, is_earlier=True)
                        (future := Future[Finding]()).set_result(outcome)
                    else:
                        future = scheduler.start(search, data, is_last=not left)
                    combined = replace(names, dataset=data.named("combined"))
                    test = data.test if search.is_specialist else None
                    self._unreported.append((names, future, (combined, test)))
                    self._report()
            self.results.prepare_to_finish()
            scheduler.wait()

    def _report(self) -> None:
        """Add the results in the experiment's order, whichever search ends first."""
        while self._unreported and self._unreported[0][1].done():
            names, future, (combined, test) = self._unreported.popleft()
            self.results.add(names, outcome := future.result())
            if outcome.specialist:
                self.results.combine(combined, outcome.specialist, test)

    def _save(self) -> None:
        with suppress(UserError):  # a full disk may be why it stopped
            self.results.save()

    def _searches(self, data: DataSplit, content: str) -> list[PlannedSearch]:
        """The searches on one data set and fold. All are checked before the first starts."""
        experiment, file, searches = self._experiment, self._experiment.file, []
        inputs = self._common, content, _beyond(data)
        for dataset, task in data.tasks.items():
            plans = _plans(experiment, task, self._history, data.test is not None)
            for seed, (plan, title) in product(file.seeds, plans):
                names = Names(dataset, plan.problem.learner.name, title, seed, data.fold)
                identity = plan.identity | {"seed": str(seed)}  # digests the table only once
                searches.append(
                    PlannedSearch(
                        names,
                        replace(plan, seed=seed, problem=plan.problem.without_task()),
                        identity,
                        plan.family,
                        key=digest(inputs, names, sorted(identity.items())),
                        out=self._out,
                        destination=self.destination,
                        child_runs=file.tracking.child_runs,
                        is_specialist=dataset in data.specialists,
                        fits_front=bool(file.metric.front_models),
                    )
                )
        return searches


def _beyond(data: DataSplit) -> str:
    """A digest of what decides the test scores, beyond the data files and a search's identity."""
    if not isinstance(data.task, Coreference):
        return ""
    # A document may take its text from a second file.
    return digest(code_digest(data.task.settings.features), *map(content_digest, data.test or ()))


def _cluster_threads(experiment: Experiment, client: Any, scheduler: str | None) -> int:
    if scheduler is None and (cluster := experiment.file.cluster):
        return cluster.jobs * (cluster.cores or 1)
    return 0 if client is None else sum(client.nthreads().values())


def _plans(
    experiment: Experiment, task: Task, history: list[Earlier], is_tested: bool
) -> list[tuple[Plan, str]]:
    """The plan of each learner and strategy for the first seed, with the strategy's title."""
    file, plans = experiment.file, []
    budget = Budget(**file.budget.model_dump())
    folds = file.validation.model_dump(include={"folds", "repeats"})
    options = file.validation.model_dump(exclude={*folds, "outer_folds"})
    for strategy in experiment.strategies.values():  # all searches share a published method's folds
        folds["folds"] = folds["folds"] or strategy.defaults.get("folds")
    for learner in experiment.learners.values():
        with located(experiment.path, "space or start"):
            space = dimensions(file.space, task.space | learner.space, learner)
            start = {name: option(learner, name, value) for name, value in file.start.items()}
            given: dict[str, Any] = folds | {"objectives": file.metric.objectives}
            problem = Problem(task, learner, experiment.metric, space=space, start=start, **given)
        earlier = best_earlier(history, problem, is_tested)
        for title in experiment.strategies_for(learner.name):
            plan = Plan(problem, experiment.strategies[title], file.seeds[0], budget, **options)
            with located(experiment.path, f"strategies.{title}, for {learner.name}"):
                _check_strategy(plan)
            plans.append((replace(plan, history=earlier), title))
    return plans


def _check_strategy(plan: Plan) -> None:
    """Raise now if the strategy, or a step of a chain, does not fit the problem."""
    with warnings.catch_warnings(action="ignore", category=Notice):
        dry_run(plan)
    steps = getattr(plan.strategy, "steps", ())
    for step in steps if isinstance(steps, tuple) else ():
        if isinstance(step, SearchStrategy):
            _check_strategy(replace(plan, strategy=step))


@contextmanager
def _client(experiment: Experiment, scheduler: str | None, out: Path) -> Iterator[Any]:
    """The Dask client of all searches, or None. An address overrides the file's [cluster]."""
    with ExitStack() as stack:
        client, cluster = None, experiment.file.cluster
        if scheduler is not None:
            client = stack.enter_context(connected(scheduler))
        elif cluster is not None:
            with located(experiment.path, "cluster"):
                options = cluster.model_dump(exclude_none=True)
                client = stack.enter_context(queued(logs=out / "workers", **options))
        yield client
