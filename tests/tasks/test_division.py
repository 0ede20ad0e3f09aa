"""Folds match how the model will be used: groups, copies and time."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from metaopt import Notice, Problem, Table, UserError
from metaopt.experiment import load_experiment
from metaopt.experiment.data import sources

pytestmark = pytest.mark.filterwarnings("error::metaopt.Notice")
RNG = np.random.default_rng(0)
OWNER = RNG.permutation(400) % 100


def noise(rows, width=5):
    return pd.DataFrame(RNG.normal(size=(rows, width))).add_prefix("x")


def visits(labels=None):
    frame = noise(100).iloc[OWNER].reset_index(drop=True) + noise(400) / 5
    return frame.assign(label=RNG.integers(2, size=100)[OWNER] if labels is None else labels)


def days(rows=300):
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.sort(RNG.integers(200, size=rows)), "D")
    return noise(rows).assign(day=dates.strftime("%d.%m.%Y"), label=RNG.normal(size=rows))


def sides(task, **options):
    problem = Problem(task, "bagging", **options)
    rows = (problem.task if options else task).rows  # an experiment sends the task by itself
    return [(rows(s.train, {}).ids, rows(s.test, {}).ids) for s in problem.splits(0).folds]


def are_apart(task, values):
    return not any(np.isin(values[test], values[train]).any() for train, test in sides(task))


@pytest.mark.parametrize("numbers", [False, True])
@pytest.mark.parametrize(
    ("name", "ids"), [("who", OWNER), ("mrn", [f"P{n}" for n in OWNER]), ("userId", OWNER * 977)]
)
def test_near_copies_with_one_label_become_groups_and_no_feature(name, ids, numbers):
    frame = visits(RNG.normal(size=100)[OWNER] + RNG.normal(0, 0.2, 400) if numbers else None)
    task = Table(frame.assign(**{name: ids}))
    assert are_apart(task, OWNER) and name not in task.reader.input_types
    assert f"Rows with one {name!r} give one another away" in Problem(task).division
    assert not are_apart(Table(frame.assign(**{name: ids}), groups=False), OWNER)


def test_a_maker_whose_rows_differ_stays_a_feature():
    frame = noise(400, 2).assign(maker_id=OWNER, city=OWNER // 3 * 1.5, staff=OWNER * 37 % 100 / 7)
    task = Table(frame.assign(label=RNG.normal(size=100)[OWNER] + frame.x0 / 2))
    assert task.columns_report["maker_id"] == "category of many values" and not task.division


def test_a_measurement_that_all_columns_follow_makes_no_groups():
    frame = (
        noise(400).div(10).add(OWNER, axis=0).assign(height=OWNER, label=OWNER + noise(400).x0 * 9)
    )
    assert not Table(frame).division


def test_one_label_alone_makes_groups_only_of_an_identifier():
    frame = noise(400).assign(label=RNG.integers(2, size=100)[OWNER])
    assert are_apart(Table(frame.assign(patient=OWNER)), OWNER)
    for products in ([f"p{n}" for n in OWNER], OWNER * 7):
        with pytest.warns(Notice, match="one 'product' nearly always share their label"):
            assert not Table(frame.assign(product=products)).division
    assert not Table(frame.assign(height=OWNER, label=OWNER + noise(400).x0 * 3)).warnings


@pytest.mark.parametrize(
    "frame",
    [
        noise(200),
        pd.DataFrame(RNG.integers(1, 6, (200, 12))),
        pd.DataFrame(
            {
                "note": [
                    " ".join(RNG.choice(["red", "green", "blue", "pink"], 12)) for _ in range(200)
                ]
            }
        ),
    ],
)
def test_copies_stay_in_one_fold(frame):
    frame = frame.assign(label=RNG.random(200) < 0.1)
    originals = np.r_[np.arange(200), np.flatnonzero(frame.label).repeat(3)]
    task = Table(frame.iloc[originals].assign(row_id=np.arange(len(originals))))
    assert are_apart(task, originals) and "are copies of others" in task.division
    with pytest.warns(Notice, match="trains on copies of"):
        Problem(task, folds=KFold(shuffle=True))


@pytest.mark.parametrize(("width", "flipped"), [(3, 0.5), (10, 0.5), (25, 0.06)])
def test_rows_that_are_equal_by_chance_are_no_copies(width, flipped):
    kind = RNG.random(600) < 0.5
    frame = pd.DataFrame(kind[:, np.newaxis] ^ (RNG.random((600, width)) < flipped))
    assert frame.duplicated().mean() > 0.15 and not Table(frame, kind).division


@pytest.mark.parametrize("step", [1, -1])
def test_rows_that_are_sorted_by_a_date_are_validated_forwards(step):
    frame = days()[::step]
    dates, task = pd.to_datetime(frame.day, dayfirst=True).to_numpy(), Table(frame)
    assert all(dates[train].max() < dates[test].min() for train, test in sides(task))
    assert dates[sides(task)[-1][1]].max() == dates.max()
    assert "sorted by 'day'" in Problem(task).division


def test_the_users_choices_overrule_time():
    frame = days()
    for task, options in [
        (Table(frame, time=False), {}),
        (Table(frame, groups=np.arange(300) % 9), {}),
        (Table(frame), {"folds": KFold(shuffle=True)}),
        (Table(frame.sample(frac=1, random_state=0)), {}),
    ]:
        assert len(set(np.concatenate([test for _, test in sides(task, **options)]))) == 300


def test_a_named_time_orders_shuffled_rows_and_decides_over_groups():
    frame = visits().assign(patient=OWNER, week=RNG.integers(30, size=400))
    for task in (Table(frame, time="week"), Table(frame, time="week", groups="patient")):
        assert all(frame.week[train].max() < frame.week[test].min() for train, test in sides(task))
    with pytest.raises(UserError, match="row 3: 'week' has no time"):
        Table(frame.assign(week=frame.week.where(frame.index != 3)), time="week")


def outer_folds(frame, folder):
    frame.to_csv(folder / "t.csv", index=False)
    (folder / "e.toml").write_text('data = {train = "t.csv"}\nvalidation = {outer_folds = 3}')
    for split in (each.load() for each in sources(load_experiment(folder / "e.toml"))):
        training = split.task.rows(split.task.training, {}).cells.sheet
        yield split.task, *(sheet.frame.index - 2 for sheet in (training, split.test))


def test_outer_folds_keep_groups_and_copies_together(tmp_path):
    for frame in (
        visits().assign(who=OWNER),
        noise(100).assign(label=np.arange(100) % 2).iloc[OWNER],
    ):
        folds = list(outer_folds(frame, tmp_path))
        assert sum(len(test) for *_, test in folds) == 400
        for task, train, test in folds:
            assert not np.isin(OWNER[test], OWNER[train]).any() and are_apart(task, OWNER[train])


def test_outer_folds_look_forward(tmp_path):
    for task, train, test in outer_folds(days(), tmp_path):
        assert train.tolist() == list(range(test.min())) and "sorted by" in Problem(task).division


@pytest.mark.parametrize("frame", [visits(), pd.DataFrame({"x": OWNER % 3, "label": OWNER % 2})])
def test_test_data_that_is_the_training_data_is_refused(frame):
    with pytest.raises(UserError, match="leave out test"):
        Table(frame).check_unseen(frame[::-1])
    with pytest.raises(UserError, match="leave out dev"):
        Table(frame, dev=frame)
