import subprocess
import sys
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
# What may be missing even where everything is installed.
EXPECTED_SKIPS = ("../shared", "a script builds", "Hugging Face's hub", "MLflow opens only")
EXPECTED_SKIPS += ("test_docs.py runs the same", "empty parameter set for (case)")
EXPECTED_SKIPS += ("array_api input", "the budget ends the search first", "before a trial can fail")


def pytest_addoption(parser):
    parser.addoption("--only-expected-skips", action="store_true", help="fail on other skips")


def fail_if_unexpected(report, config):
    is_skip = report.skipped and not hasattr(report, "wasxfail")
    if is_skip and config.getoption("--only-expected-skips"):
        reason = report.longrepr[2]
        if not any(each in reason for each in EXPECTED_SKIPS):
            report.outcome, report.longrepr = "failed", f"unexpected skip: {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return fail_if_unexpected((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return fail_if_unexpected((yield), collector.config)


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
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)  # the manual's own tests run without ours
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
