"""What a journal does not just replay: transient failures, and an earlier release's trials."""

import shutil
from pathlib import Path
from urllib.error import URLError

import pytest

import metaopt
import strategies
from metaopt import Notice, Problem
from metaopt._utils import digests
from metaopt.search import plan
from metaopt.search.jobs import LOST_WORKERS
from metaopt.search.task_trainer import TaskTrainer
from strategies import MMST2010, Chain, Grid
from tests.long_searches import course
from tests.searching import quietly

pytestmark = pytest.mark.slow

CHAIN = Chain([Grid(["decoding"]), MMST2010(max_depth=1)])


@pytest.fixture
def search(small_task, tmp_path):
    problem = Problem(small_task, "c45", metric="muc", folds=2)

    def run(strategy=CHAIN, out=tmp_path, **options):
        return quietly(problem, strategy, out=out, jobs=1, tune_decoding=False, **options)

    return run


@pytest.fixture
def worked(monkeypatch):
    """The candidates that were trained and scored, and not replayed."""
    candidates, counts = set(), TaskTrainer.scores
    monkeypatch.setattr(TaskTrainer, "scores", lambda *a: candidates.add(a[1]) or counts(*a))
    return candidates


def upgrade(monkeypatch, name="metaopt_digest"):
    monkeypatch.setattr(plan, name, lambda *_: "later")


@pytest.mark.parametrize(
    ("cause", "runs_again"),
    [
        (MemoryError(), True),
        (BrokenPipeError(32, "Broken pipe"), True),
        (URLError("a library's own OSError"), True),
        (LOST_WORKERS, True),
        (ValueError("OSError: in its words only"), False),
    ],
)
def test_a_transient_failure_runs_again(cause, runs_again, search, worked, monkeypatch):
    unbroken, counts, run = search("downsample", out=None), TaskTrainer.scores, TaskTrainer.run
    victim = unbroken.trials[1].candidate

    def failing(trainer, candidate, *others):
        if candidate == victim:
            raise cause
        return counts(trainer, candidate, *others)

    def lost(trainer, job, *others):
        return job.failed(cause, 0.0) if victim in job.candidates else run(trainer, job, *others)

    with monkeypatch.context() as patch:
        patch.setattr(
            *(
                (TaskTrainer, "run", lost)
                if cause is LOST_WORKERS
                else (TaskTrainer, "scores", failing)
            )
        )
        broken = search("downsample")
    assert broken.trials[1].error
    worked.clear()
    for _ in range(2):
        assert search("downsample").trials == (unbroken if runs_again else broken).trials
    assert worked == ({victim} if runs_again else set())


@pytest.mark.parametrize("name", ["metaopt_digest", "libraries_digest"])
def test_after_an_upgrade_a_few_trials_run_again(name, search, worked, monkeypatch):
    before = search()
    upgrade(monkeypatch, name)
    worked.clear()
    with pytest.warns(Notice, match=f"of the {len(before.trials)} earlier .* the search resumes"):
        search(max_trials=1)  # a smaller budget loses none of them
    assert before.best.candidate in worked and len(worked) < 8 < len(before.trials)
    worked.clear()
    after = search()
    assert course(after) == course(before)
    assert after.trials[-1].elapsed == before.trials[-1].elapsed
    assert worked <= {after.best.candidate}  # on the folds, for `expected`


@pytest.mark.parametrize(
    "is_changed",
    [
        lambda candidate: candidate.values["decoding.decoder"] == "closure",
        lambda candidate: candidate.values["decoding.decoder"] == "best-first",
        lambda candidate: type(candidate.step).__name__ == "FalsePositives",
        lambda candidate: type(candidate.step).__name__ == "FalseNegatives",
    ],
)
def test_an_upgrade_that_changes_one_kind_of_trial_starts_afresh(is_changed, search, monkeypatch):
    before, counts = search(), TaskTrainer.scores
    upgrade(monkeypatch)
    monkeypatch.setattr(TaskTrainer, "scores", lambda *a: counts(*a) + is_changed(a[1]))
    with pytest.warns(Notice, match="do not come out the same. The search starts afresh"):
        after = search()
    assert course(after) == course(search(out=None)) != course(before)


def test_an_upgrade_that_changes_the_score_of_the_same_counts_starts_afresh(search, monkeypatch):
    before = search("default")
    upgrade(monkeypatch)
    monkeypatch.setattr(type(before.model.metric), "score", lambda *_: 0.25)
    with pytest.warns(Notice, match="starts afresh"):
        assert search("default").best.score == 0.25


def test_a_strategy_may_gain_a_setting_in_an_upgrade(search, monkeypatch):
    before = search()
    upgrade(monkeypatch)
    monkeypatch.setattr(MMST2010, "settings", lambda _: {"new": True})
    with pytest.warns(Notice, match="strategy_settings.* the search resumes"):
        assert course(search()) == course(before)


def test_an_upgrade_excuses_no_later_edit_of_own_code(search, monkeypatch):
    search("default")
    upgrade(monkeypatch)
    with pytest.warns(Notice, match="the search resumes"):
        search("default")
    upgrade(monkeypatch, "code_digest")
    with pytest.warns(Notice, match="own_code. The search starts afresh"):
        search("default")


def test_an_upgrade_excuses_no_other_change(search, monkeypatch):
    search("default")
    upgrade(monkeypatch)
    with pytest.warns(Notice, match="racing.* The search starts afresh"):
        search("default", racing=True)


def test_an_edit_to_a_built_in_step_counts_as_an_upgrade(tmp_path, monkeypatch):
    for package in (metaopt, strategies):
        source, unneeded = Path(package.__file__).parent, shutil.ignore_patterns("__pycache__")
        shutil.copytree(source, tmp_path / source.name, ignore=unneeded)
    monkeypatch.setattr(digests, "__file__", str(tmp_path / "metaopt/_utils/digests.py"))
    monkeypatch.setattr(plan, "package_digest", digests.package_digest.__wrapped__)
    before, file = plan.metaopt_digest(), tmp_path / "strategies/mmst.py"
    file.write_text(file.read_text().replace("outcome.linked", "outcome.together"))
    assert plan.metaopt_digest() != before


def test_a_missing_source_folder_is_an_error_and_not_an_empty_digest():
    with pytest.raises(FileNotFoundError):
        digests.package_digest("no_such_folder")


def test_a_journal_survives_a_new_default(search, worked, monkeypatch):
    before = search()
    upgrade(monkeypatch)
    monkeypatch.setattr(Problem, "describe", lambda p, old=Problem.describe: old(p) | {"space": ""})
    with pytest.warns(Notice, match="the search resumes"):
        assert search().trials[-1].elapsed == before.trials[-1].elapsed
