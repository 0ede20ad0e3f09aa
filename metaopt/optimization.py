"""`optimize`: connect one search to its workers, its journal and its listeners."""

import math
import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from joblib import cpu_count  # knows of containers' quotas and of CPU affinity

from metaopt.cluster import Workers, connected
from metaopt.errors import UserError, notify, recorded_leaks
from metaopt.execution.processes import Processes
from metaopt.execution.threads import Threads
from metaopt.learners.threads import thread_limit
from metaopt.model import Model
from metaopt.report.model_file import ModelFile
from metaopt.report.progress import BestOnStop, SearchProgress
from metaopt.report.search_files import SearchFiles
from metaopt.search import Budget, Listener, Problem, Result, SearchStrategy
from metaopt.search.batch import BatchRunner
from metaopt.search.history import History, best_earlier, read_history
from metaopt.search.jobs import LOST_WORKERS, Executor
from metaopt.search.journal import Journal, exclusive
from metaopt.search.plan import MAX_MEMBERS, Plan, Racing
from metaopt.search.resuming import open_journal
from metaopt.search.run import run_search
from metaopt.search.strategy import ChildRuns, Select, get_strategy
from metaopt.search.time_limit import IsolatedTrainer
from metaopt.space import Candidate
from metaopt.tracking import Destination, Tracker, check_store, destination_of, without_autologging

RUNNING = ".running"  # a file that only the death of the process leaves behind


def optimize(
    problem: Problem,
    strategy: SearchStrategy | str = "auto",
    *,
    seed: int = 0,
    max_trials: int | None = None,
    max_seconds: float | None = None,
    max_trial_seconds: float | None = None,
    racing: Racing = False,
    select: Select | None = None,
    max_members: int = MAX_MEMBERS,
    tune_decoding: bool | None = None,
    history: History | None = None,
    jobs: int | None = None,
    client: Any = None,
    test: Any = None,
    assess: bool = False,
    out: str | os.PathLike[str] | None = None,
    name: str | None = None,
    tracking: bool | str = True,
    child_runs: ChildRuns | None = None,
    progress: bool = True,
) -> Result:
    """Search the problem's space, and fit the selected model on all training data.

    Parameters
    ----------
    problem : Problem
        The task, learner, metric and space.
    strategy : str or SearchStrategy
        The search algorithm, or its name.
    seed : int
        Fixes the folds, the strategy's random choices and the learner's.
    max_trials : int, optional
        Stop after this many distinct trials.
    max_seconds : float, optional
        The time for the search and the final fit.
    max_trial_seconds : float, optional
        A trial that takes longer fails. Trials then run in separate processes.
    racing : bool
        Drop a candidate after any fold on which it is clearly behind.
    select : {"best", "highest", "robust", "blend"}, optional
        What becomes the model: the winner if it clearly beats the start, the winner in any case,
        one finalist chosen so as to discount luck, or a weighted mean of several. By default
        "blend" for `auto`, and otherwise "best".
    max_members : int
        The largest number of models in a blend.
    tune_decoding : bool, optional
        Let each trial choose its decoder and threshold, or its rule for classes, without a new fit.
        By default all do but `default`, `grid` and the published methods.
    history : path, Result, or a list of them, optional
        The output folders or results of earlier searches, such as those on last month's data.
        Their best candidates are scored first, and the strategy starts from the best one.
    jobs : int, optional
        The number of cores to use; all by default. The result does not depend on it.
    client : distributed.Client or str, optional
        A Dask client or a scheduler's address. Its workers run the trials.
    test : optional
        Data on which the final model is scored once, after the search.
    assess : bool
        Also score the winner on the training data and on validation, outside the budget.
    out : path, optional
        A folder for `model.metaopt`, the journal, tables and figures. The same call then resumes
        the search.
    name : str, optional
        What the progress bar and MLflow call the search.
    tracking : bool or str
        False to leave out MLflow, or the name of the MLflow experiment. By default that is
        MLflow's current one, or else "metaopt". An active run becomes the search's parent.
    child_runs : {"all", "best"}, optional
        Which trials get an MLflow run of their own: all, or by default only the start, each new
        best, the finalists and a few others.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    Result
        The trials, the model, and the score to expect from it.

    Examples
    --------
    >>> import metaopt
    >>> train, test = metaopt.sample_corpus()
    >>> problem = metaopt.Problem(metaopt.Coreference(train[:6]), "c45", "conll")
    >>> result = metaopt.optimize(problem, "threshold", test=test, tracking=False, progress=False)
    >>> 0.5 < result.test.score < 1
    True
    """
    if not isinstance(problem, Problem):
        raise UserError(f"optimize needs a metaopt.Problem(task), not {problem!r:.60}.")
    if child_runs not in (None, "all", "best"):
        raise UserError(f'child_runs must be "all" or "best", not {child_runs!r}.')
    seed = int(seed) if np.issubdtype(type(seed), np.integer) else seed
    budget = Budget(max_trials, max_seconds, max_trial_seconds)
    searches = read_history(history, None if out is None else Path(out))
    earlier = best_earlier(searches, problem, is_tested=test is not None)
    options = racing, select, max_members, tune_decoding, earlier
    plan = Plan(problem, get_strategy(strategy), seed, budget, *options)
    name = name or f"{problem.learner.name} {plan.strategy.name} seed {seed}"
    result = run_plan(
        plan,
        jobs=jobs,
        client=client,
        test=test,
        assess=assess,
        out=out,
        name=name,
        tracking=tracking,
        child_runs=child_runs,
        progress=SearchProgress if progress else None,
    )
    if problem.objectives.are_several:
        return replace(result, fitter=partial(fit_candidate, plan.problem, seed))
    return result


