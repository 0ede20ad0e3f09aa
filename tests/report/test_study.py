import json
import shutil
import subprocess
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

from metaopt.errors import Notice, UserError
from metaopt.metrics import get_metric
from metaopt.report.study.page import write_report
from metaopt.report.study.sections.curves import best_so_far, mean_best
from metaopt.report.study.sections.skew import loss_ratio
from metaopt.report.study.sections.spread import spreads, variance_sources
from metaopt.results.storage import load_study
from tests.report.studies import (
    REVERSAL,
    compiled,
    counts,
    exported,
    opening,
    page_text,
    search,
    trial,
    write,
)


@pytest.mark.slow
def test_a_training_score_enters_no_ranking_spread_or_validation_figure(tmp_path):
    on_train = [trial(score, str(score), "train") for score in (0.98, 0.99)]
    mmst = search("lazy", "mmst", 0.40, 0.4, scored_on="train", chosen_by=["folds", "train"])
    mmst["trials"] = on_train
    mmst["scores"]["train"] = 0.99
    (dataset,) = write(tmp_path, [*REVERSAL, mmst]).datasets
    assert dataset.optimised["lazy"].strategy == "genetic"
    assert spreads(dataset)["lazy"].best == 0.56
    write_report(tmp_path)
    assert "mmst" not in (tmp_path / "report/best-so-far-folds.svg").read_text()
    assert "genetic" not in (tmp_path / "report/best-so-far-train.svg").read_text()
    row = exported(tmp_path, "scores")[-1]
    assert row["Train (optimistic after a search)"] == "99.0"
    assert row["Folds (optimistic after a search)"] == "40.0"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("searches", "options", "sentence"),
    [
        (REVERSAL[:2], {}, "genetic significantly improves lazy"),
        (REVERSAL[1::2], {}, "eager wins after optimisation"),
        (REVERSAL[::2], {}, "lazy wins at defaults"),
        (REVERSAL[:1], {}, "Pairwise F1 to expect: 46.00%"),
        ([search(name, "default", 0.5) for name in "ab"], {}, "There is no test set"),
        ([search(name, "default", 0.5, 0.5) for name in "ab"], {}, "a ties with b"),
        ([search(n, "default", 0.5, counts(0.5, 5)) for n in "ab"], {}, "at least 6 test doc"),
        ([search(n, "default", 0.5, counts(0.5, 1)) for n in "ab"], {}, "With 1 test document,"),
        (
            [search("a", "mmst", 0.5, trials=[0.1], scores={"train": 0.9})],
            {},
            "There is no score to expect",
        ),
        (REVERSAL, {"metric": get_metric(lambda key, response: 0)}, "no counts for single doc"),
        (REVERSAL, {"finished": False}, "The run has not finished"),
    ],
)
def test_a_missing_result_is_explained(tmp_path, monkeypatch, searches, options, sentence):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)  # only the words matter here
    write(tmp_path, searches, **options)
    text = page_text(tmp_path)
    assert sentence in text
    assert "Sources of variance" not in text and not {"nan", "None", "inf"} & set(text.split())


def test_half_a_repetition_of_an_interrupted_run_is_left_out(tmp_path):
    lucky = search("eager", "default", 0.99, 0.99, seed=1)
    (dataset,) = write(tmp_path, [*REVERSAL, lucky], finished=False).datasets
    assert dataset.repetitions == {(0, None)} and "by 6.00 points" in opening(dataset)[1]


@pytest.mark.slow
def test_data_sets_are_kept_apart(tmp_path):
    swapped = {"lazy": "eager", "eager": "lazy"}
    searches = [each | {"dataset": "pronouns"} for each in REVERSAL]
    searches += [e | {"dataset": "Pronouns", "learner": swapped[e["learner"]]} for e in REVERSAL]
    first, second = write(tmp_path, searches).datasets
    assert opening(first)[0].startswith("eager") and opening(second)[0].startswith("lazy")
    write_report(tmp_path)
    assert "Data: corpus, pronouns (" in (tmp_path / "report/scores-pronouns.tex").read_text()
    assert len({path.name.lower() for path in tmp_path.glob("report/scores-*.csv")}) == 2


