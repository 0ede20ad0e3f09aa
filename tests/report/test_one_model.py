"""Real runs of one system, whose report is about its model."""

import time

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

import metaopt
from metaopt.errors import UserError
from metaopt.experiment import load_experiment, run_experiment
from metaopt.report.closing import closing_table
from metaopt.search.task_trainer import TaskTrainer
from tests.report.studies import exported, page_text
from tests.searching import quietly

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::metaopt.errors.Notice")]


def rows(size, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"cause": rng.normal(size=size), "noise": rng.normal(size=size)})
    price = 100 + 10 * frame.cause + rng.normal(size=size)
    return frame.assign(same=1, price=price, dear=np.where(price > 108, "yes", "no"))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows(150, 0).to_csv("homes.csv", index=False)
    rows(100, 1).to_csv("new.csv", index=False)
    (tmp_path / "e.toml").write_text('strategies = ["default"]\ndata.train = "homes.csv"')

    def run(*settings):
        return run_experiment(load_experiment(tmp_path / "e.toml", settings), tmp_path, jobs=1)

    return run


def test_numbers_open_with_the_training_median_for_a_baseline(run, tmp_path):
    options = "data.label='price'", "data.ignore='dear'", "data.test='new.csv'"
    results = run("learners=['linear']", "metric='mae'", *options)
    (entry,) = results["results"]
    error = (rows(100, 1).price - rows(150, 0).price.median()).abs().mean()
    assert entry["baseline"]["scores"]["test"] == pytest.approx(error)
    (row,) = (line.split() for line in closing_table(results).splitlines() if "(baseline)" in line)
    assert row[0] == "constant" and float(row[-1]) == pytest.approx(error, abs=1e-3)
    text = page_text(tmp_path)
    assert f"MAE to expect: {entry['scores']['test']:.4f}, against {error:.4f} for the" in text
    columns = {row["Column"]: row for row in exported(tmp_path, "importances")}
    assert float(columns["cause"]["Importance (%)"]) > 99 and columns["same"]["Used as"]
    assert (tmp_path / "report/residuals.pdf").exists()


@pytest.mark.parametrize("validation", ["repeats=2", "outer_folds=3"])
def test_each_row_counts_once_in_the_confusion_matrix(run, tmp_path, validation):
    options = "data.label='dear'", "data.ignore='price'", "metric.objectives=['log_loss']"
    results = run("learners=['c45']", f"validation.{validation}", *options)
    matrix = pd.DataFrame(exported(tmp_path, "confusion")).set_index("True class").astype(float)
    sizes = rows(150, 0).dear.value_counts()
    assert matrix.iloc[:, :2].sum(axis=1).to_dict() == sizes.to_dict()
    assert f"against {sizes['no'] / 150:.2%} for the best constant" in page_text(tmp_path)
    for pooled in results["pooled"]:
        assert np.trace(matrix.iloc[:, :2]) == pytest.approx(150 * pooled["scores"]["test"])
        folds = [each["test"]["log_loss"]["score"] for each in results["results"]]
        assert min(folds) < pooled["test"]["log_loss"]["score"] < max(folds)
    assert {"threshold.svg", "calibration.svg"} < {p.name for p in tmp_path.glob("report/*")}


def test_a_feature_that_is_only_memorised_does_not_matter():
    frame = rows(400, 0).drop(columns="price").assign(dear=lambda f: np.roll(f.dear, 1))
    problem = metaopt.Problem(metaopt.Table(frame, "dear"), "memory")
    assert metaopt.optimize(problem, "default", assess=True, tracking=False).importances == {}


@pytest.mark.parametrize("signal", [0, 1])
def test_without_test_data_the_model_is_paired_with_its_baseline(run, tmp_path, signal):
    """A few huge errors, which both make, hide the gain from an unpaired test."""
    rng = np.random.default_rng(0)
    cause, shocks = rng.normal(size=600), 100 * rng.normal(size=600) * (rng.random(600) < 0.05)
    price = signal * cause + rng.normal(size=600) + shocks
    pd.DataFrame({"cause": cause, "price": price}).to_csv("homes.csv", index=False)
    results = run("learners=['linear']", "metric='mae'", "data.label='price'")
    assert results["verdict"].endswith("gain") == (not signal)
    assert results["verdict"] in page_text(tmp_path)
    assert results["verdict"] in " ".join(closing_table(results).split())


def test_an_unknown_baseline_is_refused_before_any_search(run, tmp_path):
    with pytest.raises(UserError, match=r"at baseline.*Did you mean 'default'"):
        run("data.label='dear'", "baseline='defualt'")
    assert not (tmp_path / "results.json").exists()


class SlowOnAll(DummyClassifier):
    def fit(self, X, y):
        time.sleep(0.5 * (len(X) == 150))
        return super().fit(X, y)


def test_the_bar_and_the_seconds_cover_the_final_fit(capsys):
    problem = metaopt.Problem(metaopt.Table(rows(150, 0), "dear", ignore=["price"]), SlowOnAll())
    result = metaopt.optimize(problem, "default", max_trials=1, tracking=False, jobs=1)
    assert result.seconds > result.trials[-1].elapsed + 0.5
    (state,) = [each for each in capsys.readouterr().err.split("\r") if "fitting the" in each]
    assert "%" not in state


@pytest.mark.parametrize("mentions", ["gold", "predicted"])
def test_the_baseline_of_a_resolver_is_what_the_strategy_rules_scores(
    run, tmp_path, sample, mentions
):
    metaopt.write_corpus(sample[0][:3], "few.conllu")
    results = run(
        "data={train='few.conllu', test='metaopt-sample/test', window=5}",
        f"data.mentions='{mentions}'",
        "learners=['c45', 'logistic']",
        "strategies=[{name='default', learners=['c45']}, 'rules']",
        "baseline='logistic, rules'",
    )
    default, rules, _ = results["results"]
    printed = [line.split() for line in closing_table(results).splitlines()[3:6]]
    assert [row[:2] for row in printed] == [["c45", "default"], ["rules", "(baseline)"], []]
    assert f"{100 * rules['scores']['test']:.2f}" in printed[1]
    assert default["baseline"]["scores"]["test"] == rules["scores"]["test"]
    assert f"against {rules['scores']['test']:.2%} for the rules" in page_text(tmp_path)
    assert [row["Learner"] for row in exported(tmp_path, "standard")] == ["c45", "rules"]
    assert "The baseline was the rules" in page_text(tmp_path)


def test_importances_do_not_fit_slow_members_again(monkeypatch):
    fitted, model = [], TaskTrainer.model
    monkeypatch.setattr("metaopt.search.assessment._QUICK_SECONDS", 0)
    monkeypatch.setattr(TaskTrainer, "has_model", lambda *_: False)
    monkeypatch.setattr(TaskTrainer, "model", lambda *a: fitted.append(a[1]) or model(*a))
    problem = metaopt.Problem(metaopt.Table(rows(200, 0).drop(columns="dear"), "price"), folds=2)
    result = quietly(problem, "auto", max_trials=8, assess=True)
    assert len(fitted) == len(result.members) + 2 > 3  # the heaviest again on each fold
    assert max(result.importances, key=result.importances.get) == "cause"


def test_the_table_says_so_if_a_constraint_has_no_chance(run):
    options = "data.label='dear'", "metric={name='recall_at_precision', precision=0.9}"
    results = run("learners=['c45']", *options)
    results["results"][0]["expected"]["chance"] = 0.0
    assert "with a chance of 0%" in closing_table(results)
