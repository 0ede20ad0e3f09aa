import csv
from dataclasses import replace

import pytest

from metaopt import Document, Mention, read_corpus, read_results, write_corpus
from metaopt.errors import Notice
from metaopt.experiment import load_experiment, run_experiment
from metaopt.experiment.data import sources

pytestmark = pytest.mark.slow

TABLE = """
learners = ["c45", "memory"]
strategies = ["default"]
data = {task = "table", train = "rows.csv", label = "class"}
metric = "fbeta"
validation = {folds = 2, outer_folds = 3}
"""


@pytest.mark.filterwarnings("ignore::metaopt.errors.Notice")
def test_the_report_pools_outer_folds_as_the_results_do(tmp_path, monkeypatch):
    """The class with one row is missing from the training data of one outer fold."""
    rows = [f"{n % 7},{n % 5},{'abc'[n % 7 // 3]}" for n in range(60)]
    (tmp_path / "rows.csv").write_text("\n".join(["x,y,class", *rows, "9,9,rare"]))
    (tmp_path / "table.toml").write_text(TABLE)
    monkeypatch.chdir(tmp_path)
    results = run_experiment(load_experiment(tmp_path / "table.toml"), tmp_path / "out", jobs=1)
    with (tmp_path / "out/report/scores.csv").open() as file:
        shown = [float(row["Test"]) / 100 for row in csv.DictReader(file) if row["Strategy"]]
    pooled = [entry["scores"]["test"] for entry in results["pooled"]]
    assert shown == pytest.approx(pooled, abs=1e-6)
    test = results["significance"][0]["tests"][0]
    assert abs(test["difference"]) == pytest.approx(abs(pooled[0] - pooled[1]))
    assert read_results(tmp_path / "out")["score_test"].tolist() == pooled
    assert read_results(tmp_path / "out", by_fold=True)["fold"].tolist() == [0, 0, 1, 1, 2, 2]


ONE_CHAIN = """
learners = [{name = "sklearn.dummy.DummyClassifier"}]
strategies = ["default"]
data = {train = "texts.conllu", test = "texts-test.conllu"}
start = {decoding.threshold = 0.02}
validation = {folds = 2}
"""


@pytest.mark.filterwarnings("ignore::metaopt.errors.Notice")
@pytest.mark.parametrize("gaps", [(), (7,)])
def test_a_response_with_crossing_mentions_does_not_end_the_run(tmp_path, monkeypatch, gaps):
    chains = ((Mention(0, 3), Mention(6, 9, gaps)), (Mention(1, 5), Mention(9, 10)))
    words = [tuple(f"{letter}{n}" for letter in "abcdefghij") for n in range(5)]
    documents = [Document(f"text{n}", each, (0,), chains) for n, each in enumerate(words)]
    write_corpus(documents[:4], tmp_path / "texts.conllu")
    write_corpus(documents[4:], tmp_path / "texts-test.conllu")
    (tmp_path / "texts.toml").write_text(ONE_CHAIN)
    monkeypatch.chdir(tmp_path)
    experiment = load_experiment(tmp_path / "texts.toml")
    with pytest.warns(Notice, match="is not written" if gaps else "response.jsonlines instead"):
        results = run_experiment(experiment, tmp_path / "out", jobs=1)
    (entry,) = results["results"]
    assert entry["scores"]["test"] > 0
    if gaps:
        assert entry["response"] is None
    else:
        assert set(read_corpus(entry["response"])[0].mentions) == set(documents[4].mentions)


def test_outer_folds_keep_the_copies_of_a_text_together(tmp_path, sample):
    first, *others = sample[0][:4]
    documents = [first, replace(first, id="copy", source=None), *others]
    write_corpus(documents, tmp_path / "texts.jsonlines")
    (tmp_path / "e.toml").write_text('data.train = "texts.jsonlines"\nvalidation.outer_folds = 2')
    folds = [each.load().test for each in sources(load_experiment(tmp_path / "e.toml"))]
    assert [sum(each.words == first.words for each in fold) for fold in folds] == [2, 0]
