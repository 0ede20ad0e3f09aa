"""`metaopt resolve` for the model of a table or of own pairs."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from metaopt._utils.files import without_compression_suffix
from metaopt._utils.formatting import percent
from metaopt.cli.options import refuse_to_overwrite
from metaopt.errors import UserError
from metaopt.tasks import TableReader
from metaopt.tasks.sheets.files import find_sheets, write_as

_TEXT_SUFFIXES = (".csv", ".tsv", ".arff")


def resolve_rows(
    model: Any,
    input: str,
    out: Path,
    key: str | None,
    annotate: str | None,
    encoding: str,
    probabilities: bool,
) -> None:
    """The key of pairs is their gold clusters. That of a table is the table itself."""
    suffix = Path(without_compression_suffix(out.name.lower())).suffix
    if suffix not in _TEXT_SUFFIXES and out.suffix.lower() != ".parquet":
        raise UserError(
            f"{out}: the suffix chooses the format, and this model writes a table. End the name "
            "in .csv, .tsv, .arff or .parquet."
        )
    files, key_files = find_sheets(input, Path()), [] if key is None else find_sheets(key, Path())
    refuse_to_overwrite(out, [*files, *key_files])
    if encoding != "utf-8":
        model = replace(model, reader=replace(model.reader, encoding=encoding))
    is_table = isinstance(model.reader, TableReader)
    if is_table and key_files and {*map(Path.resolve, key_files)} != {*map(Path.resolve, files)}:
        raise UserError(f"{key}: a table holds its own classes. Give the same file as the input.")

    data = input if is_table or key is None else (input, key)
    response = model.resolve(data, annotate=annotate, probabilities=probabilities)
    given = response.attrs.get("delimiter", ",")
    write_as(response, out, suffix, "\t" if suffix == ".tsv" else given.replace("\t", ","))
    if key is not None:
        scores = model.evaluate(data)
        if "rmse" in scores:
            line = f"RMSE {scores['rmse']['score']:.4g}, R² {percent(scores['r2']['score'])}"
        elif is_table:
            line = f"Accuracy {percent(scores['accuracy']['score'])}, "
            line += f"F1 {percent(scores['fbeta']['f1'])}"
        else:
            line = f"CoNLL F1 {percent(scores['conll']['f1'])}"
        print(f"{line}, {scores['signature']}")
