import os
import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest
from sklearn.tree import DecisionTreeClassifier

from metaopt import Candidate, Choice, Problem, Split, UserError
from metaopt.cluster import worker
from metaopt.cluster.executor import Placement
from metaopt.search.jobs import LOST_WORKERS, Job
from strategies.mmst import FalsePositives
from tests.long_searches import STRATEGIES, course, faulty_problem, until
from tests.searching import Scripted, best_of, leaf_weights, quietly

pytestmark = pytest.mark.slow

distributed = pytest.importorskip("distributed")


class Cluster:
    """A scheduler on loopback, and workers that are processes of their own."""

    def __init__(self, folder):
        local = distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", protocol="tcp", dashboard_address="127.0.0.1:0"
        )
        self.local, self.folder, self.processes = local, folder, []
        self.client = distributed.Client(local, set_as_default=False)

    def add_worker(self):
        command = [sys.executable, "-m", "distributed.cli.dask_worker"]
        command += [self.local.scheduler_address, "--host", "127.0.0.1", "--nthreads", "1"]
        command += ["--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        self.processes.append(subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL))

    def start(self, workers):
        for _ in range(workers):
            self.add_worker()
        self.client.wait_for_workers(workers, timeout=120)

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
        self.client.close()
        self.local.close()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("workers"))) as cluster:
        cluster.start(workers=2)
        yield cluster


def tasks_held():
    return [id(task) for task in worker._TASKS.values()]


def test_one_thread_two_threads_and_a_cluster_agree_and_the_table_travels_once(cluster, small_task):
    problem, held = Problem(small_task, "c45"), []
    for strategy in STRATEGIES.values():
        places = {"jobs": 1}, {"jobs": 2}, {"client": cluster.local.scheduler_address}
        one, two, many = (course(quietly(problem, strategy, max_trials=14, **p)) for p in places)
        assert one == two == many
        held.append(cluster.client.run(tasks_held))
    assert held[0] == held[-1] and [len(tasks) for tasks in held[0].values()] == [1, 1]


def test_a_trial_that_raises_or_never_ends_fails_on_a_worker_too(cluster, small_task):
    class Moody(DecisionTreeClassifier):
        def fit(self, X, y, sample_weight=None):
            if self.max_depth == 2:
                raise RuntimeError("out of luck")
            while self.max_depth == 3:
                time.sleep(0.01)
            return super().fit(X, y, sample_weight)

    def script(run):
        depths = [run.start.replace({"learner.max_depth": depth}) for depth in (1, 2, 3)]
        return best_of(run.evaluate(depths, run.training))

    space = {"learner.max_depth": Choice([1, 2, 3], default=1)}
    problem = Problem(small_task, Moody(max_depth=1), space=space)
    quietly(problem, "default", client=cluster.client)  # compiles
    result = quietly(problem, Scripted(script), client=cluster.client, max_trial_seconds=8)
    errors = [None, "RuntimeError: out of luck", "passed its time limit of 8 s"]
    assert [trial.error for trial in result.trials] == errors


def test_a_trial_that_hangs_frees_its_worker_at_the_end_of_the_budget(cluster):
    problem = faulty_problem(lambda: time.sleep(600))
    result = quietly(problem, "grid", client=cluster.client, max_seconds=3, select="blend")
    assert result.model.values["learner.max_depth"] == 1
    assert len(quietly(problem, "default", client=cluster.client).trials) == 1


def test_a_worker_with_other_code_is_refused(cluster, small_task, monkeypatch):
    monkeypatch.setattr(worker, "metaopt_digest", lambda: "another")
    with pytest.raises(UserError, match="another version of metaopt"):
        quietly(Problem(small_task, "c45"), "default", client=cluster.client)


def test_workers_may_die_midway_and_others_join(cluster, small_task, tmp_path):
    driver, marker = os.getpid(), tmp_path / "die"

    def metric(key, response):
        if os.getpid() != driver and marker.exists() and marker.read_text() == str(os.getpid()):
            os.kill(os.getpid(), signal.SIGKILL)
        return len(response) / len(key)

    def script(run, upset):
        first, second = cluster.processes[:2]
        trials = run.evaluate(leaf_weights(run, range(1, 4)))
        if upset:
            marker.write_text(str(first.pid))  # dies in the middle of its next job
        trials += run.evaluate(leaf_weights(run, range(4, 9)))
        if upset:
            assert until(first.poll) == -signal.SIGKILL
            second.kill()  # the last that held the table
            cluster.add_worker()
        return best_of(trials + run.evaluate(leaf_weights(run, range(9, 12))))

    problem = Problem(small_task, "c45", metric=metric)
    upset = quietly(problem, Scripted(lambda run: script(run, True)), client=cluster.client)
    assert course(upset) == course(quietly(problem, Scripted(lambda run: script(run, False))))


def test_a_trial_that_kills_workers_fails_and_spares_the_third(cluster):
    def script(run):
        depths = [run.start.replace({"learner.max_depth": depth}) for depth in (1, 2, 3)]
        return best_of(run.evaluate(depths, run.training))

    cluster.add_worker()
    cluster.add_worker()
    result = quietly(faulty_problem(lambda: os._exit(9)), Scripted(script), client=cluster.client)
    assert [trial.error for trial in result.trials] == [None, LOST_WORKERS, None]
    assert sum(process.poll() == 9 for process in cluster.processes) == 2


def test_a_child_goes_where_its_parent_ran():
    split, placement = Split((0,), (1,)), Placement()
    parents = {name: Candidate({"learner.x": name}) for name in "ab"}
    for name, parent in parents.items():
        placement.note(Job((parent,), split), name)
    children = {n: Job((p.then(FalsePositives(1.0)),), split) for n, p in parents.items()}
    assert placement.choose([children["b"]], ["a", "b"]) == (children["b"], "b")
    assert placement.choose(list(children.values()), ["b"]) == (children["b"], "b")


def test_without_dask_the_error_gives_the_install_command(small_task, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UserError, match=r'pip install "\.\[cluster\]"'):
        quietly(Problem(small_task, "c45"), "default", client="127.0.0.1:0")
