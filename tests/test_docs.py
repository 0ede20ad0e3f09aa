"""The manual's code runs, its links lead somewhere, and it names what the product has."""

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
from metaopt.experiment import load_experiment, schema
from metaopt.experiment.spaces import dimensions
from metaopt.learners import LEARNERS
from metaopt.metrics import METRICS
from metaopt.search import STRATEGIES

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
FOLLOWED = ("tutorial.md", "extending.md")  # step by step, shell commands included


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.M)


def file_name(block):
    """A block that starts with a name, as a comment, is a file that the reader saves."""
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
    """In this process, which has paid for the imports already."""
    code = "\n".join(block for block in blocks(page, "python") if not file_name(block))
    Path("page.py").write_text(code)
    return runpy.run_path("page.py", run_name="__main__")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_the_tutorial(tmp_path):
    def without_figures(text):
        return re.sub(r"\s*\d+(\.\d+)?", " 0", text).split()

    printed = " ".join(without_figures(follow("tutorial.md", tmp_path)))
    (shown,) = blocks("tutorial.md", "text")
    assert " ".join(without_figures(shown)) in printed
    for name in ("results/first/report.html", "errors.html", "mlflow.db"):
        assert (tmp_path / name).stat().st_size
    assert len(run_python("tutorial.md")["result"].trials) == 12


@pytest.mark.skipif(not all(map(find_spec, ["uv", "hatchling"])), reason="needs the dev extra")
def test_the_parts_of_an_installed_package_are_found_by_name(tmp_path, sample):
    offline = """
        export PYTHONPATH="$PWD/site${PYTHONPATH:+:$PYTHONPATH}"
        pip() { python -m uv pip "$@" --offline --no-cache --no-build-isolation --target site; }
    """
    assert "6 passed" in follow("extending.md", tmp_path, offline)
    (result,) = json.loads((tmp_path / "results/climb/results.json").read_text())["results"]
    assert (result["learner"], result["strategy"]) == ("shallow-tree", "hill-climb")
    assert result["best"]["features.same_first_word"] and result["best"]["features.same_sentence"]
    assert result["trials"] > 2 and "hill-climb" not in STRATEGIES.names()

    function = runpy.run_path("site/my_parts/metrics.py")["perfect_chains"]
    again = metaopt.score(sample[1], result["response"], function)["perfect_chains"]["score"]
    assert 0 < again == pytest.approx(result["test"]["perfect-chains"]["score"])


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python") and p not in FOLLOWED])
def test_the_python_of_a_page_runs_from_top_to_bottom(page):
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
            space = dimensions(experiment.file.space, small_task.space | learner.space)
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


def test_the_readme_links_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES["README.md"].read_text()))
    assert linked == PAGES.keys() - {"README.md"}


def named_on(*pages):
    """The words that these pages set as code."""
    text = "".join(PAGES[page].read_text() for page in pages)
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))))


def test_every_strategy_and_setting_is_named():
    for name in STRATEGIES.names():
        settings = inspect.signature(STRATEGIES.load(name)).parameters
        assert not {name, *settings} - named_on("strategies.md", "mmst.md")


def test_every_learner_and_parameter_is_named():
    for name in LEARNERS.built_in:
        parameters = metaopt.get_learner(name).estimator.get_params()
        assert not {name, *parameters} - named_on("learners.md")


def test_every_metric_is_named():
    assert not METRICS.built_in.keys() - named_on("metrics.md", "tasks.md")


def test_every_key_of_an_experiment_is_named():
    sections = [*schema.Section.__subclasses__(), *schema.Entry.__subclasses__()]
    keys = {key for section in sections for key in section.model_fields}
    assert not keys - named_on("experiments.md", "tasks.md", "clusters.md")


def test_every_command_and_option_is_named():
    named, commands = named_on(*PAGES), list(get_command(app).commands.values())
    for command in commands:
        commands += getattr(command, "commands", {}).values()
        assert command.name in named
        for option in (each for each in command.params if each.param_type_name == "option"):
            assert named & {*option.opts, *option.secondary_opts}, option.opts


def test_every_environment_variable_is_named():
    source = "".join(file.read_text() for file in ROOT.glob("metaopt/**/*.py"))
    assert not set(re.findall(r"METAOPT_[A-Z_]+", source)) - named_on(*PAGES)
