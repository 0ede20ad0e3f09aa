"""Read and write users' tables: CSV, ARFF, Parquet and data frames."""

from metaopt.tasks.sheets.files import Source, find_sheets, read_sheet, write_sheet
from metaopt.tasks.sheets.sheet import Sheet

__all__ = ["Sheet", "Source", "find_sheets", "read_sheet", "write_sheet"]
