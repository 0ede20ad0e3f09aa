"""A journal gives back the exact counts, and waits for the disk only now and then."""

import numpy as np
import pytest

from metaopt import Candidate, Split, Trial
from metaopt.search import journal
from metaopt.search.journal import Journal, read_records

ON = (Split((0,), (1,)),)


def trial(number, counts=((1.0, 2.0),)):
    return Trial(Candidate({"learner.number": number}), ON, 0.5, np.array(counts))


@pytest.mark.parametrize("count", [3.0, -4.0, 0.1, 2.0**53 + 2, 1e300, np.inf, np.nan])
def test_counts_come_back_exactly(count, tmp_path):
    written = trial(0, [[1.0, count], [0.0, 2.0]])
    Journal({}, path := tmp_path / "journal.jsonl", {}).append(written, None)
    found = Journal(read_records(path)).find(written.candidate, ON)
    assert found.counts.tobytes() == written.counts.tobytes()


def test_each_trial_is_written_at_once_and_synced_if_a_second_has_passed(tmp_path, monkeypatch):
    synced, own = [], Journal({}, path := tmp_path / "journal.jsonl", {})
    for number, now in enumerate([0, 0.4, 0.8, 1.2, 1.6, 5]):
        with monkeypatch.context() as patch:
            patch.setattr(journal.time, "monotonic", lambda now=now: now)
            patch.setattr(journal.os, "fsync", lambda _, now=now: synced.append(now))
            own.append(trial(number), None)
        assert len(read_records(path)) == number + 1
    assert synced == [0, 1.2, 5]
