"""Documents for the tests: written in letters, or drawn at random."""

from string import ascii_lowercase

from metaopt.corpus import Document, EmptyNode, Mention

CLUSTER_METRICS = [
    *("muc", "b3", "b3-all", "b3-0", "ceafe", "ceafm", "blanc", "lea", "mentions", "conll")
]


def lettered(chains, id="doc"):
    """`"abc de"` is two chains of one-word mentions."""
    spans = {letter: Mention(i, i + 1) for i, letter in enumerate(ascii_lowercase)}
    return document([[spans[letter] for letter in chain] for chain in chains.split()], id)


def document(chains, id="doc", **fields):
    return Document(id, tuple(ascii_lowercase), (0,), tuple(map(tuple, chains)), **fields)


def random_mentions(rng, most=9, words=5):
    """Crowded into a few words, so that heads and spans compete, with gaps and zeros."""
    mentions = []
    for _ in range(rng.randint(0, most)):
        start = rng.randrange(words)
        if rng.random() < 0.25:
            parents = {(rng.choice("12"), rng.choice(["nsubj", "obj"])) for _ in range(2)}
            node = EmptyNode(0, (start, 1), start, tuple(sorted(parents)))
            mentions.append(Mention(start, start, empty=(node,), head=node))
        else:
            end = rng.randint(start + 1, words)
            gaps = (start + 1,) if end - start > 2 and rng.random() < 0.2 else ()
            head = rng.choice([word for word in range(start, end) if word not in gaps][:2])
            mentions.append(Mention(start, end, gaps, head=head))
    return list(dict.fromkeys(mentions))


def random_chains(rng, mentions):
    chains = [[] for _ in range(rng.randint(1, len(mentions) // 2 + 1))]
    for mention in mentions:
        rng.choice(chains).append(mention)
    return [chain for chain in chains if chain]


def random_corpus(rng, documents=3, **size):
    return [
        document(random_chains(rng, random_mentions(rng, **size)), f"doc{number}")
        for number in range(documents)
    ]
