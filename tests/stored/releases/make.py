"""Store what a release writes, for every later one to open.

    RELEASE/.venv/bin/python tests/stored/releases/make.py NAME

Run it once for each release, and never replace an earlier release's archive.
"""

import json
import pickle
import shutil
import sys
import tarfile
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import metaopt
from metaopt.experiment import load_experiment, run_experiment

ALONE = {"tracking": False, "progress": False, "jobs": 1}
STUDIES = {
    "blend": """
        learners = ["auto"]
        strategies = [{name = "auto", trials = 10}]
        metric = "fbeta"
        data = {task = "table", train = "train.csv", test = "test.csv", label = "class"}
    """,
    "nested": """
        learners = ["c45", "logistic"]
        strategies = ["default", {name = "mmst", max_depth = 1}, {name = "optuna", trials = 4}]
        metric = "neg_log_loss"
        data = {task = "table", train = "train.csv", label = "grade", ignore = ["class"]}
        validation = {outer_folds = 2, folds = 2}
    """,
}


def write_data(rng):
    for name, size in (("train.csv", 150), ("test.csv", 50)):
        rows = pd.DataFrame({"x": rng.normal(size=size).round(2), "n": rng.integers(9, size=size)})
        rows["colour"] = rng.choice(["red", "green", "blue"], size)
        level = rows["x"] + (rows["colour"] == "red") + rng.normal(0, 0.7, size)
        rows["grade"] = np.array(["low", "middle", "high"])[np.digitize(level, [0.3, 1.3])]
        is_yes = level + rng.normal(0, 0.5, size) > 0.8
        rows.assign(**{"class": np.where(is_yes, "yes", "no")}).to_csv(name, index=False)


def run_studies():
    for name, text in STUDIES.items():
        Path(f"{name}.toml").write_text("\n".join(map(str.strip, text.splitlines())))
        run_experiment(load_experiment(Path(f"{name}.toml")), Path(name), jobs=1)
        results = Path(name, "results.json")
        results.write_text(results.read_text().replace(str(Path.cwd()), "/moved"))


def table_models():
    encoder = make_column_transformer((OneHotEncoder(), ["colour"]), (StandardScaler(), ["x"]))
    cases = {
        "classes": ("grade", "auto"),
        "pipeline": ("grade", make_pipeline(encoder, LogisticRegression())),
        "margins": ("class", LinearSVC()),
    }
    for name, (label, learner) in cases.items():
        task = metaopt.Table("train.csv", label, features=["x", "n", "colour"])
        problem = metaopt.Problem(task, learner, "fbeta")
        model = metaopt.optimize(problem, "auto", max_trials=6, **ALONE).model
        model.save(f"{name}.metaopt")
        yield name, [model.predict("test.csv").tolist(), model.predict_proba("test.csv").tolist()]


def model_of_numbers():
    """Its columns are of every kind."""
    rows = pd.read_csv("train.csv")
    rows["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows.index * 37 % 400, "D")
    rows["mass"] = [f"{abs(x):.1f} kg" for x in rows["x"]]
    rows["tags"] = rows["colour"] + ";" + rows["grade"] + ";" + rows["class"]
    rows["note"] = [
        f"a {r.colour} one of {r.grade} grade, {r.n} of lot {r.Index}" for r in rows.itertuples()
    ]
    rows.to_csv("raw.csv", index=False)
    problem = metaopt.Problem(metaopt.Table("raw.csv", "x"))
    model = metaopt.optimize(problem, max_trials=6, max_members=3, **ALONE).model
    model.save("numbers.metaopt")
    return {"numbers": model.predict("raw.csv").tolist()}


def coreference_blend():
    """Most of its mention network's embeddings are zeroed, or they would take megabytes."""
    train, test = metaopt.sample_corpus()
    problem = metaopt.Problem(metaopt.Coreference(train[:6], "predicted"), "auto")
    model = metaopt.optimize(problem, "auto", max_trials=10, max_members=3, **ALONE).model
    network = model.reader.mention_model._network
    sizes = np.abs(network.embeddings)
    few = np.where(sizes > np.quantile(sizes, 0.995), network.embeddings, 0)
    mentions = replace(model.reader.mention_model, _network=network._replace(embeddings=few))
    model = replace(model, reader=replace(model.reader, mention_model=mentions))
    model.save("coreference.metaopt")
    metaopt.write_corpus(test[:2], "documents.conllu")
    return model.evaluate(metaopt.read_corpus("documents.conllu"))


def searches():
    train, test = (pd.read_csv(name) for name in ("train.csv", "test.csv"))
    X, unseen = (rows[["x", "n"]].to_numpy() for rows in (train, test))
    cases = {
        "classifier": (LinearSVC(), train["class"].to_numpy(str), "f1_macro"),
        "regressor": (Ridge(), (train["x"] * train["n"]).to_numpy(), None),
    }
    for name, (estimator, y, scoring) in cases.items():
        search = metaopt.MetaSearchCV(estimator, scoring=scoring, max_trials=6, random_state=0)
        Path(f"{name}.pickle").write_bytes(pickle.dumps(search.fit(X, y)))
        yield name, search.predict(unseen).tolist()


def kept(member):
    """Without MLflow's store, locks and what `metaopt report` makes."""
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    is_needless = Path(member.name).name.startswith(("mlflow", "mlruns", "report", "figures", "."))
    return None if is_needless else member


if __name__ == "__main__":
    path = Path(__file__).absolute().with_name(f"{sys.argv[1]}.tar.xz")
    with tarfile.open(path, "x:xz") as archive, tempfile.TemporaryDirectory() as work, chdir(work):
        write_data(np.random.default_rng(0))
        run_studies()
        expected = {
            "models": dict(table_models()),
            "numbers": model_of_numbers(),
            "coreference": coreference_blend(),
            "searches": dict(searches()),
        }
        Path("expected.json").write_text(json.dumps(expected))
        for page in (root := Path(metaopt.__file__).parents[1]).glob("docs/**/*.md"):
            (copy := "manual" / page.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(page, copy)
        shutil.copy(root / "README.md", "manual")
        archive.add(work, "stored", filter=kept)