def random_search(method="random", size=60, cause="sampling.x", **others):
    rng = np.random.default_rng(0)
    values = [{"learner.x": x, "sampling.x": y} for x, y in rng.random((size, 2)).tolist()]
    trials = [trial(each[cause], str(each), values=each) for each in values]
    return search("a", method, 1.0, **others) | {"trials": trials}


def test_variance_shares_come_from_random_trials_only(tmp_path):
    searches = [random_search(), random_search("genetic", 200, cause="learner.x")]
    write(tmp_path, searches)
    write_report(tmp_path)
    shares = {row["Source"]: float(row["Share (%)"]) for row in exported(tmp_path, "variance")}
    assert shares["Sampling"] > 95 and "Learner" not in shares


def test_too_few_or_raced_random_trials_give_no_shares(tmp_path):
    repeated = [random_search(size=20, fold=fold) for fold in range(5)]
    assert not list(variance_sources(write(tmp_path, repeated).datasets[0]))
    raced = random_search()
    raced["trials"][-1]["score"] = None
    assert not list(variance_sources(write(tmp_path, [raced], racing=True).datasets[0]))


def test_best_so_far_is_the_mean_of_each_seeds_running_best(tmp_path):
    searches = [
        search("a", "random", 0.6, trials=[0.2, 0.1, None]),
        search("a", "random", 0.4, trials=[None], seed=1),
    ]
    trials, best = mean_best(write(tmp_path, searches).searches, "folds", "Trials")
    assert trials.tolist() == [2, 4] and best == pytest.approx([0.3, 0.5])


@pytest.mark.parametrize(("start", "is_cut"), [(0.0, True), (0.45, False)])
def test_a_start_far_below_the_defaults_is_off_the_axis(tmp_path, start, is_cut):
    searches = [search("a", "default", 0.5), search("a", "bidirectional", 0.6, trials=[start])]
    (figure,) = best_so_far(write(tmp_path, searches).datasets[0])
    assert ("The axis leaves out" in figure.caption) == is_cut


def test_best_so_far_leaves_out_trials_on_other_splits(tmp_path):
    on_part, on_all = [trial(0.95, "a", "train")], [trial(s, "b", "train") for s in (0.8, 0.9)]
    tuned = search("a", "mmst", 0.5, tables={"mmst_tuning": [{}]})
    numbered = [t | {"splits": n} for n, some in enumerate([on_part, on_all]) for t in some]
    trials, best = mean_best(
        write(tmp_path, [tuned | {"trials": numbered}]).searches, "train", "Trials"
    )
    assert trials.tolist() == [2, 3] and best.tolist() == [0.8, 0.9]
    (early,) = write(tmp_path, [tuned | {"trials": on_part + on_all}]).searches
    assert not early.curve("train")


def test_a_loss_and_overfitting_are_named(tmp_path):
    mmst = search("a", "mmst", 0.4, 0.3, start_scores={"train": 0.8, "folds": 0.5})
    mmst["scores"]["train"] = 0.9
    write(tmp_path, [search("a", "default", 0.5, 0.5), mmst])
    assert "mmst overfits a (seed 0). The training score went from 80.00" in page_text(tmp_path)
    assert exported(tmp_path, "significance")[0]["Significant"] == "yes, worse"


def test_the_loss_ratio_table_has_default_high_and_low(tmp_path):
    rows = [{"loss_ratio": r, "score": s} for r, s in ((1.0, 0.4), (0.2, 0.6), (0.05, 0.3))]
    sweep = search("ripper", "loss-ratio", 0.6, trials=[0.4], tables={"loss_ratio": rows})
    (table,) = loss_ratio(write(tmp_path, [sweep | {"dataset": name} for name in "ab"]).datasets)
    assert [row["Data set"] for row in table.rows] == ["a", "b"]
    assert [table.rows[0][h].value for h in table.headings[3:]] == [40, 60, 0.2, 30, 0.05]


