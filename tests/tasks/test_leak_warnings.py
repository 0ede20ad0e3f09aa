"""Leaks are found, and their warnings stay with the results."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from metaopt import Coreference, Problem, Table
from metaopt.experiment import load_experiment, run_experiment
from tests.searching import quietly

pytestmark = pytest.mark.filterwarnings("ignore::metaopt.Notice")


def noise(**columns):
    rng = np.random.default_rng(0)
    label = (np.arange(200) >= 100) ^ (rng.random(200) < 0.2)
    rows = pd.DataFrame({"x": rng.random(200), "label": label, **columns})
    return rows.sample(frac=1, random_state=0)


def spaced(start, step):
    return start + step * np.arange(200) + np.arange(200) % 7


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("sampleref", spaced(7, 90)),
        ("Order code", spaced(40_000, 11)),
        ("ticket", spaced(100_000, 13) + np.repeat([0, 500_000], 100)),
    ],
)
def test_an_id_that_predicts_the_class_is_named(name, values):
    (warning,) = Table(noise(**{name: values})).warnings
    assert repr(name) in warning and "predicts the label" in warning
    shuffled = np.random.default_rng(0).permutation(values)
    assert not Table(noise(**{name: shuffled})).warnings


@pytest.mark.parametrize("name", ["income", "amount_paid"])
def test_a_quantity_that_predicts_the_class_is_no_id(name):
    assert not Table(noise(**{name: spaced(20_000, 300)})).warnings


@pytest.mark.parametrize(
    "change",
    [
        lambda n, word: word.upper(),
        lambda n, word: "thing" if n % 6 == 0 else word,
        lambda n, word: word if n < 70 else f"w{n}",
    ],
)
def test_near_copies_of_training_texts_are_found(sample, change):
    train, test = sample[0][:4], sample[1][:2]
    copy = replace(train[1], words=tuple(map(change, range(10_000), train[1].words)))
    features = {"features": ["same_text"]}
    problem = Problem(Coreference(train, **features), "c45")
    (warning,) = quietly(problem, "default", test=[*test, copy]).warnings
    assert "1 of 3 test documents are near copies" in warning and train[1].name in warning
    assert not quietly(problem, "default", test=test).warnings
    assert "1 of 1 dev documents" in Coreference(train, dev=[copy], **features).warnings[0]


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 2])
def test_warnings_reach_every_output_also_after_a_resume(tmp_path, monkeypatch, jobs):
    from mlflow import MlflowClient

    monkeypatch.chdir(tmp_path)
    noise(**{"<b>userkey": spaced(7, 90)}).round(6).to_csv("rows.csv", index=False)
    new = pd.read_csv("rows.csv")
    new.assign(x=new.x.where(new.index < 100, 0.5)).to_csv("new.csv", index=False)
    (tmp_path / "leaky.toml").write_text(
        'strategies = ["default"]\nseeds = [0, 1]\n'
        'data = {task = "table", train = "rows.csv", test = "new.csv"}'
    )
    for _ in range(2):
        results = run_experiment(load_experiment(tmp_path / "leaky.toml"), jobs=jobs)
        page = (tmp_path / "results/leaky/report.html").read_text(encoding="utf-8")
        top = page[: page.index("</header>")]
        assert top.count("&lt;b&gt;userkey") == top.count("100 of 200 test rows repeat") == 1
        for entry in results["results"]:
            run = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db").get_run(entry["run_id"])
            assert len(entry["warnings"]) == 2
            assert run.data.tags["warnings"].splitlines() == entry["warnings"]
