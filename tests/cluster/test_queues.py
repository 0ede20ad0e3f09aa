"""[cluster], with stand-in submit commands that start real workers."""

import json
import os
import shlex
import signal
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

import metaopt
from metaopt import UserError
from metaopt.cluster import queued
from metaopt.experiment import load_experiment, run_experiment
from tests.long_searches import until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("dask_jobqueue"), reason="needs the cluster extra"),
]

OWN_CODE = """
import os
from sklearn.tree import DecisionTreeClassifier
import metaopt

class Stump(DecisionTreeClassifier):
    pass

@metaopt.pair_feature(family="positional")
def is_near(anaphor, antecedent):
    return anaphor.index - antecedent.index < 3

def closeness(key, response):
    with open(os.environ["SCORERS"], "a") as file:
        print(os.getpid(), file=file)
    return 1 / (1 + abs(len(key) - len(response)))
"""


@pytest.fixture
def queue(tmp_path, monkeypatch):
    """Jobs run in a folder from which the user's module cannot be imported."""
    (folder := tmp_path / "queue").mkdir()
    submit = f'cd {folder}\ncp "$1" job-$$\nsetsid sh job-$$ >log-$$ 2>&1 &\necho $! | tee -a ids'
    cancel = 'kill -s KILL -- "-$1"'
    for name, text in {"sbatch": submit, "qsub": submit, "scancel": cancel, "qdel": cancel}.items():
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    yield folder
    for process in members(folder):
        process.send_signal(signal.SIGKILL)


def members(queue):
    ids = queue / "ids"
    groups, found = set(map(int, ids.read_text().split())) if ids.exists() else set(), []
    for process in psutil.process_iter():
        with suppress(ProcessLookupError, psutil.Error):
            if os.getpgid(process.pid) in groups and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def test_an_experiment_with_its_own_code_runs_through_sge(queue, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SCORERS", str(tmp_path / "scorers"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "beside.py").write_text(OWN_CODE)
    train = Path(metaopt.__file__).parent / "corpus/sample/train/news_*"
    (tmp_path / "x.toml").write_text(f"""
        metric = "beside:closeness"
        learners = [{{name = "beside:Stump", max_depth = 3}}]
        strategies = [{{name = "genetic", generations = 1, population = 3}}]
        data = {{train = '{train}', extra_features = ["beside:is_near"]}}
        cluster = {{kind = "sge", jobs = 1, memory = "2GB", queue = "long.q", nanny = false}}
    """)
    (there,) = run_experiment(load_experiment(tmp_path / "x.toml"), Path("there"))["results"]
    scorers = set((tmp_path / "scorers").read_text().split())
    assert scorers - {str(os.getpid())}
    assert "#$ -q long.q" in next(queue.glob("job-*")).read_text()
    until(lambda: not members(queue))

    local = load_experiment(tmp_path / "x.toml")
    local.file.__dict__["cluster"] = None
    (here,) = run_experiment(local, Path("here"))["results"]
    assert json.dumps(here["scores"]) == json.dumps(there["scores"])
    assert here["best"] == there["best"]


def listening(processes):
    sockets = [each for process in processes for each in process.net_connections()]
    return {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}


def test_scheduler_and_slurm_workers_listen_on_loopback_only_and_need_the_key(queue, tmp_path):
    from distributed import Client, Security

    with queued("slurm", 1, tmp_path / "logs", cores=2, memory="2GB") as client:
        client.wait_for_workers(1, timeout=120)
        assert list(client.nthreads().values()) == [2]
        assert listening([psutil.Process()]) == listening(members(queue)) == {"127.0.0.1"}
        (worker,) = client.scheduler_info()["workers"].values()
        addresses = client.scheduler.address, *client.nthreads(), worker["nanny"]
        assert all(address.startswith("tls://") for address in addresses)
        (key,) = (tmp_path / "logs").glob(".*.key.*")
        assert key.stat().st_mode & 0o077 == 0
        plain = client.scheduler.address.replace("tls", "tcp")
        for address, security in (plain, None), (client.scheduler.address, Security.temporary()):
            with pytest.raises(OSError):
                Client(address, security=security, timeout=0.5, set_as_default=False)
    until(lambda: not members(queue))
    assert not key.exists()


def test_a_queue_that_refuses_or_is_absent_is_explained(queue, tmp_path, monkeypatch):
    def refusal(**options):
        with pytest.raises(UserError) as caught, queued("slurm", 1, tmp_path, **options):
            pass
        return str(caught.value)

    on_ctrl_c = signal.getsignal(signal.SIGINT)
    (queue / "sbatch").write_text("#!/bin/sh\necho invalid partition >&2\nexit 1\n")
    assert "invalid partition" in refusal(cores=1, memory="1GB")
    assert signal.getsignal(signal.SIGINT) == on_ctrl_c
    assert "wall_time" in refusal(cores=1, memory="1GB", wall_time="1:00")
    assert "security = false" in refusal(cores=1, memory="1GB", protocol="tcp://")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "sbatch is not on the PATH" in refusal()


def at_site(settings):
    """The import comes first, or the defaults that it loads would be undone with the settings."""
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    import_module("dask_jobqueue")
    signal.signal(signal.SIGINT, on_ctrl_c)
    named = {f"jobqueue.slurm.{key}": value for key, value in settings.items()}
    return import_module("dask").config.set(named)


def test_a_site_s_settings_and_paths_with_spaces(queue, tmp_path):
    loopback = next(name for name in psutil.net_if_addrs() if name.startswith("lo"))
    (python := tmp_path / "my env" / "python").parent.mkdir()
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    site = {
        "interface": loopback,
        "memory": "1GB",
        "cores": 2,
        "python": str(python),
        "local-directory": str(tmp_path / "scratch space"),
        "worker-extra-args": ["--resources", "LICENCE=1"],
        "scheduler-options": {"idle_timeout": "1h"},
    }
    logs = tmp_path / "Anna's study" / "logs"
    with at_site(site), queued("slurm", 1, logs, nanny=False) as client:
        client.wait_for_workers(1, timeout=120)
        (worker,) = client.scheduler_info()["workers"].values()
        assert (worker["nthreads"], worker["resources"]) == (2, {"LICENCE": 1})
        assert "scratch space" in worker["local_directory"]
        assert client.cluster.scheduler.idle_timeout == 3600
        assert listening([psutil.Process()]) == listening(members(queue)) == {"127.0.0.1"}
        header = [shlex.split(line) for line in client.cluster.job_header.splitlines()]
    assert ["#SBATCH", "-e", f"{logs}/metaopt-%J.err"] in header and logs.is_dir()


@pytest.mark.parametrize(("given", "cores"), [("", 4), (", cores = 1", 1)])
def test_an_experiment_s_cores_go_before_the_site_s_only_if_given(queue, tmp_path, given, cores):
    (queue / "sbatch").write_text(f'#!/bin/sh\ncp "$1" {queue}/job\nexit 1\n')
    (tmp_path / "rows.csv").write_text("x,y\n" + "".join(f"{n % 7},{n % 2}\n" for n in range(40)))
    (tmp_path / "x.toml").write_text(f"""
        learners = ["c45"]
        strategies = ["default"]
        data = {{task = "table", train = "rows.csv", label = "y"}}
        cluster = {{kind = "slurm", jobs = 1, memory = "2GB"{given}}}
    """)
    with at_site({"cores": 4}), pytest.raises(UserError, match="workers"):
        run_experiment(load_experiment(tmp_path / "x.toml"), tmp_path / "out")
    assert f"--cpus-per-task={cores}\n" in (queue / "job").read_text()
