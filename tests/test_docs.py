"""The manual's code runs, its links are valid, and its reference is complete and up to date."""

import inspect
import json
import os
import re
import runpy
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest
from typer.main import get_command

import metaopt
from metaopt.cli import app
from metaopt.coreference import BUILT_IN_FEATURES, LEARNED_FEATURES
from metaopt.experiment import load_experiment, schema
from metaopt.experiment.loading import find_files
from metaopt.experiment.spaces import dimensions
from metaopt.learners import LEARNERS
from metaopt.metrics import METRICS
from metaopt.resolvers.named import file_of
from metaopt.search import STRATEGIES
from tests.searching import quietly

ROOT = Path(__file__).parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): page
    for pattern in ("README.md", "docs/**/*.md", "experiments/**/*.md")
    for page in sorted(ROOT.glob(pattern))
}
TUTORIAL, EXTENDING = "docs/tutorial.md", "docs/extending.md"
OFFLINE_PIP = """
    export PYTHONPATH="$PWD/site${PYTHONPATH:+:$PYTHONPATH}"
    pip() { python -m uv pip "$@" --offline --no-cache --no-build-isolation --target site; }
"""
FOLLOWED = (TUTORIAL, EXTENDING)  # step by step, including their shell commands


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.M)


def file_name(block):
    """A block whose first line is a file name in a comment is a file that the reader saves."""
    return (match := re.match(r"# (\S+\.(?:py|toml))\n", block)) and match[1]


def follow(page, folder, preamble=""):
    """Save the page's files and run its shell commands. Returns what they print."""
    for block in filter(file_name, blocks(page, "(?:python|toml)")):
        (file := folder / file_name(block)).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(block)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", "\n".join([preamble, *blocks(page, "sh")])],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_python(page):
    """Run the page's Python in this process, where the libraries are already imported."""
    code = "\n".join(block for block in blocks(page, "python") if not file_name(block))
    Path("page.py").write_text(code)
    return runpy.run_path("page.py", run_name="__main__")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    def without_figures(text):
        return re.sub(r"\s*\d+(\.\d+)?", " 0", text).split()

    printed = " ".join(without_figures(follow(TUTORIAL, tmp_path)))
    (shown,) = blocks(TUTORIAL, "text")
    assert " ".join(without_figures(shown)) in printed
    for name in ("results/first/report.html", "errors.html", "mlflow.db"):
        assert (tmp_path / name).stat().st_size
    assert len(run_python(TUTORIAL)["result"].trials) == 5


@pytest.mark.skipif(not all(map(find_spec, ["uv", "hatchling"])), reason="needs the dev extra")
@pytest.mark.slow
def test_the_parts_of_an_installed_package_are_found_by_name(tmp_path, sample):
    assert "6 passed" in follow(EXTENDING, tmp_path, OFFLINE_PIP)
    (result,) = json.loads((tmp_path / "results/climb/results.json").read_text())["results"]
    assert (result["learner"], result["strategy"]) == ("shallow-tree", "hill-climb")
    assert result["best"]["features.same_first_word"] and result["best"]["features.same_sentence"]
    assert result["trials"] > 2 and "hill-climb" not in STRATEGIES.names()

    function = runpy.run_path("site/my_parts/metrics.py")["perfect_chains"]
    again = metaopt.score(sample[1], result["response"], function)["perfect_chains"]["score"]
    assert 0 < again == pytest.approx(result["test"]["perfect-chains"]["score"])


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python") and p not in FOLLOWED])
@pytest.mark.slow
def test_the_python_of_a_page_runs_from_top_to_bottom(page, sample):
    if 'load_model("en")' in "".join(blocks(page, "python")):  # building it would take minutes
        pytest.importorskip("en_core_web_sm")
        task = metaopt.Coreference(sample[0][:4], "predicted", annotate="en_core_web_sm")
        quietly(metaopt.Problem(task, "c45"), "soon").model.save(file_of("en"))
    for pipeline in re.findall(r'annotate="(\w+)"', "".join(blocks(page, "python"))):
        if not find_spec(pipeline):
            pytest.skip(f"needs {pipeline}")
    assert not any(map(file_name, blocks(page, "python"))), "nothing would import this file"
    run_python(page)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "toml") and p not in FOLLOWED])
