"""Find the mentions that one response gets right and another wrong, and count them."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from metaopt._utils.progress import track
from metaopt.coreference.evaluation import TYPES, describe
from metaopt.corpus import Document, Mention
from metaopt.metrics import Matching, compare, get_metric, significance
from metaopt.metrics.documents import responses_in_order
from metaopt.metrics.scoring import Corpus, check_matching, documents_of, signature
from metaopt.report.resolved.errors import ErrorKind, MarkedMention, is_scored, mark_errors, pair_up

if TYPE_CHECKING:
    import pandas as pd

RIGHT = "right"
SYSTEMS = ("response", "other")
LINKS = {
    "pronoun": "Anaphoric pronouns",
    "same head": "Nouns, same head",
    "different head": "Nouns, different head",
    "first mention": "First mentions",
    "not in key": "Not in the key's chains",
}
_DISTANCES = {"0": 0, "1": 1, "2": 2, "3-5": 5, "6-10": 10, "11+": 2**63}  # the most sentences
_NO_DISTANCE = "no antecedent"
_CHANGES = {
    (True, False): "fixed",
    (False, True): "broken",
    (True, True): "both right",
    (False, False): "both wrong",
}
_MIN_TESTED = 6  # with fewer documents, no difference can be significant
_COLUMNS = {
    "document": str, "sentence": int, "start": int, "end": int, "text": str, "type": str,
    "link": str, "antecedent": "string", "distance": "Int64", "change": str, "response": str,
    "response_link": "string", "other": str, "other_link": "string",
}  # fmt: skip


@dataclass(frozen=True)
class Verdict:
    """What one system made of a mention."""

    outcome: str = RIGHT
    partner: Mention | None = None  # the mention that the system links it to

    @classmethod
    def of(cls, mark: MarkedMention | None) -> "Verdict":
        if mark is None:
            return cls()
        outcome = mark.error.replace("-", " ") if mark.error else RIGHT
        return cls(outcome, None if mark.error == ErrorKind.MISSING_LINK else mark.partner)


@dataclass(frozen=True)
class Case:
    """A scored mention of the key, or one that only a response has."""

    document: Document
    mention: Mention
    type: str
    link: str
    antecedent: Mention | None  # the closest one in the key
    response: Verdict
    other: Verdict

    @property
    def change(self) -> str:
        return _CHANGES[self.response.outcome == RIGHT, self.other.outcome == RIGHT]

    @property
    def distance(self) -> int | None:
        if self.antecedent is None:
            return None
        return abs(self.sentence_of(self.mention) - self.sentence_of(self.antecedent))

    def sentence_of(self, mention: Mention) -> int:
        if mention.start == mention.end and mention.empty:
            return mention.empty[0].sentence
        return max(bisect_right(self.document.sentence_starts, mention.start) - 1, 0)

    def text_of(self, mention: Mention | None) -> str | None:
        if mention is None:
            return None
        return self.document.with_chains(((mention,),)).chain_texts[0][0] or "∅"


def compare_responses(
    key: Corpus,
    response: Corpus,
    other: Corpus,
    matching: Matching = Matching(),  # noqa: B008
) -> "pd.DataFrame":
    """Judge two responses on every mention, to see what one fixes and breaks against the other.

    Parameters
    ----------
    key, response, other : path, Document or iterable of Document
        The gold chains, and those of two systems. Documents are paired by id and part.
    matching : Matching, optional
        How mentions are matched. By default, exactly, and singletons are kept.

    Returns
    -------
    pandas.DataFrame
        A row for each mention, in text order. `response` and `other` are "right", "wrong link",
        "missing link", "missed" or "spurious". `change` is "fixed" if only `response` is right,
        "broken" if only `other` is, and otherwise "both right" or "both wrong". The remaining
        columns describe the mention, and what the key and each system link it to.

    Examples
    --------
    >>> ann, she, her = Mention(0, 1), Mention(2, 3), Mention(4, 5)
    >>> words = ("Ann", "said", "she", "lost", "her", "key")
    >>> key = Document("story", words, (0,), ((ann, she, her),))
    >>> frame = compare_responses(key, key, key.with_chains(((ann, she), (her,))))
    >>> frame.query("change == 'fixed'")[["text", "type", "other"]].values.tolist()
    [['her', 'pronoun', 'missing link']]
    """
    import pandas as pd

    check_matching(matching)
    cases = find_cases(documents_of(key), documents_of(response), documents_of(other), matching)
    return pd.DataFrame(map(_row, cases), columns=list(_COLUMNS)).astype(_COLUMNS)


def _row(case: Case) -> tuple[Any, ...]:
    mention, text_of = case.mention, case.text_of
    return (
        *(case.document.name, case.sentence_of(mention), mention.start, mention.end),
        *(text_of(mention), case.type, case.link, text_of(case.antecedent), case.distance),
        *(case.change, case.response.outcome, text_of(case.response.partner)),
        *(case.other.outcome, text_of(case.other.partner)),
    )


def find_cases(
    keys: list[Document], responses: list[Document], others: list[Document], matching: Matching
) -> list[Case]:
    sides = responses_in_order(keys, responses), responses_in_order(keys, others)
    cases = []
    for key, *systems in zip(track(keys, "Comparing"), *sides, strict=True):
        first, second = (list(filter(is_scored, mark_errors(s, key, matching))) for s in systems)
        own = [*_key_cases(key, first, second), *_extra_cases(key, first, second, matching)]
        cases += sorted(own, key=lambda case: case.mention)
    return cases


def _key_cases(
    key: Document, first: list[MarkedMention], second: list[MarkedMention]
) -> Iterator[Case]:
    marks, others = ({m.key_mention: m for m in side if m.key_mention} for side in (first, second))
    mentions = sorted(marks)
    last: dict[int | None, Mention] = {}  # by key chain
    noun_heads: dict[int | None, set[str]] = defaultdict(set)
    for mention, (type_, heads) in zip(mentions, describe(key, mentions), strict=True):
        chain, link = marks[mention].key_chain, "pronoun"
        if TYPES[type_] != "pronoun":
            link = "different head" if noun_heads[chain].isdisjoint(heads) else "same head"
            noun_heads[chain].update(heads)
        link = link if chain in last else "first mention"
        verdicts = Verdict.of(marks[mention]), Verdict.of(others[mention])
        yield Case(key, mention, TYPES[type_], link, last.get(chain), *verdicts)
        last[chain] = mention


def _extra_cases(
    key: Document, first: list[MarkedMention], second: list[MarkedMention], matching: Matching
) -> Iterator[Case]:
    """A system is right about a spurious mention of the other if it leaves that mention out."""
    marks, others = ({m.mention: m for m in side if not m.key_mention} for side in (first, second))
    if matching.match == "partial":  # which is not symmetric
        matching = replace(matching, match="exact")
    shared = pair_up(key, list(marks), list(others), matching)
    pairs = [(min(a, b), marks.pop(a), others.pop(b)) for a, b in shared.items()]
    rows = [
        *pairs,
        *((mention, mark, None) for mention, mark in marks.items()),
        *((mention, None, mark) for mention, mark in others.items()),
    ]
    described = describe(key, [mention for mention, _, _ in rows])
    for (mention, mark, other), (type_, _) in zip(rows, described, strict=True):
        verdicts = Verdict.of(mark), Verdict.of(other)
        yield Case(key, mention, TYPES[type_], "not in key", None, *verdicts)


def summarise(
    cases: Sequence[Case], keys: Sequence[Document], matching: Matching
) -> dict[str, Any]:
    """Count the cases, overall and in groups, for the JSON of `metaopt compare`."""

    def by(group_of: Callable[[Case], str], names: Iterable[str]) -> dict[str, Any]:
        groups: dict[str, list[Case]] = {name: [] for name in names}
        for case in cases:
            groups[group_of(case)].append(case)
        return {name: _tally(group) for name, group in groups.items()}

    outcomes = {side: Counter(getattr(case, side).outcome for case in cases) for side in SYSTEMS}
    errors = [kind.replace("-", " ") for kind in ErrorKind]
    return _tally(cases) | {
        "by_type": by(lambda case: case.type, TYPES),
        "by_link": by(lambda case: case.link, LINKS),
        "by_distance": by(_distance_group, [*_DISTANCES, _NO_DISTANCE]),
        "by_document": by(lambda case: case.document.name, (key.name for key in keys)),
        "errors": {error: {side: outcomes[side][error] for side in SYSTEMS} for error in errors},
        "signature": signature(matching),
    }


def conll_scores(
    keys: list[Document], responses: list[Document], others: list[Document], matching: Matching
) -> dict[str, float]:
    """Return both CoNLL scores and, if there are enough documents, a test of their difference."""
    metric = get_metric("conll")
    first, second = (metric.counts(compare(keys, side, matching)) for side in (responses, others))
    scores = {"response": metric.score(first.sum(0)), "other": metric.score(second.sum(0))}
    return scores | (
        asdict(significance(metric, first, second)) if len(keys) >= _MIN_TESTED else {}
    )


def _tally(cases: Sequence[Case]) -> dict[str, Any]:
    changes = Counter(case.change for case in cases)
    anaphors = [case for case in cases if case.antecedent]
    tally: dict[str, Any] = {
        "fixed": changes["fixed"],
        "broken": changes["broken"],
        "both_wrong": changes["both wrong"],
        "mentions": len(cases),
        "anaphors": len(anaphors),
    }
    for side in SYSTEMS:
        right = sum(getattr(case, side).outcome == RIGHT for case in anaphors)
        tally[f"{side}_recall"] = right / len(anaphors) if anaphors else None
    return tally


def _distance_group(case: Case) -> str:
    if (distance := case.distance) is None:
        return _NO_DISTANCE
    return list(_DISTANCES)[bisect_left(list(_DISTANCES.values()), distance)]
