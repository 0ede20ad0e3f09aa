import os
import subprocess
import sys

CALLEE = "from metaopt.jit import kernel\n@kernel\ndef inner():\n    return {}\n"
CALLER = "from callee import inner, kernel\n@kernel\ndef outer():\n    return inner()\n"


def test_a_cached_kernel_follows_a_change_in_one_that_it_calls(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    command = [sys.executable, "-B", "-c", "import caller; print(caller.outer())"]
    for answer in (1, 22):
        (tmp_path / "callee.py").write_text(CALLEE.format(answer))
        assert int(subprocess.check_output(command, cwd=tmp_path)) == answer
    assert "NUMBA_CACHE_DIR" in os.environ or list(tmp_path.glob("__pycache__/caller.*.nbi"))
