import subprocess
import sys

import pytest

from metaopt.cli.demo import _compiling_learner

LATE_KERNELS = """
import gc
import sys

import metaopt
from metaopt.cli.demo import load_learner, load_the_rest
from numba.core.dispatcher import Dispatcher

def kernels():
    modules = [module for name, module in sys.modules.items() if name.startswith("metaopt")]
    found = [each for module in modules for each in vars(module).values()]
    found = [each for each in found if isinstance(each, Dispatcher)]
    return {(each.__name__, types) for each in found for types in each.signatures}

load_learner()
load_the_rest()
loaded = kernels()
assert gc.isenabled() and "grow" in dict(loaded)
train, test = metaopt.sample_corpus()
problem = metaopt.Problem(metaopt.Coreference(train[:3]), "c45")
for strategy in ("auto", "soon", "mmst", "genetic"):
    metaopt.optimize(problem, strategy, max_trials=3, test=test[:1], tracking=False, progress=False)
print(kernels() - loaded)
"""


@pytest.mark.slow
def test_the_searches_need_no_kernel_beyond_those_loaded_ahead(tmp_path):
    command = [sys.executable, "-c", LATE_KERNELS]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "set()\n", done.stderr


def test_an_interrupt_ends_the_compiling_process():
    with pytest.raises(KeyboardInterrupt), _compiling_learner() as child:
        raise KeyboardInterrupt
    assert child.returncode not in (None, 0)


@pytest.mark.slow
def test_the_compiling_process_succeeds():
    with _compiling_learner() as child:
        pass
    assert child.returncode == 0
