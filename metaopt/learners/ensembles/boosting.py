"""Gradient-boosted trees, grown by LightGBM."""

import math
import re
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, softmax

from metaopt._utils.arrays import Floats
from metaopt.errors import UserError
from metaopt.learners.base import CategoricalFeatures
from metaopt.learners.encoding import starts_of
from metaopt.learners.ensembles.thinning import MIN_ROWS, stages, thin
from metaopt.learners.ensembles.trees import LEAF, NUMERIC, ByteTrees, Nodes, TreeEnsemble, Trees
from metaopt.learners.parameters import require_number
from metaopt.learners.threads import thread_limit

_NOMINAL, _DEFAULT_LEFT, _HAS_MISSING = 1, 2, 8  # bits of LightGBM's decision_type
_MIN_DATA_PER_GROUP = 100  # LightGBM's default, for nominal splits
_SEEDS = ("feature_fraction_seed", "bagging_seed")


@dataclass(eq=False, repr=False)
class Boosting(TreeEnsemble):
    """The parameters mean what they do in `lightgbm.LGBMClassifier`.

    `reg_lambda` and `max_delta_step` bound a leaf's value. Without them, a few rare positives in
    a leaf with almost no curvature get a huge step, from which the model may never recover.

    `thinning` is the share of the rows, mostly easy ones, that each tree is grown without.
    """

    _: KW_ONLY
    n_estimators: int = 300
    learning_rate: float = 0.1
    num_leaves: int = 63
    max_depth: int = -1
    min_child_samples: int = 20
    reg_lambda: float = 10.0
    max_delta_step: float = 5.0
    subsample: float = 1.0
    colsample_bytree: float = 0.5
    thinning: float = 0.0
    categorical_features: CategoricalFeatures = None
    random_state: int = 0

    def check_parameters(self) -> None:
        require_number(self, "n_estimators", "min_child_samples", whole=True, at_least=1)
        require_number(self, "num_leaves", whole=True, at_least=2, at_most=131_072)
        require_number(self, "max_depth", whole=True, at_least=-1)
        require_number(self, "random_state", whole=True, at_least=0, at_most=2**31 - 1)
        require_number(self, "learning_rate", above=0)
        require_number(self, "reg_lambda", "max_delta_step", at_least=0)
        require_number(self, "subsample", "colsample_bytree", above=0, at_most=1)
        require_number(self, "thinning", at_least=0, below=1)

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, threads: int = 1
    ) -> Self:
        return self.keep(*self.grow(X, y, sample_weight, threads))

    def keep(self, *boosters: Any) -> Self:
        self._keep(flatten(*boosters))
        return self

    def grow(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, threads: int = 1
    ) -> list[Any]:
        """Train LightGBM's boosters, whose raw scores add up. Without thinning there is one."""
        self.check_parameters()
        _import_lightgbm()  # before the limit is set, which holds only libraries that are loaded
        _, labels, weights = self._training(X, y, sample_weight)
        table = self._queries(X)
        size = max(MIN_ROWS, (1 - self.thinning) * len(table))
        with thread_limit(threads):
            if size < np.count_nonzero(weights) and len(self.classes_) > 1:
                return list(self._grow_thinned(table, labels, weights, size))
            data = self._dataset(table, labels, weight=None if sample_weight is None else weights)
            return [_train(self._settings(), data, self.n_estimators)]

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        return self._probabilities(self._sums(X))

    def _probabilities(self, sums: Floats) -> Floats:
        if len(self.classes_) == 2:
            positive = expit(sums[:, 0])
            return np.column_stack([1 - positive, positive])
        return np.asarray(softmax(sums, axis=1))

    def _grow_thinned(
        self, table: NDArray[Any], labels: NDArray[Any], weights: Floats, size: float
    ) -> Iterator[Any]:
        """Each booster continues from the earlier ones, on a sample drawn by their errors."""
        random = np.random.default_rng(self.random_state)
        # These limits count rows, and a row of the sample stands for several.
        share = size / np.count_nonzero(weights)
        settings = self._settings() | {
            "min_child_samples": math.ceil(share * self.min_child_samples),
            "min_data_per_group": math.ceil(share * _MIN_DATA_PER_GROUP),
        }
        # Before there is a model, favour rare classes, so that the first sample has them all.
        errors = len(labels) / np.bincount(labels)[labels]
        sums = first = None
        for rounds in stages(self.n_estimators):
            rows, row_weights = thin(errors, weights, size, random)
            data = self._dataset(
                table[rows],
                labels[rows],
                weight=row_weights,
                init_score=None if sums is None else sums[rows].ravel("F"),
                reference=first,  # its bins serve all samples
            )
            first = first or data
            seeds = {name: int(random.integers(2**31)) for name in _SEEDS}
            booster = _train(settings | seeds, data, rounds)
            trees = flatten(booster)
            added = (ByteTrees(trees) if table.dtype == np.uint8 else trees).sums(table)
            sums = added if sums is None else sums + added
            errors = 1 - self._probabilities(sums)[np.arange(len(labels)), labels]
            yield booster

    def _dataset(self, table: NDArray[Any], labels: NDArray[Any], **further: Any) -> Any:
        nominal = np.flatnonzero(self.encoding_.nominal).tolist()
        return _import_lightgbm().Dataset(
            table, labels, categorical_feature=nominal, params=self._settings(), **further
        )

    def _settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = self.get_params()
        del settings["n_estimators"], settings["categorical_features"], settings["thinning"]
        multiclass = len(self.classes_) > 2
        return settings | {
            "objective": "multiclass" if multiclass else "binary",
            "num_class": len(self.classes_) if multiclass else 1,
            "subsample_freq": 1,
            "metric": "none",
            "verbosity": -1,
            "feature_pre_filter": False,
            # Together, these give the same trees on any number of threads.
            "deterministic": True,
            "force_col_wise": True,
            # LightGBM keeps one count for the process; 0 defers to OpenMP's, which is per thread.
            "num_threads": 0,
        }


