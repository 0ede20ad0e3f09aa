"""Searches that run at once, are finished already, or share a folder with other results."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from metaopt import UserError, read_results
from metaopt.errors import Notice
from metaopt.experiment import load_experiment, run_experiment
from metaopt.experiment.search import JournalLines
from metaopt.search.jobs import LOST_WORKERS
from metaopt.tracking import sqlite
from tests.long_searches import until

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

OWN_CODE = """
import os, time, warnings
from sklearn.tree import DecisionTreeClassifier

class Tree(DecisionTreeClassifier):
    def fit(self, X, y, sample_weight=None):
        with open(FITS, "a") as file:
            print(os.getpid(), file=file)
        os.write(1, b"fitting\\n")
        if self.max_depth == 5:
            warnings.warn("a deep tree")
        if self.max_depth == 99:
            os._exit(9)
        while self.max_depth == 98:
            time.sleep(0.01)
        if os.path.exists(FITS + "-slow"):
            time.sleep(0.15)
        return super().fit(X, y, sample_weight)
"""
STUDY = """
seeds = [0, 1]
strategies = [{name = "random", trials = 4}]
learners = [{name = "MODULE:Tree", label = "tree", space = {max_depth = [5, 1, 2, 3]}}]
data = {task = "table", label = "class", train = "train.csv", test = "test.csv"}
validation = {folds = 2}
"""
FOLDS = STUDY.replace(', test = "test.csv"', "").replace("folds = 2", "folds = 2, outer_folds = 2")
CRASHING = 'strategies=["grid", "default"]', "seeds=[0]", "learners.0.space.max_depth=[5, 99]"


class Project:
    def __init__(self, folder):
        self.folder, self.log = folder, folder / "fits"
        self.module = folder / f"own_{folder.name}.py"
        self.module.write_text(f"FITS = {str(self.log)!r}\n{OWN_CODE}")
        self.table("train.csv", range(60))
        self.table("test.csv", range(100, 130))

    def table(self, name, numbers):
        rows = [f"{n % 7},{n * n % 11},{n % 13},{'ab'[(n % 7 + n % 3) > 4]}" for n in numbers]
        (self.folder / name).write_text("\n".join(["x,y,z,class", *rows]))

    def write(self, text):
        (path := self.folder / "study.toml").write_text(text.replace("MODULE", self.module.stem))
        return path

    def run(self, *assignments, text=STUDY, out="out", jobs=1, **options):
        self.log.write_text("")
        experiment = load_experiment(self.write(text), assignments)
        return run_experiment(experiment, self.folder / out, jobs=jobs, **options)

    @property
    def fits(self):
        return self.log.read_text().split() if self.log.exists() else []


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    sqlite.create_store(tmp_path / "mlflow.db")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("metaopt.report.study.page.build_sections", lambda study: [])  # is slow
    return Project(tmp_path)


def substance(results):
    varying = {"seconds", "run_id", "model", "response"}
    entries = [*results["results"], *results["pooled"]]
    kept = [{key: entry[key] for key in entry.keys() - varying} for entry in entries]
    return json.loads(json.dumps([kept, results["significance"]]))


def journals(folder):
    """The names of the journals, and the trials in each."""
    return {
        path.relative_to(folder): sorted(
            json.loads(line)["trial"] for line in path.read_text().splitlines()[1:]
        )
        for path in folder.glob("*/journal-*")
    }


def child_runs(results):
    from mlflow import MlflowClient

    client, counts = MlflowClient(), []
    for entry in results["results"]:
        run = client.get_run(entry["run_id"]).info
        query = f"tags.`mlflow.parentRunId` = '{run.run_id}'"
        counts.append((run.status, len(client.search_runs([run.experiment_id], query))))
    return counts


def test_processes_give_the_results_of_a_serial_run(project, capfd):
    before = set(psutil.Process().children())
    serial = project.run(text=FOLDS, out="serial")
    assert set(project.fits) == {str(os.getpid())}
    capfd.readouterr()
    with pytest.warns(UserWarning, match="a deep tree"):
        parallel = project.run(text=FOLDS, jobs=2)
    assert len(set(project.fits) - {str(os.getpid())}) == 2
    assert substance(parallel) == substance(serial)
    assert journals(project.folder / "out") == journals(project.folder / "serial")
    assert child_runs(parallel) == child_runs(serial)
    shown = capfd.readouterr()
    assert not shown.out and "/4 searches" in shown.err and "trials/s" not in shown.err
    left = set(psutil.Process().children()) - before
    assert not [child for child in left if "serve" in str(child.cmdline())]

    assert substance(project.run(text=FOLDS, jobs=2)) == substance(serial) and not project.fits
    shutil.rmtree(project.folder / "out/tree_random_seed0_fold1")  # is pooled with a kept fold
    assert substance(project.run(text=FOLDS, jobs=2)) == substance(serial) and project.fits


def test_mlflow_has_a_run_for_each_system_and_one_report(project):
    from mlflow import MlflowClient

    client, name = MlflowClient(), 'name="systems"'
    project.run(name, "seeds=[0]", text=FOLDS)
    for _ in range(2):
        results = project.run(name, text=FOLDS)
    runs = client.search_runs([client.get_experiment_by_name("systems").experiment_id])
    top = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    assert [run.info.run_name for run in top] == ["tree random", "report"]
    system = top[0]
    below = [r for r in runs if r.data.tags.get("mlflow.parentRunId") == system.info.run_id]
    assert {r.info.run_id for r in below} == {entry["run_id"] for entry in results["results"]}
    first, second = (entry["scores"]["test"] for entry in results["pooled"])
    assert system.data.metrics["score_test"] == pytest.approx((first + second) / 2)
    assert len(list(Path("mlruns").rglob("report.html"))) == 1


def test_searches_take_turns_if_the_memory_holds_only_one(project, monkeypatch):
    monkeypatch.setenv("METAOPT_MEMORY_GB", "0.5")
    project.run(jobs=2)
    assert set(project.fits) == {str(os.getpid())}


def errors(entry):
    lines = Path(entry["model"]).with_name("trials.csv").read_text().splitlines()
    return [row["error"] for row in csv.DictReader(lines) if row["error"]]


def test_a_candidate_that_crashes_is_a_failed_trial(project):
    entries = project.run(*CRASHING, jobs=2)["results"]
    assert [errors(entry) for entry in entries] == [[LOST_WORKERS], []]


def test_a_candidate_that_hangs_leaves_no_search_without_its_result(project):
    settings = "learners.0.space.max_depth=[5, 98]", "budget.max_seconds=1", "seeds=[0, 1, 2]"
    entries = project.run('strategies=["grid"]', *settings, jobs=2)["results"]
    assert [entry["best"]["learner.max_depth"] for entry in entries] == [5] * 3
    assert len(set(project.fits)) == 3  # no search shares its process with a hanging fit


def test_a_rerun_fits_only_what_has_changed(project):
    first = project.run("seeds=[0]")
    assert project.run("seeds=[0]") == first and not project.fits
    assert project.run()["results"][0] == first["results"][0] and len(project.fits) > 1

    def is_fitted_again(*assignments):
        results = project.run("seeds=[0]", *assignments)
        return results if project.fits else None

    assert not is_fitted_again()
    project.table("test.csv", range(200, 221))
    changed = is_fitted_again()
    assert len(project.fits) == 3  # the winner on its two folds and on all rows; no other trial
    assert changed["results"][0]["test"] != first["results"][0]["test"]
    assert is_fitted_again("budget.max_trials=2")["results"][0]["trials"] == 2
    assert is_fitted_again()
    Path(changed["results"][0]["response"]).write_text("edited")
    assert is_fitted_again()
    record = project.folder / "out/tree_random_seed0/.finished"
    record.write_bytes(record.read_bytes() + b".")  # as if someone else had written it
    assert is_fitted_again()

    project.module.write_text(project.module.read_text().replace("== 99", "== 100"))
    del sys.modules[project.module.stem]
    assert is_fitted_again() and not is_fitted_again()

    from mlflow import MlflowClient

    client = MlflowClient()
    client.delete_run(project.run("seeds=[0]")["results"][0]["run_id"])
    assert is_fitted_again()


def test_a_rerun_repeats_the_warnings_of_leaks(project):
    project.table("test.csv", [*range(15), *range(100, 130)])
    project.run("seeds=[0]")
    with pytest.warns(Notice, match="test rows"):
        results = project.run("seeds=[0]")
    assert results["results"][0]["warnings"] and not project.fits


def test_another_experiment_sets_the_results_aside(project):
    out = project.folder / "out"
    project.run("seeds=[0]", "budget.max_trials=3")
    first = project.run()  # extends it
    assert not (out / "earlier").exists()
    model = Path(first["results"][0]["model"]).read_bytes()

    with pytest.warns(Notice, match=r"another experiment \(it differs in metric.name\).*earlier"):
        project.run("seeds=[0, 1]", "metric=balanced_accuracy")
    kept = json.loads((out / "earlier/1/results.json").read_text())
    assert substance(kept) == substance(first) and Path(kept["report"]).parent == out / "earlier/1"
    assert Path(kept["results"][0]["model"]).read_bytes() == model
    assert len(read_results(out / "earlier/1")) == 2

    project.table("test.csv", range(300, 320))
    with pytest.warns(Notice, match="the content of the data"):
        project.run("metric=balanced_accuracy")
    with pytest.warns(Notice, match="differs in seeds"):
        project.run("seeds=[1]", "metric=balanced_accuracy")
    with pytest.raises(UserError, match="absent"):
        project.run("data.label=absent")
    assert sorted(path.name for path in (out / "earlier").iterdir()) == ["1", "2", "3"]


def test_a_moved_folder_gets_paths_that_exist(project, capsys):
    from metaopt.cli.run import report

    project.run("seeds=[0]")
    moved = (project.folder / "out").rename(project.folder / "new place")
    report(Path("new place"))
    results = json.loads((moved / "results.json").read_text())
    paths = results["report"], results["results"][0]["model"], results["results"][0]["response"]
    assert all(Path(path).is_file() and Path(path).is_relative_to(moved) for path in paths)
    moved.rename(project.folder / "third")
    again = project.run("seeds=[0]", out="third")
    assert Path(again["results"][0]["model"]).is_file() and not project.fits


def test_a_time_budget_starts_with_its_search_and_has_one_core(project):
    Path(f"{project.log}-slow").touch()
    space = "learners.0.space.min_samples_leaf={low = 1, high = 20}"
    settings = space, "strategies.0.trials=99", "budget.max_seconds=3", "seeds=[0, 1, 2]"
    entries = project.run(*settings, jobs=2)["results"]
    # A trial sleeps for 0.3 s. The last search would run more of them if it took the idle core.
    assert all(entry["seconds"] >= 1 and 2 <= entry["trials"] <= 10 for entry in entries)


def test_ctrl_c_stops_all_searches_and_they_resume(project):
    (slow := Path(f"{project.log}-slow")).touch()
    text = STUDY.replace("trials = 4", "trials = 30").replace(
        "3]}", "3], min_samples_leaf = {low = 1, high = 20}}"
    )
    # Tests that run as a shell's background job inherit an ignored SIGINT.
    listen = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", f"{listen}; from metaopt.cli import main; main()", "run"]
    command += [project.write(text), "--json", "--jobs", "2", "--out", "out"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        try:
            until(lambda: len(journals(project.folder / "out")) == 2)
            children = psutil.Process(process.pid).children()
            os.killpg(process.pid, signal.SIGINT)
            began, (_, said) = time.monotonic(), process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130 and time.monotonic() - began < 12
    assert "Traceback" not in said and said.count("the best so far") == 2
    assert len(children) == 2 and not any(child.is_running() for child in children)
    done = sum(map(len, journals(project.folder / "out").values()))

    slow.unlink()
    resumed, fits = project.run(text=text), len(project.fits)
    assert substance(resumed) == substance(project.run(text=text, out="whole"))
    assert len(project.fits) - fits >= 2 * done - 4  # less the fits that trials share


def test_a_cluster_runs_whole_searches_and_outlasts_a_worker(project, monkeypatch):
    pytest.importorskip("distributed")
    from tests.cluster.test_workers import Cluster

    serial = project.run(text=FOLDS, out="serial")
    Path(f"{project.log}-slow").touch()
    (elsewhere := project.folder / "elsewhere").mkdir()  # where the user's module is not found
    with closing(Cluster(elsewhere)) as cluster:
        cluster.start(workers=2)

        def kill_a_worker(lines, folder, write=JournalLines.write):
            """As at the end of a batch job, its search gets SIGTERM, and then it is killed."""
            write(lines, folder)
            if (victim := cluster.processes[0]).poll() is None:
                for child in psutil.Process(victim.pid).children():
                    child.terminate()
                time.sleep(1)
                victim.kill()

        monkeypatch.setattr(JournalLines, "write", kill_a_worker)
        there = project.run(text=FOLDS, scheduler=cluster.local.scheduler_address)
        assert cluster.processes[0].poll() is not None and str(os.getpid()) not in project.fits
        results = project.run(*CRASHING, out="crash", scheduler=cluster.local.scheduler_address)
        assert [errors(entry) for entry in results["results"]] == [[LOST_WORKERS], []]
    assert substance(there) == substance(serial) and child_runs(there) == child_runs(serial)
    assert journals(project.folder / "out") == journals(project.folder / "serial")
    assert substance(project.run(text=FOLDS)) == substance(serial) and not project.fits
