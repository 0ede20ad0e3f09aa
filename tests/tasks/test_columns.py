"""Dates, quantities, lists and text become features, and new data is read in the same way."""

import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer

import metaopt
from metaopt import Notice, Problem, Table, UserError
from metaopt.tasks.columns.tokens import Vocabulary
from tests.searching import quietly, trial_of

pytestmark = pytest.mark.filterwarnings("error::metaopt.Notice")
RNG = np.random.default_rng(0)
WORDS = ["".join(RNG.choice(list("abcdeéßж語"), 6)) for _ in range(60)]
TIMES = pd.Timestamp("2019-01-01") + pd.to_timedelta(RNG.integers(1_500_000, size=120), "min")


def messy(rows=240, seed=0, signal=1.0):
    rng = np.random.default_rng(seed)
    level = rng.random(rows)
    start = pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(
        rng.integers(20_000, size=rows), "h"
    )
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=rows).round(2),
            "flag": level > 0.7,
            "colour": pd.Categorical(rng.choice(["red", "007", "a, b"], rows)),
            "start": start.tz_convert("America/New_York"),
            "end": (start + pd.to_timedelta(level * 90, "D")).strftime("%d/%m/%Y"),
            "wait": pd.to_timedelta(rng.integers(9999, size=rows), "min"),
            "mass": [f"{100 * each:.1f} {rng.choice(['kg', 'lb'])}" for each in level],
            "tags": [
                list(rng.choice(list("pqrstuv"), rng.integers(4), replace=False)) for _ in level
            ],
            "vector": [list(each) for each in rng.normal(size=(rows, 2)).round(2)],
            "shop": [f"s{each}" for each in rng.integers(90, size=rows)],
            "note": [
                " ".join([WORDS[int(e * 6)], *rng.choice(WORDS[6:], 4)]) + ', "so"\n.'
                for e in level
            ],
        }
    )
    frame = frame.assign(
        **{n: frame[n].map(lambda c: np.array(c).tolist()) for n in ("tags", "vector")}
    )
    for name in frame.columns.drop("flag"):
        frame[name] = frame[name].mask(rng.random(rows) < 0.05)
    return frame.assign(label=signal * level + rng.normal(0, 0.2, rows))


def features(cells, **options):
    task = Table(pd.DataFrame({"c": cells, "label": RNG.random(len(cells))}), **options)
    rows = task.prepare(task.training, 0).rows(task.training, {})
    return pd.DataFrame(rows.matrix, columns=[column.name for column in task.columns])


def model_of(frame, learner="linear", **options):
    return quietly(Problem(Table(frame, **options), learner), "default").model


@pytest.fixture(scope="module")
def model():
    return model_of(messy())


