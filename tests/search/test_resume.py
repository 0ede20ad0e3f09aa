import importlib
import json
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

import metaopt
from metaopt import Coreference, Notice, Problem, UserError
from metaopt.search.journal import Journal, exclusive
from tests.long_searches import STRATEGIES, assert_logged_once, course, until
from tests.searching import Scripted, best_of, leaf_weights, quietly

pytestmark = pytest.mark.slow

IN_TURN = Scripted(
    lambda run: best_of([run.evaluate(leaf_weights(run, [w]))[0] for w in range(1, 7)])
)


def records(folder):
    lines = [path.read_text().splitlines()[1:] for path in folder.glob("**/journal-*.jsonl")]
    return [line for some in lines for line in some if '"aside": false' in line]


def search(task, name, **options):
    problem = Problem(task, "c45", metric="b3")
    return metaopt.optimize(problem, STRATEGIES[name], max_trials=14, progress=False, **options)


def search_until_killed(task, name, folder, environment, trials, pause):
    """The pause lets the tracker send what it has; without one, it dies behind the journal."""
    os.environ.update(environment)
    os.chdir(folder)
    append = Journal.append

    def append_and_die(*arguments, **options):
        append(*arguments, **options)
        if len(records(folder)) >= trials:
            time.sleep(pause)
            os.kill(os.getpid(), signal.SIGKILL)

    Journal.append = append_and_die
    search(task, name, out="out", jobs=2, tracking=name)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('store')}/mlflow.db"


