"""Growing one boosted tree, best leaf first, from histograms of the gradients."""

from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from metaopt._utils.jit import kernel_in_place, prefetch, subroutine
from metaopt.learners.bins import Bytes
from metaopt.learners.ensembles.moves import BINS, COLUMN, FIRST, HIGH, LOW, MISSING, NEW, OLD

Singles = NDArray[np.float32]

# A *cell* is four floats that one instruction adds: rows, curvature, and two sums of gradients.
ROWS, CURVATURE, GRADIENT, SECOND_GRADIENT = range(4)

# A column of a tree: its number in the table, and its cells in a histogram.
FEATURE = np.dtype([(name, np.uint32) for name in ("column", "start", "size", "nominal")])
# A leaf: its range in `rows`, and its best split. `skipped` bins at the front go right.
LEAF = np.dtype(
    [(name, np.int64) for name in ("start", "stop", "depth", "feature", "skipped")]
    + [("gain", np.float64)]
)

_PRIOR_CURVATURE = np.float32(10)  # draws a rare nominal value towards the middle of the order
_AHEAD = 12  # rows whose bins are being loaded


class Rules(NamedTuple):
    min_rows: np.float32
    ridge: np.float32
    value_penalty: np.float32  # of a nominal split's gain, for each value beyond two
    max_depth: int
    drawn: int  # features that are tried in each leaf


