"""Models and journals in formats that are newer than the archives of `make.py` open whole.

`python -m tests.stored.test_formats` stores today's. Never replace a file of a released format.
"""

import json
import tarfile
import tempfile
import warnings
from contextlib import chdir
from dataclasses import asdict, replace
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import metaopt
from metaopt.model import storage
from metaopt.search import journal, plan
from tests.stored.make import ALONE, kept

FOLDER = Path(__file__).absolute().with_name("formats")
PAIRS = ("pairs.csv", "gold.csv")


def unpacked(kind):
    @pytest.fixture(params=sorted(FOLDER.glob(f"{kind}-*.tar.xz")), ids=lambda path: path.name)
    def expected(request, tmp_path, monkeypatch):
        with tarfile.open(request.param) as archive:
            archive.extractall(tmp_path, filter="data")
        monkeypatch.chdir(tmp_path / "stored")
        return json.loads(Path("expected.json").read_text())

    return expected


stored_models, stored_search = unpacked("model"), unpacked("journal")


def without(model, changes):
    return replace(model, values=metaopt.Candidate({**model.values, **changes}).values)


def test_a_blend_with_the_average_link_decoder_gives_the_clusters_that_it_gave(stored_models):
    model = metaopt.load_model("pairs.metaopt")
    assert len(model.members) > 1 and model.values["decoding.decoder"] == "average-link"
    assert clusters(model) == stored_models["clusters"]
    assert clusters(without(model, {"decoding.decoder": "closure"})) != stored_models["clusters"]
    np.testing.assert_allclose(pair_probabilities(model), stored_models["pair_probabilities"])


def test_a_blend_with_class_offsets_gives_the_classes_that_it_gave(stored_models):
    model = metaopt.load_model("table.metaopt")
    assert len(model.members) > 1
    assert model.predict("table.csv").tolist() == stored_models["classes"]
    unseen = np.random.default_rng(0).normal(1, 1, (300, 3))
    plain = without(model, {"decoding.offset_1": 0.0, "decoding.offset_2": 0.0})
    assert (model.predict(unseen) == "a").sum() < (plain.predict(unseen) == "a").sum()
    np.testing.assert_allclose(model.predict_proba("table.csv"), stored_models["probabilities"])


@pytest.mark.slow
def test_a_finished_search_of_auto_resumes_after_an_upgrade(stored_search, monkeypatch):
    """A trial that ran again would have other `seconds`."""
    monkeypatch.setattr(plan, "metaopt_digest", lambda: "a later release")
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = outcome(auto_search())
    assert any("the search resumes" in str(each.message) for each in caught)
    stored = {digest: rest for digest, *rest in stored_search["trials"]}
    repeated = list(takewhile(lambda trial: trial[0] in stored, found["trials"]))
    assert repeated and all(rest == stored[digest] for digest, *rest in repeated)


def clusters(model):
    return model.resolve(PAIRS[0])["cluster"].tolist()


def pair_probabilities(model):
    return model.resolve(PAIRS[0], probabilities=True)["probability"].tolist()


def auto_search():
    problem = metaopt.Problem(metaopt.Table("table.csv", "class"), "c45", "fbeta", folds=2)
    return metaopt.optimize(problem, "auto", max_trials=14, out="out", **ALONE)


def outcome(result):
    return {
        "trials": [[each.digest, each.error or each.score, each.seconds] for each in result.trials],
        "best": result.trials.index(result.best),
        "members": [[result.trials.index(trial), weight] for trial, weight in result.members],
        "decoding": dict(result.model.values.group("decoding")),
        "expected": asdict(result.expected),
    }


def write_table():
    rng = np.random.default_rng(0)
    classes = rng.choice(3, 150, p=[0.7, 0.2, 0.1])
    rows = pd.DataFrame({name: (classes + rng.normal(0, 1, 150)).round(1) for name in "xyz"})
    rows.assign(**{"class": np.array([*"abc"])[classes]}).to_csv("table.csv", index=False)


def write_pairs():
    rng = np.random.default_rng(0)
    left, right = np.triu_indices(32, 1)
    is_same = left // 4 == right // 4
    likeness = {name: (is_same + rng.normal(0, 0.5, len(left))).round(1) for name in "xy"}
    pd.DataFrame({"left": left, "right": right, **likeness}).to_csv(PAIRS[0], index=False)
    pd.DataFrame({"item": range(32), "cluster": np.arange(32) // 4}).to_csv(PAIRS[1], index=False)


def store_models():
    write_pairs()
    space = {"decoding.decoder": metaopt.Choice(["average-link"])}
    problem = metaopt.Problem(metaopt.OwnPairs(*PAIRS), "c45", space=space, folds=2)
    pairs = metaopt.optimize(problem, "auto", max_trials=10, **ALONE).model
    pairs.save("pairs.metaopt")
    write_table()
    problem = metaopt.Problem(metaopt.Table("table.csv", "class"), "c45", "fbeta", folds=2)
    table = metaopt.optimize(problem, "auto", max_trials=10, **ALONE).model
    table.save("table.metaopt")
    return {
        "clusters": clusters(pairs),
        "pair_probabilities": pair_probabilities(pairs),
        "classes": table.predict("table.csv").tolist(),
        "probabilities": table.predict_proba("table.csv").tolist(),
    }


def store_journal():
    write_table()
    return outcome(auto_search())


if __name__ == "__main__":
    stores = {f"model-{storage.FORMAT}": store_models, f"journal-{journal.FORMAT}": store_journal}
    for name, store in stores.items():
        if not (path := FOLDER / f"{name}.tar.xz").exists():
            with tempfile.TemporaryDirectory() as work, chdir(work):
                Path("expected.json").write_text(json.dumps(store()))
                with tarfile.open(path, "x:xz") as archive:
                    archive.add(work, "stored", filter=kept)
