"""The answers of several data sets in one table."""

from collections.abc import Iterator, Sequence

from metaopt.report.study.blocks import Block, Cell, Table, difference, probability
from metaopt.report.study.contests import Contest, contests
from metaopt.report.study.evidence import Evidence
from metaopt.report.study.model import Dataset
from metaopt.report.study.wording import averaged


def overview(datasets: Sequence[Dataset]) -> Iterator[Block]:
    rows = [_row(dataset, contest) for dataset in datasets for contest in contests(dataset)]
    if len(datasets) > 1 and rows:
        caption = (
            "The lead of validation's winner over the runner-up, in points. Holm's p is that of "
            "the test score. It corrects the tests within a data set, and not across data sets."
        )
        yield Table("overview", caption + averaged(datasets[0]), rows)


def _row(dataset: Dataset, contest: Contest) -> dict[str, Cell]:
    evidence, kind, winner = Evidence(dataset), dataset.validation, contest.winner
    name, rival = next(iter(contest.rivals.items()))
    test = evidence.between(winner, rival)
    return {
        "Data set": dataset.name,
        "Stage": contest.stage,
        "First": winner.learner,
        "Second": name,
        "Validation": _lead(winner.mean(kind), rival.mean(kind), winner.is_optimistic(kind)),
        "Test": _lead(evidence.score(winner), evidence.score(rival)),
        "Holm's p": probability(test["p_holm"]) if test else None,
        "Significant": evidence.verdict(test) if test else None,
    }


def _lead(ours: float | None, theirs: float | None, is_optimistic: bool = False) -> Cell:
    return None if ours is None or theirs is None else difference(ours - theirs, is_optimistic)
