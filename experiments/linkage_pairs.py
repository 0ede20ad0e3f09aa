"""Build the pairs and gold clusters that linkage.toml reads, from Cora and Abt-Buy.

The records are read from `records` in the corpora folder. README.md says where to get them.
Each data set is divided by entity before blocking, so its halves share no record and no entity.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
from platformdirs import user_cache_path
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.stats import rankdata
from sklearn.feature_extraction.text import TfidfVectorizer

NEIGHBOURS, MIN_SIMILARITY = 5, 0.4  # a pair that meets either one is a candidate
TRIGRAMS = {"analyzer": "char_wb", "ngram_range": (3, 3)}
WORDS = {"token_pattern": r"\w+"}
NUMBERS = {"token_pattern": r"\b\w*\d\w*"}  # years, pages and model numbers


def read(path: Path, **options: object) -> pd.DataFrame:
    if not path.is_file():
        raise SystemExit(f"{path}: does not exist. experiments/README.md says where to get it.")
    return pd.read_csv(path, sep="|", dtype=str, **options)


def cora(folder: Path) -> pd.DataFrame:
    records = read(folder / "cora.csv", index_col="Entity Id")
    records = records[["author", "title", "venue", "year", "pages"]].fillna("")
    records["text"] = records["author"] + " " + records["title"]
    return with_entities(records, read(folder / "cora_gt.csv", header=None))


def abt_buy(folder: Path) -> pd.DataFrame:
    shops = [read(folder / f"{shop}.csv").assign(source=shop) for shop in ("abt", "buy")]
    records = pd.concat(shops).fillna("")
    records.index = records["source"] + records.pop("id")
    records["text"] = records["name"] = records["name"].str.replace(r"\b[-/]\b", "", regex=True)
    return with_entities(records, read(folder / "gt.csv").radd(["abt", "buy"]))


def with_entities(records: pd.DataFrame, matches: pd.DataFrame) -> pd.DataFrame:
    """Also shuffle and renumber the records, since their order and ids reveal the entities."""
    ends = tuple(records.index.get_indexer(matches[side]) for side in matches)
    links = coo_array((np.ones(len(matches)), ends), shape=(len(records), len(records)))
    records = records.assign(entity=connected_components(links, directed=False)[1])
    return records.sample(frac=1, random_state=0, ignore_index=True)


def cosines(texts: pd.Series, tokens: dict) -> np.ndarray:
    """The TF-IDF similarity of every two texts. It is missing if either has no token."""
    vectors = TfidfVectorizer(**tokens).fit_transform(texts)
    has_tokens = vectors.getnnz(axis=1) > 0
    return np.where(np.outer(has_tokens, has_tokens), (vectors @ vectors.T).toarray(), np.nan)


def pairs_of(records: pd.DataFrame) -> pd.DataFrame:
    """The candidate pairs and their features. Two records of one source are never paired."""
    source = np.asarray(records.get("source", records.index))
    similarity = np.nan_to_num(cosines(records["text"], TRIGRAMS))
    similarity[source[:, None] == source] = 0
    rank = rankdata(-similarity, "max", axis=1)
    gap = similarity.max(axis=1, keepdims=True) - similarity
    features = {"similarity": similarity}
    for name, values in {"rank": rank, "gap_to_nearest": gap}.items():
        features[f"min_{name}"] = np.minimum(values, values.T)
        features[f"max_{name}"] = np.maximum(values, values.T)
    fields = records.drop(columns=["text", "entity", "source", "price"], errors="ignore")
    features["numbers"] = cosines(fields.agg(" ".join, axis=1), NUMBERS)
    for name, texts in fields.items():
        features[f"{name}_words"] = cosines(texts, WORDS)
        if not texts.equals(records["text"]):
            features[f"{name}_trigrams"] = cosines(texts, TRIGRAMS)
    if "price" in records:
        price = pd.to_numeric(records["price"]).to_numpy()
        features["price_ratio"] = np.minimum.outer(price, price) / np.maximum.outer(price, price)
    is_candidate = (features["min_rank"] <= NEIGHBOURS) | (similarity >= MIN_SIMILARITY)
    left, right = np.nonzero(np.triu(is_candidate, 1))
    columns = {name: values[left, right].round(3) for name, values in features.items()}
    return pd.DataFrame({"left": records.index[left], "right": records.index[right], **columns})


def write_half(records: pd.DataFrame, stem: Path) -> None:
    pairs, entity = pairs_of(records), records["entity"]
    stem.parent.mkdir(parents=True, exist_ok=True)
    pairs.to_csv(f"{stem}_pairs.csv", index=False)
    entity.rename("cluster").to_csv(f"{stem}_clusters.csv", index_label="item")
    sizes = entity.value_counts()
    found = (pairs["left"].map(entity) == pairs["right"].map(entity)).sum()
    print(
        f"{stem.parent.name} {stem.name}: {len(records):,} records, {len(sizes):,} entities, "
        f"{len(pairs):,} pairs, blocking recall {found / (sizes * (sizes - 1) / 2).sum():.1%}"
    )


def main() -> None:
    corpora = Path(os.environ.get("METAOPT_CORPORA") or user_cache_path("metaopt") / "corpora")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=Path, default=corpora.expanduser() / "records")
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("linkage"))
    arguments = parser.parse_args()
    for name, reader in {"cora": cora, "abt-buy": abt_buy}.items():
        records = reader(arguments.records / name)
        entities = records["entity"].drop_duplicates()
        is_test = records["entity"].isin(entities.sample(frac=0.5, random_state=0))
        write_half(records[~is_test], arguments.out / name / "train")
        write_half(records[is_test], arguments.out / name / "test")


if __name__ == "__main__":
    main()
