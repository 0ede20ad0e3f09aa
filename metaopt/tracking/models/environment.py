"""Write what a logged model needs installed. What no index has, such as metaopt, is copied."""

import gzip
import io
import json
import pickletools
import platform
import re
import sys
import tarfile
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from metaopt._utils.files import write_bytes, write_text
from metaopt.coreference.resolver import Resolver
from metaopt.execution.pickling import is_unpackaged
from metaopt.tracking.pyfunc import PACKAGES

ENVIRONMENTS = {"conda": "conda.yaml", "virtualenv": "python_env.yaml"}

_DISTRIBUTION = "metaopt-coref"
_ALWAYS = {  # by module. MLflow's server and the loader need them.
    **{name: name for name in ("mlflow", "cloudpickle", "numpy", "pandas", "scipy")},
    "sklearn": "scikit-learn",
}
_NOT_FOR_PREDICTING = re.compile(r"__pycache__|^metaopt/(cli|experiment|report/study)|\.conllu")
_PIPELINES = "https://github.com/explosion/spacy-models/releases/download"


def modules_in(pickled: bytes) -> set[str]:
    """Return the top-level modules that a pickle names. A text that looks like one counts too."""
    texts = (each for _, each, _ in pickletools.genops(pickled) if isinstance(each, str))
    return {text.partition(".")[0] for text in texts if text in sys.modules}


def write_environment(folder: Path, modules: set[str], reader: Any, is_local: bool) -> None:
    names, lines, copied = {*_ALWAYS.values(), *_distributions(modules)}, [], []
    if "metaopt" in modules:
        names |= _dependencies()
        copied.append("metaopt")
    if isinstance(reader, Resolver) and reader.neural:
        names |= _dependencies("neural")
    if isinstance(reader, Resolver) and isinstance(pipeline := reader.settings.pipeline, str):
        names |= _dependencies("text")
        if pipeline.isidentifier() and is_local:
            copied.append(pipeline)
        elif pipeline.isidentifier():  # it has tens of megabytes
            release = f"{pipeline}-{metadata.version(pipeline)}"
            lines.append(f"{pipeline} @ {_PIPELINES}/{release}/{release}-py3-none-any.whl")
    for package in copied:
        write_bytes(folder / PACKAGES / f"{package}.tar.gz", _packed(package))
    lines, python = [*sorted(map(_requirement, names)), *lines], platform.python_version()
    write_text(folder / "requirements.txt", "".join(f"{line}\n" for line in lines))
    conda = {
        "channels": ["conda-forge"],
        "dependencies": [f"python={python}", "pip", {"pip": lines}],
    }
    venv = {
        "python": python,
        "build_dependencies": ["pip"],
        "dependencies": ["-r requirements.txt"],
    }
    for kind, content in {"conda": conda | {"name": "mlflow-env"}, "virtualenv": venv}.items():
        write_text(folder / ENVIRONMENTS[kind], json.dumps(content, indent=2))  # JSON is YAML


def _distributions(modules: set[str]) -> set[str]:
    others = modules - {*_ALWAYS, *sys.stdlib_module_names, "metaopt", "strategies"}
    # The user's own modules are pickled with their code.
    installed = (each for each in others if not is_unpackaged(each))
    return {name for each in installed for name in _providers().get(each, ())}


_providers = cache(metadata.packages_distributions)  # which reads the files of every package


@cache
def _dependencies(extra: str = "") -> frozenset[str]:
    """Those of metaopt itself, or of one of its extras."""
    lines = metadata.requires(_DISTRIBUTION) or []
    wanted = (line for line in lines if "".join(re.findall(r"extra == .(\w+)", line)) == extra)
    return frozenset(re.split(r"[^\w.-]", line)[0] for line in wanted)


@cache
def _requirement(name: str) -> str:
    """A package that came from a repository is not asked for by a name that may be another's."""
    found = metadata.distribution(name)
    origin = json.loads(found.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return f"{name} @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f"{name}=={found.version.partition('+')[0]}"  # an index has no version such as 2+cpu


@cache
def _packed(package: str) -> bytes:
    """The same files give the same bytes, so that a local store keeps them once."""
    spec, content = find_spec(package), io.BytesIO()
    assert spec and spec.origin
    folder = Path(spec.origin).parent

    def cleaned(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        entry.mtime, entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, 0, "", ""
        return None if _NOT_FOR_PREDICTING.search(entry.name) else entry

    with tarfile.open(fileobj=content, mode="w", dereference=True) as archive:
        # spaCy finds a pipeline by its record.
        records = () if package == "metaopt" else folder.parent.glob(f"{package}-*.dist-info")
        for path in (folder, *records):
            archive.add(path, path.name, filter=cleaned)
    # A pipeline's weights hardly shrink.
    return gzip.compress(content.getvalue(), 5 if package == "metaopt" else 0, mtime=0)