def fit_candidate(problem: Problem, seed: int, candidate: Candidate) -> Model:
    """Fit a candidate on all training data, as a search with this seed fits its winner."""
    with thread_limit(1):
        model: Model = problem.trainer(seed).model(candidate, problem.task.training)
    return model


def run_plan(
    plan: Plan,
    *,
    jobs: int | None,
    client: Any,
    test: Any,
    assess: bool,
    out: str | os.PathLike[str] | None,
    name: str,
    tracking: bool | str | Destination,
    progress: Callable[[Plan, str], Listener] | None,
    child_runs: ChildRuns | None = None,
    limit_threads: bool = True,
    keeps_earlier_model: bool = True,
) -> Result:
    """`optimize`, for a plan that may have been made in another process."""
    problem, seed, max_trial_seconds = plan.problem, plan.seed, plan.budget.max_trial_seconds
    cores = _cores(jobs, problem)
    trainer = problem.trainer(seed)
    folder = None if out is None else Path(out)
    with ExitStack() as stack:
        leaks = stack.enter_context(recorded_leaks())
        if test is not None:
            problem.task.check_unseen(test)
        has_crashed = False
        if folder is not None:
            stack.enter_context(exclusive(folder))
            # A trial may have killed the process. In one of its own, it only fails.
            has_crashed = (folder / RUNNING).exists()
            (folder / RUNNING).touch()
            if not has_crashed:
                stack.callback((folder / RUNNING).unlink, missing_ok=True)
        stack.enter_context(without_autologging())
        if limit_threads:
            stack.enter_context(thread_limit(1))
        limit, is_isolated = max_trial_seconds or math.inf, bool(max_trial_seconds or has_crashed)
        executor: Executor = Threads(trainer.run, cores)
        if client is not None:
            client = stack.enter_context(connected(client))
            executor = Workers(client, problem, seed, limit, is_isolated)
        elif is_isolated:
            processes = stack.enter_context(closing(Processes()))
            executor = Threads(IsolatedTrainer(problem, seed, limit, processes).run, cores)
        batches = BatchRunner(problem, trainer, executor, limit)
        journal = Journal({}) if folder is None else open_journal(folder, plan, batches)
        listeners: list[Listener] = [progress(plan, name)] if progress else []
        listeners.append(BestOnStop(name, problem.metric.name, folder))
        files, tracker = SearchFiles(folder), None
        if folder is not None:  # the model is safe before anything else can fail or take long
            listeners.append(ModelFile(folder, keeps_earlier_model))
        if folder is not None or tracking:
            listeners.append(files)
        if tracking:
            check_store(destination := destination_of(tracking))
            listeners.append(tracker := Tracker(plan, destination, name, folder, files, child_runs))
        result = run_search(
            plan,
            batches=batches,
            journal=journal,
            listeners=listeners,
            cores=cores,
            test=test,
            assess=assess,
            leaks=leaks,
        )
        if folder is not None and all(trial.error != LOST_WORKERS for trial in result.trials):
            (folder / RUNNING).unlink(missing_ok=True)
    return replace(result, run_id=tracker.run_id) if tracker else result


def wanted_cores(jobs: int | None) -> int:
    wanted = int(cpu_count()) if jobs is None or jobs == -1 else jobs
    if not isinstance(wanted, int) or wanted < 1:
        raise UserError(f"jobs must be a whole number of at least 1, not {jobs!r}.")
    return wanted


def _cores(jobs: int | None, problem: Problem) -> int:
    wanted = wanted_cores(jobs)
    cores = problem.task.memory.jobs_that_fit(wanted)
    if cores < wanted:
        notify(f"the free memory holds {cores} fit(s) at a time, so {wanted - cores} core(s) idle.")
    return cores