NAMES = ["=1+<b>x</b> & $\\a{$", "_[50%] #--~^"]


@pytest.fixture(scope="module")
def odd_names(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    own = {"best": {f"features.{NAMES[0]}": True}, "varied": ["features"], "classifier": NAMES[0]}
    searches = [search(name, "default", 0.5, 0.5) for name in NAMES]
    searches += [search(name, name, 0.6, 0.6, trials=[0.1], **own) for name in NAMES]
    write(folder, searches, name=NAMES[0])
    with matplotlib.rc_context({"text.usetex": True}):  # as some users' matplotlibrc has it
        write_report(folder)
        assert matplotlib.rcParams["text.usetex"] and matplotlib.rcParams["text.parse_math"]
    return folder


def test_names_stay_text_in_html_csv_and_svg(odd_names):
    html = (odd_names / "report.html").read_text()
    assert "<b>x" not in html and "=1+&lt;b&gt;x&lt;/b&gt; &amp; $" in html
    assert [row["Learner"] for row in exported(odd_names, "learners")] == [f"'{NAMES[0]}", NAMES[1]]
    figure = ElementTree.parse(odd_names / "report/best-so-far-folds.svg")
    texts = [each.text for each in figure.iterfind(".//{*}text")]
    assert [texts.count(name) for name in NAMES] == [2, 2]  # a panel's title, and the legend


def test_names_stay_text_in_latex(odd_names):
    latex = (odd_names / "report/learners.tex").read_text()
    assert r"=1+\textless{}b\textgreater{}x\textless{}/b\textgreater{} \& \$\textback" in latex
    assert r"\_{[}50\%{]} \#-{}-\textasciitilde{}\textasciicircum{} &" in latex


def test_odd_names_compile(odd_names):
    assert "#--~^" in compiled(odd_names).replace("˜", "~").replace("ˆ", "^")


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler's pdftotext")
def test_names_stay_text_in_pdf(odd_names):
    command = ["pdftotext", odd_names / "report/best-so-far-folds.pdf", "-"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert all(name in text for name in NAMES)


@pytest.mark.slow
def test_letters_that_the_font_lacks_are_reported(tmp_path):
    write(tmp_path, [search(name, "genetic", 0.6, trials=[0.1]) for name in ("学习\x01", "b")])
    with pytest.warns(Notice, match="font lacks"):
        write_report(tmp_path)
    assert "学习" in "".join(ElementTree.parse(tmp_path / "report/spread.svg").getroot().itertext())


@pytest.mark.slow
def test_a_rebuilt_report_drops_its_stale_exports_and_nothing_else(tmp_path):
    write(tmp_path, REVERSAL)
    write_report(tmp_path)
    (tmp_path / "report/mine.csv").touch()
    write(tmp_path, REVERSAL[:1])
    write_report(tmp_path)
    assert {path.name for path in tmp_path.glob("report/*.csv")} == {"mine.csv", "scores.csv"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("results.json", None, "holds no results.json"),
        ("results.json", "{", "not valid JSON"),
        ("results.json", "[]", "not written by"),
        ("results.json", json.dumps({"format": 1}), "incomplete"),
        ("search0/search.json", None, "search.json: cannot be read"),
        ("search0/search.json", json.dumps({"format": 99}), "has format 99"),
    ],
)
def test_a_damaged_folder_names_the_file(tmp_path, name, content, message):
    write(tmp_path, REVERSAL[:1])
    (tmp_path / name).write_text(content) if content else (tmp_path / name).unlink()
    with pytest.raises(UserError, match=message):
        load_study(tmp_path)