def test_the_toml_of_a_page_is_part_of_a_valid_experiment(page, tmp_path, small_task):
    required = {"data": '[data]\ntrain = "a"\n', "strategies": '[[strategies]]\nname = "default"\n'}
    for block in blocks(page, "toml"):
        rest = "".join(text for key, text in required.items() if key not in tomllib.loads(block))
        (path := tmp_path / "block.toml").write_text(block + rest)
        experiment = load_experiment(path)
        for learner in experiment.learners.values():
            space = dimensions(experiment.file.space, small_task.space | learner.space, learner)
            metaopt.Problem(small_task, learner, space=space, start=experiment.file.start)


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_their_options_exist(page):
    text = PAGES[page].read_text().replace("\\\n", " ")
    lines = re.findall(r"`metaopt ([^`]+)`", text)
    lines += re.findall(r"^ *metaopt (.+)", "".join(re.split(r"```\w*", text)[1::2]), re.M)
    for line in lines:
        command, words = get_command(app), line.split()
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for each in command.params for name in [*each.opts, *each.secondary_opts]}
        assert set(re.findall(r"--[\w-]+", line)) <= known, line


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / path if path else PAGES[page]
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", PAGES)
def test_the_source_files_that_a_page_names_exist(page):
    folders = "metaopt|strategies|tests|experiments|docs|\\.ci"
    for path in re.findall(rf"[` ]((?:{folders})/[\w./-]*)[` \n]", PAGES[page].read_text()):
        assert list(ROOT.glob(path.replace("NAME", "*").rstrip("/"))), path


@pytest.mark.parametrize(
    "index, folder",
    [
        ("README.md", "docs"),
        ("docs/index.md", "docs"),
        ("docs/reference/index.md", "docs/reference"),
        ("experiments/README.md", "experiments"),
    ],
)
def test_an_index_links_every_page(index, folder):
    links = re.findall(r"\]\(([^)#]+\.md)", PAGES[index].read_text())
    linked = {(PAGES[index].parent / link).resolve() for link in [PAGES[index].name, *links]}
    assert {page.resolve() for page in (ROOT / folder).glob("*.md")} <= linked


def test_the_generated_parts_are_up_to_date():
    regenerated = runpy.run_path(str(ROOT / "docs/generate.py"))["regenerated"]
    for page in PAGES.values():
        text = page.read_text()
        assert regenerated(text) == text, f"{page.name} is out of date: run `make docs`"


def test_the_architecture_lists_the_layers_in_their_order():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    layers = re.findall(r"\w+", " ".join(contracts["contracts"][0]["layers"]))
    table = PAGES["docs/architecture.md"].read_text().partition("## The path")[0]
    assert re.findall(r"\w+", " ".join(re.findall(r"^\| (`.*?) \|", table, re.M))) == layers


def named_on(*pages):
    """The words that these pages of the reference set as code."""
    text = "".join(PAGES[f"docs/reference/{page}"].read_text() for page in pages)
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))))


def test_every_strategy_and_setting_is_explained():
    """Outside the generated table, which gives only names and defaults."""
    explained = PAGES["docs/reference/strategies.md"].read_text().partition("<!-- end -->")[2]
    for name in STRATEGIES.names():
        for word in [name, *inspect.signature(STRATEGIES.load(name)).parameters]:
            assert re.search(rf"`{word}[` ]", explained), word


def test_every_learner_and_parameter_is_named():
    for name in LEARNERS.built_in:
        parameters = metaopt.get_learner(name).estimator.get_params()
        assert not {name, *parameters} - named_on("learners.md")


def test_every_metric_is_named():
    assert not METRICS.built_in.keys() - named_on("metrics.md")


def test_every_feature_is_named():
    names = {feature.name for feature in [*BUILT_IN_FEATURES, *LEARNED_FEATURES]}
    assert not names - named_on("coreference.md")


def test_every_key_of_an_experiment_is_explained():
    page = PAGES["docs/reference/experiment-files.md"].read_text()
    for section in [*schema.Section.__subclasses__(), *schema.Entry.__subclasses__()]:
        for key, field in section.model_fields.items():
            assert field.description, f"{section.__name__}.{key} needs a docstring"
            assert f"| `{key}` |" in page and " ".join(field.description.split()) in page, key


def test_every_command_and_option_is_explained():
    named, commands = named_on("commands.md"), list(get_command(app).commands.values())
    for command in commands:
        commands += getattr(command, "commands", {}).values()
        assert command.name in named
        for option in (each for each in command.params if each.param_type_name == "option"):
            assert option.help and {*option.opts, *option.secondary_opts} <= named, option.opts


def test_every_environment_variable_is_named():
    source = "".join(file.read_text() for file in ROOT.glob("metaopt/**/*.py"))
    assert not set(re.findall(r"METAOPT_[A-Z_]+", source)) - named_on("commands.md")


EXPERIMENTS = [p for p in sorted(ROOT.glob("experiments/*.toml")) if "[data]" in p.read_text()]


@pytest.mark.parametrize("path", EXPERIMENTS, ids=lambda p: p.name)
def test_an_experiment_finds_its_data_in_the_corpora_folder(path, shared, monkeypatch):
    monkeypatch.setenv("METAOPT_CORPORA", str(shared / "corpora"))
    experiment = load_experiment(path)
    data = experiment.file.data
    if data.train[0].partition("/")[0] in ("linkage", "openings", "samples"):
        pytest.skip("a script builds this data")
    for role in filter(lambda role: getattr(data, role), schema.ROLES):
        for dataset in data.datasets or [None]:
            assert find_files(experiment.path, experiment.file.data, role, dataset, fold=0)
