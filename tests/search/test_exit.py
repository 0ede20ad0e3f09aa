"""A program that leaves a job running still ends with its own exit status."""

import platform
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it needs glibc")

# OpenBLAS's exit handler crashes a running job only at times. `abort` stands in for it.
PROGRAM = """
import ctypes, sys, time
from metaopt.execution.threads import Threads, in_background

libc = ctypes.CDLL(None)
libc.on_exit(libc.abort, None)
{work}
print("output")
sys.exit(3)
"""


@pytest.mark.parametrize(
    "work, status",
    [
        ("list(Threads(lambda *_: time.sleep(60), 1).run([0], 1, lambda: True))", 3),
        ("in_background(lambda: time.sleep(60))", 3),
        ("", -signal.SIGABRT),  # with nothing running, the handlers run as usual
    ],
)
def test_no_library_is_unloaded_under_a_running_job(work, status):
    command = [sys.executable, "-c", PROGRAM.format(work=work)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=50)
    assert (ended.returncode, ended.stdout) == (status, "output\n")
