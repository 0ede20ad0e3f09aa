"""Store what this release writes, for every later one to open: python tests/stored/make.py

Run it once for each release, and never replace an earlier release's archive.
"""

import json
import tarfile
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import metaopt
from metaopt.experiment import load_experiment, run_experiment

EXPERIMENT = """
learners = ["c45", "ripper", "memory", "boosting", "logistic", "forest"]
data = {task = "table", train = "train.csv", test = "test.csv", label = "class", positive = "yes"}
validation = {folds = 2}
strategies = [
    {name = "default"},
    {name = "mmst", max_depth = 2, learners = ["c45"]},
    {name = "random", trials = 20, learners = ["c45"]},
]
"""
ALONE = {"tracking": False, "progress": False, "jobs": 1}


def table_study(rng):
    for name, size in (("train.csv", 120), ("test.csv", 40)):
        rows = pd.DataFrame({"x": rng.integers(9, size=size), "y": rng.choice([*"abc"], size)})
        is_yes = rows["x"] + 3 * (rows["y"] == "a") + rng.normal(0, 2, size) > 6
        rows.assign(**{"class": np.where(is_yes, "yes", "no")}).to_csv(name, index=False)
    Path("study.toml").write_text(EXPERIMENT)
    run_experiment(load_experiment(Path("study.toml")), Path("out"), jobs=1)
    results = Path("out/results.json")
    results.write_text(results.read_text().replace(str(Path.cwd()), "/moved"))


def pairs_model(rng):
    left, right = np.triu_indices(24, 1)
    likeness = (left // 3 == right // 3) + rng.normal(0, 0.3, len(left))
    pairs = pd.DataFrame({"left": left, "right": right, "likeness": likeness.round(2)})
    pairs.to_csv("pairs.csv", index=False)
    pd.DataFrame({"item": range(24), "cluster": np.arange(24) // 3}).to_csv("gold.csv", index=False)
    problem = metaopt.Problem(metaopt.OwnPairs("pairs.csv", "gold.csv"), "c45")
    model = metaopt.optimize(problem, "default", **ALONE).model
    model.save("pairs.metaopt")
    Path("pairs.json").write_text(json.dumps(model.evaluate(("pairs.csv", "gold.csv"))))


def coreference_model():
    """Most of its mention network's embeddings are zeroed, or they would take megabytes."""
    train, test = metaopt.sample_corpus()
    problem = metaopt.Problem(metaopt.Coreference(train[:6], "predicted"), "c45")
    model = metaopt.optimize(problem, "soon", **ALONE).model
    embeddings = model.reader.mention_model._network.embeddings
    few = np.where(np.abs(embeddings) > np.quantile(np.abs(embeddings), 0.995), embeddings, 0)
    network = model.reader.mention_model._network._replace(embeddings=few)
    mentions = replace(model.reader.mention_model, _network=network)
    model = replace(model, reader=replace(model.reader, mention_model=mentions))
    model.save("coreference.metaopt")
    metaopt.write_corpus(test[:2], "documents.conllu")
    scores = model.evaluate(metaopt.read_corpus("documents.conllu"))
    Path("coreference.json").write_text(json.dumps(scores))


def kept(member):
    """Without MLflow's store, locks and what `metaopt report` makes."""
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    is_needless = Path(member.name).name.startswith(("mlflow", "mlruns", "report", "."))
    return None if is_needless else member


if __name__ == "__main__":
    path = Path(__file__).absolute().with_name(f"{metaopt.__version__}.tar.xz")
    with tarfile.open(path, "x:xz") as archive, tempfile.TemporaryDirectory() as work, chdir(work):
        table_study(np.random.default_rng(0))
        pairs_model(np.random.default_rng(0))
        coreference_model()
        archive.add(work, "stored", filter=kept)
