"""Adding an experiment's report to runs that have ended."""

import threading

from metaopt.errors import notify
from metaopt.tracking.store import Store, tracking_uri

_PATIENCE_SECONDS = 10.0  # for each upload to MLflow


def log_report(page: str, run_ids: list[str | None]) -> None:
    """To the searches' own runs, where a later report replaces it. A silent server is left."""
    store, waiting, errors = Store(tracking_uri()), [each for each in run_ids if each], []

    def upload(run_id: str) -> None:
        try:
            store.client.log_artifact(run_id, page)
        except Exception as error:  # a server that is down fails in many ways
            errors.append(str(error)[:200])

    while waiting and not errors:
        (sender := threading.Thread(target=upload, args=[waiting.pop(0)], daemon=True)).start()
        sender.join(_PATIENCE_SECONDS)
        if sender.is_alive():
            errors.append("it does not answer")
    if errors or None in run_ids:
        cause = f" ({errors[0]})" if errors else ""
        notify(f"MLflow has not received the report{cause}. Run the experiment again to send it.")
