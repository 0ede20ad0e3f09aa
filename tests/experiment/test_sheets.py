import pandas as pd
import pytest

from metaopt import Notice, OwnPairs, UserError
from metaopt.experiment import load_experiment, run_experiment
from metaopt.experiment.data import sources
from metaopt.report.closing import closing_table
from tests.tasks.test_own_pairs import linkage
from tests.tasks.test_table import table

PAIRS = 'task = "pairs"\ntrain = "pairs.csv"\ntrain_clusters = "gold.csv"\n'


def data_splits(experiment):
    return (source.load() for source in sources(experiment))


def experiment(tmp_path, data):
    (tmp_path / "study.toml").write_text(f'strategies = ["default"]\n[data]\n{data}')
    return load_experiment(tmp_path / "study.toml")


@pytest.fixture(autouse=True)
def _untracked(monkeypatch):
    from metaopt.experiment import search

    run_plan = search.run_plan
    monkeypatch.setattr(search, "run_plan", lambda *a, **k: run_plan(*a, **k | {"tracking": False}))


def test_outer_folds_of_a_table_test_each_row_once(tmp_path):
    frame = table(90, ("a", "b", "c"))
    frame.to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    study = experiment(tmp_path, 'task = "table"\ntrain = "t.csv"\n[validation]\nouter_folds = 3')
    results = run_experiment(study, tmp_path / "out", jobs=1)
    parts = [pd.read_csv(r["response"], sep=";", decimal=",") for r in results["results"]]
    response = pd.concat(parts).sort_values("noise")
    right = response.label.to_numpy() == frame.sort_values("noise").label.to_numpy()
    assert results["pooled"][0]["scores"]["test"] == pytest.approx(right.mean())
    assert closing_table(results).startswith("study: accuracy in percent\n")


def test_pairs_say_how_they_are_divided_and_answer_with_clusters(tmp_path):
    names = ["pairs.csv", "gold.csv", "new.csv", "key.csv"]
    for frame, name in zip([*linkage(), *linkage(seed=1)], names, strict=True):
        frame.to_csv(tmp_path / name, index=False)
    study = experiment(tmp_path, PAIRS + 'test = "new.csv"\ntest_clusters = "key.csv"')
    results = run_experiment(study, tmp_path / "out", jobs=1)
    (result,) = results["results"]
    assert "a pair that spans two folds is scored in one" in closing_table(results)
    assert pd.read_csv(result["response"]).shape == (123, 2)


def test_pairs_as_a_spreadsheet_saves_them_make_the_clean_task(tmp_path):
    pairs, gold = linkage()
    text = pairs.to_csv(sep=";", decimal=",", index=False).replace("\n", "\n;;;;\n", 2)
    (tmp_path / "pairs.csv").write_text(f"Candidates;;;;\n{text}", "utf-8-sig")
    text = gold.to_csv(sep="\t", index=False).replace("\n", "\n-\tno.\n", 1)
    (tmp_path / "gold.csv").write_text(text, "utf-16")
    with pytest.warns(Notice, match="gold.csv, line 2: was taken for units"):
        (only,) = data_splits(experiment(tmp_path, PAIRS))
    assert only.task.describe() == OwnPairs(pairs, gold).describe()


@pytest.mark.slow
def test_outer_folds_of_pairs_need_documents(tmp_path, small_task):
    for frame, name in zip(small_task.own_pairs(), ["pairs.csv", "gold.csv"], strict=True):
        frame.to_csv(tmp_path / name, index=False)
    outer = "[validation]\nouter_folds = 3"
    folds = list(data_splits(experiment(tmp_path, f'{PAIRS}groups = "document"\n{outer}')))
    assert [len(fold.task.training) for fold in folds] == [4, 4, 4]
    assert sum(len(fold.test[0]) for fold in folds) == len(small_task.table.labels)
    with pytest.raises(UserError, match="inflate the test score"):
        list(data_splits(experiment(tmp_path, PAIRS + outer)))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('train = "t"\npositive = "y"', 'positive does not apply .* set task = "table"'),
        ('task = "table"\ntrain = "t"\nmentions = "gold"', "mentions does not apply"),
        ('task = "table"\ntrain = "t"\n[metric]\nsingletons = "drop"', "singletons does not"),
        (PAIRS + '[metric]\nmatch = "head"', "match does not apply"),
        (PAIRS + 'test = "t"', "test_clusters"),
    ],
)
def test_keys_must_fit_the_task(tmp_path, data, message):
    with pytest.raises(UserError, match=message):
        experiment(tmp_path, data)


def test_outer_folds_may_not_share_one_test_set(tmp_path):
    for name in ("0", "1", "test"):
        table(30, ("a", "b")).to_csv(tmp_path / f"{name}.csv", index=False)
    data = 'task = "table"\ntrain = "{fold}.csv"\ntest = "test.csv"\n[validation]\nouter_folds = 2'
    with pytest.raises(UserError, match="name each fold's files"):
        next(data_splits(experiment(tmp_path, data)))


def test_clusters_set_in_a_shell_are_found_from_its_folder(tmp_path, monkeypatch):
    (here := tmp_path / "here").mkdir()
    (here / "key.csv").touch()
    monkeypatch.chdir(here)
    study = load_experiment(experiment(tmp_path, PAIRS).path, ["data.train_clusters=key.csv"])
    assert study.file.data.train_clusters == [str(here / "key.csv")]
