"""Read the chains that Stanza writes to MISC: `coref_chains=start-repr-id0,unit-id3`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from metaopt.corpus.document import Chain, Mention, Node
from metaopt.corpus.formats.entities import mention_of
from metaopt.corpus.formats.reading import MAX_NESTING, ReadContext, quoted

ATTRIBUTE = "coref_chains"
_LABEL = re.compile(r"(start|middle|end|unit)-(repr-)?(id\d+)")


def read_chains(
    values: Iterable[tuple[int, str, int]], nodes: Sequence[Node], context: ReadContext
) -> tuple[Chain, ...]:
    """Build chains from (position in `nodes`, attribute value, line number) triples."""
    groups: dict[str, list[tuple[Mention, int]]] = defaultdict(list)
    opened: dict[str, list[tuple[int, int]]] = defaultdict(list)  # position and line
    represented = set()
    for position, value, line in values:
        # A word lists the mentions of a chain in the order in which they start.
        passed: dict[str, int] = defaultdict(int)
        for label in value.split(","):
            if not (match := _LABEL.fullmatch(label)):
                context.report_broken(line, f"{quoted(label)} is not a label such as start-id0")
                continue
            kind, is_representative, chain = match.groups()
            if kind in ("start", "unit"):
                if is_representative and chain in represented:
                    raise context.error(
                        line,
                        f"{chain} has a second representative mention, so these are several of "
                        "Stanza's documents. Put `# newdoc id = NAME` before each.",
                    )
                represented.update([chain] if is_representative else [])
                opened[chain].insert(passed[chain], (position, line))
                if len(opened[chain]) > MAX_NESTING:
                    raise context.nesting_error(line)
            if passed[chain] >= len(opened[chain]):
                context.report_broken(line, f"{quoted(label)} follows no start of that chain")
            elif kind in ("end", "unit"):
                first, _ = opened[chain].pop(passed[chain])
                groups[chain].append((mention_of([*nodes[first : position + 1]], None), line))
            else:
                passed[chain] += 1
    for chain, starts in opened.items():
        for _, line in starts:
            context.report_broken(line, f"a mention of chain {chain} starts but never ends")
    return context.chains(groups.values())
