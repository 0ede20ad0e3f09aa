"""After a real run: the report and MLflow's pages, as a reviewer meets them in Chromium."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from metaopt.cli.ui import ui
from metaopt.corpus import SAMPLE_FOLDER
from metaopt.errors import Notice, UserError
from metaopt.tracking import Destination, study

pytestmark = pytest.mark.slow

STUDY = """
name = "review <i>"
learners = ["c45", "ripper"]
strategies = [
    "default",
    {name = "genetic", generations = 2, population = 3},
    {name = "downsample", learners = ["c45"]},
]
data = {train = "data/train/[b-h]*", test = ["data/test", "data/train/news*"]}
metric = "my_metrics:Mine"
validation = {folds = 2}
"""
METRIC = """
import metaopt

class Mine(metaopt.Metric):
    def counts(self, comparison):
        return metaopt.metrics.get_metric("muc").counts(comparison)

    def score(self, totals):
        return float((totals[0] + totals[2]) / (totals[1] + totals[3]))
"""
METAOPT = Path(sys.executable).with_name("metaopt")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("review")


@pytest.fixture(scope="module")
def environment(home):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("MLFLOW_")}
    return inherited | {"XDG_STATE_HOME": str(home / "state"), "METAOPT_CACHE": str(home / "cache")}


@pytest.fixture(scope="module")
def results(home, environment):
    """Of a run that was resumed once, and whose data and metric are gone since."""
    shutil.copytree(SAMPLE_FOLDER, home / "project/data")
    (home / "project/study.toml").write_text(STUDY)
    (home / "project/my_metrics.py").write_text(METRIC)
    command = [METAOPT, "run", "project/study.toml", "--out", "out", "--jobs", "1", "--json"]
    for _ in range(2):
        done = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    shutil.rmtree(home / "project")
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def server(results, home, environment):
    """The process of `metaopt ui`, and the address that it prints."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [METAOPT, "ui", "--no-browser", "--port", str(port)]
    with subprocess.Popen(command, cwd=home, env=environment, stdout=subprocess.PIPE) as process:
        try:
            address = process.stdout.readline().decode().strip()
            assert address.startswith(f"http://127.0.0.1:{port}/#/experiments/")
            family = psutil.Process(process.pid).children(recursive=True)
            yield family, address
        finally:
            process.terminate()
    assert process.returncode == 0 and not psutil.wait_procs(family, timeout=30)[1]


def test_a_moved_folder_gives_the_same_report(results, home, cli, tmp_path):
    assert results == json.loads((home / "out/results.json").read_text())
    assert results["report"] == str(home / "out/report.html")
    moved = shutil.copytree(home / "out", tmp_path / "moved", ignore=shutil.ignore_patterns("rep*"))
    done = cli("report", "moved")
    assert done.stdout == f"{moved / 'report.html'}\n", done.stderr
    assert (moved / "report.html").read_text() == Path(results["report"]).read_text()


def test_the_report_stands_alone_in_chromium(results, browser, tmp_path):
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    address = Path(shutil.copy(results["report"], tmp_path)).as_uri()
    page.goto(address)
    assert page.inner_text("h1") == "review <i>"
    assert re.match(r"No (clear )?winner|\S+ wins ", page.inner_text(".headline"))
    for width in (400, 1280):  # the verdict is on the first screen, and nothing sticks out
        page.set_viewport_size({"width": width, "height": 800})
        box = page.locator(".verdict p").first.bounding_box()
        assert box["y"] + box["height"] < 800
        assert page.evaluate("document.documentElement.scrollWidth") == width
    for entry in results["results"]:
        assert f"{entry['scores']['test']:.4f}"[:-1] in page.inner_text("#scores")
    assert "9 test documents" in page.inner_text("#significance")
    for section in (
        "spread-within-a-learner",
        "best-so-far",
        "fitness-by-generation",
        "down-sampling",
    ):
        assert page.eval_on_selector(f"#{section} img", "image => image.naturalWidth") > 300
    assert " then " in page.inner_text("#models")
    with page.expect_download() as download:
        page.locator("#best-so-far").get_by_text("PDF").click()
    assert Path(download.value.path()).read_bytes().startswith(b"%PDF")
    assert [url for url in requests if not url.startswith("data:")] == [address]
    page.close()


def test_the_server_listens_on_loopback_without_telemetry(server):
    family, _ = server
    sockets = [each for process in family for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    assert {process.environ()["MLFLOW_DISABLE_TELEMETRY"] for process in family} == {"true"}


def test_mlflow_shows_the_runs_their_children_and_the_figures(results, server, browser):
    _, address = server
    origin, outside = f"http://{urlsplit(address).netloc}/", []
    page = browser.new_page(viewport={"width": 1800, "height": 1000})
    page.set_default_timeout(120_000)
    page.route(
        lambda url: not url.startswith(origin),
        lambda route: (outside.append(route.request.url), route.abort()),
    )
    page.route("**/assistant/**", lambda route: route.abort())

    page.goto(address)
    page.get_by_text(f"{len(results['results']) + 1} matching runs").wait_for()  # with the report
    genetic = results["results"][-1]
    report = page.get_by_role("link", name="report", exact=True).get_attribute("href")
    cell = page.locator("[row-index='1'] [col-id='metrics.`score_test`']")
    assert float(cell.inner_text()) == pytest.approx(genetic["scores"]["test"], abs=1e-3)

    page.get_by_role("button", name="Searches").click()
    page.get_by_text("Searches with their trials").click()
    page.locator("[row-index='1'] [col-id='attributes.`Run Name`'] button").click()
    page.get_by_text("trial 0 of ripper genetic seed 0").wait_for()

    page.get_by_role("button", name="Searches with their trials").click()
    page.get_by_text("Trials of c45").click()
    page.wait_for_url("**params.learner**")
    page.goto(f"{page.url}&compareRunsMode=CHART")
    page.locator(".parcoords .dimension", has_text="gain").wait_for()

    page.goto(f"{origin}{report.lstrip('/').partition('?')[0]}/artifacts/report.html")
    figure = page.frame_locator("iframe").locator("#fitness-by-generation img")
    assert figure.evaluate("image => image.decode().then(() => image.naturalWidth)") > 300
    assert not outside
    page.close()


def test_ui_says_that_there_is_no_store_and_makes_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="no runs to show"):
        ui(browser=False)
    assert not list(tmp_path.iterdir())


def test_a_silent_server_does_not_hold_up_the_report(tmp_path, monkeypatch):
    (page := tmp_path / "report.html").touch()
    monkeypatch.setattr(study, "_PATIENCE_SECONDS", 0.5)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.warns(Notice, match="has not received the report .it is too slow"):
            results = {"results": [{"run_id": "0" * 32}] * 3, "report": str(page)}
            study.log_study(Destination("silent"), tmp_path, results)
