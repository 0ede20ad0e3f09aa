"""Draw the tables and documents of the comparison of learners.

    python experiments/samples.py

The samples are small, so that every learner can be searched on each of them.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import metaopt
from metaopt._utils.folders import corpora_folder

OUT = Path(__file__).with_name("samples")
ROWS = 900
DOCUMENTS = 18
TEXTS = {"gum": "gum/train", "litbank": "litbank/conll"}


def sample_rows(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    if len(table) <= ROWS:
        return table
    return train_test_split(table, train_size=ROWS, stratify=table["class"], random_state=0)[0]


def sample_documents(path: Path) -> list[metaopt.Document]:
    documents = metaopt.read_corpus(path)
    return [documents[i] for i in np.random.default_rng(0).permutation(len(documents))[:DOCUMENTS]]


def main() -> None:
    OUT.mkdir(exist_ok=True)
    for path in sorted(corpora_folder().glob("tables/*.csv.gz")):
        sample_rows(path).to_csv(OUT / path.stem, index=False)
    for name, source in TEXTS.items():
        metaopt.write_corpus(sample_documents(corpora_folder() / source), OUT / f"{name}.conllu")
    print(f"The samples are in {OUT}")


if __name__ == "__main__":
    main()
