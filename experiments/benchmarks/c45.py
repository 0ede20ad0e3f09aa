"""C45 against scikit-learn's entropy tree and Weka's J48: time to fit, and peak memory.

    python experiments/benchmarks/c45.py [--peers [sklearn] [j48]] [--rows N] [--scaling]

All learn from the pairs of gold mentions in GUM's news training documents, with leaves of at least
two rows. Times are wall seconds on one core, without compiling or reading files: the median of
seven fits for C45, of three for scikit-learn, and one for J48, which takes many minutes.
"""

import argparse
import re
from pathlib import Path

from common import GUM, NEWS, Pairs, load_pairs, peak_megabytes, references, seconds, time_j48
from sklearn.tree import DecisionTreeClassifier

from metaopt.learners import C45


def run_c45(pairs: Pairs, repeats: int) -> tuple[C45, float, float]:
    """The tree, and the seconds to fit it and to score its own rows."""
    codes, labels, nominal = pairs
    tree = C45(categorical_features=nominal)
    tree.fit(codes[:100], labels[:100]).predict_proba(codes[:100])  # compiles
    megabytes = peak_megabytes(lambda: tree.fit(codes, labels))
    fitting = seconds(lambda: tree.fit(codes, labels), repeats)
    scoring = seconds(lambda: tree.predict_proba(codes), repeats)
    print(
        f"{pairs}; the table takes {codes.nbytes / 1e6:.0f} MB\n"
        f"C45: fits in {fitting:.3f} s, scores in {scoring:.3f} s, {count_nodes(tree):,} nodes; "
        f"peak {megabytes:.0f} MB beyond the table",
        flush=True,
    )
    return tree, fitting, scoring


def count_nodes(tree: C45) -> int:
    return tree.to_text().count("\n") + 2  # each but the root has a line


def run_sklearn(pairs: Pairs) -> float:
    tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0)
    megabytes = peak_megabytes(lambda: tree.fit(pairs.codes, pairs.labels))
    fitting = seconds(lambda: tree.fit(pairs.codes, pairs.labels), 3)
    print(f"scikit-learn: fits in {fitting:.2f} s; peak {megabytes:.0f} MB beyond the table")
    return fitting


def run_j48(pairs: Pairs, tree: C45) -> float:
    run = time_j48(pairs)
    nodes = int(re.findall(r"Size of the tree :\s*(\d+)", run.output)[0])
    ours = tree.to_text().replace("False", "0").replace("True", "1")
    same = "the same as" if references.j48_tree(run.output) == ours else "NOT the same as"
    print(
        f"J48: fits in {run.seconds:.1f} s, {nodes:,} nodes, printed {same} C45's; "
        f"peak {run.megabytes:.0f} MB for the whole process"
    )
    return run.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gum", type=Path, default=GUM)
    parser.add_argument("--rows", type=int, help="use a sample of the news table")
    peers = ["sklearn", "j48"]
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument("--scaling", action="store_true", help="also fit all of GUM's training set")
    arguments = parser.parse_args()
    if "j48" in arguments.peers and not references.HAS_WEKA:
        parser.error("j48 needs Debian's weka")

    news = load_pairs(arguments.gum / NEWS, arguments.rows)
    tree, fitting, scoring = run_c45(news, 7)
    if "sklearn" in arguments.peers:
        print(f"C45 fits {run_sklearn(news) / fitting:.1f} times as fast as scikit-learn")
    if "j48" in arguments.peers:
        print(f"C45 fits {run_j48(news, tree) / fitting:.0f} times as fast as J48")
    if arguments.scaling:
        whole = load_pairs(arguments.gum / "train")
        _, long_fitting, long_scoring = run_c45(whole, 3)
        growth = len(whole.labels) / len(news.labels)
        print(
            f"A row costs {long_fitting / fitting / growth:.2f} times as much to fit as on the "
            f"news table, and {long_scoring / scoring / growth:.2f} times as much to score"
        )


if __name__ == "__main__":
    main()
