"""The reference programs that parity tests and benchmarks compare with, and their files."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

WEKA = Path("/usr/share/java/weka.jar")
UCI_TABLES = ["breast.w", "car", "cmc", "contact-lenses", "postoperative.patient.data"]

HAS_WEKA = WEKA.exists() and shutil.which("java") is not None
needs_weka = pytest.mark.skipif(not HAS_WEKA, reason="needs Debian's weka")
needs_timbl = pytest.mark.skipif(shutil.which("timbl") is None, reason="needs Debian's timbl")


def read_uci(shared, name):
    """A data frame (nominal columns are categorical) and class numbers in declared order."""
    text = (shared / "corpora" / "uci" / f"{name}.arff").read_text(errors="replace")
    header, body = re.split(r"(?im)^@data\s*$", text)
    lines = [line for line in body.splitlines() if line.strip() and not line.startswith("%")]
    cells = np.array([[cell.strip() for cell in line.split(",")] for line in lines])
    attributes = re.findall(r"(?im)^@attribute\s+(\S+)\s+(.*\S)", header)
    columns = {}
    for (attribute, kind), column in zip(attributes, cells.T, strict=True):
        values = pd.Series(column).where(column != "?")
        if kind.startswith("{"):
            declared = [value.strip() for value in kind.strip("{}").split(",")]
            columns[attribute] = pd.Categorical(values, declared)
        else:
            columns[attribute] = values.astype(float)
    X = pd.DataFrame(columns)
    return X.iloc[:, :-1], X.iloc[:, -1].cat.codes.to_numpy(np.int64)


def as_frame(codes, nominal, sizes=None):
    """A byte table as a data frame. Give a test table the `sizes` of training and test together."""
    sizes = codes.max(axis=0).astype(int) + 1 if sizes is None else sizes
    return pd.DataFrame(
        {
            f"x{j}": pd.Categorical.from_codes(column, range(sizes[j])) if nominal[j] else column
            for j, column in enumerate(codes.T)
        }
    )


def write_arff(path, X, y, weights=None, classes=None):
    """Write a data frame and class numbers; `classes` is their count where `y` lacks some."""
    header = ["@relation table"]
    for name, column in X.items():
        nominal = isinstance(column.dtype, pd.CategoricalDtype)
        kind = "{" + ",".join(map(str, column.cat.categories)) + "}" if nominal else "numeric"
        header.append(f"@attribute {name} {kind}")
    labels = ",".join(map(str, range(classes or int(np.max(y)) + 1)))
    header += [f"@attribute __class__ {{{labels}}}", "@data", ""]
    rows = X.assign(__class__=np.asarray(y, int))
    if weights is not None:
        rows["__weight__"] = [f"{{{float(weight)!r}}}" for weight in weights]
    with path.open("w") as file:
        file.write("\n".join(header))
        rows.to_csv(file, header=False, index=False, na_rep="?")
    return path


def weka_command(classifier, *options):
    """`classifier` is the end of a class name, such as trees.J48 or rules.JRip."""
    java = ["java", "-Xmx8g", "-XX:+UseSerialGC", "-cp", str(WEKA)]
    return [*java, f"weka.classifiers.{classifier}", *map(str, options)]


def run_weka(classifier, *options):
    done = subprocess.run(weka_command(classifier, *options), capture_output=True, text=True)
    if done.returncode or not done.stdout.strip():  # Weka exits with 0 after an exception
        raise RuntimeError(f"Weka failed: {done.stderr}")
    return done.stdout


def weka_model(classifier, train, *options):
    """The model as Weka prints it."""
    return run_weka(classifier, *options, "-t", train, "-no-cv", "-v")


def j48_tree(output):
    """The lines of the tree alone."""
    return output.split("------------------")[1].split("Number of Leaves")[0].strip()


def weka_predictions(classifier, train, test, *options):
    """The predicted class number of each test row, and its probabilities to three decimals."""
    output = run_weka(classifier, *options, "-t", train, "-T", test, "-p", 0, "-distribution")
    rows = [line.split() for line in output.splitlines() if re.match(r"\s*\d+\s+\d+:", line)]
    predicted = [int(row[2].split(":")[0]) - 1 for row in rows]
    probabilities = [row[-1].replace("*", "").split(",") for row in rows]
    return np.array(predicted), np.array(probabilities, float)
