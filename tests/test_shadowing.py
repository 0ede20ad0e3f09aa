import os
import subprocess
import sys
import warnings

import pytest

import metaopt
from metaopt.experiment import load_experiment

MINE = "import metaopt\nclass MMST(metaopt.SearchStrategy):\n    def search(self, run): ...\n"
LAYOUTS = {
    "file": ["strategies.py"],
    "package": ["strategies/__init__.py", "strategies/mmst.py"],
    "folder": ["strategies/mmst.py"],  # without __init__.py it loses to any package
}


def write(folder, layout):
    """Returns the file or folder that a message should name."""
    for name in LAYOUTS[layout]:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(MINE)
    return folder / LAYOUTS[layout][0].partition("/")[0]


def experiment(folder, strategy):
    (path := folder / "study.toml").write_text(f'strategies = ["{strategy}"]\ndata.train = "a"\n')
    return path


def script(folder, code):
    (folder / "script.py").write_text(code)
    return subprocess.run([sys.executable, folder / "script.py"], capture_output=True, text=True)


@pytest.fixture(autouse=True)
def _own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize("layout", ["file", "package"])
@pytest.mark.parametrize("first", ["import metaopt\n", ""])
def test_a_script_is_told_why_its_import_fails(tmp_path, layout, first):
    place = write(tmp_path, layout)
    said = script(tmp_path, f"{first}from strategies import Genetic").stderr
    assert f"{place} shadows metaopt's package" in said and f"my_{place.name}" in said


def test_a_script_is_told_once_why_its_own_folder_cannot_be_imported(tmp_path):
    place = write(tmp_path, "folder")
    code = "import metaopt._utils.registry as r; r.check_import('strategies', is_typed=False)"
    for each in ("import metaopt, strategies.mine", code):
        assert script(tmp_path, each).stderr.count(f"{place} has the name") == 1


def test_a_current_folder_that_is_gone_does_not_stop_the_import(tmp_path):
    code = f"import os; os.mkdir(d := {str(tmp_path / 'gone')!r}); os.chdir(d); os.rmdir(d)"
    assert script(tmp_path, f"{code}; import metaopt").stderr == ""


def test_a_built_in_name_never_runs_the_users_namesake(tmp_path):
    place = write(tmp_path, "package")
    code = "from metaopt.search.strategy import STRATEGIES; STRATEGIES.load('mmst')"
    assert f"UserError: {place} shadows" in script(tmp_path, code).stderr


def test_the_command_says_it_once_and_only_where_it_matters(cli, tmp_path):
    place, shadowed = write(tmp_path, "file"), os.environ | {"PYTHONPATH": str(tmp_path)}
    done = cli("run", experiment(tmp_path, "default"), env=shadowed)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and f"{place} shadows" in line and "my_strategies.py" in line
    assert cli("--help", env=shadowed).stderr == ""


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("path", ["strategies:MMST", "strategies.mmst:MMST", "strategies.Mine"])
def test_an_import_path_beside_an_experiment_never_gives_the_built_in(tmp_path, layout, path):
    place = write(tmp_path, layout)
    with pytest.raises(metaopt.UserError) as caught:
        load_experiment(experiment(tmp_path, path))
    assert f"{place} has the name" in str(caught.value) and f"my_{path}" in str(caught.value)


def test_built_in_names_still_work_beside_a_namesake(tmp_path):
    write(tmp_path, "file")
    with pytest.warns(metaopt.Notice, match=r"strategies\.py has the name"):
        assert load_experiment(experiment(tmp_path, "mmst")).strategies["mmst"].beam_size == 6


def test_a_folder_without_code_is_no_namesake(tmp_path):
    (tmp_path / "strategies").mkdir()
    experiment(tmp_path / "strategies", "mmst")
    with warnings.catch_warnings(action="error", category=metaopt.Notice):
        load_experiment(experiment(tmp_path, "strategies:MMST"))
    assert script(tmp_path, "import metaopt").stderr == ""


def test_an_edit_to_the_users_namesake_is_noticed_as_any_of_their_code(tmp_path):
    code = "import metaopt.own_code as own, strategies; print(own.code_digest(strategies.step))"

    def digest_with(delta):
        (tmp_path / "strategies.py").write_text(f"def step(): return {delta}")
        return script(tmp_path, code).stdout

    assert digest_with(1) == digest_with(1) != digest_with(0.5)
