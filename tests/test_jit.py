import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

KERNEL = "from metaopt._utils.jit import kernel\n@kernel\ndef inner():\n    return {}\n"
INTRINSIC = """
from numba import int64
from numba.extending import intrinsic
from metaopt._utils.jit import kernel
inner = intrinsic(lambda _: (int64(), lambda context, *_: context.get_constant(int64, {})))
"""
CALLER = "from callee import inner, kernel\n@kernel\ndef outer():\n    return inner()\n"


@pytest.mark.parametrize("callee", [KERNEL, INTRINSIC], ids=["kernel", "intrinsic"])
def test_a_cached_kernel_follows_a_change_in_what_it_calls(tmp_path, callee):
    (tmp_path / "caller.py").write_text(CALLER)
    command = [sys.executable, "-B", "-c", "import caller; print(caller.outer())"]
    for answer in (1, 22):
        (tmp_path / "callee.py").write_text(callee.format(answer))
        assert int(subprocess.check_output(command, cwd=tmp_path)) == answer
    assert "NUMBA_CACHE_DIR" in os.environ or list(tmp_path.glob("__pycache__/caller.*.nbi"))
