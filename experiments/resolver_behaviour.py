"""Score resolvers on short texts whose chains any reader sees at once.

    python experiments/resolver_behaviour.py MODEL ... [--show]

The cases are made by rule from the templates in cases/behaviour.toml, and are model-labelled.
A case is right if all marked phrases with one number are in one chain, and no chain has two
numbers. No model is trained on them.
"""

import argparse
import random
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import metaopt
from metaopt._utils.formatting import text_table

TEMPLATES = Path(__file__).parent / "cases" / "behaviour.toml"
FILLINGS = 6  # of each template
MARK = re.compile(r"\[([^\]]+)\](\d)")


class Case(NamedTuple):
    group: str
    kind: str
    text: str
    marks: list[tuple[int, int, str]]  # the characters of a phrase, and its entity


def cases() -> Iterator[Case]:
    content = tomllib.loads(TEMPLATES.read_text(encoding="utf-8"))
    lists = {name: words.split() for name, words in content.pop("words").items()}
    for group, kinds in content.items():
        for kind, templates in kinds.items():
            for template in templates:
                for marked in sorted({filled(template, lists, n) for n in range(FILLINGS)}):
                    marks = []
                    for mark in MARK.finditer(marked):
                        start = len(MARK.sub(r"\1", marked[: mark.start()]))
                        marks.append((start, start + len(mark[1]), mark[2]))
                    yield Case(group, kind, MARK.sub(r"\1", marked), marks)


def filled(template: str, lists: dict[str, list[str]], seed: int) -> str:
    """Replace {man} and {man2} by two different words of the list `man`."""
    rng = random.Random(f"{template}{seed}")
    drawn = {name: rng.sample(words, 3) for name, words in lists.items()}
    return re.sub(r"\{(\D+?)(\d?)\}", lambda slot: drawn[slot[1]][int(slot[2] or 1) - 1], template)


def faults(case: Case, response: metaopt.Document) -> set[str]:
    """Return "joined" if a chain has two entities, and "split" if an entity has two chains."""
    found = set()
    for place, (start, end, entity) in enumerate(case.marks):
        headed = [
            (abs(response.offsets[mention.end - 1][1] - end), chain)
            for chain, mentions in enumerate(response.chains)
            for mention in mentions
            if start <= response.offsets[mention.head][0] < end
            and ("and" in response.words[mention.start : mention.end])
            == (" and " in case.text[start:end])
        ]
        found.add((entity, min(headed)[1] if headed else -1 - place))
    entities, chains = map(set, zip(*found, strict=True))
    counts = {"joined": len(chains), "split": len(entities)}
    return {fault for fault, count in counts.items() if count < len(found)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--show", action="store_true", help="print the wrong cases")
    arguments = parser.parse_args()

    every = list(cases())
    totals = Counter((case.group, case.kind) for case in every)
    rows = [[*key, str(total)] for key, total in totals.items()]
    for name in arguments.models:
        right, joined = Counter(), Counter()
        responses = metaopt.load_model(name).resolve([case.text for case in every])
        for case, response in zip(every, responses, strict=True):
            found = faults(case, response)
            right[case.group, case.kind] += not found
            joined[case.group, case.kind] += "joined" in found
            if found and arguments.show:
                print(case.kind, *found, repr(case.text), response.chain_texts)
        for row, (key, total) in zip(rows, totals.items(), strict=True):
            row += [f"{100 * right[key] / total:.1f}", str(joined[key])]
    headings = [each for name in arguments.models for each in (f"{Path(name).stem}, %", "Joined")]
    print(text_table(["Group", "Kind", "Cases", *headings], rows))


if __name__ == "__main__":
    main()
