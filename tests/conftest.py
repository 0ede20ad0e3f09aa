import subprocess
import sys
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real corpora and scorer cases beside the checkout."""
    if not (SHARED / "corpora").is_dir():
        pytest.skip("needs the corpora and scorer cases in ../shared")
    return SHARED


@pytest.fixture(autouse=True)
def _no_trace_outside(tmp_path, monkeypatch):
    """No test logs to the developer's MLflow, or leaves records for their next search to send."""
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("METAOPT_CACHE", str(tmp_path.with_name(f"{tmp_path.name}-cache")))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path.with_name(f"{tmp_path.name}-state")))


@pytest.fixture(scope="session")
def sample():
    import metaopt

    return metaopt.sample_corpus()


@pytest.fixture(scope="session")
def small_task(sample):
    """Six documents of the sample corpus, with gold mentions."""
    import metaopt

    return metaopt.Coreference(sample[0][:6])


@pytest.fixture
def cli(tmp_path):
    """Run the real `metaopt` command in an empty folder."""

    def run(*arguments, **options):
        command = [Path(sys.executable).with_name("metaopt"), *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)

    return run
