"""Which journal a search carries on: its own, one from before an upgrade, or a new one."""

from collections.abc import Mapping
from pathlib import Path

from metaopt.digests import digest
from metaopt.errors import notify
from metaopt.search.batch import Batches
from metaopt.search.failures import is_of_the_moment
from metaopt.search.journal import Journal, read_identity, read_records, write_journal
from metaopt.search.plan import Plan
from metaopt.search.recheck import rechecked

_RELEASES = {"metaopt_code", "libraries"}
# `own_code` takes in the source of a learner's base classes, and a strategy may gain a setting.
_MOVED_BY_RELEASES = {*_RELEASES, "own_code", "strategy_settings"}


def open_journal(folder: Path, plan: Plan, batches: Batches) -> Journal:
    """Its name is the digest of the search's identity, so other data or settings get another."""
    path = folder / f"journal-{digest(sorted(plan.identity.items()))[:12]}.jsonl"
    if not path.exists() and (others := list(folder.glob("journal-*.jsonl"))):
        _take_over(path, others, plan, batches)
    records = read_records(path) if path.exists() else {}
    lasting = {key: each for key, each in records.items() if not is_of_the_moment(each["error"])}
    return Journal(lasting, path, plan.identity)


def _take_over(path: Path, others: list[Path], plan: Plan, batches: Batches) -> None:
    """Begin with the trials of the same search under earlier releases, or say why not."""
    changes = {other: _changes(read_identity(other), plan.identity) for other in others}
    same = [other for other in others if set(changes[other]) <= _MOVED_BY_RELEASES]
    # Once the search has run under today's releases, any further change is the user's own edit.
    current = [other for other in same if not _is_upgrade(changes[other])]
    earlier = max(current or same or others, key=lambda other: other.stat().st_mtime)
    news = f"{path.parent}: since the last run, these changed: {', '.join(changes[earlier])}."
    if _is_upgrade(changes[earlier]):
        check = rechecked(read_records(earlier), plan, batches)
        if check.records:
            write_journal(path, plan.identity, check.records)
            notify(
                f"{news} {check.reruns} of the {len(check.records)} earlier trial(s) ran again "
                "with the same counts, so the search resumes."
            )
            return
        news += " Its earlier trials do not come out the same."
    notify(f"{news} The search starts afresh. The earlier trials stay in {earlier.name}.")


def _changes(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [name for name in {**now, **before} if now.get(name) != before.get(name)]


def _is_upgrade(changes: list[str]) -> bool:
    return not _RELEASES.isdisjoint(changes) and set(changes) <= _MOVED_BY_RELEASES
