"""Every learner with every strategy and seed."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path
from typing import Any

from metaopt.cluster import connected, queued
from metaopt.digests import digest
from metaopt.experiment.data import Round, rounds
from metaopt.experiment.loading import Experiment, located
from metaopt.experiment.outputs import Results
from metaopt.experiment.spaces import dimensions
from metaopt.learners import Learner
from metaopt.optimization import optimize
from metaopt.search import Problem
from metaopt.search.journal import exclusive


def run_experiment(
    experiment: Experiment,
    out: Path | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Run or resume the searches, and return the content of `results.json`."""
    file = experiment.file
    out = (out or Path("results", _as_file_name(file.name))).absolute()
    with exclusive(out), _client(experiment, scheduler, out) as client:
        results = Results(experiment, out)
        for data in rounds(experiment):
            problems = [_problem(experiment, data, each) for each in experiment.learners.values()]
            pairs = [(p, t) for p in problems for t in experiment.strategies_for(p.learner.name)]
            for seed, (problem, title) in product(file.seeds, pairs):
                parts = [problem.learner.name, title, f"seed {seed}"]
                parts += [] if data.fold is None else [f"fold {data.fold}"]
                folder = out / "_".join(_as_file_name(part) for part in parts)
                result = optimize(
                    problem,
                    experiment.strategies[title],
                    seed=seed,
                    racing=file.validation.racing,
                    jobs=jobs,
                    client=client,
                    test=data.test,
                    assess=True,
                    out=folder,
                    name=" ".join(parts),
                    tracking=file.name,
                    **file.budget.model_dump(),
                )
                results.add(result, folder, problem, title, seed, data.fold)
        return results.finish()


@contextmanager
def _client(experiment: Experiment, scheduler: str | None, out: Path) -> Iterator[Any]:
    """One for all searches, or None. An address takes the place of the file's [cluster]."""
    with ExitStack() as stack:
        client, cluster = None, experiment.file.cluster
        if scheduler is not None:
            client = stack.enter_context(connected(scheduler))
        elif cluster is not None:
            with located(experiment.path, "cluster"):
                client = stack.enter_context(queued(logs=out / "workers", **cluster.model_dump()))
        yield client


def _problem(experiment: Experiment, data: Round, learner: Learner) -> Problem:
    file = experiment.file
    with located(experiment.path, "space or start"):
        return Problem(
            data.task,
            learner,
            experiment.metric,
            folds=file.validation.folds,
            space=dimensions(file.space, data.task.space | learner.space),
            start=file.start,
        )


def _as_file_name(title: str) -> str:
    """Readable and safe on any system; two titles never share one."""
    plain = re.sub(r"^(seed|fold) (\d+)$", r"\1\2", title)
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", plain):
        return plain
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', title)[:40].strip('-')}-{digest(title)[:6]}".lstrip("-")
