"""Serve logged models with `mlflow models serve`, each in an environment from its requirements.

    python experiments/benchmarks/deployment.py

It needs uv, a package index, and the spaCy pipeline en_core_web_sm. Each server listens on
loopback. It gets its own input example, and new data in MLflow's four forms of JSON and as CSV.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import requests
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import metaopt

ROWS = 400


def lengths(frame: pd.DataFrame) -> pd.DataFrame:
    return frame["note"].str.len().to_frame()


def models() -> Iterator[tuple[str, str, pd.DataFrame, list[Any]]]:
    """Yield each model's name and run, new data, and what the model itself predicts for that."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=ROWS), "rooms": rng.integers(1, 7, ROWS)})
    X["town"] = rng.choice(["Ghent", "Leuven", "Liège"], ROWS)
    X["built"] = (np.datetime64("1990-01-01") + rng.integers(0, 9000, ROWS)).astype(str)
    X["note"] = [
        " ".join(rng.choice(["a", "very", "sunny", "dark", "old", "flat"], 8)) for _ in X.index
    ]
    prices = X["size"] + X["rooms"] / 2 + X["note"].str.count("sunny") + rng.normal(size=ROWS)
    classes, new = np.where(prices > 3, "dear", "cheap"), X[:40].copy()
    new.loc[3, "size"] = np.nan
    encoders = (OneHotEncoder(), ["town"]), (FunctionTransformer(lengths), ["note"])
    columns = make_column_transformer(*encoders, ("passthrough", ["size", "rooms"]))
    pipeline = make_pipeline(columns, LGBMClassifier(n_estimators=20, verbose=-1))
    quick: dict[str, Any] = {"jobs": 1, "progress": False}
    for name, y, learner, strategy in [
        ("blend", classes, "auto", "auto"),
        ("regressor", prices, "auto", "auto"),
        ("own pipeline", classes, pipeline, "default"),
    ]:
        problem = metaopt.Problem(metaopt.Table(X, y), learner)
        result = metaopt.optimize(problem, strategy, max_trials=12, **quick)
        yield (
            f"{name}, {len(result.members)} member(s)",
            result.run_id,
            new,
            result.model.predict(new).tolist(),
        )
    space = {"lgbmclassifier__num_leaves": [3, 7]}
    search = metaopt.MetaSearchCV(pipeline, space, strategy="grid", tracking=True).fit(X, classes)
    yield "MetaSearchCV", search.result_.run_id, new, search.predict(new).tolist()
    task = metaopt.Coreference(metaopt.sample_corpus()[0], "predicted", annotate="en_core_web_sm")
    result = metaopt.optimize(metaopt.Problem(task, "boosting"), "default", **quick)
    texts = ["Anna Berg opened a café. She says that it feeds the street.", "Tom left. He ran."]
    documents = metaopt.to_json(result.model.resolve(texts))["documents"]
    yield (
        "resolver",
        result.run_id,
        pd.DataFrame({"text": texts}),
        json.loads(json.dumps(documents)),
    )


@contextmanager
def served(folder: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", folder]
    command += ["--env-manager", "uv", "--host", "127.0.0.1", "--port", str(port)]
    with (
        Path("server.log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True) as server,
    ):
        try:
            while not is_listening(port):
                assert server.poll() is None, Path("server.log").read_text()
                time.sleep(1)
            yield f"http://127.0.0.1:{port}/invocations"
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGTERM)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def bodies(frame: pd.DataFrame) -> Iterator[dict[str, Any]]:
    records = json.loads(frame.to_json(orient="records", double_precision=15))
    split = {"columns": list(frame), "data": [list(row.values()) for row in records]}
    columns = {name: [row[name] for row in records] for name in frame}
    yield from ({"json": {key: records}} for key in ("dataframe_records", "instances"))
    yield from ({"json": body} for body in ({"dataframe_split": split}, {"inputs": columns}))
    yield {"data": frame.to_csv(index=False).encode(), "headers": {"Content-Type": "text/csv"}}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{scratch}/mlflow.db"
        os.environ["MLFLOW_ENV_ROOT"] = f"{scratch}/environments"
        for name, run_id, new, expected in models():
            (folder,) = Path("mlruns").absolute().glob(f"*/{run_id}/artifacts/model")
            example = json.loads((folder / "serving_input_example.json").read_text())
            with served(str(folder)) as address:
                answers = [requests.post(address, **body).json() for body in bodies(new)]
                status = requests.post(address, json=example).status_code
            equal = [is_equal(answer.get("predictions"), expected) for answer in answers]
            print(
                f"{name}: {sum(equal)} of {len(equal)} forms equal; the example gives {status}",
                flush=True,
            )


def is_equal(answer: Any, expected: list[Any]) -> bool:
    if answer and isinstance(expected[0], float):
        return bool(np.allclose(answer, expected, rtol=1e-9))
    return bool(answer == expected)


if __name__ == "__main__":
    main()
