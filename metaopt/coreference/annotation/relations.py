"""Check that trees follow Universal Dependencies, as mention detection and features assume."""

from collections import Counter
from collections.abc import Iterable

from metaopt.corpus.document import Document
from metaopt.errors import notify

_UNIVERSAL = frozenset((
    "acl", "advcl", "advmod", "amod", "appos", "aux", "case", "cc", "ccomp", "clf", "compound",
    "conj", "cop", "csubj", "dep", "det", "discourse", "dislocated", "expl", "fixed", "flat",
    "goeswith", "iobj", "list", "mark", "nmod", "nsubj", "nummod", "obj", "obl", "orphan",
    "parataxis", "punct", "reparandum", "root", "vocative", "xcomp", "ROOT", "",
))  # fmt: skip
_MAX_OTHER_SHARE = 0.1  # of the words


def warn_unless_universal(documents: Iterable[Document], pipeline: str | None) -> None:
    """`pipeline` names the source of the trees, unless they are the corpus's own."""
    counts = Counter(label for each in documents for label in each.syntax.relations or ())
    other = Counter({k: n for k, n in counts.items() if k.partition(":")[0] not in _UNIVERSAL})
    if other.total() > _MAX_OTHER_SHARE * counts.total():
        examples = ", ".join(label for label, _ in other.most_common(4))
        notify(
            f"the trees of {pipeline or 'the corpus'} are not Universal Dependencies (UD): "
            f"{other.total() / counts.total():.0%} of the words have other relations, such as "
            f"{examples}. Mention detection and the syntactic features know only UD's, so expect "
            "poorer chains. Use a UD parser's CoNLL-U, or annotate with a pipeline trained on UD."
        )