def test_each_column_is_reported_and_has_one_switch():
    task = Table(messy().assign(order_id=range(240), memo=1), ignore="memo")
    assert list(task.columns_report.values()) == [
        *("number", "category of 2 values", "category of 3 values", "date, America/New_York"),
        *("date, %d/%m/%Y", "duration", "numbers among words", "list", "list of 2 numbers", "text"),
        *("text", "the label, numbers", "left out as an identifier", "ignored"),
    ]
    assert list(task.space) == [f"features.{name}" for name in list(messy())[:-1]]
    used = task.switched_on(task.space.complete({"features.start": False}))
    assert not any("start" in task.columns[place].name for place in used)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y",
        "%d.%m.%y",
        "%d-%b-%y",
        "%B %dth, %Y",
        "%d %B %Y",
        "%Y/%m/%d %I:%M %p",
        "%Y-%m-%dT%H:%M:%S+09:00",
        "%a, %d %b %Y %H:%M:%S GMT",
    ],
)
def test_a_written_date_gives_its_calendar(form):
    found = features(TIMES.strftime(form))
    assert np.array_equal(found.iloc[:, 0] // 1, (TIMES - TIMES.min().normalize()).days)
    assert np.array_equal(found["c (weekday)"], TIMES.weekday)
    if "%M" in form:
        assert np.allclose(found["c (hour)"], TIMES.hour + TIMES.minute / 60)


def test_the_format_of_a_date_can_be_given_and_is_kept():
    dates = pd.Series(TIMES[TIMES.day < 13])
    cells = dates.dt.strftime("%d/%m/%Y")
    with pytest.warns(Notice, match="whether the day or the month comes first"):
        features(cells)
    assert np.array_equal(features(cells, dates={"c": "%d/%m/%Y"})["c (weekday)"], dates.dt.weekday)
    assert np.array_equal(
        features(TIMES.strftime("%Y%m%d").astype(int), dates="c")["c (weekday)"], TIMES.weekday
    )
    model = model_of(
        pd.DataFrame(
            {"c": TIMES.strftime("%d/%m/%Y"), "label": TIMES.weekday + RNG.random(120) * 9}
        )
    )
    assert (
        len(set(model.predict({"c": ["04/11/2020", "2020-11-04", "4 Nov 2020", "4.11.2020"]}))) == 1
    )
    with pytest.raises(UserError, match=r"row 1: 'c' is '11/23/2020', and the model reads"):
        model.predict({"c": ["04/11/2020", "11/23/2020"]})


@pytest.mark.parametrize("stray", [None, "unknown", "99/9/99999"])
@pytest.mark.parametrize("form", ["%d/%m/%Y", "%Y-%m-%d %H:%M"])
def test_new_dates_are_never_lost_to_their_format(form, stray):
    cells = np.where(np.arange(120) % 30, TIMES.strftime(form), stray)
    model = model_of(pd.DataFrame({"c": cells, "label": TIMES.day + RNG.random(120) * 9}))
    for cell in (44139, 45101, 44139.5, "44139,25", 1601011200, 1601011200000, "11/23/2020"):
        with pytest.raises(UserError, match=r"row 1: 'c' is '.*', and the model reads %Y-%m-%d"):
            model.predict({"c": ["2020-11-04", cell]})
    written, iso, odd, empty = model.predict({"c": ["4 Nov 2020", "2020-11-04", stray, None]})
    assert written == iso != odd == empty


def test_a_duration_without_a_unit_is_refused(model):
    new = messy(3).drop(columns="label")
    for cell in (0.0625, 90, "1,5"):
        with pytest.raises(UserError, match=r"row 0: 'wait' is '.*', and the model reads 1:30:00"):
            model.predict(new.assign(wait=cell))
    with pytest.warns(Notice, match="'wait' should be a duration, and is '-1'"):
        found = model.predict(new.assign(wait=-1))
    assert np.array_equal(found, model.predict(new.assign(wait=None)))


@pytest.mark.parametrize(
    "form",
    ["{:.1f} kg", "tensor({:.1f})", "EUR {:.1f}", "{:.1f}-900 m", "<{:.1f}", "{:,.1f}kWh"],
)
def test_numbers_among_words_are_used(form):
    numbers = RNG.normal(0, 900, 120).round(1)
    cells = [*map(form.format, numbers), "unknown"]
    np.testing.assert_allclose(features(cells)["c (number)"], [*numbers, np.nan])
    if "," not in form:
        german = [cell.replace(".", ",") for cell in cells]
        np.testing.assert_allclose(features(german)["c (number)"], [*numbers, np.nan])


@pytest.mark.parametrize(
    ("usual", "small"), [("{} kg", "{} g"), ("${}M", "${}K"), ("{}GB", "{} MB")]
)
def test_a_number_is_converted_to_the_usual_unit(usual, small):
    cells = [*map(usual.format, range(1, 99)), small.format(500)]
    assert features(cells)["c (number)"].tolist() == [*range(1, 99), 0.5]


def test_percentages_have_one_scale_with_and_without_words():
    cells = ["<1%", *(f"{each}%" for each in range(2, 99)), "99% or more"]
    assert features(cells)["c (number)"].tolist() == [*range(1, 100)]


def test_a_word_among_dates_is_a_missing_date():
    cells = np.where(np.arange(120) % 4, TIMES.strftime("%Y-%m-%d"), "unknown")
    assert features(cells)["c (weekday)"].isna().sum() == 30


@pytest.mark.parametrize("form", [list, str, "|".join, ", ".join])
def test_a_list_says_which_items_it_has(form):
    lists = [
        RNG.choice(list("abcdefgh"), RNG.integers(1, 4), replace=False).tolist() for _ in range(200)
    ]
    assert features(list(map(form, lists)))["c (has b)"].tolist() == ["b" in each for each in lists]


def test_the_vectors_of_words_and_ngrams_are_those_of_scikit_learn():
    texts = [" ".join(RNG.choice(WORDS[:9], RNG.integers(1, 9))).title() for _ in range(30)] * 2
    vectors = Vocabulary.of(texts, np.ones(60), has_words=True).vectors(texts)
    parts = [{"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (3, 4)}]
    own = [TfidfVectorizer(sublinear_tf=True, **each).fit_transform(texts) for each in parts]
    expected = np.equal.outer(texts, texts) + sum((each @ each.T).toarray() for each in own)
    np.testing.assert_allclose((vectors @ vectors.T).toarray(), expected, atol=1e-5)


def test_a_texts_prediction_is_that_of_a_ridge_regression():
    from metaopt.tasks.columns.predictor import _PENALTY

    frame = messy()[["note", "label"]].dropna()
    task = Table(frame)
    encoder = task.prepare(task.training, 0).reader.encoder
    vectors = encoder.texts[0].vocabulary.vectors(frame.note.tolist()).toarray()
    own = Ridge(_PENALTY, fit_intercept=False).fit(vectors, frame.label - frame.label.mean())
    found = encoder.encode(task.reader.read(frame))[:, -1]
    assert np.corrcoef(found, own.predict(vectors))[0, 1] > 0.999


def test_the_labels_of_a_fold_do_not_reach_its_features_nor_a_rows_own():
    frame = messy().assign(label=np.arange(240) % 2, site=np.arange(240) // 20)
    changed = frame.assign(label=frame.label ^ (frame.site == 0) * 1)
    first, second = (Table(each, groups="site", positive=1) for each in (frame, changed))
    for train, scored in [(first.training[1:], first.training[1:]), (first.training, (0,))]:
        one, other = (t.prepare(train, 0).rows(scored, {}).matrix for t in (first, second))
        np.testing.assert_allclose(one, other, atol=1e-6)


def test_on_noise_the_score_is_at_chance_and_on_text_it_is_not():
    names = ["shop", "note"]
    scores = [
        trial_of(
            Problem(Table(messy(600, signal=signal), features=names), "bagging", "r2"), {}
        ).score
        for signal in (0, 1)
    ]
    assert scores[0] < 0.03 and scores[1] > 0.5


@pytest.mark.parametrize("seed", [1, 2])
def test_every_form_of_new_data_gives_the_same_predictions(model, tmp_path, seed):
    model.save(tmp_path / "model")
    loaded, new = metaopt.load_model(tmp_path / "model"), messy(12, seed).drop(columns="label")
    expected = model.predict(new)

    def forms(rows):
        rows.to_csv(tmp_path / "a.csv")
        rows.iloc[:, ::-1].to_csv(tmp_path / "b.csv", sep=";", decimal=",", index=False)
        rows.to_parquet(tmp_path / "c.parquet")
        sent = json.loads(rows.to_json(orient="records", date_format="iso"))
        yield from (tmp_path / name for name in ("a.csv", "b.csv", "c.parquet"))
        yield from (rows, sent, pa.Table.from_pandas(rows), rows.astype({"flag": int}))
        yield pd.read_csv(tmp_path / "a.csv")
        yield pd.read_parquet(tmp_path / "c.parquet", dtype_backend="pyarrow")

    for rows in (slice(None), *(slice(k, k + 1) for k in range(6))):
        for form in forms(new[rows]):
            np.testing.assert_allclose(loaded.predict(form), expected[rows], atol=1e-9)


def test_every_row_gets_an_answer(model, tmp_path):
    new = messy(6).drop(columns="label").astype(object)
    new.iloc[2], new.iloc[3, 1:], new.iloc[4, 0] = None, None, np.inf
    new.to_csv(tmp_path / "new.csv", index=False)
    assert np.allclose(model.predict(tmp_path / "new.csv"), model.predict(new))
    new[:0].to_csv(tmp_path / "none.csv", index=False)
    for empty in (new[:0], [], tmp_path / "none.csv"):
        assert model.predict(empty).shape == (0,) and model.resolve(empty).empty
    with pytest.warns(Notice, match="row 0: 'x' should be a number, and is 'n.d.'"):
        assert np.isfinite(model.predict(new.assign(x="n.d."))).all()


def test_a_file_of_one_column_of_text_is_read(tmp_path):
    frame = messy()[["note", "label"]].rename(columns={"note": "the note"})
    model = model_of(frame)
    frame[["the note"]].to_csv(tmp_path / "new.csv", index=False)
    assert np.allclose(model.predict(tmp_path / "new.csv"), model.predict(frame["the note"]))


def test_a_model_holds_no_text(model, tmp_path):
    model.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not any(w.encode() in content or json.dumps(w).encode() in content for w in WORDS)


def test_the_tools_of_scikit_learn_take_a_model():
    frame = messy()[["x", "flag", "label"]].dropna()
    X, classes = frame[["x", "flag"]], np.where(frame.label > 0.6, "high", "low")
    for y, scoring in [(frame.label, "r2"), (classes, "roc_auc")]:
        model = model_of(X.assign(label=y))
        assert get_scorer(scoring)(model, X, y) > 0.3
        assert permutation_importance(model, X, y, random_state=0).importances_mean.argmax() == 1
        assert partial_dependence(model, X, ["x"], grid_resolution=3)["average"].shape == (1, 3)
