import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import metaopt
from metaopt.tracking.pyfunc import write_model
from tests.resolving import TEXT, needs_pipeline, trained

pytestmark = pytest.mark.slow


@pytest.fixture
def load(tmp_path, monkeypatch):
    import mlflow.pyfunc

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    return mlflow.pyfunc.load_model


def test_mlflow_runs_the_model_of_a_search(load, small_task, sample):
    result = metaopt.optimize(metaopt.Problem(small_task, "c45"), "soon", progress=False)
    expected = metaopt.to_json(result.model.resolve(sample[1]))["documents"]
    assert load(f"runs:/{result.run_id}/model").predict(sample[1]) == expected


@needs_pipeline
@pytest.mark.filterwarnings("ignore:input without syntax")
def test_texts_in_every_wrapping(load, tmp_path):
    write_model(trained(), tmp_path / "model")
    predict = load("model").predict
    chains = metaopt.to_json(trained().resolve(TEXT))["documents"][0]["chains"]
    frame = pd.DataFrame({"id": [7], "text": [TEXT]})
    for data in (TEXT, [TEXT], frame, frame["text"], pd.DataFrame([TEXT]), {"text": [TEXT]}):
        assert [entry["chains"] for entry in predict(data)] == [chains]
    with pytest.raises(metaopt.UserError, match="Call one of them 'text'"):
        predict(frame.rename(columns={"text": "body"}))


def test_a_pickled_learner_loads_only_on_request(load, tmp_path, sample):
    write_model(trained(learner=GaussianNB()), tmp_path / "model")
    with pytest.raises(metaopt.UserError, match=r'model_config=\{"trust": True\}'):
        load("model")
    assert load("model", model_config={"trust": True}).predict(sample[1][0])[0]["chains"]
