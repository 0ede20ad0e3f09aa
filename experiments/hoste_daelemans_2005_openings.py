"""Cut OpenBoek's nine novels to their openings, for hoste_daelemans_2005_dutch.toml.

    metaopt corpus fetch openboek
    python experiments/hoste_daelemans_2005_openings.py

A narrow window would give as few pairs, but a quarter of them would be positive. All pairs of a
short text are as skewed as the paper's.
"""

import argparse
from pathlib import Path

from metaopt.corpus import locate

HERE = Path(__file__).parent
WORDS = 810  # which gives about 150,000 pairs


def opening(conll: str) -> str:
    """The whole sentences that first reach the number of words."""
    kept, words = [], 0
    for sentence in conll.split("\n\n"):
        kept.append(sentence)
        words += sum(not line.startswith("#") for line in sentence.splitlines())
        if words >= WORDS:
            break
    return "\n\n".join([*kept, "#end document\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--corpora", type=Path, help="the folder that holds the named corpora")
    parser.add_argument("--out", type=Path, default=HERE / "openings")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for novel in locate("openboek", HERE, arguments.corpora):
        (arguments.out / novel.name).write_text(opening(novel.read_text("utf-8")), "utf-8")
    print(f"The openings are in {arguments.out}")


if __name__ == "__main__":
    main()
