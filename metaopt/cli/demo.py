"""`metaopt demo`. Its first run is mostly compiling and importing, so two processes share that."""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from metaopt.cli.options import AsJson
from metaopt.cli.run import Jobs, Out, resumable, run_file

EXPERIMENT = Path(__file__).parents[1] / "experiment" / "demo.toml"
_COMPILE_LEARNER = (
    f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import load_learner; load_learner()"
)


def demo(out: Out = None, jobs: Jobs = None, as_json: AsJson = False) -> None:
    """Run mmst, genetic, optuna and auto beside the default on the built-in sample corpus."""
    print(
        "The sample corpus is model-written and model-labelled: it is for demonstration, and its "
        "scores are not evidence of quality.\nLoading. The first run also compiles the learner.",
        file=sys.stderr,
    )
    if jobs != 1 and os.cpu_count() != 1:
        with resumable(), _compiling_learner():
            load_the_rest()
    with _without_garbage_collection():
        run_file(EXPERIMENT, [], out, as_json, jobs=jobs, at_once=False)


def load_learner() -> None:
    """Compile C4.5's kernels for a pair table, or read them from the cache."""
    with _without_garbage_collection():
        import numpy as np

        from metaopt.learners import C45

        codes = np.eye(2, dtype=np.uint8)
        C45().fit(codes, [False, True]).predict_proba(codes)


def load_the_rest() -> None:
    """Load the strategies, the task's kernels, MLflow's store and matplotlib."""
    with _without_garbage_collection():
        import matplotlib.backends.backend_pdf
        import matplotlib.backends.backend_svg  # noqa: F401
        import numpy as np

        import metaopt.report.study.page
        from metaopt.experiment import load_experiment
        from metaopt.space import Values
        from metaopt.tasks.linking import DECODERS
        from metaopt.tracking import check_store, destination_of

        experiment = load_experiment(EXPERIMENT, [])
        check_store(destination_of(True, usual=experiment.file.name))
        task = metaopt.Coreference(metaopt.sample_corpus()[0][:1])
        values = task.space.complete({})
        rows = task.prepare(task.training, 0).rows(task.training, values)
        scores = np.zeros(len(rows.features([0])))
        for decoder in DECODERS:
            rows.outcome(scores, Values({**values, "decoding.decoder": decoder}))


@contextmanager
def _compiling_learner() -> Iterator[subprocess.Popen[bytes]]:
    """Fill numba's cache from another process. If that fails, the first search compiles."""
    command = [sys.executable, "-c", _COMPILE_LEARNER, *map(str, sys.path)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        try:
            yield child
            child.wait()
        finally:
            child.kill()


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Scanning the objects of numba and MLflow takes seconds, also at exit, and frees little."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
