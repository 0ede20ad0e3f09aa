"""Several data sets in one experiment: by NP type, or by name."""

import csv

import pytest

import metaopt
from metaopt import UserError
from metaopt.experiment import load_experiment, run_experiment
from metaopt.report.closing import closing_table

NP_TYPES = """
strategies = ["default"]
data = {train = "train.conllu", np_types = "both", window = 20}
metric = "pairwise"
validation = {folds = 2, outer_folds = 2}
"""
TABLES = """
strategies = ["default"]
data = {task = "table", label = "class", train = "{dataset}.csv", datasets = ["easy", "Hard one"]}
validation = {folds = 2, outer_folds = 2}
"""

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::metaopt.errors.Notice")]


@pytest.fixture
def run(tmp_path, monkeypatch, sample):
    monkeypatch.chdir(tmp_path)
    metaopt.write_corpus(sample[0][:4], "train.conllu")
    for name, label in {"easy": lambda n: n % 4 // 2, "Hard one": lambda n: n * n % 7 % 3}.items():
        rows = [f"{n % 4},{n % 5},{'abc'[label(n)]}" for n in range(60)]
        (tmp_path / f"{name}.csv").write_text("\n".join(["x,y,class", *rows]))

    def from_text(text, *assignments):
        (tmp_path / "study.toml").write_text(text)
        experiment = load_experiment(tmp_path / "study.toml", assignments)
        return run_experiment(experiment, tmp_path / "out", jobs=1)

    return from_text


def test_np_types_give_four_data_sets_and_a_combined_resolver(run, tmp_path, sample):
    results = run(NP_TYPES)
    names = ["all", "pronouns", "proper-nouns", "common-nouns"]
    assert [entry["dataset"] for entry in results["pooled"]] == names
    assert [each["dataset"] for each in results["significance"]] == names

    key, responses = [], []
    for fold, entry in enumerate(results["combined"]["results"]):
        key += sample[0][fold:4:2]
        responses += metaopt.read_corpus(entry["response"])
        assert metaopt.load_model(entry["model"]).evaluate(key[-2:]) == entry["test"]
        own = [e for e in results["results"] if e["fold"] == fold and e["dataset"] != "all"]
        folds = sorted(each["scores"]["folds"] for each in own)
        assert folds[0] < entry["scores"]["folds"] < folds[-1]
    conll = metaopt.score(key, responses, ["conll"])["conll"]["f1"]
    with (tmp_path / "out/report/combined.csv").open() as file:
        shown = {row["Data set"]: float(row["CoNLL"]) / 100 for row in csv.DictReader(file)}
    whole = results["pooled"][0]["test"]["conll"]["f1"]
    assert shown == pytest.approx({"all": whole, "combined": conll}, abs=1e-6)
    assert "\ncombined " in closing_table(results)


def test_without_test_data_the_combined_resolver_keeps_its_rival(run, tmp_path):
    results = run(NP_TYPES.replace(", outer_folds = 2", ""))
    with (tmp_path / "out/report/combined.csv").open() as file:
        shown = {row["Data set"]: float(row["Folds"]) / 100 for row in csv.DictReader(file)}
    entries = results["results"][0], results["combined"]["results"][0]
    assert shown == pytest.approx({e["dataset"]: e["scores"]["folds"] for e in entries}, abs=1e-6)


def test_each_named_data_set_scores_as_it_does_alone(run, tmp_path):
    together = {entry["dataset"]: entry["scores"] for entry in run(TABLES)["pooled"]}
    assert "combined" not in (tmp_path / "out/report.html").read_text().split("<main>")[0]
    assert together["easy"]["test"] == 1 > together["Hard one"]["test"]
    alone = run(TABLES.replace(', datasets = ["easy", "Hard one"]', ""), "data.train=Hard one.csv")
    assert alone["pooled"][0]["scores"] == together["Hard one"]


@pytest.mark.parametrize(
    ("text", "assignment", "message"),
    [
        (NP_TYPES, "metric=muc", "at metric: 'muc' cannot judge"),
        (NP_TYPES, "data.train={dataset}", "needs datasets"),
        (NP_TYPES, 'strategies=["default", "loss-ratio"]', "strategies.loss-ratio, for auto: "),
        (
            NP_TYPES,
            'strategies=[{name = "chain", steps = ["threshold", "loss-ratio"]}]',
            "strategies.chain, for auto: loss-ratio needs",
        ),
        (TABLES, 'strategies=["default", "soon"]', "soon needs pairs"),
        (TABLES, "data.np_types=both", 'does not apply to the task "table"'),
        (TABLES, "data.train=easy.csv", "Put {dataset} in the path"),
        (TABLES, 'data.datasets=["easy", "easy"]', "listed 2 times. Remove one"),
        (TABLES, 'data.datasets=["easy", "absent"]', "absent.csv"),
    ],
)
def test_a_mistake_shows_before_any_search(run, tmp_path, text, assignment, message):
    with pytest.raises(UserError, match=message):
        run(text, assignment)
    assert not list(tmp_path.glob("out/*seed*"))


def test_the_encoding_applies_to_corpora(run, tmp_path):
    path = tmp_path / "train.conllu"
    path.write_text("# by Zoë\n" + path.read_text("utf-8"), "cp1252", errors="replace")
    study = 'strategies = ["default"]\ndata = {train = "train.conllu"}\nvalidation = {folds = 2}'
    with pytest.raises(UserError, match='encoding = "cp1252"'):
        run(study)
    assert run(study, "data.encoding=cp1252")["results"]
