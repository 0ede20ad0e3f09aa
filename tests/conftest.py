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


@pytest.fixture
def cli(tmp_path):
    """Run the real `metaopt` command in an empty folder."""

    def run(*arguments, **options):
        command = [Path(sys.executable).with_name("metaopt"), *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)

    return run