def _add_cell(_: Any, target: Any, at: Any, source: Any, index: Any) -> Any:
    """In a kernel, `add_cell(target, i, source, j)` is `target[i] += source[j]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cell = ir.VectorType(ir.FloatType(), 4)

        def address(k: int) -> Any:
            data = context.make_array(signature.args[k])(context, builder, arguments[k]).data
            cells = builder.bitcast(data, cell.as_pointer())
            return builder.gep(cells, [arguments[k + 1]], source_etype=cell)

        old, added = (builder.load(address(k), align=4, typ=cell) for k in (0, 2))
        builder.store(builder.fadd(old, added), address(0), align=4)

    return numba.void(target, numba.int64, source, numba.int64), generate


add_cell: Any = intrinsic(_add_cell)


@kernel_in_place
def grow(
    by_row: Bytes,
    by_column: Bytes,
    cells: Singles,
    features: NDArray[np.void],
    rules: Rules,
    draws: NDArray[np.int64],
    leaves: NDArray[np.void],
    histograms: Singles,
    rows: NDArray[np.uint32],
    scratch: Singles,
    moves: NDArray[np.uint32],
    leaf_of: NDArray[Any],
) -> tuple[int, int]:
    """Write the moves and each row's leaf, and return the numbers of moves and leaves.

    `histograms` has a flat row for each leaf. `rows` is twice as long as the table. In each leaf,
    the features are tried in order from one of the random `draws`.
    """
    size, spare = len(by_row), rows[len(by_row) :]
    order, goes, total = scratch[0], scratch[1], scratch[2]
    used = 4 * (features[-1].start + features[-1].size)
    for row in range(size):
        rows[row] = row
    leaves[0].start, leaves[0].stop, leaves[0].depth = 0, size, 0
    old, count, n_moves = 0, 1, 0
    while count < len(leaves):
        new = count - 1  # the root, or the smaller half of the last split
        histogram, parent = histograms[new], histograms[old]
        for i in range(used):
            histogram[i] = 0
        for i in range(np.uint64(leaves[new].start), np.uint64(leaves[new].stop)):
            ahead = rows[i + np.uint64(_AHEAD)]
            prefetch(by_row, (ahead, 0))
            prefetch(cells, (ahead, 0))
            bins = by_row[rows[i]]
            for j in range(len(features)):
                add_cell(histogram, features[j].start + bins[features[j].column], cells, rows[i])
        for i in range(used if new else 0):
            parent[i] -= histogram[i]

        for side in range(2 if new else 1):
            number = old if side else new
            leaf, histogram = leaves[number], histograms[number]
            leaf.gain, leaf.feature = 0, -1
            if leaf.stop - leaf.start < 2 * rules.min_rows or leaf.depth == rules.max_depth:
                continue
            _total(histogram, features[0], total)
            for draw in range(len(features)):
                if draw >= rules.drawn and leaf.feature >= 0:
                    break
                j = (draws[2 * new + side] + draw) % len(features)
                feature = features[j]
                has_missing = histogram[4 * (feature.start + MISSING)] > 0
                # Only every eighth of many cuts is tried here, and all in the feature that wins.
                coarse = 0 if feature.nominal or feature.size < 64 else 3 + feature.size // 128 * 4
                for skipped in range(FIRST - (has_missing or feature.nominal), FIRST + 1):
                    gain, _ = _best_cut(histogram, feature, skipped, coarse, total, rules, scratch)
                    if gain > leaf.gain:
                        leaf.gain, leaf.feature, leaf.skipped = gain, j, skipped
                    if feature.nominal:
                        break

        old = 0
        for number in range(count):
            if leaves[number].gain > leaves[old].gain:
                old = number
        leaf, histogram = leaves[old], histograms[old]
        if leaf.feature < 0:
            break
        feature = features[leaf.feature]
        _total(histogram, feature, total)
        _, cut = _best_cut(histogram, feature, leaf.skipped, np.int64(0), total, rules, scratch)

        # The smaller side moves, so a value that this leaf has not seen stays with the larger.
        left = np.float32(0)
        for code in range(BINS + 1):
            goes[code] = 0
        for i in range(cut):
            code = int(order[i]) if feature.nominal else i + leaf.skipped
            goes[code] = 1
            left += histogram[4 * (feature.start + code)]
        for code in range(feature.size if 2 * left > total[ROWS] else 0):
            is_seen = histogram[4 * (feature.start + code)] > 0
            goes[code] = (is_seen or (code >= FIRST and not feature.nominal)) and not goes[code]
        low = 0
        for code in range(feature.size):
            if not goes[code]:
                low = code + 1
            elif not goes[code + 1]:
                move = moves[n_moves]
                move[COLUMN], move[LOW], move[HIGH] = feature.column, low, code
                move[OLD], move[NEW] = old, count
                n_moves += 1

        bins, kept, moved = by_column[feature.column], np.uint64(leaf.start), np.uint64(0)
        for i in range(np.uint64(leaf.start), np.uint64(leaf.stop)):
            row = rows[i]
            rows[kept] = spare[moved] = row  # writing both is faster than an `if`
            step = np.uint64(goes[bins[row]] > 0)
            kept, moved = kept + np.uint64(1) - step, moved + step
        for i in range(moved):
            rows[kept + i] = spare[i]
        leaf.depth += 1
        leaves[count].start, leaves[count].stop, leaves[count].depth = kept, leaf.stop, leaf.depth
        leaf.stop = kept
        count += 1

    for number in range(count):
        for i in range(np.uint64(leaves[number].start), np.uint64(leaves[number].stop)):
            leaf_of[rows[i]] = number
    return n_moves, count


@subroutine
def _total(histogram: Singles, feature: Any, total: Singles) -> None:
    total[ROWS] = total[CURVATURE] = total[GRADIENT] = total[SECOND_GRADIENT] = 0
    for code in range(feature.size):
        add_cell(total, 0, histogram, feature.start + code)


@subroutine
def _best_cut(
    histogram: Singles,
    feature: Any,
    skipped: int,
    coarse: Any,
    total: Singles,
    rules: Rules,
    scratch: Singles,
) -> tuple[float, int]:
    """Return the gain, and how many bins go left. For a nominal feature, `scratch[0]` lists them.

    A cut is passed over if its number has a bit of `coarse`.
    """
    own, order, keys = histogram[4 * feature.start :], scratch[0], scratch[1]
    count = 0 if feature.nominal else feature.size - skipped + (skipped == FIRST)
    for code in range(feature.size if feature.nominal else 0):
        if own[4 * code] > 0:
            key = own[4 * code + GRADIENT] / (own[4 * code + CURVATURE] + _PRIOR_CURVATURE)
            at, one = np.uint64(count), np.uint64(1)
            while at and keys[at - one] > key:
                order[at], keys[at] = order[at - one], keys[at - one]
                at -= one
            order[at], keys[at] = code, key
            count += 1
    rows = curvature = first = second = np.float32(0)
    best, best_cut = np.float32(-1), 0
    for i in range(count - 1):
        cell = own[np.uint64(4 * (np.int64(order[i]) if feature.nominal else i + skipped)) :]
        rows, curvature = rows + cell[ROWS], curvature + cell[CURVATURE]
        first, second = first + cell[GRADIENT], second + cell[SECOND_GRADIENT]
        if i & coarse or rows < rules.min_rows:
            continue
        if total[ROWS] - rows < rules.min_rows:
            break
        # After subtractions, rounding can leave a curvature just below 0.
        left, right = (
            abs(curvature) + rules.ridge,
            abs(total[CURVATURE] - curvature) + rules.ridge,
        )
        other, rest = total[GRADIENT] - first, total[SECOND_GRADIENT] - second
        score = (first * first + second * second) / left + (other * other + rest * rest) / right
        if score > best:
            best, best_cut = score, i + 1
    first, second = total[GRADIENT], total[SECOND_GRADIENT]
    best -= (first * first + second * second) / (abs(total[CURVATURE]) + rules.ridge)
    if feature.nominal and count > 2:
        best -= rules.value_penalty * np.float32(count - 2)
    return best, best_cut


@kernel_in_place
def step(
    leaf_of: NDArray[Any],
    gradients: Singles,
    curvatures: Singles,
    ridge: float,
    largest: float,
    rate: float,
    totals: NDArray[np.float64],
    values: Singles,
    sums: Singles,
) -> None:
    """Write each leaf's Newton step, and add it to its rows' sums. `totals` starts at zero."""
    for output in range(len(values)):
        own, value = totals[output], values[output]
        for row in range(len(leaf_of)):
            own[leaf_of[row], 0] += gradients[output, row]
            own[leaf_of[row], 1] += curvatures[output, row]
        for leaf in range(len(value)):
            newton = own[leaf, 0] / (own[leaf, 1] + ridge)
            value[leaf] = rate * (newton if abs(newton) < largest else np.copysign(largest, newton))
        for row in range(len(leaf_of)):
            sums[output, row] += value[leaf_of[row]]