@pytest.mark.parametrize("name", STRATEGIES)
def test_a_search_killed_at_several_points_ends_as_an_unbroken_one(
    name, small_task, store, tmp_path, monkeypatch
):
    from mlflow import MlflowClient

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)
    client, unbroken = MlflowClient(store), search(small_task, name, tracking=False)
    processes = multiprocessing.get_context("forkserver")  # imports once for all victims
    processes.set_forkserver_preload(["metaopt.optimization", "mlflow", "optuna"])
    last = len(unbroken.trials)
    for trials, pause in ((1, 0), (last // 2, 1.5), (last, 0)):
        arguments = small_task, name, tmp_path, dict(os.environ), trials, pause
        victim = processes.Process(target=search_until_killed, args=arguments)
        victim.start()
        victim.join()
        assert victim.exitcode == -signal.SIGKILL and len(records(tmp_path)) == trials
    resumed = search(small_task, name, out="out", tracking=name)
    assert course(resumed) == course(unbroken)
    assert len(records(tmp_path)) == last  # no trial ran twice
    assert_logged_once(client, resumed)


def test_sigterm_keeps_the_best_marks_the_run_and_says_how_to_resume(tmp_path, store):
    from mlflow import MlflowClient

    train = Path(metaopt.__file__).parent / "corpus/sample/train"
    (tmp_path / "x.toml").write_text(
        f"name = 'stopped'\n[data]\ntrain = '{train}'\n"
        "[[strategies]]\nname = 'genetic'\ngenerations = 100000\n"
    )
    command = [Path(sys.executable).with_name("metaopt"), "run", "x.toml", "--out", "out"]
    environment = os.environ | {"MLFLOW_TRACKING_URI": store}
    options = {"cwd": tmp_path, "env": environment, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as process:
        try:
            until(lambda: len(records(tmp_path)) >= 8 or process.poll())
            process.terminate()
            said = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 128 + signal.SIGTERM, said
    assert "To resume, run: metaopt run x.toml --out out" in said
    best = json.loads(next(tmp_path.glob("out/*/best.json")).read_text())
    assert f"the best so far has conll {100 * best['score']:.2f} on folds" in said
    client = MlflowClient(store)
    runs = client.search_runs([client.get_experiment_by_name("stopped").experiment_id])
    statuses = {(run.data.tags["kind"], run.info.status) for run in runs}
    assert statuses == {("search", "KILLED"), ("trial", "FINISHED")}


def test_a_larger_budget_extends_and_a_replay_keeps_the_true_time(small_task, tmp_path):
    problem = Problem(small_task, "c45")
    short = quietly(problem, IN_TURN, out=tmp_path, max_trials=3)
    long = quietly(problem, IN_TURN, out=tmp_path, assess=True)
    assert course(long) == course(quietly(problem, IN_TURN))
    assert len(records(tmp_path)) == 6 and long.seconds > short.seconds > 0
    for first, options in ((long, {}), (short, {"max_trials": 3})):
        again = quietly(problem, IN_TURN, out=tmp_path, **options)
        assert again.seconds >= again.trials[-1].elapsed == first.trials[-1].elapsed
    hurried = quietly(problem, IN_TURN, out=tmp_path, max_seconds=short.trials[-1].elapsed)
    assert course(hurried) == course(short)


def test_a_torn_or_damaged_record_costs_that_record_only(small_task, tmp_path):
    problem = Problem(small_task, "c45")
    first, before = quietly(problem, IN_TURN, out=tmp_path), records(tmp_path)
    (path,) = tmp_path.glob("journal-*")
    wrong = json.dumps(json.loads(before[1]) | {"score": 0.999})
    path.write_text(path.read_text().replace(before[1], wrong)[:-40])
    with pytest.warns(Notice, match="line 3: the record is damaged"):
        assert course(quietly(problem, IN_TURN, out=tmp_path)) == course(first)
    assert records(tmp_path)[:5] == [before[0], wrong, *before[2:5]]
    assert len(records(tmp_path)) == 5 + 2


def test_a_full_disk_gives_a_clear_error_and_leaves_the_journal_valid(small_task, tmp_path):
    problem = Problem(small_task, "c45")
    unbroken = quietly(problem, IN_TURN)
    quietly(problem, IN_TURN, out=tmp_path, max_trials=2)
    (path,) = tmp_path.glob("journal-*")
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 100, limits[1]))
    try:
        with pytest.raises(UserError, match=r"cannot write the journal.*Make room"):
            quietly(problem, IN_TURN, out=tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == before
    assert course(quietly(problem, IN_TURN, out=tmp_path)) == course(unbroken)


def test_a_folder_in_use_is_refused(small_task, tmp_path):
    with exclusive(tmp_path), pytest.raises(UserError, match="in use by another search"):
        quietly(Problem(small_task, "c45"), "default", out=tmp_path)


def test_changed_data_settings_or_features_start_afresh(sample, tmp_path):
    def far(limit):
        @metaopt.pair_feature(family="positional")
        def is_far(anaphor, antecedent):
            return anaphor.index - antecedent.index > limit

        return is_far

    def run(documents=sample[0][:3], limit=2, window=1000, metric="b3", seed=0):
        task = Coreference(documents, window=window, extra_features=[far(limit)])
        quietly(Problem(task, "c45", metric=metric), "default", out=tmp_path, seed=seed)
        return len(records(tmp_path))

    first, *rest = sample[0][:3]
    changes = {
        "data": {"documents": [replace(first, chains=first.chains[1:]), *rest]},
        "features": {"limit": 3},
        "window": {"window": 5},
        "metric": {"metric": "muc"},
        "seed": {"seed": 1},
    }
    assert run() == run() == 1
    for count, (name, change) in enumerate(changes.items(), 2):
        with pytest.warns(Notice, match=f"these changed: .*{name}"):
            assert run(**change) == count


@pytest.mark.parametrize(
    ("old", "new", "is_noticed"),
    [
        ("x * 2", "x * 3", True),
        ("SHIFT = 1", "SHIFT = 2", True),
        ("'a': 1", "'a': 2", True),
        ("BUDGET = 10", "BUDGET = 20  # more", False),
    ],
)
@pytest.mark.filterwarnings("ignore::metaopt.Notice")
def test_an_edit_to_what_a_metric_reaches_is_noticed(
    old, new, is_noticed, small_task, tmp_path, monkeypatch
):
    source = (
        "BUDGET = 10\nSHIFT = 1\nWEIGHTS = {'a': 1}\nCALLS = []\n"
        "def helper(x):\n    return x * 2 + SHIFT + WEIGHTS['a']\n"
        "def metric(key, response):\n    CALLS.append(1)\n    return helper(len(response))\n"
    )
    for place, text in enumerate((source, source.replace(old, new))):
        (folder := tmp_path / str(place)).mkdir()
        (folder / "my_metric.py").write_text(text)
        monkeypatch.syspath_prepend(folder)
        problem = Problem(small_task, "c45", metric=importlib.import_module("my_metric").metric)
        for _ in range(2):
            quietly(problem, "default", out=tmp_path / "out")
        del sys.modules["my_metric"]
    assert len(records(tmp_path)) == 1 + is_noticed


def test_a_metric_with_another_private_setting_starts_afresh(small_task, tmp_path):
    class Scaled(metaopt.Metric):
        def __init__(self, scale):
            self._scale = scale

        def counts(self, comparison):
            return metaopt.get_metric("muc").counts(comparison)

        def score(self, totals):
            return self._scale * totals[0] / totals[1]

    def best(scale):
        return quietly(
            Problem(small_task, "c45", metric=Scaled(scale)), "default", out=tmp_path
        ).best

    whole = best(1.0).score
    with pytest.warns(Notice, match="these changed: own_code"):
        assert best(0.5).score == whole / 2 > 0


@pytest.mark.parametrize(
    ("learner", "metric", "strategy", "named"),
    [
        ("c45", "muc", "default", "metric, metric_settings"),
        ("c45", metaopt.get_metric("b3", 2), "default", "metric_settings"),
        ("logistic", "b3", "default", "learner, learner_settings, space"),
        ("c45", "b3", "threshold", "strategy, tune_decoding"),
    ],
)
def test_another_built_in_part_is_no_change_of_own_code(
    small_task, tmp_path, learner, metric, strategy, named
):
    quietly(Problem(small_task, "c45", "b3"), "default", out=tmp_path)
    with pytest.warns(Notice, match=rf"these changed: {named}\. The search starts afresh"):
        quietly(Problem(small_task, learner, metric), strategy, out=tmp_path)
