"""Store what `program.py` writes with a release, for every later one to open.

    PYTHONPATH=RELEASE python tests/stored/library/make.py

Run it once for each release, and never replace an earlier release's archive.
"""

import json
import pickle
import platform
import shutil
import sqlite3
import tarfile
import tempfile
import zipfile
from contextlib import chdir, closing
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import program

import metaopt

HERE = Path(__file__).absolute().parent


def write_data(rng):
    train, test = metaopt.sample_corpus()
    metaopt.write_corpus(train[:4], "train.conllu")
    metaopt.write_corpus(test[:2], "test.conllu")
    for role, n in (("train", 150), ("dev", 40), ("test", 40)):
        rows = pd.DataFrame({"size": rng.integers(9, size=n), "weight": rng.random(n).round(2)})
        rows["colour"] = rng.choice(["red", "green", "blue"], n)
        is_yes = rows["size"] + 3 * (rows["colour"] == "red") + rng.normal(0, 1.5, n) > 6
        rows.loc[::11, "gaps"] = rows["size"]
        rows.assign(**{"class": np.where(is_yes, "yes", "no")}).to_csv(f"{role}.csv", index=False)
    left, right = np.triu_indices(24, 1)
    likeness = (left // 3 == right // 3) + rng.normal(0, 0.3, len(left))
    pairs = pd.DataFrame({"left": left, "right": right, "likeness": likeness.round(2)})
    pairs.to_csv("pairs.csv", index=False)
    clusters = pd.DataFrame({"item": range(24), "cluster": np.arange(24) // 3})
    clusters.to_csv("clusters.csv", index=False)


def search(name, case):
    result = case.run(name)
    for path in Path(name).iterdir():
        if not path.name.startswith(("journal", "search.json")):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    expected = {"best": result.trials.index(result.best), "scores": dict(result.scores)}
    if case.has_model:
        result.model.save(f"{name}/model.metaopt")
        expected["test"] = result.model.evaluate(program.unseen(case.task()))
    return expected


def estimator(name):
    fitted = metaopt.get_learner(name).estimator.set_params(categorical_features=[1])
    if name == "forest":
        fitted.set_params(n_estimators=5)
    Path(f"{name}.pickle").write_bytes(pickle.dumps(fitted.fit(*program.matrix("train"))))
    X, _ = program.matrix("test")
    return {"classes": fitted.predict(X).tolist(), "scores": fitted.predict_proba(X).tolist()}


def combined():
    model = program.combined()
    model.save("combined.metaopt")
    return model.evaluate(program.documents("test"))


def tracked():
    result = program.TRACKED.run("tracked", tracking=True)
    with closing(sqlite3.connect("mlflow.db")) as store:
        dump = "\n".join(store.iterdump()).replace(str(Path.cwd()), "/moved")
    Path("mlflow.db").unlink()
    with closing(sqlite3.connect("mlflow.db")) as store:
        store.executescript(dump)
    return {"run_id": result.run_id, "classes": result.model.resolve("test.csv")["class"].tolist()}


def hide_folders(model):
    """Pickled functions name their files. A pickle counts a string's bytes, so keep its length."""
    with zipfile.ZipFile(model) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for folder in (HERE, Path(metaopt.__file__).parents[1]):
        hidden = b"/moved".ljust(len(bytes(folder)), b"_")
        members["features.pickle"] = members["features.pickle"].replace(bytes(folder), hidden)
    # Compressed as the other models are, its mention network takes no room in the archive.
    with zipfile.ZipFile(model, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def kept(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return None if member.name.endswith(".lock") else member


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work, chdir(work):
        write_data(np.random.default_rng(0))
        versions = {name: version(name) for name in ("lightgbm", "mlflow", "scikit-learn", "scipy")}
        expected = {
            "versions": {"python": platform.python_version(), **versions},
            "combined": combined(),
            "estimators": {name: estimator(name) for name in program.LEARNERS},
            "tracked": tracked(),
            "searches": {name: search(name, case) for name, case in program.CASES.items()},
        }
        Path("expected.json").write_text(json.dumps(expected, indent=1))
        hide_folders("own-features/model.metaopt")
        with tarfile.open(HERE / f"{metaopt.__version__}.tar.xz", "x:xz") as archive:
            archive.add(work, "stored", filter=kept)
