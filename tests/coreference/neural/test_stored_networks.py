"""Stored networks give the features that they gave.

`python -m tests.coreference.neural.test_stored_networks ENCODER` stores today's format, for a
small encoder in a folder. The weights repeat a short pattern, so that the archive is small.
"""

import shutil
import sys
import tarfile
import tempfile
import zipfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import metaopt
from tests.searching import quietly
from tests.stored.make import kept

torch = pytest.importorskip("torch")

from metaopt.coreference.neural import encoder, model, training  # noqa: E402

FOLDER = Path(__file__).parents[2].absolute() / "stored" / "formats"


def features():
    reader = metaopt.load_model("model.metaopt").reader
    moved = replace(reader.neural.encoder, name=str(Path("encoder").absolute()))
    neural = replace(reader.neural, encoder=moved)
    return neural.table(metaopt.read_corpus("text.conllu"), reader.settings).codes


def full_precision(set_attribute):
    for module in (encoder, training):
        set_attribute(module, "precision", lambda: torch.float32)
    set_attribute(model, "to_eight_bits", lambda *_: None)


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(FOLDER.glob("networks-*")), ids=lambda path: path.name)
def test_stored_networks_give_the_features_that_they_gave(path, tmp_path, monkeypatch):
    full_precision(monkeypatch.setattr)
    with tarfile.open(path) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / "stored")
    found, expected = features(), np.load("expected.npy")
    assert all(len(np.unique(column)) > 3 for column in expected.T[-6:])
    assert found.shape == expected.shape and (found == expected).mean(axis=0).min() > 0.95


def test_the_current_format_is_stored():
    assert (FOLDER / f"networks-{model.FORMAT}.tar.xz").exists()


def store(folder):
    full_precision(setattr)
    shutil.copytree(folder, "encoder")
    train, test = metaopt.sample_corpus()
    metaopt.coreference.fine_tune("encoder", train[2:4], "tuned", epochs=1)
    task = metaopt.Coreference(train[:2], "predicted", dev=test[:1], window=8, encoder="tuned")
    Path("tuned").unlink()
    trained = quietly(metaopt.Problem(task, "c45"), "soon").model
    pattern = np.random.default_rng(0).normal(0, 1, 509).astype(np.float32)
    for weights in trained.reader.neural._networks().parameters():
        scale = 1.4 / weights.shape[-1] ** 0.5
        weights.data = scale * torch.from_numpy(np.resize(pattern, weights.shape))
    mention_network = trained.reader.mention_model._network
    mention_network.embeddings[50:] = 0
    trained.save("deflated.metaopt")
    with zipfile.ZipFile("deflated.metaopt") as source, zipfile.ZipFile("model.metaopt", "w") as to:
        for name in source.namelist():
            to.writestr(name, source.read(name))
    Path("deflated.metaopt").unlink()
    metaopt.write_corpus(test[1:2], "text.conllu")
    np.save("expected.npy", features())


if __name__ == "__main__":
    given = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as work, chdir(work):
        store(given)
        with tarfile.open(FOLDER / f"networks-{model.FORMAT}.tar.xz", "x:xz") as archive:
            archive.add(work, "stored", filter=kept)
