"""Find and create the file of a SQLite store."""

import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from metaopt._utils.files import write_bytes
from metaopt._utils.folders import cache_folder
from metaopt.errors import UserError


def database_file(uri: str) -> Path | None:
    """Return the file that a SQLite URI names, or None for any other store."""
    if not uri.startswith(("sqlite:", "sqlite+")):
        return None
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        url = make_url(uri)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.host or url.database in (None, "", ":memory:"):
        raise UserError(
            f"the MLflow store {uri} names no file. Set MLFLOW_TRACKING_URI to "
            "sqlite:///relative/path.db or sqlite:////absolute/path.db."
        )
    return None if "uri" in url.query else Path(str(url.database))  # SQLite parses its own URIs


def uri_of(file: Path, like: str = "sqlite://") -> str:
    """Return the URI of a file, with the driver and the options of the URI `like`."""
    from sqlalchemy import make_url

    url = make_url(like).set(database=file.absolute().as_posix())
    if make_url(uri := url.render_as_string()).database != url.database:
        raise UserError(
            f"{file.absolute()}: this SQLAlchemy cannot open a path that holds a question mark. "
            "Upgrade it to 2.1, or work in another folder."
        )
    return uri


def create_store(file: Path) -> None:
    """Create a missing store in one step. MLflow takes many, and cannot continue after some."""
    if not (file.exists() and file.stat().st_size):
        content = _empty_store()
        try:
            write_bytes(file, content)
        except UserError as error:
            raise UserError(
                f"{error} Work in a folder that you can write to and that has room, or point "
                "MLFLOW_TRACKING_URI at another store."
            ) from error


@cache
def _empty_store() -> bytes:
    """MLflow runs all its migrations to make one, which takes a second. So it is kept."""
    import mlflow.db

    kept = cache_folder() / f"mlflow-{mlflow.__version__}.db"
    with suppress(OSError):
        return kept.read_bytes()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        # Unlike a client, `mlflow db upgrade` adds no default experiment with a path of its own.
        mlflow.db.upgrade.main([uri_of(fresh := Path(folder, "mlflow.db"))], standalone_mode=False)
        content = fresh.read_bytes()
    with suppress(UserError):
        write_bytes(kept, content)
    return content
