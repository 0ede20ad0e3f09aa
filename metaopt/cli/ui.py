"""`metaopt ui`: serve MLflow's web interface on localhost, and open the runs table."""

import os
import signal
import socket
import subprocess
import sys
import time
from typing import Annotated, Any

from typer import Option

from metaopt.errors import UserError, notify, unknown_name

_HOST, _USUAL_PORT = "127.0.0.1", 5000


def ui(
    experiment: Annotated[
        str | None, Option(help="The experiment's name. Default: that of the latest run.")
    ] = None,
    port: Annotated[
        int | None, Option(min=1, max=65535, help="Default: 5000, or any that is free.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
) -> None:
    """Review the runs in MLflow, on this machine only. Ctrl-C stops it."""
    from metaopt.tracking.store import Store, tracking_uri

    uri = tracking_uri()  # which also turns MLflow's telemetry off, for the server too
    store = Store(uri)
    if store.file and not store.file.is_file():
        raise UserError(
            f"{store.file}: does not exist, so there are no runs to show. Go to the folder in "
            "which you ran the experiment, or set MLFLOW_TRACKING_URI."
        )
    try:
        page = _runs_table(store.client, experiment)
    except UserError:
        raise
    except Exception as error:  # each kind of store raises its own exceptions
        raise store.explained(error) from error
    if uri.startswith(("http://", "https://")):  # a remote server has its own web interface
        _show(uri.rstrip("/") + page, browser)
    else:
        _serve(uri, _free_port(port), page, browser)


def _runs_table(client: Any, name: str | None) -> str:
    """Return the URL path of an experiment's runs table."""
    from metaopt.tracking.views import FIRST, save_views

    ids = {each.name: each.experiment_id for each in client.search_experiments()}
    if name is not None and name not in ids:
        raise unknown_name("experiment", name, ids)
    searched = list(ids.values()) if name is None else [ids[name]]
    if not (latest := client.search_runs(searched, "tags.kind = 'search'", max_results=1)):
        raise UserError("MLflow holds no such search. Run an experiment, or `metaopt demo`.")
    chosen = latest[0].info.experiment_id
    page = f"/#/experiments/{chosen}/runs?workflowType=machine_learning"
    try:
        save_views(client, chosen)
    except Exception as error:  # for example, a read-only store
        notify(f"the runs table opens without its columns and views: {str(error)[:200]}")
        return page
    return f"{page}&viewStateShareKey={FIRST}"


def _free_port(wanted: int | None) -> int:
    for port in (_USUAL_PORT, 0) if wanted is None else (wanted,):
        try:
            with socket.create_server((_HOST, port)) as probe:
                return int(probe.getsockname()[1])
        except OSError as error:
            cause = os.strerror(error.errno or 0)
    raise UserError(f"cannot listen on port {port}: {cause}. Choose another, or leave out --port.")


def _serve(uri: str, port: int, page: str, browser: bool) -> None:
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", _HOST, "--port", str(port)]
    command += ["--workers", "1", "--uvicorn-opts", "--log-level warning"]
    # The store's address may hold a password, which other users could read in a command line.
    settings = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    print("Starting MLflow. Ctrl-C stops it.", file=sys.stderr)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with subprocess.Popen(command, env=os.environ | settings, stdout=sys.stderr) as server:
        try:
            while server.poll() is None and not _is_listening(port):
                time.sleep(0.2)
            if server.poll() is None:
                _show(f"http://{_HOST}:{port}{page}", browser)
            if server.wait():
                raise UserError("MLflow's server has failed. Its own message is above.")
        except KeyboardInterrupt:
            pass
        finally:
            server.terminate()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _show(address: str, browser: bool) -> None:
    import webbrowser

    print(address, flush=True)
    if browser:
        webbrowser.open(address)
