import ast
import subprocess
import sys
from pathlib import Path

import metaopt


def test_importing_and_scoring_load_nothing_heavy():
    code = (
        "import sys, metaopt; test = metaopt.sample_corpus()[1]; metaopt.score(test, test);"
        "print({'mlflow', 'numba', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_public_name_loads():
    assert all(getattr(metaopt, name) is not None for name in dir(metaopt))


def test_type_checkers_see_the_same_names():
    nodes = ast.walk(ast.parse(Path(metaopt.__file__).read_text()))
    typed = {
        node.name for node in nodes if isinstance(node, ast.alias) and node.name == node.asname
    }
    assert typed == {*metaopt.__all__, "learners", "__version__"}
