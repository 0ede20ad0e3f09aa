"""The public corpora that can be named in place of a path, such as `gum/train`."""

import re
from pathlib import Path
from typing import NamedTuple

from metaopt._utils.files import read_text
from metaopt._utils.folders import corpora_folder
from metaopt.corpus.paths import files_of, matches
from metaopt.errors import UserError


class Corpus(NamedTuple):
    credit: str
    licence: str
    repository: str  # on GitHub
    commit: str
    folder: str  # of its documents, in the repository


_GUM = "amir-zeldes/gum", "72ce5ac14978a324c2fd18d49484e65292cbe316"
_GUM_LICENCE = (
    "annotations CC BY 4.0; texts under several Creative Commons licences, some non-commercial, "
    "as its LICENSE.txt says"
)
CORPORA = {
    "gum": Corpus("GUM (Zeldes 2017)", _GUM_LICENCE, *_GUM, "dep"),
    "ontogum": Corpus(
        "OntoGUM (Zhu, Pradhan and Zeldes 2021)", _GUM_LICENCE, *_GUM, "coref/ontogum/conllu"
    ),
    "litbank": Corpus(
        "LitBank (Bamman, Lewke and Mansoor 2020)",
        "CC BY 4.0",
        "dbamman/litbank",
        "3e50db0ffc033d7ccbb94f4d88f6b99210328ed8",
        "coref/conll",
    ),
    "openboek": Corpus(
        "OpenBoek (van Cranenburgh and van Noord 2022)",
        "CC BY 4.0",
        "andreasvc/openboek",
        "23f79692e336e073792cdf870341643c71335f4c",
        "coref",
    ),
}
SAMPLE_FOLDER = Path(__file__).with_name("sample")
_FOLD = re.compile(r"litbank/fold(\d)/(train|dev|test)")


def locate(spec: str, base: Path, corpora: Path | None = None) -> list[Path]:
    """The files of a path, folder or glob from `base` or, failing that, of a named corpus.

    Names are looked up in `corpora`, which defaults to `corpora_folder()`. Nothing is downloaded.
    """
    if not spec:
        raise UserError("no corpus was given. Name a file, a folder or a glob.")
    name, _, part = spec.partition("/")
    if name == "metaopt-sample" and not matches(name, base):
        return files_of(part or "*/*.conllu", SAMPLE_FOLDER)
    if name not in CORPORA or matches(spec, base):
        return files_of(spec, base)
    folder = corpora or corpora_folder()
    if not matches(name, folder):
        import shlex

        option = f" --to {shlex.quote(str(corpora))}" if corpora else ""
        raise UserError(
            f"{spec}: is no file here, and the corpus {name!r} is not in {folder}. Download it "
            f"with `metaopt corpus fetch {name}{option}`."
        )
    spec = spec.rstrip("/")
    if spec.startswith("litbank/fold"):
        return _litbank_fold(spec, folder / name)
    return files_of("litbank/conll" if spec == "litbank" else spec, folder)


def table_base(spec: str, base: Path, corpora: Path | None = None) -> Path:
    """The folder that a table's path is relative to: `base`, or the corpora folder for `uci/…`.

    As in `locate`, a path that exists in `base` takes precedence.
    """
    if spec.partition("/")[0] != "uci" or matches("uci", base):
        return base
    folder = corpora or corpora_folder()
    if not matches("uci", folder):
        raise UserError(
            f"{spec}: there is no such file here, and no tables are in {folder / 'uci'}. metaopt "
            "does not download the UCI tables. Save them in that folder."
        )
    return folder


def _litbank_fold(spec: str, folder: Path) -> list[Path]:
    match = _FOLD.fullmatch(spec)
    if not match:
        raise UserError(
            f"{spec}: LitBank's folds are litbank/fold0 to litbank/fold9, each with /train, /dev "
            "and /test."
        )
    table = folder / "folds.tsv"
    files = []
    for line, text in enumerate(read_text(table).rstrip().split("\n")[1:], 2):
        if len(row := text.split()) != 3:
            raise UserError(f"{table}, line {line}: a row holds document, test_fold and dev_fold.")
        split = "test" if row[1] == match[1] else "dev" if row[2] == match[1] else "train"
        if split == match[2]:
            files += files_of(f"conll/{row[0]}.conll", folder)
    return sorted(files)