def _train(settings: dict[str, Any], data: Any, rounds: int) -> Any:
    # Unless it keeps the booster, LightGBM writes it as text and reads it back.
    return _import_lightgbm().train(settings, data, rounds, keep_training_booster=True)


def flatten(*boosters: Any) -> Trees:
    """Convert boosters by parsing LightGBM's text model, which holds every number exactly.

    All trees are read at once. Each has its splits in LightGBM's order, then its leaves.
    """
    text = "".join(booster.model_to_string().partition("end of trees")[0] for booster in boosters)

    def lines(name: str) -> list[str]:
        return re.findall(f"\n{name}=(.*)", text)

    def read(name: str, dtype: Any) -> NDArray[Any]:
        return np.array(" ".join(lines(name)).split(), dtype)

    splits = read("num_leaves", np.int64) - 1
    starts = starts_of(2 * splits + 1)
    tree = np.repeat(np.arange(len(splits)), 2 * splits + 1)
    is_split = np.arange(len(tree)) < (starts[:-1] + splits)[tree]

    def with_leaves(array: NDArray[Any], filler: int) -> NDArray[Any]:
        every = np.full((len(tree), *array.shape[1:]), filler, array.dtype)
        every[is_split] = array
        return every

    kind, threshold = read("decision_type", np.int32), read("threshold", np.float64)
    subset = np.full(len(kind), NUMERIC, np.int32)
    subset[kind & _NOMINAL > 0], members = _read_subsets(
        lines("cat_threshold"), lines("cat_boundaries")
    )
    # In a column that had no missing values in training, LightGBM reads one as 0.
    missing_left = np.where(kind & _HAS_MISSING, kind & _DEFAULT_LEFT > 0, threshold >= 0)
    children = np.column_stack([read("left_child", np.int32), read("right_child", np.int32)])
    children = np.where(children < 0, splits[tree[is_split], np.newaxis] + ~children, children)
    outputs = boosters[0].num_model_per_iteration()
    values = np.zeros((len(tree), outputs))
    values[~is_split, tree[~is_split] % outputs] = read("leaf_value", np.float64)
    nodes = Nodes(
        column=with_leaves(read("split_feature", np.int32), LEAF),
        threshold=with_leaves(threshold, 0),
        subset=with_leaves(subset, NUMERIC),
        missing_left=with_leaves(missing_left & (subset == NUMERIC), False),
        children=(with_leaves(children, 0) + starts[tree, np.newaxis]).astype(np.int32),
        values=values,
    )
    return Trees(starts, nodes, members)


def _read_subsets(bitsets: list[str], boundaries: list[str]) -> tuple[list[int], NDArray[np.bool_]]:
    """The subset of each nominal split, and the members of each distinct subset."""
    numbers: dict[tuple[str, ...], int] = {}
    subset = [
        numbers.setdefault(tuple(words[first:last]), len(numbers))
        for words, bounds in zip(map(str.split, bitsets), map(str.split, boundaries), strict=True)
        for first, last in pairwise(map(int, bounds))
    ]
    packed = np.zeros((len(numbers), max(map(len, numbers), default=1)), "<u4")
    for row, words in zip(packed, numbers, strict=True):
        row[: len(words)] = words
    members = np.unpackbits(packed.view(np.uint8), axis=1, bitorder="little").view(np.bool_)
    width = 1 + np.flatnonzero(members.any(axis=0)).max(initial=0)
    return subset, members[:, :width].copy()


def _import_lightgbm() -> Any:
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        raise UserError(
            f"the boosting learner needs LightGBM, which does not load: {error}. It needs OpenMP: "
            "`brew install libomp` on macOS, `apt install libgomp1` on Debian."
        ) from error
    return lightgbm
