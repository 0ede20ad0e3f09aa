"""`child_runs="best"` gives a run only to the trials that people review, and loses none."""

import shutil
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import metaopt
from metaopt.experiment import load_experiment, run_experiment
from metaopt.learners import Learner
from metaopt.tracking import outbox
from tests.searching import Scripted, best_of
from tests.tracking.test_tracker import children

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*alone tells the right answer")]

# A higher cut scores higher. Trials 2 and 5 are new bests, and 5, 7, 9, 2 and 3 the best five.
# Trials 9, 10, 8 and 1 end the quarters of the ranking.
CUTS = [5, 1, 12, 11, 2, 20, 3, 19, 4, 18, 6]
REVIEWED = [0, 1, 2, 3, 5, 7, 8, 9, 10]
ROWS = pd.DataFrame({"x": [*range(30)] * 2, "class": [int(x > 24) for x in range(30)] * 2})


class Cut:
    def __init__(self):
        self.cut = 0

    def fit(self, X, y):
        return self

    def predict(self, X):
        return (X[:, 0] > self.cut).astype(int)


def each_cut(run):
    return run.evaluate(run.start.replace({"learner.cut": cut}) for cut in CUTS)


class Sparing(Scripted):
    child_runs = "best"


@pytest.fixture
def search(client, request):
    space = metaopt.Space({"learner.cut": metaopt.Integer(0, 30, default=0)})
    problem = metaopt.Problem(metaopt.Table(ROWS), Learner("cut", Cut(), space))
    return partial(metaopt.optimize, problem, tracking=request.node.name, progress=False)


def numbers(client, run_id):
    return [child.data.metrics["trial"] for child in children(client, run_id)]


def assert_has_every_trial(client, run_id, trials):
    scores = [trial.score for trial in trials]
    curve = client.get_metric_history(run_id, "trial_folds")
    assert sorted((point.step, point.value) for point in curve) == list(enumerate(scores))
    table = pd.read_csv(client.download_artifacts(run_id, "trials.csv", "."))
    assert table["score_folds"].tolist() == pytest.approx(scores)


def test_the_start_each_new_best_the_finalists_and_a_few_others_get_a_run(client, search):
    result = search(Sparing(lambda run: best_of(each_cut(run))))
    assert numbers(client, result.run_id) == REVIEWED
    assert_has_every_trial(client, result.run_id, result.trials)


def test_a_winner_that_is_not_among_the_best_gets_a_run(client, search):
    result = search(Sparing(lambda run: each_cut(run)[4]))
    assert numbers(client, result.run_id) == sorted([*REVIEWED, 4])


def test_the_choice_may_change_on_resuming(client, search):
    search = partial(search, Scripted(lambda run: best_of(each_cut(run))), out="out")
    first = search(child_runs="best", max_trials=8)
    assert numbers(client, first.run_id) == [0, 1, 2, 3, 5, 6, 7]
    assert search(child_runs="all").run_id == first.run_id
    assert numbers(client, first.run_id) == list(range(len(CUTS)))
    last = search(child_runs="best")
    assert numbers(client, first.run_id) == REVIEWED
    assert client.get_run(first.run_id).data.tags["child_runs"] == "best"
    assert_has_every_trial(client, first.run_id, last.trials)
    assert len(list(Path("out").glob("journal-*"))) == 1


def test_an_interrupted_search_has_its_table_too(client, search, request):
    def script(run):
        trials.extend(each_cut(run))
        raise KeyboardInterrupt

    trials = []
    with pytest.raises(KeyboardInterrupt):
        search(Sparing(script))
    experiment = client.get_experiment_by_name(request.node.name).experiment_id
    (run,) = client.search_runs([experiment], "tags.kind = 'search'")
    assert numbers(client, run.info.run_id) == [0, 2, 5]
    assert_has_every_trial(client, run.info.run_id, trials)


def test_the_key_of_an_experiment_file(client):
    ROWS.to_csv("rows.csv", index=False)
    Path("few.toml").write_text(
        'data = {task = "table", train = "rows.csv"}\n'
        'learners = ["c45"]\n'
        'strategies = [{name = "random", trials = 19}]\n'
        'tracking.child_runs = "all"\n'
    )
    run_experiment(load_experiment(Path("few.toml")), jobs=1)
    runs = client.search_runs([client.get_experiment_by_name("few").experiment_id])
    assert max(run.data.metrics.get("trials", 0) for run in runs) == 19 == len(runs) - 1


def test_another_value_is_refused(search):
    with pytest.raises(metaopt.UserError, match='child_runs must be "all" or "best"'):
        search("default", child_runs="none")


@pytest.mark.parametrize(("version", "logged"), [(1, [0, 1]), (2, [0]), (3, [0])])
def test_an_outbox_of_each_format_is_sent(client, search, database, version, logged):
    (entry := outbox._outbox(database) / "key").mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / f"stored/outbox-{version}.json", entry / "search.json")
    search("default")
    experiment = client.get_experiment_by_name(f"format {version}").experiment_id
    (run,) = client.search_runs([experiment], "tags.kind = 'search'")
    assert numbers(client, run.info.run_id) == logged and not entry.exists()
    curve = client.get_metric_history(run.info.run_id, "trial_folds")
    assert sorted((point.step, point.value) for point in curve) == [(0, 0.75), (1, 0.5)]
