import os
import re
import subprocess
import sys
import threading
import time

import psutil
import pytest

from metaopt import Notice, Problem
from tests.long_searches import course, faulty_problem, until
from tests.searching import Scripted, best_of, leaf_weights, quietly

pytestmark = pytest.mark.slow

DECODINGS = [{"decoding.decoder": "best-first", "decoding.threshold": t} for t in (0.5, 1, 0.4)]
THRESHOLDS = Scripted(lambda run: best_of(run.evaluate(map(run.start.replace, DECODINGS))))


def children():
    return {child.pid for child in psutil.Process().children()}


def test_a_limit_that_is_not_reached_changes_no_trial(small_task):
    script = Scripted(lambda run: best_of(run.evaluate(leaf_weights(run, [1, 2, 5]))))
    limited = quietly(Problem(small_task, "c45"), script, max_trial_seconds=30)
    assert course(limited) == course(quietly(Problem(small_task, "c45"), script))


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (lambda: re.match("(a+)+b", "a" * 99), "passed its time limit of 3 s"),  # holds the GIL
        (lambda: os._exit(1), "the workers that ran it kept dying"),
    ],
)
def test_a_stuck_or_crashing_trial_fails_alone_and_leaves_no_process(small_task, fault, error):
    def metric(key, response):
        print("a metric may print")
        return fault() if all(len(chain) == 1 for chain in response) else 1.0

    def script(run):
        return best_of(run.evaluate(map(run.start.replace, DECODINGS), run.training))

    before = children()
    result = quietly(
        Problem(small_task, "c45", metric=metric), Scripted(script), max_trial_seconds=3
    )
    assert [trial.error for trial in result.trials] == [None, error, None]
    assert children() <= before


def test_a_trial_that_kills_the_search_fails_on_resuming(tmp_path):
    code = (
        "import os; from tests.long_searches import *; from tests.searching import quietly\n"
        f"result = quietly(faulty_problem(lambda: os._exit(9)), 'grid', out={str(tmp_path)!r})\n"
        "print([bool(trial.error) for trial in result.trials])"
    )
    first, second = (
        subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in range(2)
    )
    assert first.returncode == 9 and second.stdout == b"[False, True, False]\n"


@pytest.mark.parametrize("options", [{}, {"select": "blend"}, {"max_trial_seconds": 600}])
def test_a_trial_that_hangs_does_not_outlast_the_budget(options):
    result = quietly(faulty_problem(lambda: time.sleep(600)), "grid", max_seconds=1, **options)
    assert result.model.values["learner.max_depth"] == 1


def test_what_cannot_be_pickled_still_has_its_limit(small_task):
    released = threading.Event()

    def metric(key, response):
        return released.wait() if all(len(chain) == 1 for chain in response) else 1.0

    quietly(Problem(small_task, "c45"), "default")  # compiles
    with pytest.warns(Notice, match="runs on in the background"):
        result = quietly(Problem(small_task, "c45", metric=metric), THRESHOLDS, max_trial_seconds=2)
    released.set()
    assert [trial.error for trial in result.trials] == [None, "passed its time limit of 2 s", None]


def test_a_script_needs_no_main_guard_and_its_death_ends_the_trial(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, pathlib, time, metaopt\n"
        "def metric(key, response):\n"
        "    pathlib.Path(f'{os.getpid()}.pid').touch()\n"
        "    time.sleep(600)\n"
        "task = metaopt.Coreference(metaopt.sample_corpus()[0][:3])\n"
        "metaopt.optimize(metaopt.Problem(task, metric=metric), 'default', jobs=1,\n"
        "                 tracking=False, max_trial_seconds=600)\n"
    )
    with subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path) as script:
        try:
            trial = psutil.Process(int(until(lambda: [*tmp_path.glob("*.pid")])[0].stem))
        finally:
            script.kill()
    assert trial.pid != script.pid
    until(lambda: not trial.is_running() or trial.status() == psutil.STATUS_ZOMBIE, 10)
